import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import type { SessionRow } from "./records.ts";

/** Sets a locked session's model along with a message, so that a new session's first run has it too. Null clears it. */
export function chooseModel(ctx: Ctx, tx: Tx, session: SessionRow, model: string | null): void {
  if (model === session.model) return;
  tx.write(q.updateTable("sessions").set({ model }).where("key", "=", session.key));
  writeAudit(ctx, tx, { action: "session.patch", target: session.key, session, arguments: { model } });
  tx.publish({ topic: "changed", key: "sessions", sessionKey: session.key });
}
