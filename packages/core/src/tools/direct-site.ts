import type { Grant, ToolScopeInput } from "@muster/protocol";
import { ownSessionKey, rightsOf } from "../access/rights.ts";
import { requireAgent } from "../agents/find.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { checkSessionAgent } from "../runs/send.ts";
import { openSession } from "../sessions/create.ts";
import { noSuchSession, recallSession } from "../sessions/find.ts";
import { mainSessionKey, qualifySessionKey } from "../sessions/session-keys.ts";
import { type CallSite, callSite, withOutsideTools } from "./call-site.ts";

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
  return withOutsideTools(app, callSite(requireAgent(ctx, session.agentId), session, carried, actor.grant));
}

function homeSessionKey(grant: Grant, agentId: string): string {
  const main = mainSessionKey(agentId);
  return grant.role !== "invoker" && (grant.sessions?.includes(main) ?? true) ? main : ownSessionKey(grant, agentId);
}
