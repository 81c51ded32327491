import { MusterError, type SessionInput } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { aliased, anyOf, q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { noSuchSession, requireSession } from "../sessions/find.ts";
import { insertSession } from "../sessions/records.ts";
import { inTreesOf } from "../sessions/visibility.ts";
import { lockCopies } from "./copies.ts";
import { orderRemoval } from "./folder-removals.ts";
import { deleteSessionRows } from "./tables.ts";

/** A background command whose gateway is alive. */
export const LIVE_PROCESSES = q
  .selectFrom("processes")
  .where("processes.status", "=", "running")
  .where("processes.gatewayId", "in", q.selectFrom("gateways").select("id"));

/** Deletes a session and those beneath it. An agent's main session starts again, empty. */
export async function deleteSession(ctx: Ctx, { sessionKey }: SessionInput): Promise<{ deleted: number }> {
  authorizeKey(ctx, "chat");
  const session = await requireSession(ctx, sessionKey, "chat");
  // To write in another's session is not to be trusted with its end.
  if (session.starter !== ctx.actor.principal.id) {
    authorizeKey(ctx, "operate");
    await requireSession(ctx, sessionKey, "operate");
  }
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    const tree = q
      .selectFrom("sessions as s")
      .select("s.key")
      .where(inTreesOf("s", [sessionKey]))
      .orderBy(({ fn }) => fn("cardinality", ["s.ancestors"]))
      .forUpdate();
    // Asked twice, since a child can have been committed while the first question waited for its locks.
    tx.write(tree);
    const keys = (await tx.query(tree)).map(({ key }) => key);
    if (keys.length === 0) noSuchSession(ctx, sessionKey);
    const all = [...keys, ...(await lockCopies(tx, keys))];
    await refuseIfNeeded(tx, all);
    removeSessions(tx, all, null);
    const { agentId, kind } = session;
    if (kind === "main") insertSession(tx, { key: sessionKey, agentId, kind, createdBy: null });
    writeAudit(ctx, tx, { action: "session.delete", target: sessionKey, session, arguments: { deleted: keys.length } });
    return { deleted: keys.length };
  });
}

/** Accepted work is never lost, so what is still owed by a session or to it must be ended by choice. */
async function refuseIfNeeded(tx: Tx, keys: string[]): Promise<void> {
  const t = aliased<"tasks", "t">();
  const unsent = q.selectFrom("outbox").select("taskId").where("status", "=", "pending");
  const [[task], [process], [automation]] = await Promise.all([
    tx.query(
      q
        .selectFrom("tasks as t")
        .select(["t.finishedAt", "t.inReplay"])
        .where(t("t.sessionKey", "=", anyOf(keys)).or("t.requesterSessionKey", "=", anyOf(keys)))
        .where(t.or([t("t.finishedAt", "is", null), t("t.deliveryStatus", "=", "pending"), t("t.id", "in", unsent)]))
        .limit(1),
    ),
    tx.query(LIVE_PROCESSES.select("id").where("sessionKey", "=", anyOf(keys)).limit(1)),
    tx.query(
      q
        .selectFrom("automations")
        .select("name")
        .where("sessionKey", "=", anyOf(keys))
        .where("origin", "in", ["key", "heartbeat"])
        .limit(1),
    ),
  ]);
  const obstacle =
    (task?.inReplay && "A replay of the session's work has not ended. Try again when it has.") ||
    (task?.finishedAt === null && "The session has work that has not ended. Stop it first.") ||
    (task && "A result of the session is still on its way. Wait for it, or dismiss it.") ||
    (process && `The session's background command ${process.id} is still running. Kill it first.`) ||
    (automation && `The automation "${automation.name}" runs in the session. Change or remove it first.`);
  if (obstacle) throw new MusterError("conflict", obstacle);
}

/** The caller has locked them, and has found that nothing needs them. */
export function removeSessions(tx: Tx, keys: string[], personId: string | null): void {
  orderRemoval(tx, keys, q.selectFrom("tasks").select("id").where("sessionKey", "=", anyOf(keys)), personId);
  deleteSessionRows(tx, keys);
  for (const key of keys) tx.publish({ topic: "deleted", key });
  // With no session's key, since nobody can be found to see one that is gone.
  for (const key of ["sessions", "tasks", "approvals"] as const) tx.publish({ topic: "changed", key });
}
