import { endOf, type StepEnd, type StepEvent, toPublicError } from "@muster/core";
import { type CallerCall, type ContentBlock, MAX_CALLER_TOOLS, textContent, type Usage } from "@muster/protocol";
import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { sendEvents, type ServerEvent } from "../http/event-stream.ts";
import * as shared from "./request.ts";
import { failureOf, inputTokensOf, noticesOf, startStep, streamedError } from "./step.ts";

const content = shared.textOr(
  z.discriminatedUnion(
    "type",
    [
      z.object({ type: z.literal("text"), text: z.string() }),
      z.object({ type: z.literal("refusal"), refusal: z.string() }),
      z.object({
        type: z.literal("image_url"),
        image_url: z.object({ url: shared.imageUrl, detail: z.string().nullish() }),
      }),
    ],
    shared.ONLY_TEXT_AND_IMAGES,
  ),
);

const toolCall = z.object({ id: z.string().min(1), function: z.object({ name: z.string(), arguments: z.string() }) });

const message = z.discriminatedUnion("role", [
  z.object({ role: z.enum(["system", "developer", "user"]), content: content.nullish(), name: z.string().nullish() }),
  z.object({ role: z.literal("assistant"), content: content.nullish(), tool_calls: z.array(toolCall).nullish() }),
  z.object({ role: z.literal("tool"), content: content.nullish(), tool_call_id: z.string() }),
]);

const tool = z.object({
  type: z.literal("function", shared.ONLY_FUNCTIONS),
  function: z.object(shared.functionFields),
});
const namedTool = z.object({ type: z.literal("function"), function: z.object({ name: z.string() }) });

/** What would change the answer, and cannot be done, is refused. */
export const chatRequest = z.object({
  ...shared.commonFields,
  messages: z.array(message).min(1).max(shared.MAX_MESSAGES),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  tools: z.array(tool).max(MAX_CALLER_TOOLS).nullish(),
  tool_choice: z
    .union([
      shared.toolMode,
      namedTool,
      z.object({
        type: z.literal("allowed_tools"),
        allowed_tools: z.object({ mode: shared.toolMode, tools: z.array(namedTool) }),
      }),
    ])
    .nullish(),
  response_format: z
    .discriminatedUnion("type", [
      z.object({ type: z.enum(["text", "json_object"]) }),
      z.object({ type: z.literal("json_schema"), json_schema: z.object(shared.schemaFormatFields) }),
    ])
    .nullish(),
  max_tokens: z.int().positive().nullish(),
  max_completion_tokens: z.int().positive().nullish(),
  stop: z.union([z.string(), z.array(z.string()).max(16)]).nullish(),
  seed: z.int().nullish(),
  reasoning_effort: shared.effort.nullish(),
  n: z.literal(1, "an agent gives one answer").nullish(),
  functions: z.array(z.unknown()).max(0, "send them as tools").nullish(),
  logprobs: z.literal(false, "the gateway gives no log probabilities").nullish(),
  modalities: z.array(z.literal("text", "an agent answers in text")).nullish(),
});
type ChatRequest = z.output<typeof chatRequest>;

function translate(body: ChatRequest): shared.Translated {
  const { response_format: format } = body;
  return {
    said: body.messages.flatMap(toSaid),
    tools: body.tools?.map((each) => each.function) ?? [],
    choice: choiceOf(body.tool_choice ?? "auto"),
    format: format?.type === "json_schema" ? { type: format.type, ...format.json_schema } : format,
    effort: body.reasoning_effort,
    maxTokens: body.max_completion_tokens ?? body.max_tokens,
    stop: [body.stop ?? []].flat().filter(Boolean),
    seed: body.seed,
  };
}

function choiceOf(choice: NonNullable<ChatRequest["tool_choice"]>): shared.Translated["choice"] {
  if (typeof choice === "string") return { mode: choice };
  const { mode, tools } =
    choice.type === "function" ? { mode: "required" as const, tools: [choice] } : choice.allowed_tools;
  return { mode, only: tools.map((each) => each.function.name) };
}

/** The parts of known fields that have no effect. */
function unusedIn({ messages }: ChatRequest): string[] {
  const parts = messages.flatMap((each) => (Array.isArray(each.content) ? each.content : []));
  return [
    ...(messages.some((each) => "name" in each && each.name) ? ["a message's name"] : []),
    ...shared.unusedDetail(parts.flatMap((part) => (part.type === "image_url" ? part.image_url : []))),
  ];
}

function toSaid(given: z.output<typeof message>): shared.Said[] {
  const parts = typeof given.content === "string" ? textContent(given.content) : (given.content ?? []);
  const blocks = parts.flatMap((part): ContentBlock[] => {
    if (part.type === "image_url") return [shared.imageAt(part.image_url.url)];
    return textContent(part.type === "text" ? part.text : part.refusal);
  });
  if (given.role === "tool") return [shared.resulted(given.tool_call_id, blocks)];
  const calls = (given.role === "assistant" && given.tool_calls) || [];
  return [
    shared.spoken(given.role, blocks),
    ...calls.map(({ id, function: call }) => shared.called(id, call.name, call.arguments)),
  ];
}

export async function completeChat(body: ChatRequest, request: FastifyRequest, reply: FastifyReply): Promise<unknown> {
  const turn = shared.toTurn(request, body, translate(body));
  const ignored = shared.ignoredIn(request, chatRequest, turn, unusedIn(body));
  const { id, events, signal } = await startStep(reply, turn);
  const head = {
    id: `chatcmpl-${id.taskId}${id.seq ? `-${id.seq}` : ""}`,
    created: Math.floor(Date.now() / 1000),
    model: body.model,
  };
  if (body.stream) {
    const chunks = toChunks(head, events, ignored, body.stream_options?.include_usage ?? false);
    return sendEvents(reply, chunks, signal, (error) => ({
      data: { error: streamedError(toPublicError(request.ctx.app, error)) },
    }));
  }
  const end = await endOf(events);
  if (!end) return reply.hijack();
  const { text, calls, usage } = end;
  const said = calls.length > 0 ? { content: text || null, tool_calls: calls.map(toWire) } : { content: text };
  const answer = { role: "assistant", ...said, refusal: null };
  return {
    ...head,
    object: "chat.completion",
    choices: [{ index: 0, message: answer, logprobs: null, finish_reason: finishReason(end) }],
    usage: usageOf(usage),
    notices: noticesOf(end, ignored),
  };
}

async function* toChunks(
  head: object,
  events: AsyncIterable<StepEvent>,
  ignored: string[],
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
    for (const [index, call] of event.calls.entries()) yield chunk({ tool_calls: [{ index, ...toWire(call) }] });
    yield chunk({}, finishReason(event), noticesOf(event, ignored));
    if (withUsage) yield { data: { ...base, choices: [], usage: usageOf(event.usage) } };
    yield { data: "[DONE]" };
  }
}

function toWire({ id, name, arguments: args }: CallerCall): object {
  return { id, type: "function", function: { name, arguments: JSON.stringify(args) } };
}

/** Throws if the task has failed. */
function finishReason(end: StepEnd): string {
  if (end.outcome === "failed") throw failureOf(end);
  return { answered: "stop", calls: "tool_calls", length: "length" }[end.outcome];
}

function usageOf(usage: Usage): object {
  const prompt = inputTokensOf(usage);
  return {
    prompt_tokens: prompt,
    completion_tokens: usage.outputTokens,
    total_tokens: prompt + usage.outputTokens,
    prompt_tokens_details: { cached_tokens: usage.cacheReadTokens },
    estimated: usage.estimated,
  };
}
