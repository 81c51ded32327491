import { spawn } from "node:child_process";
import { constants } from "node:os";
import { delimiter, dirname, resolve } from "node:path";

export const root = resolve(import.meta.dirname, "..");

/** Runs a tool on this Node, from the repository's root. If the tool fails, this process exits as it did, after `onFailure`. */
export async function exec(command, args, { env, onFailure, ...options } = {}) {
  const path = [dirname(process.execPath), resolve(root, "node_modules/.bin"), process.env.PATH].join(delimiter);
  const child = spawn(command, args, {
    cwd: root,
    stdio: "inherit",
    env: { ...process.env, PATH: path, NEXT_TELEMETRY_DISABLED: "1", ...env },
    ...options,
  });
  const forward = (signal) => child.kill(signal);
  process.on("SIGINT", forward).on("SIGTERM", forward);
  const status = await new Promise((done, fail) => {
    child.on("error", fail).on("exit", (code, signal) => done(code ?? 128 + constants.signals[signal]));
  });
  process.off("SIGINT", forward).off("SIGTERM", forward);
  if (status === 0) return;
  onFailure?.();
  console.error(`Failed with status ${status}: ${command} ${args.join(" ")}`);
  process.exit(status);
}
