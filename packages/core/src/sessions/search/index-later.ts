import { type App, SYSTEM } from "../../kernel/context.ts";
import type { JobPayloads } from "../../kernel/jobs.ts";
import { offLoop } from "../../kernel/off-loop.ts";
import { q, sql } from "../../kernel/sql.ts";
import { everyEvent } from "../history.ts";
import { termsOfEach } from "./index-message.ts";
import { withPlace } from "./places.ts";

/** Indexes the messages that were too much for the transaction that stored them. */
export async function indexMessages(app: App, { sessionKey, after, through }: JobPayloads["index"]): Promise<void> {
  for await (const events of everyEvent(app.db, sessionKey, after)) {
    const stored = events.flatMap((event) => (event.type === "message" && event.seq <= through ? event : []));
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
