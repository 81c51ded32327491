import { admitHook, type App, receiveWebhook, runByHook, waitForHookRun, wakeByHook } from "@muster/core";
import { agentHookInput, idSchema, MusterError, parseInput, triggerOutput, wakeHookInput } from "@muster/protocol";
import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { callerOf } from "../http/caller.ts";
import { hangUpSignal } from "../http/event-stream.ts";
import { type Route, route } from "./route.ts";

const TOKEN = { "x-openclaw-token": "hooks.token, unless it is sent as Authorization: Bearer" };

const headersOf = ({ headers }: FastifyRequest): Record<string, string | undefined> =>
  headers as Record<string, string>;

export function triggerRoutes(app: App): Route[] {
  function admit(request: FastifyRequest): ReturnType<typeof admitHook> {
    if ("token" in (request.query as object))
      throw new MusterError("invalid_request", "Send the token in a header. Addresses are written to logs.");
    return admitHook(app, headersOf(request), callerOf(app, request.raw).address);
  }
  const verify = async (_body: Buffer, request: FastifyRequest): Promise<void> => void admit(request);

  return [
    route({
      method: "POST",
      path: "/hooks/automations/:id",
      summary: "Fire an automation, with GitHub's signature, a bearer token or as Standard Webhooks",
      open: true,
      takesAnyBody: true,
      output: triggerOutput,
      handle(_input, request) {
        const { id } = parseInput(z.object({ id: idSchema }), request.params);
        const body = (request.body as Buffer | undefined) ?? Buffer.alloc(0);
        return receiveWebhook(app, id, { body, headers: headersOf(request) }, callerOf(app, request.raw).address);
      },
    }),
    route({
      method: "POST",
      path: "/hooks/wake",
      summary: "Tell an agent of an event, as in OpenClaw",
      open: true,
      input: wakeHookInput,
      headers: TOKEN,
      verify,
      async handle(input, request) {
        return { ok: true, ...(await wakeByHook(app, admit(request), input)), eventOutcome: "queued" };
      },
    }),
    route({
      method: "POST",
      path: "/hooks/agent",
      summary: "Start a run in a session of its own, as in OpenClaw",
      open: true,
      input: agentHookInput,
      headers: { ...TOKEN, "idempotency-key": "A repeat of the same request starts nothing" },
      verify,
      async handle(input, request, reply) {
        const headers = headersOf(request);
        const idempotencyKey =
          headers["idempotency-key"] ?? headers["x-openclaw-idempotency-key"] ?? input.idempotencyKey;
        const { taskId: id } = await runByHook(app, admit(request), { ...input, idempotencyKey });
        if (!input.waitForCompletion) return { ok: true, runId: id };
        return { ok: true, runId: id, completion: await waitForHookRun(app, id, hangUpSignal(reply)) };
      },
    }),
  ];
}
