import type { Task } from "@muster/client";

/** 124 and 125 are what `timeout` and `docker run` use, which also pass on a command's own code. */
export const EXIT = {
  /** The gateway refused, the task did not succeed, or `doctor` found a failure. */
  failed: 1,
  /** The command line is wrong. */
  usage: 2,
  /** The gateway, or something that it needs, is away. */
  unavailable: 3,
  /** The work was done, and its output is not what `--expect` or a set of cases asked for. */
  unexpected: 4,
  /** The task or the command timed out, or `--timeout` passed. */
  timedOut: 124,
  /** `tools invoke` got no result. There it stands for 1 and 3, which a command may return itself. */
  callFailed: 125,
  /** The command was interrupted. */
  interrupted: 130,
  /** Whatever read the output has closed the pipe. */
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
