// Which of the allowed tools a model is given with each request, and which it must find. A schema is paid for at every
// step, so the less common tools wait behind `tool_search`. Finding one adds a message, and leaves the prompt as it is.
import type { ToolInfo } from "@muster/protocol";
import type { App } from "../kernel/context.ts";
import { modelToolName } from "./names.ts";
import { fitTools } from "./outside/catalog.ts";
import { SEARCH_TOOLS, searchesAt } from "./search/search-tools.ts";
import { type CallSite, describeTool, type Tool } from "./tool.ts";

/** Up to this size the less common tools cost little more than the search for them would. */
const FEW_BYTES = 2000;
/** What the schemas of own and MCP tools may add to a request, or else their names. */
const OUTSIDE_BYTES = 4500;
const GROUPS_NAMED = 30;

export interface Offer {
  given: Tool[];
  /** Says what `tool_search` can find. Null if every tool is given. */
  directory: string | null;
  /** Without search, those that do not fit a request. */
  left: Tool[];
}

const shown = new WeakMap<Tool, { info: ToolInfo; bytes: number }>();

/** A tool as a model is given it. */
export function shownToModel(tool: Tool): { info: ToolInfo; bytes: number } {
  let known = shown.get(tool);
  if (!known) {
    const info = { ...describeTool(tool), name: modelToolName(tool.name) };
    shown.set(tool, (known = { info, bytes: Buffer.byteLength(JSON.stringify(info)) }));
  }
  return known;
}

const bytesOf = (tools: Tool[]): number => tools.reduce((sum, tool) => sum + shownToModel(tool).bytes, 0);
const namesOf = (tools: Tool[]): string => tools.map((tool) => shownToModel(tool).info.name).join(", ");

export function offerAt(app: App, site: CallSite, allowed: Tool[]): Offer {
  const others = searchesAt(site) ? allowed.filter((tool) => !tool.everyday && !tool.ofCaller) : [];
  const lines: string[] = [];
  const hidden = new Set(others.filter((tool) => !tool.outside));
  if (hidden.size > 0) lines.push(namesOf([...hidden]));

  // The operator chose these, so they are given while there is room. A server's tools go together, the smallest first.
  const servers = Map.groupBy(
    others.filter((tool) => tool.outside),
    ({ name }) => (name.includes("__") ? `${name.split("__")[0]}__*` : "own tools"),
  );
  let room = OUTSIDE_BYTES;
  for (const [server, tools] of [...servers].toSorted(([, a], [, b]) => bytesOf(a) - bytesOf(b))) {
    if (bytesOf(tools) <= room) {
      room -= bytesOf(tools);
      continue;
    }
    for (const tool of tools) hidden.add(tool);
    const names = namesOf(tools);
    const line = names.length <= room ? names : `${server} (${tools.length})`;
    room -= line.length;
    if (lines.length <= GROUPS_NAMED) lines.push(line);
  }

  const searches = bytesOf([...hidden]) > FEW_BYTES;
  const given = searches ? [...allowed.filter((tool) => !hidden.has(tool)), ...SEARCH_TOOLS] : allowed;
  const { kept, left } = fitTools(app, site, given);
  const directory = `You have more tools. Get their parameters with tool_search, then use tool_call: ${lines.join("; ")}.`;
  return { given: kept, left, directory: searches ? directory : null };
}
