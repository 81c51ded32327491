import { isFinal, MusterError, type Task } from "@muster/protocol";
import { authorize } from "../access/authorize.ts";
import { writeAudit } from "../audit/record.ts";
import { type App, type Ctx, type KeyActor, SYSTEM } from "../kernel/context.ts";
import type { TaskRef } from "../kernel/jobs.ts";
import { q } from "../kernel/sql.ts";
import { lockSession } from "../sessions/journal.ts";
import type { Access } from "../sessions/visibility.ts";
import { requireTask, taskViewFor } from "../tasks/read.ts";
import { lockTask } from "../tasks/records.ts";
import { stopTree } from "./finish.ts";

/** Cancels a task and all the work that it started. A task that has ended keeps its status; its children are cancelled. */
export async function cancelTask(ctx: Ctx, { id }: { id: string }, by?: string): Promise<Task> {
  authorize(ctx, ctx.actor.kind === "key" ? "start" : "operate");
  const { app, actor } = ctx;
  const access = actor.kind === "key" ? await accessToCancel({ app, actor }, id) : "chat";
  const { sessionKey, requesterSessionKey, rights, callbackUrl } = await requireTask(ctx, id, access);
  // A guest's session can also run an admin's work, or an automation's.
  const own = actor.kind === "session" && !actor.rights.member ? actor.rights.conversations.ids : null;
  if (actor.kind === "session" && actor.rights.member && rights.asker !== actor.rights.asker)
    throw new MusterError("not_found", `There is no task "${id}" that you started.`);
  if (own && !rights.conversations.ids?.some((each) => own.includes(each)))
    throw new MusterError("not_found", `There is no task "${id}" that this conversation started.`);
  by ??= actor.kind === "key" ? actor.grant.name : actor.kind === "session" ? `agent ${actor.agentId}` : "the gateway";
  // A requester is told that its child was cancelled, unless it did that itself.
  const dismiss = actor.kind === "session" && actor.sessionKey === requesterSessionKey && !callbackUrl;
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

/** Anyone stops their own task. Another's takes an operator, also in a session that the two share. */
async function accessToCancel(ctx: Ctx<KeyActor>, id: string): Promise<Access> {
  const { agentId, rights } = await requireTask(ctx, id);
  if (rights.asker === ctx.actor.principal.id || ctx.actor.grant.role === "admin") return "existence";
  authorize(ctx, "operate", agentId);
  return "operate";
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
