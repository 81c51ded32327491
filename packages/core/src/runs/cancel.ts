import { isFinal, MusterError, type Task } from "@muster/protocol";
import { authorize } from "../access/authorize.ts";
import { writeAudit } from "../audit/record.ts";
import { type App, type Ctx, SYSTEM } from "../kernel/context.ts";
import type { TaskRef } from "../kernel/jobs.ts";
import { q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { lockSession } from "../sessions/journal.ts";
import { stateOf } from "../sessions/run-states.ts";
import type { Ending } from "../tasks/ledger.ts";
import { requireTask, taskViewFor } from "../tasks/read.ts";
import { lockTask, type TaskRow } from "../tasks/records.ts";
import { setDelivery } from "./delivery.ts";
import { finishTask } from "./finish.ts";
import { abandonCalls, cancelApprovals } from "./open-calls.ts";
import { unfinishedReply } from "./stop-mark.ts";

/** Cancels a task and all the work that it started. A task that has ended keeps its status; its children are cancelled. */
export async function cancelTask(ctx: Ctx, { id }: { id: string }, by?: string): Promise<Task> {
  authorize(ctx, ctx.actor.kind === "key" ? "start" : "operate");
  const { app, actor } = ctx;
  const { sessionKey, requesterSessionKey, rights } = await requireTask(ctx, id);
  // A guest's session can also run an admin's work, or an automation's.
  const own = actor.kind === "session" ? actor.rights.conversations.ids : null;
  if (own && !rights.conversations.ids?.some((each) => own.includes(each)))
    throw new MusterError("not_found", `There is no task "${id}" that this conversation started.`);
  by ??= actor.kind === "key" ? actor.grant.name : actor.kind === "session" ? `agent ${actor.agentId}` : "the gateway";
  // A requester is told that its child was cancelled, unless it did that itself.
  const dismiss = actor.kind === "session" && actor.sessionKey === requesterSessionKey;
  const stopped = await app.db.transaction(ctx.actor, async (tx) => {
    await tx.fence();
    const task = await stopTree(
      app,
      tx,
      { taskId: id, sessionKey },
      { status: "cancelled", error: `Cancelled by ${by}.` },
      dismiss,
    );
    writeAudit(ctx, tx, { action: "task.cancel", target: id, taskId: id, session: await lockSession(tx, sessionKey) });
    return task;
  });
  return taskViewFor(ctx, stopped);
}

export async function timeOutTask(app: App, ref: TaskRef): Promise<void> {
  await app.db.transaction(SYSTEM, async (tx) => {
    const [, task] = await Promise.all([lockSession(tx, ref.sessionKey), lockTask(tx, ref.taskId)]);
    // A firing's limit covers what it started, since that would hold up the schedule.
    const beneath = q
      .selectFrom("tasks")
      .select("id")
      .where("rootTaskId", "=", task.id)
      .where("finishedAt", "is", null)
      .limit(1);
    if (isFinal(task.status) && (task.kind !== "automation" || (await tx.query(beneath)).length === 0)) return;
    const error = `It did not finish within its time limit of ${task.timeoutSeconds} s.`;
    await stopTree(app, tx, ref, { status: "timed_out", error }, false);
  });
}

/** With `dismiss`, not even the requester hears of it. */
export async function stopTree(app: App, tx: Tx, ref: TaskRef, ending: Ending, dismiss: boolean): Promise<TaskRow> {
  const tree = await lockTree(tx, ref);
  const beneath = tree.slice(1).toSorted((a, b) => b.position - a.position);
  // Silenced first: ending any task frees its session, which would then take up a result that was still pending.
  for (const task of dismiss ? tree : beneath)
    if (task.deliveryStatus === "pending") setDelivery(tx, task, "dismissed");
  const cause = { status: "cancelled", error: "Cancelled with the task that started it." } as const;
  for (const task of beneath) if (!isFinal(task.status)) await stop(app, tx, task.id, cause);
  return stop(app, tx, ref.taskId, ending);
}

/**
 * Locks from the top down, so that no child can be started, or its result delivered, behind the walk. Each session is
 * locked before its task, as a running child does it, so that the two do not deadlock.
 */
async function lockTree(tx: Tx, root: TaskRef): Promise<TaskRow[]> {
  const tree: TaskRow[] = [];
  const refs = [root];
  for (const { sessionKey, taskId } of refs) {
    const [, task, children] = await Promise.all([
      lockSession(tx, sessionKey),
      lockTask(tx, taskId),
      tx.query(
        q
          .selectFrom("tasks")
          .select(["id as taskId", "sessionKey"])
          .where("parentTaskId", "=", taskId)
          .orderBy("position"),
      ),
    ]);
    tree.push(task);
    refs.push(...children);
  }
  return tree;
}

async function stop(app: App, tx: Tx, taskId: string, ending: Ending): Promise<TaskRow> {
  // Read again, since stopping another task can have made this one its session's head.
  const task = await lockTask(tx, taskId);
  if (isFinal(task.status)) return task;
  const wasUnapproved = await cancelApprovals(tx, task);
  const executing = stateOf(task) === "executing";
  const cause = `the task ${ending.status === "cancelled" ? "was cancelled" : "timed out"}`;
  const answered = await abandonCalls(app, tx, task, cause, executing && !wasUnapproved);
  const { text } = unfinishedReply(app, task);
  return finishTask(app, tx, answered, text ? { ...ending, result: text, partial: true } : ending);
}
