// What an operator can do about a task that has ended.
import { FAILED_STATUSES, isFinal, MusterError, type Task } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { combineRights, rightsOf } from "../access/rights.ts";
import { requireAgent } from "../agents/find.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx, Rights } from "../kernel/context.ts";
import type { Tx } from "../kernel/transaction.ts";
import { requireSession } from "../sessions/find.ts";
import { lockSession } from "../sessions/journal.ts";
import { markFailureDismissed, markRetried, setRights } from "../tasks/ledger.ts";
import { requireTask, taskViewFor } from "../tasks/read.ts";
import { lockTask, readInput, type TaskRow } from "../tasks/records.ts";
import { setDelivery } from "./delivery.ts";
import { enqueueRun } from "./enqueue.ts";
import { settleDelivery } from "./outbox.ts";
import { enqueueInOwnSession } from "./start.ts";

/**
 * Runs the same input again as a new task, with the same destination, and the limits of both starters. A task is
 * retried once: if that fails too, it is the retry that is retried. One that had a session of its own gets a fresh one.
 */
export async function retryTask(ctx: Ctx, { id }: { id: string }): Promise<Task> {
  authorizeKey(ctx, "operate");
  const { app } = ctx;
  const task = await requireTask(ctx, id, "operate");
  if (!isFinal(task.status) || task.status === "succeeded") {
    throw new MusterError(
      "conflict",
      `The task is ${task.status}. Only one that ended without success can be retried.`,
    );
  }
  if (task.inReplay) throw new MusterError("conflict", "A replay is not retried. Replay its task again.");
  const input = await readInput(app.db, id);
  if (!input) {
    throw new MusterError(
      "conflict",
      "The ledger keeps no input for a direct call or an incognito task. Send it again.",
    );
  }
  if (input.tools)
    throw new MusterError("conflict", "The task's tools run in its caller's process. Start it again from there.");
  requireAgent(ctx, task.agentId);
  const delivers = task.requesterSessionKey !== task.sessionKey && task.deliveryStatus !== "not_applicable";
  if (delivers) await requireSession(ctx, task.requesterSessionKey, "operate");
  const { kind, title, parentTaskId, askerTaskId, hops, wakeUps } = task;
  const { timeoutSeconds, whole, budget, metadata, callbackUrl } = task;
  const terms = { timeoutSeconds, whole, budget, metadata, callbackUrl };
  const rights = combineRights(task.rights, rightsOf(ctx, task.agentId));
  return app.db.transaction(ctx.actor, async (tx) => {
    const session = await lockSession(tx, task.sessionKey);
    const { retriedAs } = await lockTask(tx, id);
    if (retriedAs) throw new MusterError("conflict", "The task has already been retried.", { taskId: retriedAs });
    const sessions = rights.sessions?.filter((key) => key !== session.key) ?? null;
    const { taskId } =
      kind === "api"
        ? await enqueueInOwnSession(ctx.app, tx, session, { ...terms, input, rights: { ...rights, sessions } })
        : await enqueueRun(app, tx, {
            ...terms,
            kind,
            title,
            session,
            parentTaskId,
            hops,
            wakeUps,
            conversationId: task.conversationId,
            rights,
            input: task.inputWritten ? { ...input, earlier: [] } : input,
            deliverTo: delivers ? { sessionKey: task.requesterSessionKey, askerTaskId } : null,
          });
    markRetried(tx, id, taskId);
    writeAudit(ctx, tx, { action: "task.retry", target: id, taskId, session });
    return taskViewFor(ctx, await lockTask(tx, taskId));
  });
}

/** Takes a failure off the list of what needs attention, for everyone. The task keeps its status, and can be retried. */
export function dismissFailure(ctx: Ctx, { id }: { id: string }): Promise<Task> {
  return markFailure(ctx, id, "task.dismiss_failure");
}

export function restoreFailure(ctx: Ctx, { id }: { id: string }): Promise<Task> {
  return markFailure(ctx, id, "task.restore_failure");
}

async function markFailure(
  ctx: Ctx,
  id: string,
  action: "task.dismiss_failure" | "task.restore_failure",
): Promise<Task> {
  authorizeKey(ctx, "operate");
  const { sessionKey, status } = await requireTask(ctx, id, "operate");
  if (!FAILED_STATUSES.some((each) => each === status))
    throw new MusterError("conflict", `The task is ${status}, so it has no failure to dismiss or restore.`);
  const by = action === "task.dismiss_failure" ? ctx.actor.principal.name : null;
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    const [session, task] = await Promise.all([lockSession(tx, sessionKey), lockTask(tx, id)]);
    // A repeat changes nothing, so that the first person's name stays.
    if ((task.failureDismissedBy === null) === (by === null)) return taskViewFor(ctx, task);
    writeAudit(ctx, tx, { action, target: id, taskId: id, session });
    return taskViewFor(ctx, markFailureDismissed(tx, task, by));
  });
}

export function redeliverTask(ctx: Ctx, { id }: { id: string }): Promise<Task> {
  return changeDelivery(ctx, id, "task.redeliver", ["failed", "dismissed"], (tx, task, own) => {
    const pending = setDelivery(tx, task, "pending");
    if (task.conversationId) settleDelivery(tx, id);
    else setRights(tx, id, combineRights(task.rights, own));
    return pending;
  });
}

export function dismissDelivery(ctx: Ctx, { id }: { id: string }): Promise<Task> {
  return changeDelivery(ctx, id, "task.dismiss", ["pending", "failed"], (tx, task) =>
    setDelivery(tx, task, "dismissed"),
  );
}

async function changeDelivery(
  ctx: Ctx,
  id: string,
  action: "task.redeliver" | "task.dismiss",
  from: Task["deliveryStatus"][],
  change: (tx: Tx, task: TaskRow, own: Rights) => TaskRow,
): Promise<Task> {
  authorizeKey(ctx, "operate");
  // A delivery starts a run in the requester, or keeps one from it.
  const { requesterSessionKey } = await requireTask(ctx, id, "operate");
  const session = await requireSession(
    ctx,
    requesterSessionKey,
    ctx.actor.grant.role === "admin" ? "existence" : "operate",
  );
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    const task = await lockTask(tx, id);
    if (!from.includes(task.deliveryStatus)) {
      throw new MusterError("conflict", `The delivery is ${task.deliveryStatus}; this needs it ${from.join(" or ")}.`);
    }
    writeAudit(ctx, tx, { action, target: id, taskId: id, session });
    return taskViewFor(ctx, change(tx, task, rightsOf(ctx, session.agentId)));
  });
}
