import { MusterError, type PatchSessionInput, type Session, STALE_RULE } from "@muster/protocol";
import { authorize, viewFor } from "../access/authorize.ts";
import { requireModel } from "../agents/find.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { requireSession } from "./find.ts";
import { lockSession } from "./journal.ts";
import { readSessionView, type SessionRow } from "./records.ts";

export async function patchSession(ctx: Ctx, { sessionKey, base, ...changes }: PatchSessionInput): Promise<Session> {
  authorize(ctx, "chat");
  const session = await requireSession(ctx, sessionKey, "chat");
  const { label, pinned, archived, ownerId, thinking } = changes;
  const model = changes.model ? await requireModel(ctx.app, changes.model) : changes.model;
  // Stored redacted, since a list's filter would otherwise confirm a secret in a label.
  const values = { label: ctx.app.redactor.value(label), pinned, archived, ownerId, thinking, model };
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    if (Object.values(values).some((value) => value !== undefined)) {
      await lockSession(tx, sessionKey);
      if (base) {
        const stored = await viewFor(ctx, await readSessionView(tx, sessionKey));
        if (stored.label !== base.label || stored.ownerId !== base.ownerId)
          throw new MusterError("conflict", "Its label or owner has changed since you read it.", { rule: STALE_RULE });
      }
      tx.write(q.updateTable("sessions").set(values).where("key", "=", sessionKey));
      writeAudit(ctx, tx, { action: "session.patch", target: sessionKey, session, arguments: changes });
      tx.publish({ topic: "changed", key: "sessions", sessionKey });
    }
    return viewFor(ctx, await readSessionView(tx, sessionKey));
  });
}

/** Sets a locked session's model along with a message, so that a new session's first run has it too. Null clears it. */
export function chooseModel(ctx: Ctx, tx: Tx, session: SessionRow, model: string | null): void {
  if (model === session.model) return;
  // The run may start in this transaction, from the locked row.
  session.model = model;
  tx.write(q.updateTable("sessions").set({ model }).where("key", "=", session.key));
  writeAudit(ctx, tx, { action: "session.patch", target: session.key, session, arguments: { model } });
  tx.publish({ topic: "changed", key: "sessions", sessionKey: session.key });
}
