import { type IncomingMessage, type Server, STATUS_CODES } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type App,
  authenticate,
  type Credential,
  recordIfTurnedAway,
  toPublicError,
  watchCredential,
} from "@muster/core";
import { ERROR_STATUS, MusterError } from "@muster/protocol";
import { applyWSSHandler } from "@trpc/server/adapters/ws";
import { type WebSocket, WebSocketServer } from "ws";
import { callerOf, checkOrigin, credentialOf } from "../http/caller.ts";
import { type Connection, MAX_BATCH } from "./procedure.ts";
import { appRouter } from "./router.ts";

const CLOSE = { restart: 1012, unauthorized: 1008, tryAgain: 1013 } as const;
const TARGET = "WebSocket /trpc";
const AUTH_DEADLINE_MS = 5000;
/** Time for the calls on a refused socket to be told why. */
const REFUSAL_GRACE_MS = 250;
const HIGH_WATER_BYTES = 256 * 1024;
const CUT_OFF_BYTES = 64 * 1024 * 1024;
const STALL_MS = 30_000;

/** Returns a function that closes every socket, so that its client reconnects. */
export function serveTrpcOverWebSocket(server: Server, app: App): () => void {
  const wss = new WebSocketServer({ noServer: true, maxPayload: app.config.current.limits.requestBytes });
  const deadlines = new WeakMap<WebSocket, NodeJS.Timeout>();
  applyWSSHandler({
    wss,
    router: appRouter,
    maxBatchSize: MAX_BATCH,
    keepAlive: { enabled: true, pingMs: 30_000, pongWaitMs: 30_000 },
    createContext: ({ req, res, info }) =>
      connect(app, req, res, info.connectionParams?.key, () => clearTimeout(deadlines.get(res))),
  });

  server.on("upgrade", (request, socket, head) => {
    socket.on("error", () => {});
    const caller = callerOf(app, request);
    try {
      if (!/^\/trpc\/?(\?|$)/.test(request.url ?? "")) throw new MusterError("not_found", "The WebSocket is at /trpc.");
      // tRPC makes a URL of these, and throws where nothing would catch it.
      if (!URL.canParse(request.url ?? "", `http://${request.headers.host}`)) {
        throw new MusterError("invalid_request", "The Host header is malformed.");
      }
      checkOrigin(app, request, caller);
    } catch (thrown) {
      const error = toPublicError(app, thrown);
      void recordIfTurnedAway(app, caller.address, TARGET, error);
      const status = ERROR_STATUS[error.type];
      const body = JSON.stringify({ ok: false, error });
      socket.end(
        `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\ncontent-type: application/json\r\n\r\n${body}`,
        () => socket.destroy(),
      );
      return;
    }
    wss.handleUpgrade(request, socket, head, (client) => {
      deadlines.set(client, setTimeout(() => client.terminate(), AUTH_DEADLINE_MS).unref());
      // A client that calls and never reads.
      client.on("message", () => {
        if (client.bufferedAmount > CUT_OFF_BYTES) client.terminate();
      });
      wss.emit("connection", client, request);
    });
  });

  return () => {
    for (const client of wss.clients) client.close(CLOSE.restart, "The gateway is stopping");
  };
}

async function connect(
  app: App,
  request: IncomingMessage,
  socket: WebSocket,
  key: string | undefined,
  onAccepted: () => void,
): Promise<Connection> {
  const caller = callerOf(app, request);
  const pace = { app, drained: drainer(socket), reconnect: (): void => socket.close(CLOSE.tryAgain, "Try again") };
  const refuse = (): void => socket.close(CLOSE.unauthorized, "Unauthorized");
  try {
    const credential: Credential | null = key ? { kind: "key", secret: key } : credentialOf(app, request, caller);
    const { actor } = await authenticate(app, credential, caller.address);
    onAccepted();
    if (credential && socket.readyState === socket.OPEN) {
      // Its subscriptions resume on a new socket, with the rights that hold now.
      const watcher = watchCredential(app, credential, actor.grant, (change) =>
        change === "lapsed" ? refuse() : pace.reconnect(),
      );
      socket.once("close", () => watcher[Symbol.dispose]());
    }
    return { ...pace, authenticate: () => authenticate(app, credential, caller.address) };
  } catch (error) {
    if (error instanceof MusterError) await recordIfTurnedAway(app, caller.address, TARGET, error);
    setTimeout(error instanceof MusterError ? refuse : pace.reconnect, REFUSAL_GRACE_MS).unref();
    return { ...pace, authenticate: () => Promise.reject(error as Error) };
  }
}

/** `ws` has no drain event, so a full socket is polled, once for all of its subscriptions. */
function drainer(socket: WebSocket): () => Promise<void> {
  const isFull = (): boolean => socket.readyState === socket.OPEN && socket.bufferedAmount > HIGH_WATER_BYTES;
  let waiting: Promise<void> | null = null;
  async function wait(): Promise<void> {
    const deadline = Date.now() + STALL_MS;
    while (isFull() && Date.now() < deadline) await sleep(10);
    if (isFull()) socket.terminate();
    waiting = null;
  }
  return async () => {
    if (isFull()) await (waiting ??= wait());
  };
}
