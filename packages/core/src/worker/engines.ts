import { MusterError } from "@muster/protocol";
import { type LoopRequest, runAcp, runLoop, runRpcLoop } from "@muster/runtime";
import { bashTool } from "../tools/builtin/bash.ts";
import { decideAt } from "../tools/call-site.ts";
import type { CallSite } from "../tools/tool.ts";
import type { ActiveRun } from "./active-run.ts";
import { askPermission } from "./call-tool.ts";

/** What runs the agent's loop. */
export function engineOf(run: ActiveRun, site: CallSite): (request: LoopRequest) => Promise<void> {
  // A program starts in the agent's own workspace, where its relative paths lead, and not in a checkout.
  const { id, runtime, workspace: cwd } = site.agent.configured ?? site.agent;
  if (runtime.type === "builtin") return runLoop;
  if (!runtime.program) return (request) => runRpcLoop(request, { cwd });
  const program = { ...runtime.program, cwd };
  if (site.rights.sandboxed)
    refuse(`Agent "${id}" runs a program on the host, which a sandboxed session may not reach.`);
  if (runtime.type === "rpc") return (request) => runRpcLoop(request, program);
  // An ACP program acts by itself and asks only when it chooses to, so no narrower limit would hold.
  const shell = decideAt(site, bashTool);
  if (!shell.allowed) refuse(`Agent "${id}" is an ACP program, which can run commands, and ${shell.reason}.`);
  const { workspace } = site.agent;
  return (request) => runAcp({ ...request, workspace, requestPermission: (ask) => askPermission(run, ask) }, program);
}

function refuse(message: string): never {
  throw new MusterError("forbidden", message);
}
