import { spawn, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { findProgram } from "../../scripts/debian.mjs";
import { until } from "./waiting.ts";

export interface Daemon extends AsyncDisposable {
  /** All that it has printed. */
  output(): string;
}

/** Starts one of Debian's servers in the foreground, and waits until it says that it is ready. */
export async function startDaemon(
  [name = "", ...args]: string[],
  ready: RegExp,
  options: SpawnOptions = {},
): Promise<Daemon> {
  const child = spawn(findProgram(name) || name, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream?.on("data", (chunk: Buffer) => (output += String(chunk)));
  await once(child, "spawn");
  const closed = once(child, "close");
  await until(() => {
    if (child.exitCode !== null) throw new Error(`${name} ended:\n${output}`);
    return ready.test(output);
  });
  return {
    output: () => output,
    async [Symbol.asyncDispose](): Promise<void> {
      child.kill(name.endsWith("postgres") ? "SIGINT" : "SIGTERM");
      await closed;
    },
  };
}
