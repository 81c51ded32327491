import type { CallToolResult, JsonSchemaType, Tool } from "@modelcontextprotocol/client";
import { type Artifact, type ContentBlock, MusterError, textContent } from "@muster/protocol";
import { headOf } from "@muster/sandbox";
import { z } from "zod";
import { sha256 } from "../../kernel/digest.ts";
import { canonicalToolName } from "../../kernel/tool-names.ts";
import { imageTypeOf } from "../../kernel/images/fit.ts";
import { storeArtifact } from "../../sessions/artifacts.ts";
import type { SessionCall, SessionTool } from "../session-tool.ts";
import type { ToolOutcome } from "../tool.ts";
import { getValidator } from "./mcp-schemas.ts";
import { showMedia } from "./show-media.ts";

type Params = Record<string, unknown>;
type Call = (tool: Tool, args: Params, signal: AbortSignal) => Promise<CallToolResult>;

const MAX_NAME_CHARS = 64;
const MAX_DESCRIPTION_BYTES = 2000;

/** In the order of their names, whatever the server's is. */
export function toolsOf(server: string, listed: Tool[], call: Call): SessionTool[] {
  const plain = ({ name }: Tool): string => `${server}__${name}`.toLowerCase().replaceAll(/[^a-z\d_-]/g, "_");
  const namesakes = Map.groupBy(listed, plain);
  return listed
    .map((tool) => {
      const name = plain(tool);
      const fits =
        name.length <= MAX_NAME_CHARS && (namesakes.get(name)?.length === 1 || name.endsWith(`__${tool.name}`));
      const unique = fits ? name : `${name.slice(0, MAX_NAME_CHARS - 9)}_${sha256(tool.name).slice(0, 8)}`;
      return toSessionTool(canonicalToolName(unique), tool, call) as SessionTool;
    })
    .toSorted((a, b) => (a.name < b.name ? -1 : 1));
}

function toSessionTool(name: string, tool: Tool, call: Call): SessionTool<Params> {
  // Providers refuse a whole request for one of these at the top of a schema. They are still checked.
  const { anyOf: _any, oneOf: _one, allOf: _all, not: _not, enum: _enum, ...shown } = tool.inputSchema;
  return {
    name,
    description: headOf(tool.description || tool.title || tool.name, MAX_DESCRIPTION_BYTES),
    jsonSchema: { properties: {}, ...shown },
    parameters: z.record(z.string(), z.unknown()).superRefine((args, context) => {
      const message = getValidator(tool.inputSchema as JsonSchemaType)(args).errorMessage;
      if (message) context.addIssue({ code: "custom", message });
    }),
    reachesHost: true,
    changes: () => tool.annotations?.readOnlyHint !== true,
    execute: async (args, session) => toOutcome(await call(tool, args, session.signal), session),
  };
}

async function toOutcome(result: CallToolResult, { ctx, site }: SessionCall): Promise<ToolOutcome> {
  const { structuredContent, isError = false } = result;
  const content: ContentBlock[] = [];
  const artifacts: Artifact[] = [];

  async function keep(base64: string, mimeType = ""): Promise<ContentBlock[]> {
    const data = Buffer.from(base64, "base64");
    try {
      const artifact = await storeArtifact(ctx.app, site.session.key, imageTypeOf(data) ?? mimeType, data);
      artifacts.push(artifact);
      return await showMedia(artifact, data);
    } catch (error) {
      // The call has run, so the rest of its result must not be lost.
      if (!(error instanceof MusterError)) throw error;
      return textContent(`[${mimeType} left out. ${error.message}]`);
    }
  }

  for (const block of result.content) {
    if (block.type === "text") content.push(...textContent(block.text));
    else if (block.type === "resource_link") content.push(...textContent(`${block.name}: ${block.uri}`));
    else if (block.type !== "resource") content.push(...(await keep(block.data, block.mimeType)));
    else if ("text" in block.resource) content.push(...textContent(block.resource.text));
    else content.push(...(await keep(block.resource.blob, block.resource.mimeType)));
  }
  if (content.length === 0) content.push(...textContent(JSON.stringify(structuredContent ?? {})));
  const structure = z.record(z.string(), z.unknown()).safeParse(structuredContent ?? {}).data ?? { structuredContent };
  return {
    content,
    details: { ...structure, ...(artifacts.length > 0 && { artifacts }), ...(isError && { isError }) },
    isError,
  };
}
