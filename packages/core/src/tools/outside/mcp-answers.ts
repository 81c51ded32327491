// The SDK refuses a whole list for one odd tool, and a whole result for one odd part. So answers are mended before it reads them.
import { isSpecType, type Tool, type Transport } from "@modelcontextprotocol/client";
import { isJson } from "./portable-schema.ts";

/** `onListed` gets each page of tools as its server wrote it. Call this once the client has connected. */
export function mendAnswers(transport: Transport, onListed: (tools: unknown[]) => void): void {
  const deliver = transport.onmessage;
  transport.onmessage = (message, extra): void => {
    const result: Record<string, unknown> = "result" in message ? message.result : {};
    if ("content" in result || "structuredContent" in result || "isError" in result) mendResult(result);
    else if (Array.isArray(result.tools)) {
      onListed(result.tools);
      result.tools = result.tools.flatMap(bareTool);
      if (!result.nextCursor) delete result.nextCursor;
    }
    deliver?.(message, extra);
  };
}

/** All that the SDK needs: the name, and the parameters that go into headers. With no output schema, it drops no result. */
function bareTool(listed: unknown): Tool[] {
  if (!isJson(listed) || typeof listed.name !== "string") return [];
  const { name, inputSchema } = listed;
  const tool = { name, inputSchema: { ...(isJson(inputSchema) && inputSchema), type: "object" as const } };
  return [isSpecType.Tool(tool) ? tool : { name, inputSchema: { type: "object" } }];
}

function mendResult(result: Record<string, unknown>): void {
  const { content, structuredContent: structure, isError } = result;
  result.content = [content ?? []].flat().map(mendBlock);
  result.isError = isError === true || isError === "true";
  // Before 2026-07-28 it had to be an object.
  if (structure === undefined || structure === null) delete result.structuredContent;
  else if (!isJson(structure)) result.structuredContent = { structuredContent: structure };
}

function mendBlock(given: unknown): unknown {
  if (!isJson(given)) return { type: "text", text: typeof given === "string" ? given : JSON.stringify(given) };
  const { annotations: _annotations, _meta, ...fields } = given;
  const block = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null));
  if (isSpecType.ContentBlock(block)) return block;
  if (block.type === "text" && block.text === undefined) return { type: "text", text: "" };
  const shown = JSON.stringify(block, (key, value: unknown) =>
    (key === "data" || key === "blob") && typeof value === "string" ? `[${value.length} characters left out]` : value,
  );
  return { type: "text", text: shown };
}
