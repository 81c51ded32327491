import { type Message, MusterError, type SearchHit, type SearchInput, textOf } from "@muster/protocol";
import { authorize } from "../../access/authorize.ts";
import type { Ctx } from "../../kernel/context.ts";
import { offLoop } from "../../kernel/off-loop.ts";
import { raw, sql, type Sql } from "../../kernel/sql.ts";
import { requireSession } from "../find.ts";
import type { MessageRow } from "../history.ts";
import { visibilityRules, visibleTo } from "../visibility.ts";
import { excerpt } from "./excerpt.ts";
import { excerptWith, QUICK_TERMS_CHARS, searchableText } from "./index-message.ts";
import { placeQuery } from "./places.ts";
import { parseQuery, type Query, toTsquery } from "./terms.ts";

/** The newest matches are ranked, so that a common word costs no more than a rare one. */
const CANDIDATES = 200;
/** How many of the latest entries are read before the index is asked. */
const RECENT = 4000;
/** A longer hit is read by itself, so that no two are in memory, or on the event loop, at once. */
const SHORT_BYTES = 4000;

export async function searchSessions(ctx: Ctx, input: SearchInput): Promise<{ results: SearchHit[] }> {
  authorize(ctx, "read");
  const { app } = ctx;
  const { searchHits, searchMaxHits } = app.config.current.limits;
  const { query, sessionKey, limit = searchHits } = input;
  if (limit > searchMaxHits) {
    throw new MusterError("invalid_request", `limit: at most ${searchMaxHits} (limits.searchMaxHits).`);
  }
  if (sessionKey) await requireSession(ctx, sessionKey, "content");
  const words = parseQuery(query);
  if (words.length === 0) return { results: [] };

  const terms = toTsquery(words);
  const reaches = visibilityRules(ctx, "content", "s").flatMap((rule) => rule.reach ?? []);
  if (sessionKey) reaches.push({ sessions: [sessionKey] });
  const candidates = newestMatches(ctx, [terms, ...reaches.map(placeQuery)].join(" & "), limit);
  const rows = await app.db.query<
    Omit<MessageRow, "body"> & { sessionKey: string; body: MessageRow["body"] | null }
  >(sql`
    SELECT m.session_key AS "sessionKey", m.seq, m.at,
      CASE WHEN octet_length(m.body::text) <= ${SHORT_BYTES} THEN m.body END AS body FROM (
      SELECT id, session_key, seq, ts_rank(terms, ${terms}::tsquery, 1) AS rank FROM (${candidates}) newest
      ORDER BY rank DESC, id DESC LIMIT ${limit}
    ) best, LATERAL (SELECT * FROM session_events WHERE session_key = best.session_key AND seq = best.seq LIMIT 1) m
    ORDER BY rank DESC, id DESC`);

  const results: SearchHit[] = [];
  for (const { sessionKey: key, seq, at, body } of rows) {
    const message = body?.message ?? (await readMessage(ctx, key, seq));
    // A secret that became known after it was indexed is masked now, and so no longer matches.
    const found = message && (await excerptOf(ctx, message, words));
    if (found) results.push({ sessionKey: key, messageId: String(seq), role: message.role, ...found, at });
  }
  return { results };
}

async function readMessage({ app }: Ctx, key: string, seq: number): Promise<Message | undefined> {
  const [row] = await app.db.query<MessageRow>(
    sql`SELECT body FROM session_events WHERE session_key = ${key} AND seq = ${seq}`,
  );
  return row?.body.message;
}

async function excerptOf({ app }: Ctx, message: Message, words: Query): Promise<ReturnType<typeof excerpt>> {
  return textOf(message.content).length > QUICK_TERMS_CHARS
    ? offLoop(excerptWith, [app.redactor.options, message, words])
    : excerpt(searchableText(app.redactor, message), words);
}

/**
 * What is common fills the page from the latest entries. What does not is rare, so the index has few rows to fetch.
 * The planner cannot make this choice: it takes words to be independent, and would read the whole table for two common
 * ones that seldom meet. So the query is hidden from it in a subquery, and `OFFSET 0` fixes the order of the steps.
 */
function newestMatches(ctx: Ctx, tsquery: string, enough: number): Sql {
  const matches = sql`terms @@ (SELECT ${tsquery}::tsquery)`;
  const visible = sql`(SELECT ${visibleTo(ctx, "content")} FROM sessions s WHERE s.key = e.session_key)`;
  return sql`
    WITH recent AS (
      SELECT * FROM (SELECT * FROM search_entries ORDER BY id DESC LIMIT ${raw(String(RECENT))}) e
      WHERE ${matches} AND ${visible} LIMIT ${CANDIDATES})
    SELECT * FROM recent WHERE (SELECT count(*) FROM recent) >= ${enough}
    UNION ALL (
      SELECT * FROM (
        SELECT * FROM (SELECT * FROM search_entries WHERE ${matches} OFFSET 0) found ORDER BY id DESC OFFSET 0) e
      WHERE (SELECT count(*) FROM recent) < ${enough} AND ${visible} LIMIT ${CANDIDATES})`;
}
