import type { Session, SessionInput } from "@muster/protocol";
import { authorize, viewFor } from "../access/authorize.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { requireSession } from "./find.ts";
import { appendEvent, lockedSession, lockSession } from "./journal.ts";
import { readSessionView } from "./records.ts";

/** A busy session is reset when its current run ends, so that no run loses its context halfway. */
export async function resetSession(ctx: Ctx, { sessionKey }: SessionInput): Promise<Session> {
  authorize(ctx, "chat");
  const session = await requireSession(ctx, sessionKey, "chat");
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    await lockSession(tx, sessionKey);
    if ((await readSessionView(tx, sessionKey)).state === "idle") applyReset(tx, sessionKey);
    else tx.write(q.updateTable("sessions").set({ resetPending: true }).where("key", "=", sessionKey));
    writeAudit(ctx, tx, { action: "session.reset", target: sessionKey, session });
    tx.publish({ topic: "changed", key: "sessions", sessionKey });
    return viewFor(ctx, await readSessionView(tx, sessionKey));
  });
}

/** The old transcript stays stored for an admin's export, and leaves history and search. */
export function applyReset(tx: Tx, key: string): void {
  const seq = appendEvent(tx, key, { type: "reset", taskId: null });
  Object.assign(lockedSession(tx, key), { resetSeq: seq, resetPending: false, voices: null });
  tx.write(
    q
      .updateTable("sessions")
      .set({ resetSeq: seq, resetPending: false, summary: null, summarySeq: seq, contextTokens: 0 })
      .set({ title: null, lastLine: null })
      .where("key", "=", key),
  );
  tx.write(q.deleteFrom("searchEntries").where("sessionKey", "=", key));
}
