import type { AppRouter } from "@muster/gateway";
import type { TRPCClient } from "@trpc/client";
import { errorOf, GatewayError } from "./errors.ts";
import { pause } from "./pause.ts";

export interface CallOptions {
  /** Stops the waiting, and throws its reason. Work that the gateway has accepted goes on. */
  signal?: AbortSignal;
}

/** What the short paths need of a client. */
export interface Link {
  api: TRPCClient<AppRouter>;
  /** For what is not tRPC. It takes a path on the gateway, and adds the key. */
  fetch(path: string, init: RequestInit): Promise<Response>;
  retryMs: number;
  closed: AbortSignal;
}

export function stopOf({ closed }: Link, { signal }: CallOptions): AbortSignal {
  return signal ? AbortSignal.any([signal, closed]) : closed;
}

/** Repeats a call while the gateway is away or asks for a pause, so the call must be safe to repeat. */
export async function retrying<T>(
  link: Link,
  options: CallOptions,
  call: (options: Required<CallOptions>) => Promise<T>,
): Promise<T> {
  const signal = stopOf(link, options);
  let deadline: number | undefined;
  for (let failures = 0; ; failures++) {
    signal.throwIfAborted();
    try {
      return await call({ signal });
    } catch (cause) {
      signal.throwIfAborted();
      const error = errorOf(cause);
      // A failure that names a task is how that task ended, and a repeat would only replay it.
      const passing = !error.taskId && (error.type === "unavailable" || error.retryAfterSeconds !== undefined);
      const ms = (error.retryAfterSeconds ?? 0) * 1000 || Math.min(100 * 2 ** failures, 2000) * (0.5 + Math.random());
      deadline ??= Date.now() + link.retryMs;
      if (!passing || Date.now() + ms > deadline) throw new GatewayError(error, { cause });
      await pause(ms, signal);
    }
  }
}

export interface Observer<T> {
  onData(value: T): void;
  onError(error: unknown): void;
  onComplete(): void;
  onConnectionStateChange(connection: { state: string; error: unknown }): void;
}

/** A subscription as a loop. It fails once the gateway has been away for `retryMs`. */
export async function* iterate<T>(
  link: Link,
  options: CallOptions,
  subscribe: (observer: Observer<T>) => { unsubscribe(): void },
): AsyncGenerator<T> {
  const signal = stopOf(link, options);
  signal.throwIfAborted();
  let backlog: T[] = [];
  let failure: GatewayError | undefined;
  let away: ReturnType<typeof setTimeout> | undefined;
  let wake = (): void => {};
  const notify = (): void => wake();
  const fail = (cause: unknown): void => {
    failure ??= new GatewayError(errorOf(cause), { cause });
    wake();
  };
  const subscription = subscribe({
    onData(value) {
      backlog.push(value);
      wake();
    },
    onError: fail,
    onComplete: () => fail("the stream ended"),
    onConnectionStateChange({ state, error }) {
      if (state === "pending") {
        clearTimeout(away);
        away = undefined;
      } else if (error && link.retryMs < 2 ** 31) away ??= setTimeout(fail, link.retryMs, "the connection was lost");
    },
  });
  signal.addEventListener("abort", notify);
  try {
    for (;;) {
      signal.throwIfAborted();
      const batch = backlog;
      backlog = [];
      if (batch.length > 0) yield* batch;
      else if (failure) throw failure;
      else await new Promise<void>((resolve) => (wake = resolve));
    }
  } finally {
    clearTimeout(away);
    signal.removeEventListener("abort", notify);
    subscription.unsubscribe();
  }
}

/** `crypto.randomUUID` is missing from a page that came over plain HTTP. */
export function newIdempotencyKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
