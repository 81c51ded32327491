import { MusterError, textOf } from "@muster/protocol";
import { type App, perApp } from "../kernel/context.ts";
import { addJob } from "../kernel/jobs.ts";
import { q, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { stateOf } from "../sessions/run-states.ts";
import { findEarlierTask } from "../tasks/idempotency.ts";
import { insertTask, type NewTask, resumeTask } from "../tasks/ledger.ts";
import type { RunInput, TaskRow } from "../tasks/records.ts";

export type NewRun = Omit<NewTask, "work" | "title"> & {
  input: RunInput;
  inputWritten?: boolean;
  title?: string;
  /** In a free session it starts only after this long. */
  holdSeconds?: number;
  /** A schedule skips its turn while its last firing is at work, so it needs no limit on the queue. */
  scheduled?: boolean;
  /** Called in place of adding the job, if the session is free. The caller must then call `startOrSchedule`. */
  onReady?: (task: TaskRow) => void;
  /** Called, in the same transaction, if the run must wait for another of its session. */
  onBehind?: ((tx: Tx, task: TaskRow) => Promise<void>) | undefined;
};

/** Writes the input, its task and, if the session is free, its job. The caller holds the session's lock. */
export async function enqueueRun(app: App, tx: Tx, run: NewRun): Promise<{ taskId: string; sessionKey: string }> {
  const { input, inputWritten = false, title = textOf(input.message.content), session, idempotency } = run;
  const isAcp = run.kind === "chat" && app.config.current.agents.get(session.agentId)?.runtime.type === "acp";
  const [full, task] = await Promise.all([
    isQueueFull(app, tx, run),
    insertTask(app, tx, { ...run, kind: isAcp ? "acp" : run.kind, title, work: { input, inputWritten } }),
  ]);
  // A repeat inserts nothing, and so gets its task however full the queue is.
  if (task && full) {
    const limit = app.config.current.limits.queuedRuns;
    const message = `Agent "${session.agentId}" already has ${limit} of this sender's runs queued (limits.queuedRuns).`;
    throw new MusterError("rate_limited", message, { rule: "limits.queuedRuns", retryAfterSeconds: 1 });
  }
  if (task && run.onReady && stateOf(task) === "ready") run.onReady(task);
  else if (task && (stateOf(task) === "ready" || input.immediate)) scheduleRun(tx, task, run.holdSeconds);
  else if (task) await run.onBehind?.(tx, task);
  // A program's deadline also runs while its task is queued. Other time limits start with the run.
  if (task?.kind === "api" && task.timeoutSeconds)
    addJob(tx, "timeOut", { taskId: task.id, sessionKey: task.sessionKey }, task.timeoutSeconds);
  const scope = { keyId: run.rights.keyId, agentId: session.agentId };
  const accepted = task ?? (idempotency && (await findEarlierTask(tx, scope, idempotency)));
  if (!accepted) throw new Error("The task was neither made nor found");
  return { taskId: accepted.id, sessionKey: accepted.sessionKey };
}

/** What follows from accepted work (a child, a result, a firing) has limits of its own, and `/stop` must get through. */
async function isQueueFull(app: App, tx: Tx, run: NewRun): Promise<boolean> {
  if (run.inputWritten || run.input.immediate || run.kind === "subagent" || run.scheduled) return false;
  const last = await tx.query(
    q
      .selectFrom("tasks")
      .select("id")
      .where("status", "=", sql.lit("queued"))
      .where("agentId", "=", run.session.agentId)
      .where((row) => row.fn.coalesce("keyId", sql.lit("")), "=", run.rights.keyId ?? "")
      .offset(app.config.current.limits.queuedRuns - 1)
      .limit(sql.lit(1)),
  );
  return last.length > 0;
}

/** The worker sets `start`. It says whether this gateway has taken the run, to execute it once `tx` has committed. */
export const workerHere = perApp((): { start?(tx: Tx, task: TaskRow, input: RunInput): Promise<boolean> } => ({}));

/**
 * The last step of the transaction that accepts a run. If this gateway can start it in that same commit, it needs no
 * job: the ledger says who has it, and takes it back if that gateway dies.
 */
export async function startOrSchedule(app: App, tx: Tx, task: TaskRow, input: RunInput): Promise<void> {
  if (!(await workerHere(app).start?.(tx, task, input))) scheduleRun(tx, task);
}

/** A hold takes the place of the run's last one. */
export function scheduleRun(tx: Tx, task: Pick<TaskRow, "id" | "sessionKey">, holdSeconds = 0): void {
  const key = holdSeconds > 0 ? `hold ${task.id}` : null;
  addJob(tx, "run", { taskId: task.id, sessionKey: task.sessionKey }, holdSeconds, key);
}

/** Ends a run's wait. Whichever gateway takes it goes on from its stored transcript and its open calls. */
export async function resumeRun(tx: Tx, task: TaskRow): Promise<void> {
  scheduleRun(tx, await resumeTask(tx, task));
}
