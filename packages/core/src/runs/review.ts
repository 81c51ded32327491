// What an operator can do about a task that has ended.
import { isFinal, MusterError, type Task } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { combineRights, rightsOf } from "../access/rights.ts";
import { requireAgent } from "../agents/find.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx, Rights } from "../kernel/context.ts";
import type { Tx } from "../kernel/transaction.ts";
import { requireSession } from "../sessions/find.ts";
import { lockSession } from "../sessions/journal.ts";
import { markRetried, setRights } from "../tasks/ledger.ts";
import { requireTask, taskViewFor } from "../tasks/read.ts";
import { lockTask, readInput, type TaskRow } from "../tasks/records.ts";
import { setDelivery } from "./delivery.ts";
import { enqueueRun } from "./enqueue.ts";
import { settleDelivery } from "./outbox.ts";

/**
 * Runs the same input again as a new task, with the same destination, and the limits of both starters. With
 * `once`, a second retry is refused.
 */
export async function retryTask(ctx: Ctx, { id }: { id: string }, { once = false } = {}): Promise<Task> {
  authorizeKey(ctx, "operate");
  const { app } = ctx;
  const task = await requireTask(ctx, id);
  if (!isFinal(task.status) || task.status === "succeeded") {
    throw new MusterError(
      "conflict",
      `The task is ${task.status}. Only one that ended without success can be retried.`,
    );
  }
  const input = await readInput(app.db, id);
  if (!input) {
    throw new MusterError(
      "conflict",
      "The ledger keeps no input for a direct call or an incognito task. Send it again.",
    );
  }
  requireAgent(ctx, task.agentId);
  const delivers = task.requesterSessionKey !== task.sessionKey && task.deliveryStatus !== "not_applicable";
  if (delivers) await requireSession(ctx, task.requesterSessionKey, "content");
  const { kind, title, parentTaskId, askerTaskId, hops, wakeUps, timeoutSeconds } = task;
  return app.db.transaction(ctx.actor, async (tx) => {
    const session = await lockSession(tx, task.sessionKey);
    if (once && (await lockTask(tx, id)).retriedAs) throw new MusterError("conflict", "It has already been retried.");
    const { taskId } = await enqueueRun(app, tx, {
      kind,
      title,
      session,
      parentTaskId,
      hops,
      wakeUps,
      timeoutSeconds,
      conversationId: task.conversationId,
      rights: combineRights(task.rights, rightsOf(ctx.actor, app.config.current.agents.keys())),
      input: task.inputWritten ? { ...input, earlier: [] } : input,
      deliverTo: delivers ? { sessionKey: task.requesterSessionKey, askerTaskId } : null,
    });
    markRetried(tx, id, taskId);
    writeAudit(ctx, tx, { action: "task.retry", target: id, taskId, session });
    return taskViewFor(ctx, await lockTask(tx, taskId));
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
  const session = await requireSession(ctx, (await requireTask(ctx, id)).requesterSessionKey, "existence");
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    const task = await lockTask(tx, id);
    if (!from.includes(task.deliveryStatus)) {
      throw new MusterError("conflict", `The delivery is ${task.deliveryStatus}; this needs it ${from.join(" or ")}.`);
    }
    writeAudit(ctx, tx, { action, target: id, taskId: id, session });
    return taskViewFor(ctx, change(tx, task, rightsOf(ctx.actor, ctx.app.config.current.agents.keys())));
  });
}
