import {
  answerCallerCall,
  cancelTask,
  getCallbackSecret,
  getTask,
  listCalls,
  listTasks,
  startTask,
  waitForAnswer,
} from "@muster/core";
import {
  answerCallInput,
  byIdInput,
  callAnswerSchema,
  isFinal,
  listTasksInput,
  MusterError,
  parseInput,
  startTaskInput,
  waitForTaskInput,
} from "@muster/protocol";
import { z } from "zod";
import { hangUpSignal } from "../http/event-stream.ts";
import { scopeOf, WORK_HEADERS } from "./headers.ts";
import { type Route, route } from "./route.ts";

/** A query holds only text. */
function numeric<S extends z.ZodType>(schema: S): z.ZodType<z.output<S>> {
  return z.preprocess((given) => (typeof given === "string" && given.trim() ? Number(given) : given), schema);
}

/** Gathers a query's `metadata.<name>` parameters into the filter's `metadata`. */
export function withMetadata<S extends z.ZodType>(schema: S): z.ZodType<z.output<S>> {
  return z.preprocess((query: object) => {
    const { named = [], others = [] } = Object.groupBy(Object.entries(query), ([name]) =>
      name.startsWith("metadata.") ? "named" : "others",
    );
    const metadata = Object.fromEntries(named.map(([name, value]) => [name.slice("metadata.".length), value]));
    return { ...(named.length > 0 && { metadata }), ...Object.fromEntries(others) };
  }, schema);
}

const seconds = numeric(waitForTaskInput.shape.timeoutSeconds);
const startQuery = z.strictObject({ wait: seconds.optional() });

export const taskRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/tasks",
    summary: "Start a task in a session of its own. With `?wait=<seconds>`, answer with the task once it is final",
    input: startTaskInput,
    headers: { "X-Agent-Id": WORK_HEADERS["X-Agent-Id"], "Idempotency-Key": WORK_HEADERS["Idempotency-Key"] },
    async handle(body, request, reply) {
      const { ctx } = request;
      const { sessionKey, ...scope } = scopeOf(request, body);
      if (sessionKey) throw new MusterError("invalid_request", "X-Session-Key: a task gets a session of its own.");
      const { wait } = Object.keys(request.query as object).length > 0 ? parseInput(startQuery, request.query) : {};
      const started = await startTask(ctx, { ...body, ...scope });
      reply.code(202).header("location", `/v1/tasks/${started.taskId}`);
      if (wait === undefined) return started;
      const task = await waitForAnswer(ctx, { id: started.taskId, timeoutSeconds: wait }, hangUpSignal(reply));
      if (isFinal(task.status)) reply.code(200);
      return { ...started, ...task };
    },
  }),
  route({
    method: "GET",
    path: "/v1/tasks",
    summary: "The tasks that this key can see, newest first",
    input: withMetadata(listTasksInput.extend({ limit: numeric(listTasksInput.shape.limit).default(50) }).strict()),
    handle: (query, { ctx }) => listTasks(ctx, query),
  }),
  route({
    method: "GET",
    path: "/v1/tasks/callback-secret",
    summary: "The secret that signs the callbacks of this key's tasks",
    handle: (_, { ctx }) => getCallbackSecret(ctx),
  }),
  route({
    method: "GET",
    path: "/v1/tasks/:id",
    summary: "A task as it stands",
    handle: (_, { ctx, params }) => getTask(ctx, parseInput(byIdInput, params)),
  }),
  route({
    method: "GET",
    path: "/v1/tasks/:id/wait",
    summary: "A task once all of its work has ended, or as it stands when the time is up",
    input: z.strictObject({ timeoutSeconds: seconds.default(60) }),
    handle: (query, { ctx, params }, reply) =>
      waitForAnswer(ctx, { ...parseInput(byIdInput, params), ...query }, hangUpSignal(reply)),
  }),
  route({
    method: "GET",
    path: "/v1/tasks/:id/calls",
    summary: "The calls of this key's tools that the task waits for",
    input: z.strictObject({ timeoutSeconds: seconds.default(0) }),
    handle: (query, { ctx, params }, reply) =>
      listCalls(ctx, { ...parseInput(byIdInput, params), ...query }, hangUpSignal(reply)),
  }),
  route({
    method: "POST",
    path: "/v1/tasks/:id/calls/:callId",
    summary: "Give one of them its result",
    input: callAnswerSchema,
    handle: (body, { ctx, params }) =>
      answerCallerCall(ctx, parseInput(answerCallInput, { ...body, ...(params as object) })),
  }),
  route({
    method: "POST",
    path: "/v1/tasks/:id/cancel",
    summary: "Cancel a task and all the work that it started",
    handle: (_, { ctx, params }) => cancelTask(ctx, parseInput(byIdInput, params)),
  }),
];
