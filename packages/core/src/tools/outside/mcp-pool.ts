import { isDeepStrictEqual } from "node:util";
import type { Config } from "../../kernel/config.ts";
import { type App, perApp } from "../../kernel/context.ts";
import { fillMcpServer } from "../../secrets/placeholders.ts";
import { openSecrets, reloadSecrets } from "../../secrets/store.ts";
import type { Tool } from "../tool.ts";
import { McpServer } from "./mcp-server.ts";

const poolOf = perApp((app) => {
  let servers = new Map<string, McpServer>();
  let followed: Config["mcpServers"] | undefined;
  let secrets: object | undefined;
  let introduced: Promise<unknown> = Promise.resolve();
  let tools: Tool[] | undefined;
  const forget = (): void => (tools = undefined);

  /** A server whose settings are as they were keeps its connection. */
  function follow(): void {
    const wanted = app.config.current.mcpServers;
    if (wanted === followed && secrets === openSecrets(app)) return;
    [followed, secrets] = [wanted, openSecrets(app)];
    const previous = servers;
    servers = new Map(
      Object.entries(wanted).map(([name, written]) => {
        const config = fillMcpServer(app, written);
        const old = previous.get(name);
        return [name, old && isDeepStrictEqual(old.config, config) ? old : new McpServer(app, name, config, forget)];
      }),
    );
    for (const [name, server] of previous) if (servers.get(name) !== server) server.close();
    introduced = Promise.all([...servers.values()].map((server) => server.introduced));
    forget();
  }

  const changes = app.bus.on("changed", "config", follow);
  // A server must not go on with a secret that was replaced or deleted. A read that fails is made good by the next call.
  app.bus.on("secrets", null, () => void reloadSecrets(app).then(follow, () => {}));
  const signIns = app.bus.on("changed", "mcp", () => servers.forEach((server) => void server.check()));
  app.onStop(() => {
    changes[Symbol.dispose]();
    signIns[Symbol.dispose]();
    for (const server of servers.values()) server.close();
  });
  return {
    servers(): ReadonlyMap<string, McpServer> {
      follow();
      return servers;
    },
    async tools(): Promise<Tool[]> {
      follow();
      await introduced;
      return (tools ??= [...servers.values()].flatMap((server) => server.tools));
    },
  };
});

export function mcpServers(app: App): ReadonlyMap<string, McpServer> {
  return poolOf(app).servers();
}

/** The same array until a list changes. It waits only for a server's first answer, and only briefly. */
export function mcpTools(app: App): Promise<Tool[]> {
  return poolOf(app).tools();
}
