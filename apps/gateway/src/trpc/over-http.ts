import type { App } from "@muster/core";
import { fastifyRequestHandler } from "@trpc/server/adapters/fastify";
import type { FastifyInstance } from "fastify";
import { fromTrpcError } from "./errors.ts";
import { type Connection, MAX_BATCH } from "./procedure.ts";
import { appRouter } from "./router.ts";

export async function serveTrpcOverHttp(server: FastifyInstance, app: App): Promise<void> {
  await server.register(async (scope) => {
    // tRPC parses the text itself. No other type is read, so none can pass the body limit.
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser("application/json", { parseAs: "string" }, (_request, body, done) => done(null, body));
    scope.route<{ Params: { "*": string } }>({
      method: ["GET", "POST"],
      url: "/trpc/*",
      async handler(req, res) {
        const connection: Connection = {
          app,
          isGet: req.method !== "POST",
          batch: req.params["*"].includes(",") ? { chars: 0 } : undefined,
          authenticate: async () => req.ctx,
          // A streamed response is already written at the client's pace.
          drained: async () => {},
          reconnect: () => {},
        };
        await fastifyRequestHandler({
          router: appRouter,
          req,
          res,
          path: req.params["*"],
          maxBatchSize: MAX_BATCH,
          allowMethodOverride: true,
          createContext: () => connection,
          responseMeta({ errors }) {
            const wait = errors.map((error) => fromTrpcError(error)?.extras.retryAfterSeconds).find(Boolean);
            return wait ? { headers: new Headers({ "retry-after": String(wait) }) } : {};
          },
        });
        return res;
      },
    });
  });
}
