import type { AddressInfo } from "node:net";
import { type App, countCall } from "@muster/core";
import { parseInput } from "@muster/protocol";
import { fastify, type FastifyInstance, type RouteOptions } from "fastify";
import { dashboardDir } from "./host/install-paths.ts";
import { serveDashboard } from "./http/dashboard.ts";
import { mapErrors, refuseUrl } from "./http/errors.ts";
import { guardRoutes } from "./http/guard.ts";
import { checkJsonSize, jsonParser } from "./http/json-size.ts";
import { mcpRoutes } from "./mcp/routes.ts";
import { authRoutes } from "./rest/auth.ts";
import { deviceRoutes } from "./rest/devices.ts";
import { exportRoutes } from "./rest/exports.ts";
import { fileRoutes, spareUploads } from "./rest/files.ts";
import { healthRoutes } from "./rest/health.ts";
import { hookRoutes } from "./rest/hooks.ts";
import { mediaRoutes } from "./rest/media.ts";
import { openaiRoutes } from "./openai/routes.ts";
import { openApiRoute } from "./rest/openapi.ts";
import type { Route } from "./rest/route.ts";
import { singleSignOnRoutes } from "./rest/single-sign-on.ts";
import { taskRoutes } from "./rest/tasks.ts";
import { toolRoutes } from "./rest/tools.ts";
import { triggerRoutes } from "./rest/triggers.ts";
import { serveTrpcOverHttp } from "./trpc/over-http.ts";
import { serveTrpcOverWebSocket } from "./trpc/over-websocket.ts";

export interface Server {
  port: number;
  /** Takes no new connection. Those that are open go on. */
  stopListening(): void;
  close(): void;
}

/** Every face, on one port. */
export async function startServer(
  app: App,
  address: { host: string; port: number },
  notReady: () => string | null,
): Promise<Server> {
  const server = fastify({
    bodyLimit: app.config.current.limits.requestBytes,
    requestTimeout: 60_000,
    exposeHeadRoutes: true,
    frameworkErrors: refuseUrl,
    // Some HTTP clients, Java's among them, offer `Upgrade: h2c` with an ordinary request.
    http: { shouldUpgradeCallback: ({ headers }) => headers.upgrade?.toLowerCase() === "websocket" },
  });
  server.removeAllContentTypeParsers();
  server.addContentTypeParser("application/json", { parseAs: "string" }, jsonParser(server, app));
  // Left unread: a device's route checks its token first.
  server.addContentTypeParser("application/octet-stream", (_request, _body, done) => done(null));
  guardRoutes(server, app);
  mapErrors(server, app);
  const routes = [
    ...toolRoutes,
    ...taskRoutes,
    ...openaiRoutes,
    ...mcpRoutes,
    ...exportRoutes,
    ...mediaRoutes,
    ...fileRoutes,
    ...authRoutes(app),
    ...singleSignOnRoutes(app),
    ...deviceRoutes(app),
    ...hookRoutes(app),
    ...triggerRoutes(app),
    ...healthRoutes(notReady),
  ];
  for (const each of [...routes, openApiRoute(routes, app.version)]) addRoute(server, app, each);
  await serveTrpcOverHttp(server, app);
  await serveDashboard(server, dashboardDir);
  const closeSockets = serveTrpcOverWebSocket(server.server, app);
  spareUploads(server.server);
  await server.listen({ ...address, backlog: 4096 });
  return {
    port: (server.server.address() as AddressInfo).port,
    stopListening: () => void server.server.close(),
    close(): void {
      closeSockets();
      server.server.close().closeAllConnections();
    },
  };
}

function addRoute(server: FastifyInstance, app: App, definition: Route): void {
  const { method, path, open, input, sizeLimit } = definition;
  const maxBytes = sizeLimit ? app.config.current.limits[sizeLimit] : definition.maxBytes;
  const options: RouteOptions = {
    method,
    url: path,
    ...(maxBytes && { bodyLimit: maxBytes }),
    config: { open, sizeLimit },
    // A link checker's HEAD must not use a sign-in link up.
    exposeHeadRoute: !input,
    async handler(request, reply) {
      if (!open) countCall(app, request.ctx.actor.grant);
      const given = method === "GET" ? request.query : request.body;
      if (!definition.takesAnyBody) checkJsonSize(app, given);
      return definition.handle(input && parseInput(input, given), request, reply);
    },
  };
  const { verify, takesBytes, takesAnyBody } = definition;
  if (!verify && !takesBytes && !takesAnyBody) return void server.route(options);
  void server.register(async (scope) => {
    const parseJson = jsonParser(scope, app);
    scope.removeAllContentTypeParsers();
    if (takesAnyBody)
      scope.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
    else if (!verify) scope.addContentTypeParser("*", (_request, _body, done) => done(null));
    else
      scope.addContentTypeParser("*", { parseAs: "buffer" }, (request, body: Buffer, done) => {
        verify(body, request).then(() => parseJson(request, body.toString(), done), done);
      });
    scope.route(options);
  });
}
