import type { App } from "../kernel/context.ts";
import { addJob } from "../kernel/jobs.ts";
import { q, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { lockedSession } from "../sessions/journal.ts";
import { applyReset } from "../sessions/reset.ts";
import { inState } from "../sessions/run-states.ts";
import { type Ending, endTask, promoteNext } from "../tasks/ledger.ts";
import { type TaskRow, TASKS } from "../tasks/records.ts";
import { pendingFor, wakeWithResult } from "./delivery.ts";
import { scheduleRun } from "./enqueue.ts";
import { abandonCalls, cancelApprovals } from "./open-calls.ts";
import { postOutcome } from "./outbox.ts";
import { markUnanswered } from "./stop-mark.ts";

/** Ends a task, sends its result on its way, and lets the session's next run start. Both are locked by the caller. */
export async function finishTask(app: App, tx: Tx, task: TaskRow, ending: Ending): Promise<TaskRow> {
  const { sessionKey } = task;
  const mayBeAsking = task.openCalls ?? app.config.current.agents.get(task.agentId)?.runtime.type === "acp";
  if (mayBeAsking) await cancelApprovals(tx, task);
  const answered = await abandonCalls(app, tx, task, "the task ended", false);
  await markUnanswered(app, tx, answered, ending);
  const [ended, othersWait] = await Promise.all([
    endTask(app, tx, answered, lockedSession(tx, sessionKey).incognito, ending),
    task.head && hasWaitingWork(tx, sessionKey),
  ]);
  if (ended.conversationId) await postOutcome(app, tx, ended, ended.conversationId, ending.unsent);
  else if (ended.deliveryStatus === "pending") addJob(tx, "deliver", { sessionKey: ended.requesterSessionKey });
  if (task.steered) {
    const joined = await tx.query(TASKS.where("t.steersTaskId", "=", task.id).where(inState("t", "joined")));
    const { result, partial } = ended;
    for (const each of joined) await finishTask(app, tx, each, { ...ending, result, partial });
  }
  if (task.head && lockedSession(tx, sessionKey).resetPending) applyReset(tx, sessionKey);
  if (othersWait) await startNextRun(app, tx, sessionKey);
  return ended;
}

/** Most often there is none, and then the task's end takes no further round trip. */
async function hasWaitingWork(tx: Tx, sessionKey: string): Promise<boolean> {
  const queued = q
    .selectFrom("tasks")
    .select("id")
    .where("sessionKey", "=", sessionKey)
    .where("status", "=", sql.lit("queued"));
  const results = q.selectFrom("tasks as t").select("t.id").where(pendingFor(sessionKey));
  const [row] = await tx.query(q.selectNoFrom((eb) => eb.exists(queued).or(eb.exists(results)).as("waits")));
  return Boolean(row?.waits);
}

/** Results that waited for the session go ahead of its queue. */
async function startNextRun(app: App, tx: Tx, sessionKey: string): Promise<void> {
  if (await wakeWithResult(app, tx, sessionKey)) return;
  const next = await promoteNext(tx, sessionKey);
  if (next) scheduleRun(tx, next);
}
