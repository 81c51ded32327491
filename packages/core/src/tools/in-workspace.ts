import { randomUUID } from "node:crypto";
import { type ApprovalSubject, MusterError, type ToolResult } from "@muster/protocol";
import { LOCKED_RULE, type Sandbox } from "@muster/sandbox";
import { agentIn } from "../folders/places.ts";
import type { AgentConfig, SandboxConfig } from "../kernel/config.ts";
import { type App, type Ctx, perApp, type SessionActor } from "../kernel/context.ts";
import { remote } from "../kernel/remote.ts";
import { withheldAt } from "./memory/owners.ts";
import { withAttachedFiles } from "./attached-files.ts";
import { confinedSandboxOf, type Confinement, confinementAt, confinesAt } from "./confinement.ts";
import { filesAt, hostSandboxOf } from "./guest-folder.ts";
import { maskedSandbox } from "./masked-sandbox.ts";
import { approveHosts, hasOwnNetwork } from "./network/hosts.ts";
import { networkedSandbox } from "./network/networked-sandbox.ts";
import { egressOf } from "./network/proxy.ts";
import { rehearsal } from "./rehearsal.ts";
import { claimsOf, containerSandbox, shareAt } from "./sandboxes.ts";
import { lendingSkills, withSharedSkills } from "./shared-skills.ts";
import { requireFolder, withSkills } from "./task-folder.ts";
import { receivedCtx, type SentActor, type Tool, type ToolContext } from "./tool.ts";

/** All that a file or command tool may reach, on the gateway that carries it out. That need not be the one that took it. */
export interface WorkspaceCall extends Pick<ToolContext, "ctx" | "agent" | "limits" | "signal" | "onOutput"> {
  sandbox: Sandbox;
  sandboxed: boolean;
  /** Present if commands are confined. It names the calls that share a home and a network. */
  confinedAs?: string | undefined;
}

interface WorkspaceToolDefinition<Params> extends Omit<Tool<Params>, "execute"> {
  /** Present on a tool that writes a file: what an approver is shown if the file is locked. */
  change?(params: Params): { path: string; text: string };
  /** Present on a tool whose call can ask for hosts beside those that the agent has. */
  hosts?(params: Params): string[] | undefined;
  execute(params: Params, call: WorkspaceCall): Promise<ToolResult>;
}

/** The most that a person is asked to read. */
const MAX_CHANGE_BYTES = 256 * 1024;

type OnOutput = WorkspaceCall["onOutput"];
type Output = Parameters<OnOutput>[];

/** A call that the gateway which took it has admitted. */
interface SandboxedCall {
  tool: string;
  params: unknown;
  actor: SentActor;
  share: string;
  locked: string[];
  withheld: string[];
  direct: boolean;
  sandbox: SandboxConfig;
  network: { incognito: boolean; approved: string[] };
  folderId: string | null;
  /** Present if it is confined, and not in a container. */
  confinement?: Confinement;
}

export interface WorkspaceTool<Params = unknown> extends Tool<Params> {
  executeHere: WorkspaceToolDefinition<Params>["execute"];
}

const stateOf = perApp(() => ({
  /** The registry imports this file, so its tools are learned from the call that claims a container. */
  tools: new Map() as ReadonlyMap<string, Tool | WorkspaceTool>,
  listeners: new Map<string, OnOutput>(),
}));

const showOutput = remote("sandbox.output", async (app, { id, output }: { id: string; output: Output }) => {
  for (const [stream, text] of output) stateOf(app).listeners.get(id)?.(stream, text);
  return null;
});

const forward = remote(
  "sandbox.call",
  async (app, { from, id, call }: { from: string; id: string; call: SandboxedCall }, signal): Promise<ToolResult> => {
    const output: Output = [];
    let sent: Promise<unknown> = Promise.resolve();
    // One message at a time, holding all that came meanwhile. The result has the output too, should one be lost.
    const send = (): Promise<unknown> =>
      showOutput(app, from, { id, output: output.splice(0) }, signal).catch(() => {});
    const outcome = await atHolder(app, call, signal, (...piece) => {
      if (output.push(piece) === 1) sent = sent.then(send);
    });
    await sent;
    return outcome;
  },
);

/** The sandbox as a tool gets it. */
function handedTo({ app, actor }: Ctx<SessionActor>, agent: AgentConfig, own: Sandbox): Sandbox {
  const sandbox = withAttachedFiles({ app, actor }, withSharedSkills(app, agent, actor.rights.sandboxed, own));
  return maskedSandbox(app, actor.dryRun ? rehearsal(sandbox) : sandbox);
}

