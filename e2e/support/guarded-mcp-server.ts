// An MCP server that takes only the tokens of its own real provider, which lets a refresh token be used once.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { startIdentityProvider } from "./identity-provider.ts";
import { createMcpServer } from "./programs/mcp-server.mjs";

export async function startGuardedMcpServer() {
  const identity = await startIdentityProvider({
    scopes: ["openid", "offline_access", "read", "write"],
    features: {
      registration: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: () => ({ scope: "read write", accessTokenFormat: "opaque" }),
      },
    },
    rotateRefreshToken: true,
  });
  const http = createServer();
  await once(http.listen(0, "127.0.0.1"), "listening");
  const base = `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
  const seen = new Set<string>();
  const handle = {
    url: `${base}/mcp`,
    identity,
    /** The scope that a request needs. */
    scope: "read",
    seen,
    /** As if the access tokens so far had run out. */
    async expireTokens() {
      for (const token of seen) await (await identity.provider.AccessToken.find(token))?.destroy();
    },
    stop() {
      http.close().closeAllConnections();
      identity.stop();
    },
  };

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.url === "/resource") {
      const metadata = { resource: handle.url, authorization_servers: [identity.issuer] };
      return void response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(metadata));
    }
    const sent = request.headers.authorization?.replace("Bearer ", "");
    const token = sent && (await identity.provider.AccessToken.find(sent));
    const challenge = `resource_metadata="${base}/resource", scope="${handle.scope}"`;
    if (!token || token.aud !== handle.url)
      return void response.writeHead(401, { "www-authenticate": `Bearer ${challenge}` }).end();
    seen.add(sent);
    if (!token.scopes.has(handle.scope))
      return void response
        .writeHead(403, { "www-authenticate": `Bearer error="insufficient_scope", ${challenge}` })
        .end();
    if (request.method !== "POST") return void response.writeHead(405).end();
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await createMcpServer().connect(transport);
    await transport.handleRequest(request, response);
  }
  http.on("request", (request, response) => void answer(request, response));
  return handle;
}
