import { type App, authenticate, type Credential, type Ctx, type KeyActor, watchCredential } from "@muster/core";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { callerOf, checkOrigin, credentialOf, listedOrigin } from "./caller.ts";

declare module "fastify" {
  interface FastifyRequest {
    /** Set on every route that is not open. */
    ctx: Ctx<KeyActor>;
  }
  interface FastifyContextConfig {
    /** Needs no key. */
    open?: true;
    /** The limit that bounds the body, if that is not `requestBytes`. */
    sizeLimit?: string;
  }
}

/** Most requests end sooner than this, and so never pay for a watcher. */
const WATCH_AFTER_MS = 250;

/** Every route needs a key unless it says that it is open. This runs before the body is read. */
export function guardRoutes(server: FastifyInstance, app: App): void {
  server.decorateRequest("ctx");
  server.addHook("onRequest", async (request, reply) => {
    reply.header("x-content-type-options", "nosniff").header("cache-control", "no-store");
    const origin = listedOrigin(app, request.raw);
    if (origin) {
      reply.headers({ "access-control-allow-origin": origin, "access-control-expose-headers": "*", vary: "origin" });
      if (request.method === "OPTIONS") return answerPreflight(request, reply);
    }
    if (request.routeOptions.config.open) return;
    const caller = callerOf(app, request.raw);
    checkOrigin(app, request.raw, caller);
    const credential = credentialOf(app, request.raw, caller);
    request.ctx = await authenticate(app, credential, caller.address);
    if (credential) cutOffOnLapse(app, credential, reply);
  });
}

/** Credentials are not allowed: a page on another origin sends a key of its own, not the dashboard's cookie. */
function answerPreflight({ headers }: FastifyRequest, reply: FastifyReply): FastifyReply {
  const asked = headers["access-control-request-headers"] ?? "";
  return reply.headers({ "access-control-allow-headers": asked, "access-control-max-age": 600 }).code(204).send();
}

function cutOffOnLapse(app: App, credential: Credential, { raw, request }: FastifyReply): void {
  if (raw.closed) return;
  let watcher: Disposable | undefined;
  const timer = setTimeout(() => {
    watcher = watchCredential(app, credential, request.ctx.actor.grant, (change) => {
      if (change !== "widened") raw.destroy();
    });
  }, WATCH_AFTER_MS);
  raw.once("close", () => {
    clearTimeout(timer);
    watcher?.[Symbol.dispose]();
  });
}
