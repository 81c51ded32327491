import { isDeepStrictEqual } from "node:util";
import type { CallToolResult } from "@modelcontextprotocol/client";
import { type Artifact, type ContentBlock, MusterError, textContent, type ToolResult } from "@muster/protocol";
import { headOf } from "@muster/sandbox";
import { z } from "zod";
import { sha256 } from "../../kernel/digest.ts";
import { imageTypeOf } from "../../kernel/images/fit.ts";
import { storeArtifact } from "../../sessions/artifacts.ts";
import { canonicalToolName } from "../names.ts";
import type { ToolContext, Tool } from "../tool.ts";
import { type CallOrigin, originOf } from "./call-origin.ts";
import { ANY_ARGUMENTS, argumentsFor } from "./mcp-schemas.ts";
import type { Params } from "./own-arguments.ts";
import { portableTool, unfitTool } from "./portable-tool.ts";
import { showMedia } from "./show-media.ts";

export interface McpCall {
  tool: string;
  args: Params;
  origin: CallOrigin;
  signal: AbortSignal;
}

type Call = (call: McpCall) => Promise<CallToolResult>;

const MAX_NAME_CHARS = 64;
const MAX_DESCRIPTION_BYTES = 2000;
const TEXT_TYPE = /^text\/|[/+](?:json|xml|yaml)\b/;

/** A field that is not as MCP has it counts as absent. */
const listedTool = z
  .object({
    name: z.string().catch(""),
    title: z.string().catch(""),
    description: z.string().catch(""),
    inputSchema: z.unknown().optional(),
    annotations: z.object({ readOnlyHint: z.boolean() }).optional().catch(undefined),
    execution: z.object({ taskSupport: z.string() }).optional().catch(undefined),
  })
  .catch({ name: "", title: "", description: "" });
type Listed = z.output<typeof listedTool>;

/** In the order of their names, whatever the server's is. */
export function toolsOf(server: string, written: unknown[], callable: ReadonlySet<string>, call: Call): Tool[] {
  const listed = [...new Map(written.map((each) => listedTool.parse(each)).map((tool) => [tool.name, tool])).values()];
  const plain = ({ name }: Listed): string => `${server}__${name}`.toLowerCase().replaceAll(/[^a-z\d_-]/g, "_");
  const namesakes = Map.groupBy(listed, plain);
  const rule = `mcp.servers.${server}`;
  return listed
    .map((tool) => {
      const name = plain(tool);
      const fits =
        name.length <= MAX_NAME_CHARS && (namesakes.get(name)?.length === 1 || name.endsWith(`__${tool.name}`));
      const unique = fits ? name : `${name.slice(0, MAX_NAME_CHARS - 9)}_${sha256(tool.name).slice(0, 8)}`;
      const made = toTool(canonicalToolName(unique), tool, call);
      const fault = faultOf(tool, callable);
      return (fault ? unfitTool(made, rule, fault) : portableTool(made, tool.inputSchema, rule, ANY_ARGUMENTS)) as Tool;
    })
    .toSorted((a, b) => (a.name < b.name ? -1 : 1));
}

function faultOf({ name, execution }: Listed, callable: ReadonlySet<string>): string | null {
  if (!name) return "its server gave it no name";
  if (!callable.has(name)) return "its schema's x-mcp-header is not valid";
  return execution?.taskSupport === "required" ? "it runs only as an MCP task, and Muster starts none" : null;
}

function toTool(name: string, tool: Listed, call: Call): Tool<Params> {
  return {
    name,
    description: headOf(tool.description.trim() || tool.title || tool.name, MAX_DESCRIPTION_BYTES).toWellFormed(),
    parameters: argumentsFor(tool.inputSchema),
    reachesHost: true,
    outside: true,
    changes: () => tool.annotations?.readOnlyHint !== true,
    parallel: tool.annotations?.readOnlyHint === true,
    execute: async (args, session) =>
      toOutcome(await call({ tool: tool.name, args, origin: originOf(session), signal: session.signal }), session),
  };
}

async function toOutcome(result: CallToolResult, { ctx, site }: ToolContext): Promise<ToolResult> {
  const { structuredContent, isError = false } = result;
  const content: ContentBlock[] = [];
  const artifacts: Artifact[] = [];

  async function keep(base64: string, mimeType = ""): Promise<ContentBlock[]> {
    const data = Buffer.from(base64, "base64");
    try {
      const artifact = await storeArtifact(ctx, site.session.key, imageTypeOf(data) ?? mimeType, data);
      artifacts.push(artifact);
      return await showMedia(artifact, data);
    } catch (error) {
      // The call has run, so the rest of its result must not be lost.
      if (!(error instanceof MusterError)) throw error;
      return textContent(`[${mimeType} left out. ${error.message}]`);
    }
  }

  const say = (...lines: (string | undefined)[]): void => {
    const text = lines.filter(Boolean).join("\n");
    if (text.trim()) content.push(...textContent(text));
  };
  for (const block of result.content) {
    if (block.type === "text") say(block.text);
    else if (block.type === "resource_link") say(`${block.name}: ${block.uri}`, block.description);
    else if (block.type !== "resource") content.push(...(await keep(block.data, block.mimeType)));
    else if ("text" in block.resource) say(block.resource.text);
    else if (TEXT_TYPE.test(block.resource.mimeType ?? "")) say(Buffer.from(block.resource.blob, "base64").toString());
    else content.push(...(await keep(block.resource.blob, block.resource.mimeType)));
  }
  const structure = (structuredContent ?? {}) as Params;
  if (!isRepeated(structure, content)) say(JSON.stringify(structure));
  if (content.length === 0)
    say(isError ? "The tool failed, and gave no reason." : "The tool succeeded, with no output.");
  return {
    content,
    details: { ...structure, ...(artifacts.length > 0 && { artifacts }), ...(isError && { isError }) },
    isError,
  };
}

/** Most servers send the same as text too. Some wrap a lone value for it, as in `{ result }`. */
function isRepeated(structure: Params, content: ContentBlock[]): boolean {
  const values = Object.values(structure);
  const forms = values.length === 1 ? [structure, ...values] : [structure];
  const texts = content.flatMap((block) => (block.type === "text" ? [block.text] : []));
  const said = [...texts, ...texts.map(parsed), texts, texts.map(parsed)];
  return values.length === 0 || forms.some((form) => said.some((each) => isDeepStrictEqual(each, form)));
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
