import type { Task } from "@muster/client";
import { EXIT, Failure } from "./failure.ts";
import { note } from "./terminal.ts";

const QUIET_MS = 15_000;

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
): Promise<T> {
  const stop = new AbortController();
  const started = Date.now();
  const quiet = setInterval(() => note(`Still waiting (${Math.round((Date.now() - started) / 1000)} s).`), QUIET_MS);
  const said = new Set<string>();
  function report({ notices = [], waitReason }: Task): void {
    for (const text of notices) sayOnce(text, text);
    // What follows the colon is the provider's own words, which can differ with each try.
    if (waitReason) sayOnce(waitReason.split(": ", 1).join(), `Waiting for the model: ${waitReason}`);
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
  process.once("SIGINT", interrupt);
  try {
    return await work(waiting);
  } finally {
    clearInterval(quiet);
    clearTimeout(timer);
    process.off("SIGINT", interrupt);
  }
}

export function noteApproval(id: string, what: string): void {
  note(`Waiting for approval of ${what}`);
  note(`Decide on the dashboard, or with: muster approvals allow ${id}  or: muster approvals deny ${id}`);
}
