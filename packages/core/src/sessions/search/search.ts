import { type Message, MusterError, type SearchHit, type SearchInput, textOf } from "@muster/protocol";
import { authorize } from "../../access/authorize.ts";
import type { Ctx } from "../../kernel/context.ts";
import { offLoop } from "../../kernel/off-loop.ts";
import { aliased, q, type RowOf, type Select, sql } from "../../kernel/sql.ts";
import { requireSession } from "../find.ts";
import { MESSAGES } from "../history.ts";
import { visibilityRules, visibleTo } from "../visibility.ts";
import { placeQuery } from "./entries.ts";
import { excerpt, excerptWith, QUICK_TERMS_CHARS, searchableText } from "./message-text.ts";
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
  const reaches = visibilityRules(ctx, "content").flatMap((rule) => rule.reach ?? []);
  if (sessionKey) reaches.push({ sessions: [sessionKey] });
  const candidates = newestMatches(ctx, [terms, ...reaches.map(placeQuery)].join(" & "), limit);
  const best = q
    .selectFrom(candidates.as("newest"))
    .select(["id", "sessionKey", "seq"])
    .select((eb) => sql<number>`ts_rank(${eb.ref("terms")}, ${terms}::tsquery, 1)`.as("rank"))
    .orderBy("rank", "desc")
    .orderBy("id", "desc")
    .limit(limit);
  const rows = await app.db.query(
    q
      .selectFrom(best.as("best"))
      // The limit keeps this a look-up for each hit.
      .crossJoinLateral((eb) =>
        eb
          .selectFrom("sessionEvents as e")
          .selectAll("e")
          .whereRef("e.sessionKey", "=", "best.sessionKey")
          .whereRef("e.seq", "=", "best.seq")
          .limit(eb.lit(1))
          .as("m"),
      )
      .select(["m.sessionKey", "m.seq", "m.at"])
      .select((eb) => {
        const bytes = sql<number>`octet_length(${eb.ref("m.body")}::text)`;
        return eb.case().when(bytes, "<=", SHORT_BYTES).then(eb.ref("m.body")).end().as("body");
      })
      .orderBy("best.rank", "desc")
      .orderBy("best.id", "desc"),
  );

  const results: SearchHit[] = [];
  for (const { sessionKey: key, seq, at, body } of rows) {
    const message = body?.type === "message" ? body.message : await readMessage(ctx, key, seq);
    // A secret that became known after it was indexed is masked now, and so no longer matches.
    const found = message && (await excerptOf(ctx, message, words));
    if (found) results.push({ sessionKey: key, messageId: String(seq), role: message.role, ...found, at });
  }
  return { results };
}

async function readMessage({ app }: Ctx, key: string, seq: number): Promise<Message | undefined> {
  const [row] = await app.db.query(MESSAGES.where("sessionKey", "=", key).where("seq", "=", seq));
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
function newestMatches(ctx: Ctx, tsquery: string, enough: number): Select<RowOf<"searchEntries">> {
  const e = aliased<"searchEntries", "e">();
  const matches = e("e.terms", "@@", sql<string>`(SELECT ${tsquery}::tsquery)`);
  const visible = e
    .selectFrom("sessions as s")
    .select(e.parens(visibleTo(ctx, "content")).as("visible"))
    .whereRef("s.key", "=", "e.sessionKey")
    .$asScalar()
    .$notNull();
  const entries = q.selectFrom("searchEntries as e").selectAll();
  const latest = entries.orderBy("id", "desc").limit(e.lit(RECENT));
  const indexed = entries.where(matches).offset(e.lit(0));
  const sorted = q.selectFrom(indexed.as("found")).selectAll().orderBy("id", "desc").offset(e.lit(0));

  const recent = q.selectFrom(latest.as("e")).selectAll().where(matches).where(visible).limit(CANDIDATES);
  const recentCount = q
    .$extendTables<{ recent: RowOf<"searchEntries"> }>()
    .selectFrom("recent")
    .select(q.fn.countAll<number>().as("count"));
  const older = q
    .selectFrom(sorted.as("e"))
    .selectAll()
    .where(recentCount, "<", enough)
    .where(visible)
    .limit(CANDIDATES);
  return q
    .with("recent", () => recent)
    .selectFrom("recent")
    .selectAll()
    .where(recentCount, ">=", enough)
    .unionAll(e.parens(older));
}
