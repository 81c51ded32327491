import { json, sql } from "./sql.ts";
import type { Tx } from "./transaction.ts";

export interface TaskRef {
  taskId: string;
  sessionKey: string;
}

/** A job only points at the ledger, which decides what happens. So a job that runs twice does no harm. */
export interface JobPayloads {
  run: TaskRef;
  /** Hand `sessionKey` the results that wait for it. */
  deliver: { sessionKey: string };
  /** A run's time is up. */
  timeOut: TaskRef;
  /** A parked run has waited long enough for another task. */
  stopWaiting: TaskRef & { lease: number };
  /** A run has waited long enough before it asks its git remote again. */
  tryRemote: TaskRef & { lease: number };
  stopAwaitingReply: TaskRef & { lease: number };
  stopAwaitingCaller: TaskRef & { lease: number };
  /** Fetch the files of a task that was stopped from outside. */
  keepFiles: TaskRef & { folderId: string };
  /** Send what waits in a conversation's outbox. */
  send: { conversationId: string };
  /** Try a signed webhook. */
  post: { id: string };
  /** An automation is due. */
  fire: { automationId: string; dueAt: string };
  /** Make a stretch of a session's messages searchable. */
  index: { sessionKey: string; after: number; through: number };
  /** An evaluation has begun, or one of its tasks has ended. */
  evaluate: { runId: string };
  expireApproval: { approvalId: string; sessionKey: string };
  expireQuestion: { questionId: string };
}

export function addJob<Name extends keyof JobPayloads>(
  tx: Tx,
  name: Name,
  payload: JobPayloads[Name],
  delaySeconds = 0,
  /** A waiting job with the same key is replaced. */
  key: string | null = null,
): void {
  // Short chores go ahead of runs.
  const priority = name === "run" ? 0 : -1;
  // Not replaced in place: a job that was unlocked after an outage may still be running, and its end deletes its row.
  if (key) tx.write(sql`SELECT FROM graphile_worker.remove_job(${key})`);
  tx.write(sql`
    SELECT FROM graphile_worker.add_job(${name}, ${json(payload)}::json,
      run_at => now() + make_interval(secs => ${delaySeconds}), priority => ${priority}, job_key => ${key})`);
}
