import { type Grant, grantMay, sessionKeyFor, type ToolDecision, type ToolScopeInput } from "@muster/protocol";
import { HOST_EXEC_NEEDED } from "../access/authorize.ts";
import { rightsOf } from "../access/rights.ts";
import { requireAgent } from "../agents/find.ts";
import { agentIn } from "../folders/places.ts";
import { checkSessionAgent } from "../runs/send.ts";
import { openSession } from "../sessions/create.ts";
import { recallSession, refuseSession } from "../sessions/find.ts";
import type { AgentConfig } from "../kernel/config.ts";
import type { App, Ctx, KeyActor, Rights, SessionActor } from "../kernel/context.ts";
import type { SessionRow } from "../sessions/records.ts";
import { agentNamedBy } from "../sessions/session-keys.ts";
import { isKeptApart, sessionRights } from "../sessions/session-rights.ts";
import { besideVoices } from "../sessions/voices.ts";
import { matchesTool, restrictionsOf } from "./names.ts";
import { outsideTools } from "./outside/catalog.ts";
import { decideCallersTool, decideTool } from "./policy.ts";
import { TOOLS } from "./registry.ts";
import type { CallSite, Tool } from "./tool.ts";

export function callSite(agent: AgentConfig, session: SessionRow, carried: Rights, caller: Grant | null): CallSite {
  // No model stands between a direct call and its tool, so nobody's words steer it.
  const held = caller ? carried : besideVoices(session, carried);
  const rights = sessionRights(agent, session, held);
  const model = session.model ?? agent.model;
  const seen = rights.sandboxed && isKeptApart(agent, rights) ? inOwnContainer(agent, session) : agent;
  return { agent: seen, session, caller, rights, model, tools: TOOLS, heldBack: held !== carried };
}

/** A member or a guest shares no container, and writes through none to the workspace. A task's folder is their own. */
function inOwnContainer(agent: AgentConfig, { folderId }: SessionRow): AgentConfig {
  const { workspaceAccess: given } = agent.sandbox;
  const workspaceAccess = given === "rw" && !folderId ? "ro" : given;
  return { ...agent, sandbox: { ...agent.sandbox, scope: "session", workspaceAccess } };
}

const withOutside = new WeakMap<Tool[], CallSite["tools"]>();

/** Adds the operator's own tools and the MCP servers', which may first have to be asked for theirs. */
export async function withOutsideTools(app: App, site: CallSite): Promise<CallSite> {
  const outside = await outsideTools(app, site.agent);
  if (outside.length === 0) return site;
  let tools = withOutside.get(outside);
  if (!tools)
    withOutside.set(outside, (tools = new Map([...TOOLS, ...outside.map((tool) => [tool.name, tool] as const)])));
  return { ...site, tools };
}

/** Makes `agent.workspace` the workspace of this site, which in a started task's tree is that task's folder. */
export function inFolder(app: App, site: CallSite): CallSite {
  const { folderId } = site.session;
  return folderId ? { ...site, agent: agentIn(app, site.agent, folderId) } : site;
}

/** The session as which a key calls tools, or in which it would start a run: the one it names, or else its default one. */
export async function directSite(
  ctx: Ctx<KeyActor>,
  { agentId, sessionKey }: ToolScopeInput,
  via: "direct" | "run" = "direct",
): Promise<CallSite> {
  const { app, actor } = ctx;
  // Whoever may not call tools gets here only to have a decision explained.
  const access = grantMay(actor.grant, "invoke") ? "invoke" : "content";
  const isFullKey = sessionKey?.startsWith("agent:") ?? false;
  const namedAgent = isFullKey && !agentId ? undefined : requireAgent(ctx, agentId).id;
  const key = sessionKeyFor(actor.grant, namedAgent ?? "", sessionKey);
  const isDefault = key === sessionKeyFor(actor.grant, namedAgent ?? agentNamedBy(key) ?? "");
  const session =
    (await recallSession(ctx, key, access)) ??
    (await (isDefault
      ? app.db.transaction(ctx.actor, (tx) => openSession(ctx, tx, key, access))
      : refuseSession(ctx, key, access)));
  checkSessionAgent(session, agentId);
  const caller = via === "direct" ? actor.grant : null;
  const site = callSite(requireAgent(ctx, session.agentId), session, rightsOf(ctx, session.agentId), caller);
  return inFolder(app, await withOutsideTools(app, site));
}

/** Invoking, discovery and "explain" all ask here. */
export function decideAt(site: CallSite, tool: Tool): ToolDecision {
  const { agent, session, model, rights } = site;
  if (tool.isSignpost)
    return { tool: tool.name, allowed: true, layer: "default", rule: "tools.toolSearch", reason: "It finds tools" };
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
    decision.allowed &&
    (tool.unavailableAt?.(site) ?? guestRefusal(site, tool) ?? hostRefusal(site, tool) ?? includedRefusal(site, tool));
  return refusal ? { tool: tool.name, allowed: false, ...refusal } : decision;
}

function includedRefusal(site: CallSite, { name, includes }: Tool): Omit<ToolDecision, "tool" | "allowed"> | null {
  const decision = includes && decideAt(site, includes);
  if (!decision || decision.allowed) return null;
  return {
    layer: decision.layer,
    rule: decision.rule,
    reason: `${name} needs ${decision.tool}, and ${decision.reason}`,
  };
}

function guestRefusal({ rights }: CallSite, { name }: Tool): Omit<ToolDecision, "tool" | "allowed"> | null {
  if ((rights.trust !== "guest" && !rights.member) || !restrictionsOf(name).notFor?.includes("guests")) return null;
  if (rights.trust !== "guest") return { layer: "key", rule: "key.role", reason: `${name} is off for a member` };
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
  return [...site.tools.values()].filter((tool) => !tool.isSignpost && decideAt(site, tool).allowed);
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
