import {
  type ExplainToolsInput,
  MusterError,
  type ToolDecision,
  type ToolInfo,
  type ToolScopeInput,
} from "@muster/protocol";
import { authorize, authorizeKey } from "../access/authorize.ts";
import { getGrant } from "../access/keys.ts";
import { keyActor } from "../access/principals.ts";
import { requireAgent } from "../agents/find.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { decideAt, directSite, toolsAt } from "./call-site.ts";
import { requireTool } from "./call.ts";
import { offerAt } from "./offer.ts";
import { crowdedOut } from "./outside/catalog.ts";
import { describeTool } from "./tool.ts";

/** Exactly what this key can invoke there. */
export async function listTools(ctx: Ctx, scope: ToolScopeInput): Promise<{ tools: ToolInfo[] }> {
  authorizeKey(ctx, "invoke");
  return { tools: toolsAt(await directSite(ctx, scope)).map(describeTool) };
}

/** Any key may ask about itself; an admin may ask about any key. */
export async function explainTools(ctx: Ctx<KeyActor>, input: ExplainToolsInput): Promise<{ items: ToolDecision[] }> {
  const own = await directSite(ctx, input);
  const tools = input.tool ? [requireTool(own, input.tool)] : [...own.tools.values()];
  const other = input.keyId && input.keyId !== ctx.actor.grant.id ? await getGrant(ctx, input.keyId) : null;
  const subject: Ctx<KeyActor> = other ? { app: ctx.app, actor: keyActor(other, "key") } : ctx;
  try {
    authorize(subject, input.via === "direct" ? "invoke" : "chat", own.agent.id);
    requireAgent(subject, own.agent.id);
    const site = await directSite(subject, input, input.via === "direct" ? "direct" : "run");
    const left = new Set(input.via === "direct" ? [] : offerAt(ctx.app, site, toolsAt(site)).left);
    return { items: tools.map((tool) => (left.has(tool) ? crowdedOut(ctx.app, tool) : decideAt(site, tool))) };
  } catch (error) {
    if (!(error instanceof MusterError) || (error.type !== "forbidden" && error.type !== "not_found")) throw error;
    const refusal = { allowed: false, layer: "key", rule: error.extras.rule ?? "key.sessions", reason: error.message };
    return { items: tools.map((tool) => ({ tool: tool.name, ...refusal })) };
  }
}
