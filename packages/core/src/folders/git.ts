// The gateway's own git. It obeys no config but what is given here and in repositories that only the gateway writes.
import { devNull } from "node:os";
import { Readable } from "node:stream";
import { programEnv } from "@muster/network";
import { MusterError } from "@muster/protocol";
import { hostSandbox } from "@muster/sandbox";
import type { App } from "../kernel/context.ts";

export interface GitCall {
  cwd: string;
  signal: AbortSignal;
  /** Passed in the environment, since any user of the machine can read a command line. */
  config?: Record<string, string>;
  env?: Record<string, string>;
  input?: string;
  /** Takes what it prints, which is then not returned. */
  onOutput?(chunk: Buffer): void;
}

/** Git ran, and failed. The message is its own. */
export class GitFailure extends MusterError {
  constructor(message: string) {
    super("run_failed", message);
  }
}

const CONFIG = {
  "core.hooksPath": devNull,
  "core.fsmonitor": "false",
  "core.quotePath": "false",
  "gc.auto": "0",
  "maintenance.auto": "false",
  "protocol.allow": "never",
  "safe.directory": "*",
};
const ENV = {
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_CONFIG_GLOBAL: devNull,
  GIT_LITERAL_PATHSPECS: "1",
  GIT_TERMINAL_PROMPT: "0",
  // Or curl would lend a caller the passwords in the gateway's .netrc.
  HOME: devNull,
  // Its messages are matched.
  LC_ALL: "C",
};
const ERROR_CHARS = 1000;

/** Returns what it printed. It goes through the launcher, so that it ends with its gateway, however that dies. */
export async function git(app: App, args: string[], call: GitCall): Promise<string> {
  return (await gitBytes(app, args, call)).toString();
}

export async function gitBytes(app: App, args: string[], call: GitCall): Promise<Buffer> {
  const config = Object.entries({ ...CONFIG, ...call.config });
  const env: Record<string, string> = { ...programEnv({ proxy: false }), ...ENV, ...call.env };
  env.GIT_CONFIG_COUNT = String(config.length);
  for (const [at, [key, value]] of config.entries())
    Object.assign(env, { [`GIT_CONFIG_KEY_${at}`]: key, [`GIT_CONFIG_VALUE_${at}`]: value });
  const printed: Buffer[] = [];
  let errors = "";
  const seconds = app.config.current.limits.gitSeconds;
  const { exitCode, timedOut } = await hostSandbox({ workspace: call.cwd }).exec({
    command: ["git", ...args],
    workdir: ".",
    env,
    timeoutMs: seconds * 1000,
    signal: call.signal,
    ...(call.input !== undefined && { stdin: Readable.from([Buffer.from(call.input)]) }),
    onOutput(stream, chunk) {
      if (stream === "stderr") errors = (errors + chunk.toString()).slice(-16 * ERROR_CHARS);
      else if (call.onOutput) call.onOutput(chunk);
      else printed.push(chunk);
    },
  });
  if (timedOut) throw new GitFailure(`git ${args[0]} took over ${seconds} s (limits.gitSeconds).`);
  if (exitCode === 0) return Buffer.concat(printed);
  const said = app.redactor.text(errors).replaceAll(/^(?:fatal|error): /gm, "");
  throw new GitFailure(said.replaceAll(/\s+/g, " ").trim().slice(-ERROR_CHARS) || `git exited with ${exitCode}.`);
}
