import { randomUUID } from "node:crypto";
import { type ErrorBody, MusterError } from "@muster/protocol";
import { LRUCache } from "lru-cache";
import { type App, perApp } from "./context.ts";
import { isDatabaseAway, toPublicError } from "./failures.ts";
import { q } from "./sql.ts";

/** Calls `handler` on the named gateway, which may be this one. Input and output are JSON. */
export interface Remote<Input, Output> {
  (app: App, gatewayId: string, input: Input, signal: AbortSignal): Promise<Output>;
  /** Lets other gateways call this one. Call it before recording that this gateway holds something. */
  serve(app: App): void;
}

const OWNER_GONE = "The gateway that held this has stopped. If the call had begun, its outcome is unknown.";
const NO_TRACE = new MusterError(
  "unavailable",
  "The call to another gateway, or its answer, was lost while the database was away. Its outcome is unknown.",
);

interface Answer {
  output?: unknown;
  error?: ErrorBody | undefined;
}

/** For what is tied to one gateway: a process, a page, a device's connection. A call is made at most once. */
export function remote<Input, Output>(
  name: string,
  handler: (app: App, input: Input, signal: AbortSignal) => Promise<Output>,
): Remote<Input, Output> {
  const serve = perApp((app) => {
    const underWay = new Set<string>();
    // The bus drops what it cannot send, so a caller asks again for its answer after any gap.
    const answers = new LRUCache<string, Answer>({ max: 100, ttl: 60_000, ttlAutopurge: true });
    const reply = (id: string, answer: Answer): void => app.bus.publish({ topic: "reply", key: id, ...answer });
    app.bus.on("request", `${app.gatewayId} ${name} again`, ({ id }) => {
      if (!underWay.has(id)) reply(id, answers.get(id) ?? { error: NO_TRACE.toJSON() });
    });
    app.bus.on("request", `${app.gatewayId} ${name}`, ({ id, input }) => {
      const controller = new AbortController();
      const withdrawal = app.bus.on("withdrawn", id, () => controller.abort());
      underWay.add(id);
      void handler(app, input as Input, controller.signal)
        .then(
          (output) => ({ output }),
          (error: unknown) => ({ error: controller.signal.aborted ? undefined : toPublicError(app, error).toJSON() }),
        )
        .then((answer) => {
          withdrawal[Symbol.dispose]();
          underWay.delete(id);
          answers.set(id, answer);
          reply(id, answer);
        });
    });
  });

  async function call(app: App, gatewayId: string, input: Input, signal: AbortSignal): Promise<Output> {
    signal.throwIfAborted();
    if (gatewayId === app.gatewayId) return handler(app, input, signal);
    const id = randomUUID();
    const { promise, resolve, reject } = Promise.withResolvers<Output>();
    using stack = new DisposableStack();
    stack.use(
      app.bus.on("reply", id, ({ output, error }) => {
        if (!error) return resolve(output as Output);
        const { type, message, ...extras } = error;
        reject(new MusterError(type, message, extras));
      }),
    );
    // The resync that follows an outage asks again.
    const unlessAway = (error: unknown): void => (isDatabaseAway(error) ? undefined : reject(error));
    const checkOwner = (): void => {
      app.db.query(q.selectFrom("gateways").select("id").where("id", "=", gatewayId)).then((rows) => {
        if (rows.length === 0) reject(new MusterError("unavailable", OWNER_GONE));
      }, unlessAway);
    };
    const withdraw = (): void => {
      app.bus.publish({ topic: "withdrawn", key: id });
      reject(signal.reason);
    };
    const askAgain = (): void =>
      app.bus.publish({ topic: "request", key: `${gatewayId} ${name} again`, id, input: null });
    stack.use(app.bus.on("resync", null, () => (checkOwner(), askAgain())));
    signal.addEventListener("abort", withdraw);
    stack.defer(() => signal.removeEventListener("abort", withdraw));
    checkOwner();
    app.bus.publish({ topic: "request", key: `${gatewayId} ${name}`, id, input });
    return await promise;
  }

  return Object.assign(call, { serve });
}