async function atHolder(app: App, call: SandboxedCall, signal: AbortSignal, onOutput: OnOutput): Promise<ToolResult> {
  const { tools, listeners } = stateOf(app);
  const holder = await claimsOf(app).holderOf(call.share);
  if (holder !== app.gatewayId) {
    const id = randomUUID();
    showOutput.serve(app);
    listeners.set(id, onOutput);
    return forward(app, holder, { from: app.gatewayId, id, call }, signal).finally(() => listeners.delete(id));
  }
  const { agents, limits } = app.config.current;
  const [known, tool] = [agents.get(call.actor.agentId), tools.get(call.tool)];
  if (!known || !tool || !("executeHere" in tool)) {
    throw new MusterError(
      "unavailable",
      `The gateway that holds this sandbox has no ${call.tool} for "${call.actor.agentId}".`,
    );
  }
  const agent = { ...(call.folderId ? agentIn(app, known, call.folderId) : known), sandbox: call.sandbox };
  const ctx = receivedCtx(app, call.actor);
  const { confinement } = call;
  const egress = confinement || !hasOwnNetwork(agent) ? await egressOf(app) : undefined;
  const onProgress = (line: string): void => onOutput("stderr", `${line}\n`);
  const closed = confinement
    ? confinedSandboxOf(app, confinement, egress)
    : withSkills(app, agent, true, containerSandbox(ctx, agent, { ...call, egress }, onProgress));
  const sandbox = handedTo(ctx, agent, egress ? networkedSandbox(closed, { ctx, ...call.network }) : closed);
  const where = { sandboxed: !confinement, confinedAs: confinement && call.share };
  return tool.executeHere(call.params, { ...where, ctx, agent, limits, sandbox, signal, onOutput });
}

/** `why` names the file that the path leads to. */
function changeToApprove(
  why: string,
  { path, text }: { path: string; text: string },
  workdir: string,
): ApprovalSubject {
  if (Buffer.byteLength(text) <= MAX_CHANGE_BYTES) return { file: path, command: `${why}. ${text}`, env: {}, workdir };
  throw new MusterError(
    "too_large",
    `${why}, so this change needs approval, and is over the limit of ${MAX_CHANGE_BYTES} bytes for one.`,
  );
}

/** Runs a file or command tool where the session's workspace is: here, or on the gateway that holds its sandbox. */
export function inWorkspace<Params>(tool: WorkspaceToolDefinition<Params>): WorkspaceTool<Params> {
  async function place(params: Params, call: ToolContext, locked: string[], approved = false): Promise<ToolResult> {
    const { site, ctx, agent, limits, signal, direct, onOutput } = call;
    const { app, actor } = ctx;
    const { folderId, incognito } = site.session;
    if (folderId && direct) await requireFolder(app, folderId);
    if (!site.rights.sandboxed && !call.confined) {
      // A file tool needs nothing that another gateway holds.
      const files =
        !tool.command && (await confinesAt(app, site))
          ? confinedSandboxOf(app, confinementAt(app, site, locked, approved))
          : hostSandboxOf(filesAt(app, site, locked, approved));
      const open = networkedSandbox(withSkills(app, agent, false, files), { ctx, incognito, approved: null });
      const sandbox = handedTo(ctx, agent, open);
      return tool.execute(params, { ctx, sandboxed: false, agent, limits, sandbox, signal, onOutput });
    }
    const wanted = call.confined || !hasOwnNetwork(agent) ? tool.hosts?.(params) : undefined;
    const network = { incognito, approved: wanted ? await approveHosts(call, wanted, tool.title?.(params) ?? "") : [] };
    stateOf(app).tools = site.tools;
    forward.serve(app);
    const sent = {
      tool: tool.name,
      params,
      actor,
      direct,
      folderId,
      withheld: withheldAt(app, site),
      share: shareAt(app, site),
      sandbox: agent.sandbox,
    };
    const confinement = call.confined && lendingSkills(app, agent, confinementAt(app, site, locked));
    const where = confinement && { confinement, share: confinement.share };
    return atHolder(app, { ...sent, ...where, network, locked: approved ? [] : locked }, signal, onOutput);
  }

  return {
    ...tool,
    rehearsable: true,
    executeHere: (params, call) => tool.execute(params, call),
    async execute(params, call) {
      const { site, agent } = call;
      const mayWrite = site.rights.sandboxed ? agent.sandbox.workspaceAccess === "rw" : tool.change !== undefined;
      const locked = mayWrite || call.confined ? await call.locked() : [];
      try {
        return await place(params, call, locked);
      } catch (error) {
        // Only the write itself knows where its path leads.
        if (!tool.change || !(error instanceof MusterError) || error.toJSON().rule !== LOCKED_RULE) throw error;
        await call.approve(changeToApprove(error.message, tool.change(params), agent.workspace));
        return place(params, call, locked, true);
      }
    },
  };
}
