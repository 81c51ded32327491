// A call is mended before it is recorded, and the record is what `admitCall` is given. So policy, approval, the audit
// trail and the transcript all see the call that runs.
import { setImmediate } from "node:timers/promises";
import { type AssistantMessage, toolCallsOf } from "@muster/protocol";
import { canonicalToolName, modelToolName } from "../names.ts";
import { toolCallTool, toolSearchTool } from "../search/search-tools.ts";
import { type CallSite, describeTool, type Tool } from "../tool.ts";
import { isCalled, translate } from "./dialects.ts";
import { decoded, type Fields, fitArguments, isFields } from "./fit-value.ts";

/** What chat templates and other harnesses put around a tool's name. */
const NAME_WRAPPING = /^(?:(?:functions|tools|default_api)[.:]|mcp__)|(?::\d+|<\|.*)$/gs;
const ENVELOPES = ["arguments", "args", "input", "parameters", "params"];
/** Mending looks at every value, on the event loop. */
const MAX_VALUES = 10_000;

/** JSON in a string counts by its punctuation, since it may be decoded. */
function isSmall(values: unknown[]): boolean {
  let inStrings = 0;
  for (let next = 0; next < values.length; next++) {
    const value = values[next];
    if (typeof value === "string" && /^\s*["[{]/.test(value)) inStrings += value.split(/[,[{]/, MAX_VALUES).length;
    const inner = typeof value === "object" && value !== null ? Object.values(value) : [];
    if (values.length + inner.length + inStrings > MAX_VALUES) return false;
    values.push(...inner);
  }
  return true;
}

function opened(args: Fields, schema: Fields): Fields {
  const [key = "", ...others] = Object.keys(args);
  if (others.length > 0 || !ENVELOPES.includes(key) || Object.hasOwn(schema.properties ?? {}, key)) return args;
  const inner = typeof args[key] === "string" ? decoded(args[key]) : args[key];
  return isFields(inner) ? inner : args;
}

/**
 * The call in the tool's own terms, as far as its meaning is plain. A name that a tool has, and arguments that are
 * valid, are never changed. A `tool_call` becomes the call that it holds. `tool` is missing if there is none by any reading of the name.
 */
export function mendCall(site: CallSite, name: string, args: Fields): { tool?: Tool; args: Fields } {
  const mended = mendAsNamed(site, name, args);
  if (!mended.tool && name === "tool_describe" && site.tools.get(toolSearchTool.name)?.isSignpost)
    return { tool: toolSearchTool as Tool, args: { query: args.id } };
  const outer = mended.tool === toolCallTool && toolCallTool.parameters.safeParse(mended.args).data;
  const inner = outer && mendAsNamed(site, outer.id, outer.args ?? {});
  return inner && inner.tool ? inner : mended;
}

function mendAsNamed({ tools }: CallSite, name: string, args: Fields): { tool?: Tool; args: Fields } {
  const bare = name.slice(0, 200).trim().replace(NAME_WRAPPING, "");
  const tool =
    tools.get(canonicalToolName(name)) ??
    tools.get(canonicalToolName(bare)) ??
    tools.values().find(({ dialect }) => dialect && isCalled(dialect, bare, args));
  if (!tool) return { args };
  const values = Object.entries(args).filter(([key]) => !tool.dialect?.verbatim?.test(key));
  if (!isSmall(values.map(([, value]) => value)) || tool.parameters.safeParse(args).success) return { tool, args };
  const schema = describeTool(tool).parameters;
  return { tool, args: fitArguments(translate(tool.dialect, bare, opened(args, schema)), schema) };
}

/** Changes the reply itself, so that the loop which holds it goes on from what is stored. */
export async function mendCalls(site: CallSite, reply: AssistantMessage): Promise<void> {
  const ids = new Set<string>();
  for (const call of toolCallsOf(reply)) {
    if (ids.size > 0) await setImmediate();
    const { tool, args } = mendCall(site, call.name, call.arguments);
    if (tool) Object.assign(call, { name: modelToolName(tool.name), arguments: args });
    // A viewer pairs a call with its output and its result by the id.
    while (ids.has(call.id)) call.id += `_${ids.size}`;
    ids.add(call.id);
  }
}
