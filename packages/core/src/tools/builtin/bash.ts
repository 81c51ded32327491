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
  command: argument.min(1),
  workdir: z.string().optional().describe("A folder in the workspace"),
  env: z
    .record(z.string(), argument)
    .refine(
      (env) => Object.keys(env).every((name) => /^[^=\0]+$/.test(name)),
      "A name cannot be empty or hold = or NUL",
    )
    .optional(),
  timeoutSeconds: z.number().positive().optional(),
  background: z.boolean().optional().describe("Return at once; follow it with the process tool"),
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
