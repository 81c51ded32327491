export { McpServersPage as default } from "../../features/mcp-servers/mcp-servers-page.tsx";

export const metadata = { title: "MCP servers" };
