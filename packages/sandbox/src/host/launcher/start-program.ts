import { spawn, type ChildProcess } from "node:child_process";
import { closeSync, openSync, readlinkSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import type { Program } from "./messages.ts";
import { O_PATH, openOutputPipe, type OutputPipe } from "./output-pipe.ts";

export interface Started {
  child: ChildProcess;
  /** Null only when the child could not be started. */
  stdout: Readable | null;
  stderr: Readable | null;
}

/** The program leads a session of its own. `started` is called at once, before the child can emit anything. */
export async function startProgram<T>(
  { argv: [file = "", ...args], cwd, env, takesInput, files = [] }: Program,
  signal: AbortSignal,
  started: (program: Started) => Promise<T>,
): Promise<T> {
  const pipes: OutputPipe[] = [];
  const held: number[] = [];
  const hold = (path: string): number => {
    const fd = openSync(path, O_PATH);
    held.push(fd);
    if (readlinkSync(`/proc/self/fd/${fd}`) === path) return fd;
    throw new Error(`${path} was moved or replaced by a link`);
  };
  try {
    if (process.platform === "linux") while (pipes.length < 2) pipes.push(await openOutputPipe());
    signal.throwIfAborted();
    const [out, err] = pipes;
    const passed = files.map((each) => (each === "stderr" ? err?.writer : "path" in each ? hold(each.path) : "pipe"));
    const child = spawn(file, args, {
      cwd,
      env,
      detached: true,
      stdio: [takesInput ? "pipe" : "ignore", out?.writer ?? "pipe", err?.writer ?? "pipe", ...passed],
    });
    files.forEach((each, at) => {
      if (each === "stderr" || !("data" in each)) return;
      const pipe = child.stdio?.[3 + at] as Writable | undefined;
      pipe?.on("error", () => {}).end(each.data, () => pipe.destroy());
    });
    return started({ child, stdout: out?.reader ?? child.stdout, stderr: err?.reader ?? child.stderr });
  } finally {
    for (const fd of [...held, ...pipes.map(({ writer }) => writer)]) closeSync(fd);
  }
}
