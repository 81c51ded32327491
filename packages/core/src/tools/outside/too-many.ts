import type { ToolDecision } from "@muster/protocol";
import type { App } from "../../kernel/context.ts";
import type { CallSite } from "../call-site.ts";
import type { SessionTool } from "../session-tool.ts";

const RULE = "limits.toolsPerRequest";
const NAMED = 5;

/**
 * OpenAI, and many that copy its API, refuse a request with over 128 tools. Anthropic does not. Built-in tools keep their
 * places, and servers fill the rest in turns, so a large one cannot crowd out a small one.
 */
export function fitTools(app: App, site: CallSite, tools: SessionTool[]): { kept: SessionTool[]; left: SessionTool[] } {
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

export function crowdedOut(app: App, { name }: SessionTool): ToolDecision {
  const reason = `${name} does not fit the ${app.config.current.limits.toolsPerRequest} tools of ${RULE}. Deny some others`;
  return { tool: name, allowed: false, layer: "model", rule: RULE, reason };
}

export function describeLeftOut(left: SessionTool[]): string {
  const names = left
    .slice(0, NAMED)
    .map(({ name }) => name)
    .join(", ");
  const more = left.length > NAMED ? ` and ${left.length - NAMED} more` : "";
  return `This agent has more tools than ${RULE} allows, so its model is not given ${names}${more}.`;
}
