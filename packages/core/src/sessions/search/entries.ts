// The search index has an entry for each message.
// Beside its words, an entry holds terms for where it was said. So the index itself narrows a common word to the few
// sessions that a caller can see. No word can spell one of them, since words hold no punctuation.
import type { Expression, RawBuilder } from "kysely";
import { type App, SYSTEM } from "../../kernel/context.ts";
import type { JobPayloads } from "../../kernel/jobs.ts";
import { offLoop } from "../../kernel/off-loop.ts";
import { aliased, q, sql } from "../../kernel/sql.ts";
import { everyEvent } from "../history.ts";
import type { Reach } from "../visibility.ts";
import { isIndexed, termsOfEach } from "./message-text.ts";
import { quoteTerm } from "./terms.ts";

const s = aliased<"sessions", "s">();

/** A message's terms with those of the place of `sessions as s`. None of these columns ever changes. */
export function withPlace(terms: Expression<string | null>): RawBuilder<string> {
  return sql`${terms}::tsvector || array_to_tsvector(
    ARRAY['@' || ${s.ref("s.agentId")}, '=' || ${s.ref("s.key")}] || ARRAY(SELECT '>' || unnest(${s.ref("s.ancestors")})))`;
}

/** A `tsquery` for the entries within reach. */
export function placeQuery({ agents = [], sessions = [], beneath = [], prefixes = [] }: Reach): string {
  const terms = [
    ...agents.map((id) => `@${id}`),
    ...sessions.map((key) => `=${key}`),
    ...beneath.map((key) => `>${key}`),
  ];
  const starts = prefixes.flatMap((start) => [`=${start}`, `>${start}`]).map((term) => `${quoteTerm(term)}:*`);
  return `(${[...(terms.length > 0 ? terms : ["@"]).map(quoteTerm), ...starts].join(" | ")})`;
}

/** Indexes the messages that were too much for the transaction that stored them. */
export async function indexMessages(app: App, { sessionKey, after, through }: JobPayloads["index"]): Promise<void> {
  for await (const events of everyEvent(app.db, sessionKey, after)) {
    const stored = events.flatMap((event) =>
      event.type === "message" && event.seq <= through && isIndexed(app.toolNames, event.message) ? event : [],
    );
    const terms = await offLoop(termsOfEach, [app.redactor.options, stored.map(({ message }) => message)]);
    const entries = q.selectNoFrom([
      sql<number>`unnest(${stored.map(({ seq }) => seq)}::int[])`.as("seq"),
      sql<string | null>`unnest(${terms}::text[])`.as("terms"),
    ]);
    const indexed = q
      .selectFrom("searchEntries")
      .select("seq")
      .where("sessionKey", "=", sessionKey)
      .where("seq", ">", after);
    const missing = q
      .selectFrom(["sessions as s", entries.as("entry")])
      .select((eb) => ["s.key", "entry.seq", withPlace(eb.ref("entry.terms")).as("terms")])
      .where("s.key", "=", sessionKey)
      .where("entry.terms", "is not", null)
      .whereRef("entry.seq", ">", "s.resetSeq")
      .where("entry.seq", "not in", indexed);
    await app.db.transaction(SYSTEM, async (tx) => {
      // A statement of its own, so that the next sees a reset, or a twin of this job, that held the lock before.
      tx.write(q.selectFrom("sessions").select("key").where("key", "=", sessionKey).forNoKeyUpdate());
      tx.write(q.insertInto("searchEntries").columns(["sessionKey", "seq", "terms"]).expression(missing));
    });
    if (events.some(({ seq }) => seq >= through)) return;
  }
}
