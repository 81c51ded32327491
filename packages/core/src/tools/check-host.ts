import { existsSync } from "node:fs";
import { access, constants, stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { AgentInput, HostCheck } from "@muster/protocol";
import { confinementRemedy, connectToDocker } from "@muster/sandbox";
import which from "which";
import { authorize } from "../access/authorize.ts";
import { requireAgent } from "../agents/find.ts";
import type { AgentConfig } from "../kernel/config.ts";
import type { App, Ctx } from "../kernel/context.ts";
import { holdsGatewaysFiles, systemObstacle } from "./confinement.ts";

/** Looks, and changes nothing: no folder is made and no container is started. */
export async function checkHost(ctx: Ctx, { agentId }: AgentInput): Promise<{ items: HostCheck[] }> {
  authorize(ctx, "administer");
  const agent = requireAgent(ctx, agentId);
  const checks = [checkWorkspace(agent), checkPrograms(ctx.app, agent), checkSandbox(agent)];
  if (agent.exec.ask === "elevated" && agent.sandbox.mode !== "all") checks[2] = checkConfinement(ctx.app, agent);
  return { items: ctx.app.redactor.value(await Promise.all(checks)) };
}

async function checkWorkspace({ workspace }: AgentConfig): Promise<HostCheck> {
  const check = "workspace";
  let nearest = workspace;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  const fix = `Give the gateway's user a folder at ${workspace} (chown, chmod u+rwx), or set the agent's workspace to another.`;
  if (!(await stat(nearest)).isDirectory()) return { check, message: `${nearest} is not a folder.`, fix };
  return access(nearest, constants.R_OK | constants.W_OK | constants.X_OK).then(
    () => ({
      check,
      message: `${workspace} ${nearest === workspace ? "is writable" : "will be made on first use"}.`,
      fix: null,
    }),
    ({ code }: NodeJS.ErrnoException) => ({ check, message: `The gateway cannot write to ${nearest} (${code}).`, fix }),
  );
}

async function checkPrograms(
  app: App,
  { sandbox, customTools, runtime, exec, workspace }: AgentConfig,
): Promise<HostCheck> {
  const { program } = runtime;
  // In a sandbox, commands come from its image.
  const commands = sandbox.mode === "all" ? [] : [{ command: ["bash"], env: {} }, ...Object.values(customTools)];
  const needed = [
    ...commands.map(({ command: [name = ""], env }) => ({
      name,
      env: { ...exec.env, ...env } as Record<string, string>,
    })),
    ...(program ? [{ name: program.command, env: program.env }] : []),
  ];
  const missing = new Set<string>();
  for (const { name, env } of needed) {
    const file = name.includes("/") ? resolve(workspace, name) : name;
    if (!(await which(file, { path: env.PATH ?? app.env.PATH, nothrow: true }))) missing.add(name);
  }
  if (missing.size === 0)
    return { check: "programs", message: "None that it needs on the host is missing.", fix: null };
  const fix = "Install it on the gateway's machine, or write its whole path in the config.";
  return { check: "programs", message: `Not found: ${[...missing].join(", ")}.`, fix };
}

async function checkConfinement(app: App, agent: AgentConfig): Promise<HostCheck> {
  const check = "sandbox";
  const waits = "Commands cannot be confined, so each waits for approval";
  if (holdsGatewaysFiles(app, agent)) {
    const fix = "Move the gateway's home and config out of the workspace, or give the agent another.";
    return { check, message: `${waits}: the workspace holds the gateway's own files.`, fix };
  }
  const why = await systemObstacle(app, true);
  if (why) return { check, message: `${waits}: ${why}`, fix: confinementRemedy(why) };
  return agent.sandbox.mode === "off"
    ? { check, message: "Commands run confined. A trial command did.", fix: null }
    : checkSandbox(agent);
}

async function checkSandbox({ sandbox }: AgentConfig): Promise<HostCheck> {
  const check = "sandbox";
  if (sandbox.mode === "off") return { check, message: "Off: commands run on the host.", fix: null };
  return connectToDocker().then(
    () => ({ check, message: "Docker answers.", fix: null }),
    ({ message }: Error) => ({ check, message: "Sandboxed sessions cannot use files or commands.", fix: message }),
  );
}
