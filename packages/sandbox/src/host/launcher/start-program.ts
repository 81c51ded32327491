import { spawn, type ChildProcess } from "node:child_process";
import { closeSync } from "node:fs";
import type { Readable } from "node:stream";
import type { Program } from "./messages.ts";
import { openOutputPipe, type OutputPipe } from "./output-pipe.ts";

export interface Started {
  child: ChildProcess;
  /** Null only when the child could not be started. */
  stdout: Readable | null;
  stderr: Readable | null;
}

/** The program leads a session of its own. `started` is called at once, before the child can emit anything. */
export async function startProgram<T>(
  { argv: [file = "", ...args], cwd, env, takesInput }: Program,
  signal: AbortSignal,
  started: (program: Started) => Promise<T>,
): Promise<T> {
  const pipes: OutputPipe[] = [];
  try {
    if (process.platform === "linux") while (pipes.length < 2) pipes.push(await openOutputPipe());
    signal.throwIfAborted();
    const [out, err] = pipes;
    const child = spawn(file, args, {
      cwd,
      env,
      detached: true,
      stdio: [takesInput ? "pipe" : "ignore", out?.writer ?? "pipe", err?.writer ?? "pipe"],
    });
    return started({ child, stdout: out?.reader ?? child.stdout, stderr: err?.reader ?? child.stderr });
  } finally {
    for (const { writer } of pipes) closeSync(writer);
  }
}
