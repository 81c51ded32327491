import { type App, recordIfRefused, recordIfTurnedAway, toPublicError } from "@muster/core";
import { ERROR_STATUS, MusterError } from "@muster/protocol";
import type { FastifyError, FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { trpcErrorShape } from "../trpc/errors.ts";
import { callerOf } from "./caller.ts";

const LINGER_MS = 5000;

/** The one place where an error becomes an HTTP reply. */
export function mapErrors(server: FastifyInstance, app: App): void {
  server.setErrorHandler(async (thrown: FastifyError, request, reply) => {
    const error = toPublicError(app, fromFastify(thrown, request) ?? thrown);
    const route = `${request.method} ${request.routeOptions.url ?? "*"}`;
    if (request.ctx) await recordIfRefused(request.ctx, route, error);
    else await recordIfTurnedAway(app, callerOf(app, request.raw).address, route, error);
    const { retryAfterSeconds, taskId } = error.extras;
    if (retryAfterSeconds) reply.header("retry-after", retryAfterSeconds);
    if (reply.getHeader("connection") === "close") closeGently(reply);
    if (error.type === "unauthorized") reply.header("www-authenticate", "Bearer");
    // OpenAI's clients repeat a failed request unless told not to, which would run the work again.
    if (taskId) reply.header("x-should-retry", "false");
    // The Vercel AI SDK reads no such header, and repeats any 5xx.
    const wouldRepeat = error.type === "run_failed" && /\bai-sdk\b/.test(request.headers["user-agent"] ?? "");
    reply
      .code(wouldRepeat ? 424 : ERROR_STATUS[error.type])
      .type("application/json")
      .removeHeader("content-disposition");
    return request.url.startsWith("/trpc/") ? { error: trpcErrorShape(error) } : { ok: false, error: error.toJSON() };
  });
  server.setNotFoundHandler((request) => {
    throw new MusterError("not_found", `There is no route ${request.method} ${request.url.split("?")[0]}.`);
  });
}

/** For a URL so malformed that no route, and so no error handler, can be found for it. */
export function refuseUrl(_error: FastifyError, _request: FastifyRequest, reply: FastifyReply): void {
  reply.code(400).send({ ok: false, error: new MusterError("invalid_request", "The URL is malformed.").toJSON() });
}

function fromFastify(
  { code, statusCode, message }: FastifyError,
  { routeOptions, server }: FastifyRequest,
): MusterError | null {
  if (code === "FST_ERR_CTP_BODY_TOO_LARGE") {
    const { bodyLimit, config } = routeOptions;
    const limit = config.sizeLimit ?? (bodyLimit === server.initialConfig.bodyLimit && "requestBytes");
    const rule = limit ? `limits.${limit}` : "this route's limit";
    return new MusterError("too_large", `The request body is over ${bodyLimit} bytes (${rule}).`, { rule });
  }
  if (statusCode === 415) return new MusterError("invalid_request", "Send JSON, with Content-Type: application/json.");
  return statusCode && statusCode >= 400 && statusCode < 500 ? new MusterError("invalid_request", message) : null;
}

/** Closing outright while the client is still sending would reset the connection, and lose the answer with it. */
function closeGently(reply: FastifyReply): void {
  const { socket } = reply.request.raw;
  reply.raw.once("finish", () => setTimeout(() => socket.destroy(), LINGER_MS).unref());
  // Node calls this once the answer is out. What the client still sends is read and dropped.
  socket.destroySoon = (): void => void socket.end();
  reply.request.raw.resume();
}
