import {
  type EventBody,
  type Message,
  MusterError,
  type SearchHit,
  type SearchInput,
  type SearchResults,
  textOf,
} from "@muster/protocol";
import { authorize } from "../../access/authorize.ts";
import type { Ctx } from "../../kernel/context.ts";
import { offLoop } from "../../kernel/off-loop.ts";
import { aliased, q, type RowOf, type Select, sql } from "../../kernel/sql.ts";
import { requireSession } from "../find.ts";
import { MESSAGES } from "../history.ts";
import { SESSION_TITLE } from "../records.ts";
import { type Reach, visibilityRules, visibleTo } from "../visibility.ts";
import { placeQuery } from "./entries.ts";
import { excerpt, excerptWith, QUICK_TERMS_CHARS, searchableText } from "./message-text.ts";
import { parseQuery, type Query, toTsquery } from "./terms.ts";

/** The newest matches are ranked, so that a common word costs no more than a rare one. */
const CANDIDATES = 200;
/** How many of the latest entries are read before the index is asked. */
const RECENT = 4000;
/** A longer hit is read by itself, so that no two are in memory, or on the event loop, at once. */
const SHORT_BYTES = 4000;

/**
 * Where a page starts. Matches are ranked a batch at a time, from the newest back: those with ids from `oldest` to
 * `newest`, of which `skip` have been given. A batch that has yet to be read has no `oldest`.
 */
interface Place {
  newest: number;
  oldest: number;
  skip: number;
}

interface Match extends Pick<SearchHit, "sessionKey" | "title" | "at"> {
  seq: number;
  /** Null if it is long. */
  body: EventBody | null;
  place: Place;
}

export async function searchSessions(ctx: Ctx, input: SearchInput): Promise<SearchResults> {
  authorize(ctx, "read");
  const { searchHits, searchMaxHits } = ctx.app.config.current.limits;
  const { query, sessionKey, limit = searchHits } = input;
  if (limit > searchMaxHits) {
    throw new MusterError("invalid_request", `limit: at most ${searchMaxHits} (limits.searchMaxHits).`);
  }
  if (sessionKey) await requireSession(ctx, sessionKey, "content");
  const words = parseQuery(query);
  const results: SearchHit[] = [];
  if (words.length === 0) return { results, nextCursor: null };

  const reaches = visibilityRules(ctx, "content").flatMap((rule) => rule.reach ?? []);
  if (sessionKey) reaches.push({ sessions: [sessionKey] });
  let misses = 0;
  for await (const match of rankedMatches(ctx, words, reaches, placeOf(input.cursor), limit + 1)) {
    const { sessionKey: key, seq, at, body, place } = match;
    const message = body?.type === "message" ? body.message : await readMessage(ctx, key, seq);
    // A secret that became known after it was indexed is masked now, and so no longer matches.
    const found = message && (await excerptOf(ctx, message, words));
    if (found ? results.length === limit : ++misses > CANDIDATES)
      return { results, nextCursor: `${place.newest}.${place.oldest}.${place.skip}` };
    if (!found) continue;
    const title = ctx.app.redactor.text(match.title);
    results.push({ sessionKey: key, title, messageId: String(seq), role: message.role, ...found, at });
  }
  return { results, nextCursor: null };
}

function placeOf(cursor: SearchInput["cursor"]): Place {
  if (!cursor) return { newest: Number.MAX_SAFE_INTEGER, oldest: 0, skip: 0 };
  const [, newest, oldest, skip] = /^(\d{1,15})\.(\d{1,15})\.(\d{1,3})$/.exec(cursor) ?? [];
  if (!skip) throw new MusterError("invalid_request", "cursor: not a cursor that this gateway gave out");
  return { newest: Number(newest), oldest: Number(oldest), skip: Number(skip) };
}

/** Reads `count` at a time, which is most often all that the caller takes. */
async function* rankedMatches(
  ctx: Ctx,
  words: Query,
  reaches: Reach[],
  from: Place,
  count: number,
): AsyncGenerator<Match> {
  const terms = toTsquery(words);
  const whole = toTsquery(words, "whole words");
  for (let place = from; ;) {
    // A batch that has been begun must come out whole again, and only a full one from the latest entries is.
    const enough = place.oldest > 0 ? CANDIDATES : count;
    const batch = newestMatches(ctx, [terms, ...reaches.map(placeQuery)].join(" & "), place, enough);
    const best = q
      .selectFrom(batch.as("batch"))
      .select(["id", "sessionKey", "seq"])
      .select((eb) => [
        eb.fn.max<number>("id").over().as("newest"),
        eb.fn.min<number>("id").over().as("oldest"),
        sql<number>`CASE WHEN ${eb.ref("terms")} @@ ${whole}::tsquery
          THEN 1 + ts_rank(${eb.ref("terms")}, ${whole}::tsquery, 1)
          ELSE ts_rank(${eb.ref("terms")}, ${terms}::tsquery, 1) END`.as("rank"),
      ])
      .orderBy("rank", "desc")
      .orderBy("id", "desc")
      .limit(count)
      .offset(place.skip);
    const rows = await ctx.app.db.query(
      q
        .selectFrom(best.as("best"))
        // The limit keeps this a look-up for each hit.
        .crossJoinLateral((eb) =>
          eb
            .selectFrom("sessionEvents as e")
            .innerJoin("sessions as s", "s.key", "e.sessionKey")
            .selectAll("e")
            .select(SESSION_TITLE.as("title"))
            .whereRef("e.sessionKey", "=", "best.sessionKey")
            .whereRef("e.seq", "=", "best.seq")
            .limit(eb.lit(1))
            .as("m"),
        )
        .select(["m.sessionKey", "m.title", "m.seq", "m.at", "best.newest", "best.oldest"])
        .select((eb) => {
          const bytes = sql<number>`octet_length(${eb.ref("m.body")}::text)`;
          return eb.case().when(bytes, "<=", SHORT_BYTES).then(eb.ref("m.body")).end().as("body");
        })
        .orderBy("best.rank", "desc")
        .orderBy("best.id", "desc"),
    );
    // A new batch that is short was looked for in the whole index.
    const isLast = place.oldest === 0 && rows.length < count;
    for (const { newest, oldest, ...match } of rows) {
      yield { ...match, place: { newest, oldest, skip: place.skip } };
      place = { newest, oldest, skip: place.skip + 1 };
    }
    if (isLast) return;
    if (rows.length < count) place = { newest: place.oldest - 1, oldest: 0, skip: 0 };
  }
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
function newestMatches(ctx: Ctx, tsquery: string, place: Place, enough: number): Select<RowOf<"searchEntries">> {
  const e = aliased<"searchEntries", "e">();
  const matches = e("e.terms", "@@", sql<string>`(SELECT ${tsquery}::tsquery)`);
  const visible = e
    .selectFrom("sessions as s")
    .select(e.parens(visibleTo(ctx, "content")).as("visible"))
    .whereRef("s.key", "=", "e.sessionKey")
    .$asScalar()
    .$notNull();
  const entries = q.selectFrom("searchEntries as e").selectAll();
  const inBatch = e.between("e.id", place.oldest, place.newest);
  const latest = entries.where(inBatch).orderBy("id", "desc").limit(e.lit(RECENT));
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
    .where(inBatch)
    .where(visible)
    .limit(CANDIDATES);
  return q
    .with("recent", () => recent)
    .selectFrom("recent")
    .selectAll()
    .where(recentCount, ">=", enough)
    .unionAll(e.parens(older));
}
