import type { McpServer } from "@modelcontextprotocol/server";

export function createModernServer(more?: Iterable<string>): McpServer;
