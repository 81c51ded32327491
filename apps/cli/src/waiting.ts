import type { Client, Task } from "@muster/client";
import { EXIT, Failure, requireSuccess } from "./failure.ts";
import { note, print, printJson } from "./terminal.ts";

const QUIET_MS = 15_000;
const LOOK_MS = 3000;

export interface Waiting {
  signal: AbortSignal;
  /** Set once the work is accepted. */
  taskId?: string;
  /** Something was shown, so the person knows that the work is alive. */
  alive(): void;
  /** Says, once each, the task's notices and why it waits for a model. */
  report(task: Task): void;
}

/** Waits for work that outlives the command. It speaks up in a long silence, and says what became of abandoned work. */
export async function whileWaiting<T>(
  timeoutSeconds: number | undefined,
  work: (waiting: Waiting) => Promise<T>,
  leavesOnInterrupt = true,
): Promise<T> {
  const stop = new AbortController();
  const started = Date.now();
  const quiet = setInterval(() => note(`Still waiting (${Math.round((Date.now() - started) / 1000)} s).`), QUIET_MS);
  const said = new Set<string>();
  function report({ notices = [], waitReason, waitingOn }: Task): void {
    const awaited = waitingOn === "git" ? "repository" : "model";
    for (const text of notices) sayOnce(text, text);
    // What follows the colon is the provider's own words, which can differ with each try.
    if (waitReason) sayOnce(waitReason.split(": ", 1).join(), `Waiting for the ${awaited}: ${waitReason}`);
  }
  function sayOnce(key: string, text: string): void {
    if (!said.has(key)) note(`[${text}]`);
    said.add(key);
  }
  const waiting: Waiting = { signal: stop.signal, alive: () => void quiet.refresh(), report };
  const fate = ({ taskId } = waiting): string =>
    taskId
      ? `The task goes on. To follow it: muster tasks wait ${taskId}  To cancel it: muster tasks cancel ${taskId}`
      : "The work may have been accepted. To check: muster tasks list";
  const interrupt = (): void => stop.abort(new Failure(`Interrupted. ${fate()}`, EXIT.interrupted));
  const giveUp = (): void => stop.abort(new Failure(`Gave up after ${timeoutSeconds} s. ${fate()}`, EXIT.timedOut));
  const timer = timeoutSeconds ? setTimeout(giveUp, Math.min(timeoutSeconds * 1000, 2 ** 31 - 1)) : undefined;
  if (leavesOnInterrupt) process.once("SIGINT", interrupt);
  try {
    return await work(waiting);
  } finally {
    clearInterval(quiet);
    clearTimeout(timer);
    process.off("SIGINT", interrupt);
  }
}

/** The task once all of its work has ended. Meanwhile it says what holds the task up. */
export async function waitForAnswer(
  client: Client,
  id: string,
  timeoutSeconds: number | undefined,
  leavesOnInterrupt = true,
): Promise<Task> {
  const wait = async (waiting: Waiting): Promise<Task> => {
    let toldOf: Task["waitingOn"] = null;
    function report(task: Task): void {
      waiting.report(task);
      if (task.waitingOn === toldOf) return;
      toldOf = task.waitingOn;
      if (toldOf === "approval") note("The task waits for approval. To see and decide it: muster approvals list");
      if (toldOf === "question") note("The task waits for an answer. To see the question: muster questions list");
    }
    // The wait itself deals with a gateway that is away.
    const look = (): Promise<void> => client.api.tasks.get.query({ id }).then(report, () => {});
    waiting.taskId = id;
    await look();
    const looking = setInterval(() => void look(), LOOK_MS);
    const ended = await client.waitForTask(id, waiting).finally(() => clearInterval(looking));
    report(ended);
    return ended;
  };
  return whileWaiting(timeoutSeconds, wait, leavesOnInterrupt);
}

/** Fails if the task did. Of a task with an output schema that failed, stdout gets nothing that could pass for output. */
export function printAnswer(task: Task, json: boolean | undefined): void {
  if (json) printJson(task);
  else if (task.output !== undefined) printJson(task.output);
  else if (task.result && (task.status === "succeeded" || task.kind !== "api")) print(task.result);
  requireSuccess(task);
}

export function noteApproval(id: string, what: string): void {
  note(`Waiting for approval of ${what}`);
  note(`Decide on the dashboard, or with: muster approvals allow ${id}  or: muster approvals deny ${id}`);
}

/** Ctrl-C, or the end of a CI job, must not leave work that nobody waits for. A second signal ends the command at once. */
export function cancelOnSignal(what: string, stopWork: () => Promise<unknown>): Disposable & { signalled: boolean } {
  const state = {
    signalled: false,
    [Symbol.dispose]: () => void process.off("SIGINT", cancel).off("SIGTERM", cancel),
  };
  function cancel(): void {
    state[Symbol.dispose]();
    state.signalled = true;
    note(`[Cancelling the ${what}. Interrupt again to leave at once.]`);
    // The wait reports a gateway that is away.
    stopWork().catch(() => {});
  }
  process.on("SIGINT", cancel).on("SIGTERM", cancel);
  return state;
}
