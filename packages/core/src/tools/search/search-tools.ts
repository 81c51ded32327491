// The two tools by which a model reaches those whose schemas it was not given. They have OpenClaw's names.
import { MusterError, textContent } from "@muster/protocol";
import { z } from "zod";
import { toolsAt } from "../call-site.ts";
import { modelToolName } from "../names.ts";
import { type CallSite, describeTool, type Tool } from "../tool.ts";
import { rankTools } from "./rank-tools.ts";

const searchParameters = z.strictObject({
  query: z.string().trim().min(1).max(1000),
  /** How many tools. Default: 5. */
  limit: z.int().min(1).max(20).optional(),
});

/**
 * It finds only tools that are allowed. A model has it and `tool_call` when some schemas were held back, which
 * `tools.toolSearch: false` turns off.
 */
export const toolSearchTool: Tool<z.infer<typeof searchParameters>> = {
  name: "tool_search",
  description: 'Find more tools by name or by English words, such as "set a reminder". Gives their parameters.',
  parameters: searchParameters,
  isSignpost: true,
  changes: () => false,
  parallel: true,
  async execute({ query, limit = 5 }, { site, limits }) {
    const hits = rankTools(toolsAt(site), query).slice(0, limit);
    const lines: string[] = [];
    let room = limits.toolOutputModelBytes;
    for (const tool of hits) {
      const { name, ...rest } = describeTool(tool);
      const line = JSON.stringify({ id: modelToolName(name), ...rest });
      // Part of a schema would mislead, so the first is whole and the others are whole or missing.
      if ((room -= Buffer.byteLength(line)) < 0 && lines.length > 0) break;
      lines.push(line);
    }
    const text = lines.join("\n") || "No tool matches. Try other words.";
    const tools = hits.slice(0, lines.length).map(({ name }) => name);
    return { content: textContent(text), details: { tools }, bounded: true };
  },
};

const callParameters = z.strictObject({
  /** The tool's name. */
  id: z.string().min(1),
  /** Its parameters. */
  args: z.record(z.string(), z.unknown()).optional(),
});

/**
 * The call that it holds is put in its place, and is stored, judged, approved and audited as itself. So this runs only
 * if it names no tool.
 */
export const toolCallTool: Tool<z.infer<typeof callParameters>> = {
  name: "tool_call",
  description: "Call a tool that tool_search found.",
  parameters: callParameters,
  isSignpost: true,
  changes: () => false,
  execute({ id }) {
    return Promise.reject(new MusterError("not_found", `There is no tool "${id}". Find one with tool_search.`));
  },
};

export const SEARCH_TOOLS = [toolSearchTool, toolCallTool] as Tool[];

/** An outside program decides what its model gets, and a tool of the operator's or the caller's keeps its name. */
export function searchesAt({ agent, tools }: CallSite): boolean {
  const isFree = (tool: Tool): boolean => (tools.get(tool.name) ?? tool) === tool;
  return agent.toolSearch && !agent.runtime.program && SEARCH_TOOLS.every(isFree);
}

const withSearch = new WeakMap<CallSite["tools"], CallSite["tools"]>();

export function withSearchTools(site: CallSite): CallSite {
  if (!searchesAt(site)) return site;
  let tools = withSearch.get(site.tools);
  if (!tools) {
    tools = new Map([...site.tools, ...SEARCH_TOOLS.map((tool) => [tool.name, tool] as const)]);
    withSearch.set(site.tools, tools);
  }
  return { ...site, tools };
}
