import type { Tx } from "../kernel/transaction.ts";
import { resumeTask } from "../tasks/ledger.ts";
import type { TaskRow } from "../tasks/records.ts";
import { scheduleRun } from "./enqueue.ts";

/** Ends a run's wait. Whichever gateway takes it goes on from its stored transcript and its open calls. */
export async function resumeRun(tx: Tx, task: TaskRow): Promise<void> {
  scheduleRun(tx, await resumeTask(tx, task));
}
