import { MusterError, textContent, type ApprovalSubject } from "@muster/protocol";
import { hostWorkdir } from "@muster/sandbox";
import { z } from "zod";
import type { AgentConfig } from "../../kernel/config.ts";
import { skillVariables } from "../../skills/variables.ts";
import { inWorkspace } from "../in-workspace.ts";
import { bashDialect } from "../mend/dialects.ts";
import { NOT_ONE_HOST, oneHost } from "../network/hosts.ts";
import { startProcess } from "../processes/running.ts";
import { REHEARSED } from "../tool.ts";
import { CommandOutput } from "./command-output.ts";

const argument = z.string().refine((text) => !text.includes("\0"), "Cannot contain a NUL character");

const parameters = z.strictObject({
  /** It runs with no rc files and an empty stdin. */
  command: argument.min(1),
  workdir: z.string().optional().describe("A folder in the workspace"),
  /** Variables to add, over the agent's `tools.exec.env`. */
  env: z
    .record(z.string(), argument)
    .refine(
      (env) => Object.keys(env).every((name) => /^[^=\0]+$/.test(name)),
      "A name cannot be empty or hold = or NUL",
    )
    .optional(),
  /**
   * After this long it is killed, and its output so far is returned. Default: `limits.commandSeconds`, or none in the
   * background.
   */
  timeoutSeconds: z.number().positive().optional(),
  /**
   * Returns a `sessionId` as soon as it has started. It then outlives the call and the run, and has an open stdin.
   * Follow it with `process`.
   */
  background: z.boolean().optional().describe("Return at once; follow it with the process tool"),
  /** Asks a person to run it on the host, unconfined. A session in Docker cannot. */
  elevated: z.boolean().optional().describe("Ask a person to run it on the host, unconfined"),
  hosts: z
    .array(z.string().refine(oneHost, NOT_ONE_HOST))
    .max(10)
    .optional()
    .describe("Ask a person to let it reach these blocked hosts"),
});
/** An operator's own tool runs through this one with an argument vector, which no caller's parameters can hold. */
type Params = Omit<z.infer<typeof parameters>, "command"> & { command: string | string[] };

function command(params: Params, agent: AgentConfig): ApprovalSubject {
  return {
    command: String(params.command),
    env: params.env ?? {},
    workdir: hostWorkdir(agent.workspace, params.workdir ?? "."),
  };
}

function onSeparateLines(parts: string[]): string {
  return parts.reduce((text, part) => (text && part && !text.endsWith("\n") ? `${text}\n${part}` : text + part));
}

/**
 * By default a model's command is confined. Its environment is the gateway's `PATH`, `HOME`, `LANG`, `LANGUAGE`, `LC_*`
 * and `TZ`, then `tools.exec.env`, then the call's `env`, and on the host `MUSTER_COMMAND_ID`.
 *
 * The result's text is stdout, then stderr, then a line for a non-zero exit or a timeout. Past
 * `limits.toolOutputModelBytes` it keeps the start and the end of each stream. It has no terminal codes, and only the
 * last state of a line that was drawn over, while `details` and live output keep the codes. `details` is cut at
 * `limits.toolOutputKeptBytes`, with `truncated` set. Invalid UTF-8 becomes U+FFFD. `exitCode` is null after a timeout,
 * and 128 plus the signal's number if a signal ended the shell.
 *
 * On the host, the command's whole tree is killed when it times out or is cancelled, when the gateway ends, even by
 * `kill -9`, and when something still holds its output 100 ms after the shell exits. Otherwise the shell's exit kills
 * its process group, which includes `&` and `nohup` jobs. A daemon that has left that group and closed its output keeps
 * running. On Linux the tree is every process in the command's session or with its `MUSTER_COMMAND_ID`, and their
 * descendants. A process escapes only if it sheds its session, its environment and its parent together, or runs as a
 * user whom the gateway cannot signal. On other systems the tree is the process group.
 *
 * Host commands are children of one small process, `muster-launcher`, which spares the gateway a fork and outlasts it
 * long enough to kill what is left. If the launcher is killed, or has not obeyed a timeout or a cancel after 10 s, the
 * gateway kills all its commands, each call fails as "interrupted, outcome unknown", and the next command starts a new
 * launcher.
 *
 * Other programs' parameters work too: `cmd`, `command` as a list, `cwd`, `dir_path`, `timeout_ms`, `run_in_background`
 * and `is_background`. A bare `timeout` is in seconds below 1,000 and for `exec`, and in milliseconds if it is a whole
 * thousand from 5,000 up. Any other could be either, and is refused.
 */
export const bashTool = inWorkspace<Params>({
  name: "bash",
  description: "Run a bash command in the workspace. Jobs started with & end with it.",
  parameters,
  groups: ["runtime"],
  profiles: ["coding"],
  aliases: ["exec"],
  dialect: bashDialect,
  everyday: true,
  changes: () => true,
  command,
  confinable: ({ elevated }) => !elevated,
  hosts: ({ hosts }) => hosts,
  title: (params) => String(params.command),
  async execute(params, call) {
    const { agent, limits } = call;
    if (params.elevated && call.sandboxed) {
      const message = "A session in a container cannot run commands on the host. Leave out elevated.";
      throw new MusterError("forbidden", message, { rule: "sandbox.mode" });
    }
    // On the host, a command runs in exactly the folder that its approver was shown.
    const workdir = call.sandboxed || call.confinedAs ? (params.workdir ?? ".") : command(params, agent).workdir;
    const ofSkills = await skillVariables(call.ctx.app, agent, call.ctx.actor.rights);
    const request = { command: params.command, workdir, env: { ...ofSkills, ...agent.exec.env, ...params.env } };
    if (call.ctx.actor.dryRun) {
      // Only its folder is left to refuse. Without one there is no reason to start a sandbox.
      if (params.workdir)
        await call.sandbox.exec({ ...request, timeoutMs: 10_000, signal: call.signal, onOutput() {} });
      return REHEARSED;
    }
    if (params.background) {
      const sessionId = await startProcess(call, {
        ...request,
        command: String(params.command),
        timeoutMs: (params.timeoutSeconds ?? Infinity) * 1000,
      });
      return {
        content: textContent(`Started background process ${sessionId}`),
        details: { sessionId, status: "running" },
      };
    }
    const seconds = params.timeoutSeconds ?? limits.commandSeconds;
    const output = new CommandOutput(limits, (stream, text) => call.onOutput(stream, text));
    const started = performance.now();
    const { exitCode, timedOut } = await call.sandbox.exec({
      ...request,
      timeoutMs: seconds * 1000,
      signal: call.signal,
      onOutput: (stream, chunk) => output.push(stream, chunk),
    });
    const durationMs = Math.round(performance.now() - started);
    output.end();

    const failure = timedOut ? `Timed out after ${seconds} s and was killed` : `Exit code ${exitCode}`;
    const status = exitCode === 0 ? "" : `[${failure}]`;
    const { stdout, stderr, truncated } = output.kept();
    // Cut here, where the true size is known, and so that a flood on one stream cannot hide the other.
    const shown = output.plain(status.length + 2);
    return {
      content: textContent(onSeparateLines([shown.stdout, shown.stderr, status])),
      details: { stdout, stderr, exitCode, durationMs, truncated, timedOut },
      isError: exitCode !== 0,
    };
  },
});
