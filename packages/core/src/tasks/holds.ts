// How a gateway keeps to the tasks that are its own: a `Hold` stops the work, and `withLease` refuses its writes.
import { type App, perApp, SYSTEM } from "../kernel/context.ts";
import { logFailure } from "../kernel/failures.ts";
import { withRetryRule } from "../kernel/retry.ts";
import { anyOf, q } from "../kernel/sql.ts";
import { LEASE_LOST, type Tx } from "../kernel/transaction.ts";
import { lockSession } from "../sessions/journal.ts";
import { lockTask, type TaskRow } from "./records.ts";

/**
 * This process's claim on a task. It is made before the database's, so a task that the database gives to this gateway
 * and that has no hold is known to be abandoned. Its signal aborts when the task stops being this gateway's.
 */
export class Hold implements Disposable {
  readonly taskId: string;
  /** Set when the task shows a sign of life that it does not store. The heartbeat records and clears it. */
  progressed = false;
  readonly #controller = new AbortController();
  readonly #cleanUp = new DisposableStack();
  #lease = Infinity;
  #latestLease = 0;

  constructor(app: App, taskId: string) {
    this.taskId = taskId;
    const holds = holdsOf(app).add(this);
    this.#cleanUp.defer(() => holds.delete(this));
    this.#cleanUp.use(app.bus.on("task", taskId, ({ lease }) => this.noteLease(lease)));
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Does the task's work, which waits out any outage of the database for as long as the task is held. */
  persist<T>(work: () => Promise<T>): Promise<T> {
    return withRetryRule(
      { triesAgain: () => this.#checksCommit() && !this.signal.aborted, checksCommit: () => this.#checksCommit() },
      work,
    );
  }

  /** For the commit that accepts the task. It fails at once in an outage, unless it may have been made. */
  accept<T>(work: () => Promise<T>): Promise<T> {
    return withRetryRule({ triesAgain: () => false, checksCommit: () => this.#checksCommit() }, work);
  }

  /** Called once the database has given this gateway the task. */
  take(lease: number): void {
    this.#lease = lease;
    this.noteLease(lease);
  }

  noteLease(lease: number): void {
    this.#latestLease = Math.max(this.#latestLease, lease);
    if (this.#latestLease > this.#lease) this.abort(LEASE_LOST);
  }

  abort(reason: Error): void {
    this.#controller.abort(reason);
  }

  [Symbol.dispose](): void {
    this.#cleanUp.dispose();
  }

  /** The lease may have moved by this holder's own commit, whose answer was lost. */
  #checksCommit(): boolean {
    return !this.#cleanUp.disposed && (!this.signal.aborted || this.signal.reason === LEASE_LOST);
  }
}

export const holdsOf = perApp((app) => {
  const holds = new Set<Hold>();
  app.bus.on("resync", null, () => {
    recheck(app, [...holds]).catch((error: unknown) => logFailure(app, "Could not check the leases", error));
  });
  return holds;
});

async function recheck(app: App, holds: Hold[]): Promise<void> {
  if (holds.length === 0) return;
  const ids = holds.map((hold) => hold.taskId);
  const rows = await app.db.query(q.selectFrom("tasks").select(["id", "lease"]).where("id", "=", anyOf(ids)));
  const leases = new Map(rows.map((row) => [row.id, row.lease]));
  for (const hold of holds) hold.noteLease(leases.get(hold.taskId) ?? 0);
}

/** A transaction that locks the session and the task, and runs only if the task has not changed hands since it was read. */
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
