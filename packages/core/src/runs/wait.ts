import { type App, SYSTEM } from "../kernel/context.ts";
import { addJob, type JobPayloads } from "../kernel/jobs.ts";
import { advisoryLock, q, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { lockSession } from "../sessions/journal.ts";
import { parkTask } from "../tasks/ledger.ts";
import { lockTask, type TaskRow, TASKS, toTask } from "../tasks/records.ts";
import { answerWithResult, endWait, owedTo } from "./delivery.ts";
import { reportOn, STILL_WORKING } from "./task-report.ts";

export interface Wait {
  /** Null waits for whichever result comes first. */
  taskId: string | null;
  seconds: number;
}

const WAIT_LOCK = 0x77616974;

/** Parks a run until a task that it asked for ends. The result will be the answer to its first open call. */
export async function parkUntilResult(app: App, tx: Tx, task: TaskRow, { taskId, seconds }: Wait): Promise<void> {
  const parked = await parkTask(tx, task, { on: "task", taskId });
  if (await answerWithResult(app, tx, parked)) return;
  if (await wouldDeadlock(tx, task, taskId)) {
    const note = "That session is waiting for this one, so this call did not wait. End your turn to let it go on.";
    return giveUp(app, tx, parked, `${note} ${STILL_WORKING}`);
  }
  addJob(tx, "stopWaiting", { taskId: task.id, sessionKey: task.sessionKey, lease: parked.lease }, seconds);
}

export async function stopWaiting(app: App, { taskId, sessionKey, lease }: JobPayloads["stopWaiting"]): Promise<void> {
  await app.db.transaction(SYSTEM, async (tx) => {
    const [, task] = await Promise.all([lockSession(tx, sessionKey), lockTask(tx, taskId)]);
    if (task.lease !== lease || (await answerWithResult(app, tx, task))) return;
    await giveUp(app, tx, task, `The wait timed out. ${STILL_WORKING}`);
  });
}

async function giveUp(app: App, tx: Tx, waiter: TaskRow, note: string): Promise<void> {
  const awaitedId = waiter.parked?.on === "task" ? waiter.parked.taskId : null;
  const [awaited] = await tx.query(TASKS.where("t.id", "=", awaitedId));
  // It may have ended just now. A result that is not delivered here must not be shown here, or it would arrive twice.
  const report = awaited && reportOn(app, { ...toTask(awaited), result: null, partial: false }, note);
  await endWait(app, tx, waiter, report ?? { status: "running", note });
}

/** Follows who waits for whom. Waits are checked one at a time, so two that close a circle cannot miss each other. */
export async function wouldDeadlock(tx: Tx, waiter: TaskRow, taskId: string | null): Promise<boolean> {
  tx.write(advisoryLock(WAIT_LOCK));
  const circle = await tx.query(
    q
      .withRecursive("awaited(sessionKey)", (db) =>
        db
          .selectFrom("tasks as t")
          .select("t.sessionKey")
          .where(owedTo(waiter, taskId))
          .where("t.finishedAt", "is", null)
          .union(
            db
              .selectFrom("awaited")
              .innerJoin("tasks as waiter", "waiter.sessionKey", "awaited.sessionKey")
              .innerJoin("tasks as next", "next.requesterSessionKey", "waiter.sessionKey")
              .select("next.sessionKey")
              .where((row) => row.ref("waiter.head"))
              .where((row) => sql<boolean>`${row.ref("waiter.parked")} ->> 'on' = 'task'`)
              .where("next.deliveryStatus", "=", sql.lit("pending"))
              .where("next.conversationId", "is", null)
              .where("next.finishedAt", "is", null)
              .where(
                "next.id",
                "=",
                (row) => sql<string>`coalesce(${row.ref("waiter.parked")} ->> 'taskId', ${row.ref("next.id")})`,
              ),
          ),
      )
      .selectFrom("awaited")
      .select("sessionKey")
      .where("sessionKey", "=", waiter.sessionKey),
  );
  return circle.length > 0;
}
