import type { App } from "../kernel/context.ts";
import { addJob } from "../kernel/jobs.ts";
import { sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { lockedSession } from "../sessions/journal.ts";
import { applyReset } from "../sessions/reset.ts";
import { closeApprovals } from "../tasks/approval-records.ts";
import { type Ending, endTask } from "../tasks/ledger.ts";
import { selectTasks, type TaskRow } from "../tasks/records.ts";
import { pendingFor, wakeWithResult } from "./delivery.ts";
import { scheduleRun } from "./enqueue.ts";
import { abandonCalls } from "./open-calls.ts";
import { postOutcome } from "./outbox.ts";

/** Ends a task, sends its result on its way, and lets the session's next run start. Both are locked by the caller. */
export async function finishTask(app: App, tx: Tx, task: TaskRow, ending: Ending): Promise<TaskRow> {
  const { sessionKey } = task;
  const mayBeAsking = task.openCalls ?? app.config.current.agents.get(task.agentId)?.runtime.type === "acp";
  if (mayBeAsking) await closeApprovals(tx, sql`a.task_id = ${task.id}`, { status: "cancelled" });
  const answered = await abandonCalls(app, tx, task, "the task ended", false);
  const [ended, othersWait] = await Promise.all([
    endTask(tx, answered, lockedSession(tx, sessionKey).incognito, ending),
    task.head && hasWaitingWork(tx, sessionKey),
  ]);
  if (ended.conversationId) await postOutcome(app, tx, ended, ended.conversationId, ending.unsent);
  else if (ended.deliveryStatus === "pending") addJob(tx, "deliver", { sessionKey: ended.requesterSessionKey });
  if (task.steered) {
    const joined = await selectTasks(
      tx,
      sql`t.steers_task_id = ${task.id} AND t.status = 'running' AND t.attempts = 0`,
    );
    const { result, partial } = ended;
    for (const each of joined) await finishTask(app, tx, each, { ...ending, result, partial });
  }
  if (task.head && lockedSession(tx, sessionKey).resetPending) applyReset(tx, sessionKey);
  if (othersWait) await startNextRun(app, tx, sessionKey);
  return ended;
}

/** Most often there is none, and then the task's end takes no further round trip. */
async function hasWaitingWork(tx: Tx, sessionKey: string): Promise<boolean> {
  const rows = await tx.query(sql`
    SELECT WHERE EXISTS (SELECT FROM tasks WHERE session_key = ${sessionKey} AND status = 'queued')
      OR EXISTS (SELECT FROM tasks t WHERE ${pendingFor(sessionKey)})`);
  return rows.length > 0;
}

/** Results that waited for the session go ahead of its queue. */
async function startNextRun(app: App, tx: Tx, sessionKey: string): Promise<void> {
  if (await wakeWithResult(app, tx, sessionKey)) return;
  const [next] = await tx.query<{ id: string }>(sql`
    UPDATE tasks SET head = true
    WHERE id = (SELECT id FROM tasks WHERE session_key = ${sessionKey} AND status = 'queued' ORDER BY position LIMIT 1)
    RETURNING id`);
  if (next) scheduleRun(tx, { id: next.id, sessionKey });
}
