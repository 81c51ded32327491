import {
  defaultAgentFor,
  followReply,
  type ReplyEvent,
  submitMessage,
  toPublicError,
  usableAgents,
} from "@muster/core";
import { MusterError, type Task } from "@muster/protocol";
import { hangUpSignal, sendEvents, type ServerEvent } from "../http/event-stream.ts";
import { WORK_HEADERS } from "./headers.ts";
import { chatRequest, toSubmission } from "./openai-request.ts";
import { type Route, route } from "./route.ts";

export const openaiRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/models",
    summary: "This key's agents, as OpenAI models",
    handle(_input, { ctx }) {
      const agents = usableAgents(ctx).map((agent) => agent.id);
      const ids = [
        ...(agents.some((id) => id === defaultAgentFor(ctx)) ? ["muster"] : []),
        ...agents.map((id) => `muster/${id}`),
      ];
      return { object: "list", data: ids.map((id) => ({ id, object: "model", created: 0, owned_by: "muster" })) };
    },
  }),
  route({
    method: "POST",
    path: "/v1/chat/completions",
    summary: "Run a turn, in OpenAI's format",
    input: chatRequest,
    headers: WORK_HEADERS,
    produces: ["text/event-stream"],
    async handle(body, request, reply) {
      const { ctx } = request;
      const receipt = await submitMessage(ctx, toSubmission(ctx, body, request));
      // The work is accepted: whatever happens to this request, sending it again would run it again.
      reply.headers({
        "x-task-id": receipt.taskId,
        "x-session-key": encodeURI(receipt.sessionKey),
        "x-should-retry": "false",
      });
      const signal = hangUpSignal(reply);
      const events = followReply(ctx, receipt, signal);
      const head = { id: `chatcmpl-${receipt.taskId}`, created: Math.floor(Date.now() / 1000), model: body.model };
      if (body.stream) {
        const chunks = toChunks(head, events, body.stream_options?.include_usage ?? false);
        return sendEvents(reply, chunks, signal, (error) => ({ data: { error: toPublicError(ctx.app, error) } }));
      }
      for await (const event of events) {
        if (event.type !== "end") continue;
        const message = { role: "assistant", content: event.reply, refusal: null };
        const choice = { index: 0, message, logprobs: null, finish_reason: finishReason(event.task) };
        return {
          ...head,
          object: "chat.completion",
          choices: [choice],
          usage: usageOf(event.task),
          notices: event.task.notices,
        };
      }
      return reply.hijack();
    },
  }),
];

async function* toChunks(
  head: object,
  events: AsyncIterable<ReplyEvent>,
  withUsage: boolean,
): AsyncGenerator<ServerEvent> {
  const base = { ...head, object: "chat.completion.chunk" };
  const chunk = (delta: object, reason: string | null = null, notices?: string[]): ServerEvent => ({
    data: { ...base, choices: [{ index: 0, delta, finish_reason: reason }], notices },
  });
  yield chunk({ role: "assistant", content: "" });
  for await (const event of events) {
    if (event.type === "text") {
      yield chunk({ content: event.text });
      continue;
    }
    yield chunk({}, finishReason(event.task), event.task.notices);
    if (withUsage) yield { data: { ...base, choices: [], usage: usageOf(event.task) } };
    yield { data: "[DONE]" };
  }
}

/** Throws if the task did not succeed. */
function finishReason({ id, status, error }: Task): "stop" {
  if (status !== "succeeded")
    throw new MusterError("run_failed", `The task ended as ${status}. ${error ?? ""}`.trim(), { taskId: id });
  return "stop";
}

function usageOf({ usage }: Task): object {
  const prompt = usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;
  return {
    prompt_tokens: prompt,
    completion_tokens: usage.outputTokens,
    total_tokens: prompt + usage.outputTokens,
    prompt_tokens_details: { cached_tokens: usage.cacheReadTokens },
    estimated: usage.estimated,
  };
}
