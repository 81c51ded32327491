import { type App, SYSTEM } from "../kernel/context.ts";
import { LEASE_LOST, type Tx } from "../kernel/transaction.ts";
import { lockSession } from "../sessions/journal.ts";
import { lockTask, type TaskRow } from "../tasks/records.ts";

/** The fence: a transaction on a task that runs only if the task has not changed hands since it was read. */
export function withLease<T>(
  app: App,
  held: Pick<TaskRow, "id" | "sessionKey" | "lease">,
  work: (tx: Tx, task: TaskRow) => Promise<T>,
): Promise<T> {
  return app.db.transaction(SYSTEM, async (tx) => {
    const [, task] = await Promise.all([lockSession(tx, held.sessionKey), lockTask(tx, held.id)]);
    if (task.lease !== held.lease) throw LEASE_LOST;
    return work(tx, task);
  });
}
