import type { Grant, ToolDecision, ToolScopeInput } from "@muster/protocol";
import { HOST_EXEC_NEEDED } from "../access/authorize.ts";
import { ownSessionKey, rightsOf } from "../access/rights.ts";
import { requireAgent } from "../agents/find.ts";
import { agentIn } from "../folders/places.ts";
import { checkSessionAgent } from "../runs/send.ts";
import { openSession } from "../sessions/create.ts";
import { noSuchSession, recallSession } from "../sessions/find.ts";
import { mainSessionKey, qualifySessionKey } from "../sessions/session-keys.ts";
import type { AgentConfig } from "../kernel/config.ts";
import type { App, Ctx, KeyActor, Rights, SessionActor } from "../kernel/context.ts";
import type { SessionRow } from "../sessions/records.ts";
import { sessionRights } from "../sessions/session-rights.ts";
import { matchesTool, restrictionsOf } from "./names.ts";
import { outsideTools } from "./outside/catalog.ts";
import { decideCallersTool, decideTool } from "./policy.ts";
import { TOOLS } from "./registry.ts";
import type { CallSite, Tool } from "./tool.ts";

export function callSite(agent: AgentConfig, session: SessionRow, carried: Rights, caller: Grant | null): CallSite {
  const rights = sessionRights(agent, session, carried);
  return { agent, session, caller, rights, model: session.model ?? agent.model, tools: TOOLS };
}

/** Adds the operator's own tools and the MCP servers', which may first have to be asked for theirs. */
export async function withOutsideTools(app: App, site: CallSite): Promise<CallSite> {
  const outside = await outsideTools(app, site.agent);
  if (outside.length === 0) return site;
  return { ...site, tools: new Map([...TOOLS, ...outside.map((tool) => [tool.name, tool] as const)]) };
}

/** Makes `agent.workspace` the workspace of this site, which in a started task's tree is that task's folder. */
export function inFolder(app: App, site: CallSite): CallSite {
  const { folderId } = site.session;
  return folderId ? { ...site, agent: agentIn(app, site.agent, folderId) } : site;
}

/** The session as which a key calls tools: the one it names, else its agent's main one, or else one of its own. */
export async function directSite(ctx: Ctx<KeyActor>, { agentId, sessionKey }: ToolScopeInput): Promise<CallSite> {
  const { app, actor } = ctx;
  const isFullKey = sessionKey?.startsWith("agent:") ?? false;
  const namedAgent = isFullKey && !agentId ? undefined : requireAgent(ctx, agentId).id;
  const home = namedAgent && homeSessionKey(actor.grant, namedAgent);
  const key = sessionKey ? qualifySessionKey(sessionKey, namedAgent ?? "") : (home as string);
  const session =
    (await recallSession(ctx, key)) ??
    (key === home ? await app.db.transaction(ctx.actor, (tx) => openSession(ctx, tx, key)) : noSuchSession(ctx, key));
  checkSessionAgent(session, agentId);
  const carried = rightsOf(actor, app.config.current.agents.keys());
  const site = callSite(requireAgent(ctx, session.agentId), session, carried, actor.grant);
  return inFolder(app, await withOutsideTools(app, site));
}

function homeSessionKey(grant: Grant, agentId: string): string {
  const main = mainSessionKey(agentId);
  return grant.role !== "invoker" && (grant.sessions?.includes(main) ?? true) ? main : ownSessionKey(grant, agentId);
}

/** Invoking, discovery and "explain" all ask here. */
export function decideAt(site: CallSite, tool: Tool): ToolDecision {
  const { agent, session, model, rights } = site;
  const decision = (tool.ofCaller ? decideCallersTool : decideTool)(tool.name, {
    policy: agent.tools,
    model,
    groupChat: session.kind === "group",
    sandboxed: rights.sandboxed,
    subagent: session.kind === "subagent",
    incognito: session.incognito,
    narrowing: rights.narrowing,
  });
  const refusal =
    decision.allowed && (tool.unavailableAt?.(site) ?? guestRefusal(site, tool) ?? hostRefusal(site, tool));
  return refusal ? { tool: tool.name, allowed: false, ...refusal } : decision;
}

function guestRefusal({ rights }: CallSite, { name }: Tool): Omit<ToolDecision, "tool" | "allowed"> | null {
  if (rights.trust !== "guest" || !restrictionsOf(name).notFor?.includes("guests")) return null;
  const reason = `${name} is off in a group, and for a chat sender who is not an owner`;
  return { layer: "sender", rule: "sender.owner", reason };
}

function hostRefusal({ agent, rights, caller }: CallSite, tool: Tool): Omit<ToolDecision, "tool" | "allowed"> | null {
  if (!rights.sandboxed) {
    if (!tool.command || !caller || caller.hostExec) return null;
    return { layer: "key", rule: "key.hostExec", reason: `${tool.name} on the host ${HOST_EXEC_NEEDED}` };
  }
  const named = agent.tools.sandbox.allow.some(({ patterns }) =>
    patterns.some((each) => each !== "*" && matchesTool(each, tool.name)),
  );
  if (!tool.reachesHost || named) return null;
  const rule = "tools.sandbox.tools.alsoAllow";
  return {
    layer: "sandbox",
    rule,
    reason: `${tool.name} acts outside the sandbox, and is off there until ${rule} names it`,
  };
}

export function toolsAt(site: CallSite): Tool[] {
  return [...site.tools.values()].filter((tool) => decideAt(site, tool).allowed);
}

/** The session as it acts through a tool. Whatever it starts gets no tool that it lacks itself. */
export function actorAt(site: CallSite, task: SessionActor["task"]): SessionActor {
  const { session, agent, rights } = site;
  return {
    kind: "session",
    sessionKey: session.key,
    agentId: agent.id,
    task,
    rights,
    narrowing: () => inheritedFrom(site),
  };
}

function inheritedFrom(site: CallSite): Rights["narrowing"] {
  const path = `the tools of ${site.session.key}, which started this work`;
  // The name of a caller's tool must not give a child a tool of its own agent that happens to have it.
  const patterns = toolsAt({ ...site, caller: null }).flatMap((tool) => (tool.ofCaller ? [] : tool.name));
  return [...site.rights.narrowing.filter(({ layer }) => layer === "key"), { layer: "inherited", path, patterns }];
}
