import { type App, SYSTEM } from "../../kernel/context.ts";
import type { JobPayloads } from "../../kernel/jobs.ts";
import { offLoop } from "../../kernel/off-loop.ts";
import { sql } from "../../kernel/sql.ts";
import { everyEvent } from "../events.ts";
import { termsOfEach } from "./index-message.ts";
import { PLACE_TERMS } from "./places.ts";

/** Indexes the messages that were too much for the transaction that stored them. */
export async function indexMessages(app: App, { sessionKey, after, through }: JobPayloads["index"]): Promise<void> {
  for await (const events of everyEvent(app.db, sessionKey, after)) {
    const stored = events.flatMap((event) => (event.type === "message" && event.seq <= through ? event : []));
    const terms = await offLoop(termsOfEach, [app.redactor.options, stored.map(({ message }) => message)]);
    await app.db.transaction(SYSTEM, async (tx) => {
      // A statement of its own, so that the next sees a reset, or a twin of this job, that held the lock before.
      tx.write(sql`SELECT FROM sessions WHERE key = ${sessionKey} FOR NO KEY UPDATE`);
      tx.write(sql`
        INSERT INTO search_entries (session_key, seq, terms)
        SELECT s.key, seq, terms::tsvector || ${PLACE_TERMS}
        FROM sessions s, unnest(${stored.map(({ seq }) => seq)}::int[], ${terms}::text[]) AS entry (seq, terms)
        WHERE s.key = ${sessionKey} AND terms IS NOT NULL AND seq > s.reset_seq
          AND seq NOT IN (SELECT seq FROM search_entries WHERE session_key = ${sessionKey} AND seq > ${after})`);
    });
    if (events.some(({ seq }) => seq >= through)) return;
  }
}
