// An MCP server on the official SDK. Run as a program it speaks on stdio, and outlasts the end of its input.
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const say = (text) => ({ content: [{ type: "text", text }] });

export function createMcpServer() {
  const server = new Server({ name: "test", version: "1" }, { capabilities: { tools: { listChanged: true } } });
  const tools = {
    echo: ({ text }) => say(text),
    about: (_args, meta) => ({ content: [], structuredContent: { pid: process.pid, env: process.env, meta } }),
    picture: () => ({
      content: [
        { type: "image", mimeType: "image/png", data: PIXEL },
        { type: "image", mimeType: "image/svg+xml", data: btoa("<svg/>") },
      ],
    }),
    refuse: () => ({ ...say("not today"), isError: true }),
    hang: () => new Promise(() => {}),
    crash: () => process.exit(1),
    async grow() {
      tools.grown = () => say("new");
      await server.sendToolListChanged();
      return say("grew");
    },
    "Files/read.all": () => say("odd"),
    files_read_all: () => say("plain"),
    ["long".repeat(20)]: () => say("long"),
  };
  const echoSchema = { properties: { text: { type: "string" } }, anyOf: [{ required: ["text"] }] };
  server.setRequestHandler(ListToolsRequestSchema, () => ({
    tools: Object.keys(tools).map((name) => ({
      name,
      inputSchema: { type: "object", ...(name === "echo" && echoSchema) },
    })),
  }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }) =>
    tools[params.name](params.arguments, params["_meta"]),
  );
  return server;
}

if (import.meta.main) {
  console.log("A line that is not MCP");
  setTimeout(() => process.exit(), 120_000);
  await createMcpServer().connect(new StdioServerTransport());
}
