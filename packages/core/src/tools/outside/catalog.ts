import type { ToolDecision } from "@muster/protocol";
import type { AgentConfig } from "../../kernel/config.ts";
import type { App } from "../../kernel/context.ts";
import type { CallSite, Tool } from "../tool.ts";
import { mcpTools } from "./mcp-pool.ts";
import { ownTool } from "./own-tool.ts";

/** A new config has new agents, so nothing here goes stale. */
const catalogs = new WeakMap<AgentConfig, { served: Tool[]; all: Tool[] }>();

/** The operator's own tools and those of the MCP servers, by canonical name, in a stable order. */
export async function outsideTools(app: App, agent: AgentConfig): Promise<Tool[]> {
  const served = await mcpTools(app);
  const known = catalogs.get(agent);
  if (known?.served === served) return known.all;
  const own = Object.entries(agent.customTools).map(([name, config]) => ownTool(name, config) as Tool);
  const all = [...own, ...served.filter(({ name }) => !Object.hasOwn(agent.customTools, name))];
  catalogs.set(agent, { served, all });
  return all;
}

const RULE = "limits.toolsPerRequest";
const NAMED = 5;

/**
 * OpenAI, and many that copy its API, refuse a request with over 128 tools. Anthropic does not. Built-in tools keep their
 * places, and servers fill the rest in turns, so a large one cannot crowd out a small one.
 */
export function fitTools(app: App, site: CallSite, tools: Tool[]): { kept: Tool[]; left: Tool[] } {
  const limit = app.config.current.limits.toolsPerRequest;
  const exempt = site.agent.runtime.program ?? site.model?.startsWith("anthropic/");
  if (tools.length <= limit || exempt) return { kept: tools, left: [] };
  const sources = Map.groupBy(tools, ({ name }) => (name.includes("__") ? name.split("__")[0] : ""));
  const ranked = [...sources].flatMap(([server, all]) => all.map((tool, at) => ({ tool, turn: server ? at : -1 })));
  const left = new Set(
    ranked
      .toSorted((a, b) => a.turn - b.turn)
      .slice(limit)
      .map(({ tool }) => tool),
  );
  return { kept: tools.filter((tool) => !left.has(tool)), left: tools.filter((tool) => left.has(tool)) };
}

export function crowdedOut(app: App, { name }: Tool): ToolDecision {
  const reason = `${name} does not fit the ${app.config.current.limits.toolsPerRequest} tools of ${RULE}. Deny some others`;
  return { tool: name, allowed: false, layer: "model", rule: RULE, reason };
}

export function describeLeftOut(left: Tool[]): string {
  const names = left
    .slice(0, NAMED)
    .map(({ name }) => name)
    .join(", ");
  const more = left.length > NAMED ? ` and ${left.length - NAMED} more` : "";
  return `This agent has more tools than ${RULE} allows, so its model is not given ${names}${more}.`;
}
