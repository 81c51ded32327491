// An MCP server on the official SDK. Run as a program it speaks on stdio, in the 2026-07-28 revision alone.
import { inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const say = (text) => ({ content: [{ type: "text", text }] });

export function createModernServer(more = []) {
  const server = new McpServer({ name: "modern", version: "1" });
  const add = (name) => server.registerTool(name, {}, () => say(name));
  // Over HTTP, the server refuses a call that does not repeat this parameter in a header.
  const inputSchema = z.object({ region: z.string().meta({ "x-mcp-header": "Region" }) });
  server.registerTool("where", { inputSchema }, ({ region }) => say(region));
  server.registerTool("pid", {}, () => say(String(process.pid)));
  server.registerTool("grow", {}, () => add("grown") && say("grew"));
  const sure = inputRequired.elicit({ message: "Sure?", requestedSchema: { type: "object", properties: {} } });
  server.registerTool("ask", {}, () => inputRequired({ inputRequests: { sure } }));
  for (const name of more) add(name);
  return server;
}

if (import.meta.main) serveStdio(() => createModernServer(), { legacy: "reject" });
