import {
  type App,
  countCall,
  type Ctx,
  isDatabaseAway,
  type KeyActor,
  recordIfRefused,
  toPublicError,
} from "@muster/core";
import { MusterError } from "@muster/protocol";
import { initTRPC, TRPCError } from "@trpc/server";
import { checkJsonSize } from "../http/json-size.ts";
import { fromTrpcError, toTrpcError, trpcErrorShape } from "./errors.ts";

export interface Connection {
  app: App;
  /** An HTTP GET, which a link or an image in a page can make. */
  isGet?: boolean;
  /** Of an HTTP batch, whose answers are all held until the last is ready: how large they are so far. */
  batch?: { chars: number } | undefined;
  /** Asked for each call, since a socket outlives changes to its key. */
  authenticate(): Promise<Ctx<KeyActor>>;
  /** Resolves when the client has taken enough of what it was sent. */
  drained(): Promise<void>;
  /** Drops a socket, so that its client reconnects and resumes. */
  reconnect(): void;
}

export const MAX_BATCH = 100;
const MAX_BATCH_CHARS = 8_000_000;

const t = initTRPC.context<Connection>().create({
  isDev: false,
  errorFormatter: ({ error }) =>
    trpcErrorShape(fromTrpcError(error) ?? new MusterError("internal", "Something went wrong in the gateway.")),
});

export const router = t.router;

/** Every procedure is this one: authenticated, counted, bounded, and with its errors mapped. */
export const procedure = t.procedure.use(async (options) => {
  const { ctx: connection, path } = options;
  let caller: Ctx<KeyActor> | undefined;
  try {
    caller = await connection.authenticate();
    countCall(connection.app, caller.actor.grant);
    // A subscription can run a tool, and a browser adds the cookie to whatever link a model has written.
    if (options.type === "subscription" && connection.isGet && caller.actor.credential === "cookie") {
      throw new MusterError("forbidden", "A signed-in browser subscribes over the WebSocket.", { rule: "cookie" });
    }
    checkJsonSize(connection.app, await options.getRawInput());
    const result = await options.next({ ctx: { ...caller, path } });
    if (!result.ok) throw result.error;
    if (connection.batch && options.type === "query") addToBatch(connection.batch, result.data);
    return result;
  } catch (error) {
    throw await refuse(connection, caller, path, options.type === "subscription", error);
  }
});

function addToBatch(batch: { chars: number }, answer: unknown): void {
  if (batch.chars > MAX_BATCH_CHARS) {
    throw new MusterError("too_large", "This batch's answers are over 8 MB already. Send this query again by itself.");
  }
  batch.chars += JSON.stringify(answer ?? null).length;
}

/** Sends a subscription's events at the client's pace, so that a slow one holds nothing in the gateway's memory. */
export async function* paced<T>(
  ctx: Connection & Ctx<KeyActor> & { path: string },
  signal: AbortSignal | undefined,
  subscribe: (signal: AbortSignal) => AsyncIterable<T>,
): AsyncGenerator<T> {
  try {
    using _counted = countSubscription(ctx);
    for await (const event of subscribe(signal ?? new AbortController().signal)) {
      yield event;
      await ctx.drained();
    }
  } catch (error) {
    throw await refuse(ctx, ctx, ctx.path, true, error);
  }
}

/** By key. */
const openSubscriptions = new Map<string, number>();

function countSubscription({ app, actor }: Ctx<KeyActor>): Disposable {
  const { id } = actor.grant;
  const limit = app.config.current.limits.keySubscriptions;
  const open = (): number => openSubscriptions.get(id) ?? 0;
  if (open() >= limit) {
    const rule = "limits.keySubscriptions";
    const message = `This key already holds ${limit} subscriptions open (${rule}).`;
    throw new MusterError("rate_limited", message, { rule, retryAfterSeconds: 1 });
  }
  openSubscriptions.set(id, open() + 1);
  return { [Symbol.dispose]: () => void openSubscriptions.set(id, open() - 1) };
}

async function refuse(
  connection: Connection,
  caller: Ctx<KeyActor> | undefined,
  path: string,
  resumable: boolean,
  thrown: unknown,
): Promise<Error> {
  const cause = thrown instanceof TRPCError ? (fromTrpcError(thrown) ?? thrown.cause) : thrown;
  const error = toPublicError(connection.app, cause);
  if (caller) await recordIfRefused(caller, path, error);
  // An error would end the subscription for good, and the database will be back.
  if (resumable && isDatabaseAway(cause)) connection.reconnect();
  return toTrpcError(error);
}
