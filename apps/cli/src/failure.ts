import type { Task } from "@muster/client";

/** 124 and 125 are what `timeout` and `docker run` use, which also pass on a command's own code. */
export const EXIT = {
  failed: 1,
  usage: 2,
  unavailable: 3,
  /** The work was done, and its output is not what `--expect` or a set of cases asked for. */
  unexpected: 4,
  timedOut: 124,
  callFailed: 125,
  interrupted: 130,
  brokenPipe: 141,
} as const;

/** Ends the command with one line on stderr. */
export class Failure extends Error {
  exitCode: number;

  constructor(message: string, exitCode: number = EXIT.failed) {
    super(message);
    this.exitCode = exitCode;
  }
}

export function requireSuccess({ id, status, error }: Task): void {
  if (status === "succeeded") return;
  const exitCode = status === "timed_out" ? EXIT.timedOut : EXIT.failed;
  throw new Failure(`Task ${id} ended as ${status}. ${error ?? ""}`, exitCode);
}
