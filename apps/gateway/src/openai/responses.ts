// Responses and their events, as the Open Responses specification has them. A response's id names its task and its step,
// so nothing is stored for it beyond what every task has.
import { randomUUID } from "node:crypto";
import {
  compactHistory,
  endOf,
  NO_SUCH_STEP,
  packId,
  readStep,
  type StepEnd,
  type StepEvent,
  type StepId,
  toPublicError,
} from "@muster/core";
import { type CallerCall, MusterError, textOf, type Usage } from "@muster/protocol";
import type { FastifyReply, FastifyRequest } from "fastify";
import type { z } from "zod";
import { hangUpSignal, sendEvents, type ServerEvent } from "../http/event-stream.ts";
import { scopeOf } from "../rest/headers.ts";
import { agentOfModel, checkTextSize, conversationIn, ignoredIn, toTurn } from "./request.ts";
import {
  compactRequest,
  responseRequest,
  type ResponseRequest,
  saidIn,
  stepOf,
  translate,
  unusedIn,
} from "./responses-request.ts";
import { failureOf, inputTokensOf, noticesOf, startStep, streamedError } from "./step.ts";

const STATUS = { answered: "completed", calls: "completed", length: "incomplete", failed: "failed" } as const;

const seconds = (time: string | null = null): number => Math.floor((time ? Date.parse(time) : Date.now()) / 1000);
const textPart = (text: string): object => ({ type: "output_text", text, annotations: [], logprobs: [] });

/** One response, at any point in its life. */
class Response {
  readonly messageId: string;
  readonly #fixed: object;
  readonly #ignored: string[];

  constructor(step: StepId, body: Partial<ResponseRequest>, ignored: string[] = [], createdAt = seconds()) {
    const { store, text, reasoning } = body;
    // An id that names nothing is all that `store: false` needs.
    const idOf = (prefix: string): string =>
      store === false ? `${prefix}_${randomUUID()}` : packId(prefix, step.taskId, step.seq);
    const format = text?.format ?? { type: "text" };
    this.messageId = idOf("msg");
    this.#ignored = ignored;
    this.#fixed = {
      id: idOf("resp"),
      object: "response",
      created_at: createdAt,
      model: body.model,
      previous_response_id: body.previous_response_id ?? null,
      instructions: body.instructions ?? null,
      tools: (body.tools ?? []).map((tool) => ({ description: null, parameters: null, strict: null, ...tool })),
      tool_choice: body.tool_choice ?? "auto",
      parallel_tool_calls: body.parallel_tool_calls ?? true,
      text: {
        format:
          format.type === "json_schema"
            ? // The specification's answer has no place for the schema.
              {
                type: format.type,
                name: format.name ?? "response",
                description: format.description ?? null,
                schema: null,
                strict: true,
              }
            : { type: format.type },
      },
      reasoning: { effort: reasoning?.effort ?? null, summary: null },
      temperature: body.temperature ?? 1,
      top_p: body.top_p ?? 1,
      presence_penalty: body.presence_penalty ?? 0,
      frequency_penalty: body.frequency_penalty ?? 0,
      top_logprobs: 0,
      max_output_tokens: body.max_output_tokens ?? null,
      max_tool_calls: null,
      // A long conversation is summarized.
      truncation: "auto",
      store: store ?? true,
      background: false,
      service_tier: "default",
      metadata: body.metadata ?? {},
      safety_identifier: null,
      prompt_cache_key: null,
    };
  }

  inProgress(): object {
    const nothing = { completed_at: null, incomplete_details: null, error: null, usage: null };
    return { ...this.#fixed, ...nothing, status: "in_progress", output: [] };
  }

  failed({ type, message }: MusterError): object {
    return { ...this.inProgress(), status: "failed", error: { code: type, message } };
  }

  ended(end: StepEnd, text = end.text): object {
    const status = STATUS[end.outcome];
    const hasMessage = text !== "" || end.outcome === "answered";
    return {
      ...(status === "failed" ? this.failed(failureOf(end)) : this.inProgress()),
      status,
      ...(status === "completed" && { completed_at: seconds(end.task.finishedAt ?? end.task.lastProgressAt) }),
      ...(status === "incomplete" && { incomplete_details: { reason: "max_output_tokens" } }),
      output: [...(hasMessage ? [this.message(end, text)] : []), ...end.calls.map(callItem)],
      usage: usageOf(end.usage),
      notices: noticesOf(end, this.#ignored),
    };
  }

  /** With no `end`, as it begins. */
  message(end?: StepEnd, text = ""): object {
    const status = !end ? "in_progress" : STATUS[end.outcome] === "completed" ? "completed" : "incomplete";
    return { id: this.messageId, type: "message", role: "assistant", status, content: end ? [textPart(text)] : [] };
  }
}

function callItem({ id, name, arguments: args }: CallerCall): {
  id: string;
  arguments: string;
  [field: string]: string;
} {
  const item = { type: "function_call", call_id: id, name, status: "completed" };
  return { id: id.replace("call_", "fc_"), ...item, arguments: JSON.stringify(args) };
}

function usageOf(usage: Usage): object {
  const input = inputTokensOf(usage);
  return {
    input_tokens: input,
    output_tokens: usage.outputTokens,
    total_tokens: input + usage.outputTokens,
    input_tokens_details: { cached_tokens: usage.cacheReadTokens },
    // The ledger counts reasoning as output, and does not keep it apart.
    output_tokens_details: { reasoning_tokens: 0 },
    estimated: usage.estimated,
  };
}

async function withPreviousNamed<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof MusterError) || error.message !== NO_SUCH_STEP) throw error;
    const code = "previous_response_not_found";
    throw new MusterError("invalid_request", `previous_response_id: ${NO_SUCH_STEP}`, { code });
  }
}

export async function createResponse(
  body: ResponseRequest,
  request: FastifyRequest,
  reply: FastifyReply,
): Promise<unknown> {
  const { ctx } = request;
  const said = await saidIn(ctx, body);
  const { id, events, signal, ignored } = await withPreviousNamed(async () => {
    const turn = toTurn(request, body, translate(body, said));
    return { ...(await startStep(reply, turn)), ignored: ignoredIn(request, responseRequest, turn, unusedIn(body)) };
  });
  const response = new Response(id, body, ignored);
  if (body.stream) {
    let count = 0;
    const event: Emit = (type, fields) => ({ event: type, data: { type, sequence_number: count++, ...fields } });
    return sendEvents(reply, toEvents(response, events, event), signal, (error) =>
      event("response.failed", { response: response.failed(toPublicError(ctx.app, error)) }),
    );
  }
  const end = await endOf(events);
  if (!end) return reply.hijack();
  if (end.outcome === "failed") throw failureOf(end);
  return response.ended(end);
}

type Emit = (type: string, fields: object) => ServerEvent;

async function* toEvents(
  response: Response,
  events: AsyncIterable<StepEvent>,
  event: Emit,
): AsyncGenerator<ServerEvent> {
  yield event("response.created", { response: response.inProgress() });
  yield event("response.in_progress", { response: response.inProgress() });
  const place = { item_id: response.messageId, output_index: 0, content_index: 0 };
  let text: string | undefined;
  for await (const each of events) {
    if (text === undefined && (each.type === "text" || each.outcome === "answered")) {
      text = "";
      yield event("response.output_item.added", { output_index: 0, item: response.message() });
      yield event("response.content_part.added", { ...place, part: textPart("") });
    }
    if (each.type === "text") {
      text += each.text;
      yield event("response.output_text.delta", { ...place, delta: each.text, logprobs: [] });
      continue;
    }
    if (text !== undefined) {
      yield event("response.output_text.done", { ...place, text, logprobs: [] });
      yield event("response.content_part.done", { ...place, part: textPart(text) });
      yield event("response.output_item.done", { output_index: 0, item: response.message(each, text) });
    }
    for (const [index, item] of each.calls.map(callItem).entries()) {
      const at = { output_index: index + Number(text !== undefined) };
      const { id: item_id, name, arguments: args } = item;
      yield event("response.output_item.added", { ...at, item: { ...item, arguments: "", status: "in_progress" } });
      yield event("response.function_call_arguments.delta", { ...at, item_id, delta: args });
      yield event("response.function_call_arguments.done", { ...at, item_id, name, arguments: args });
      yield event("response.output_item.done", { ...at, item });
    }
    if (each.outcome === "failed") yield event("error", { error: streamedError(failureOf(each)) });
    yield event(`response.${STATUS[each.outcome]}`, { response: response.ended(each, text ?? "") });
    yield { data: "[DONE]" };
  }
}

/** The request's settings are not kept, so the answer has the defaults in their place. */
export async function getResponse({ ctx, params }: FastifyRequest): Promise<object> {
  const step = stepOf("resp", (params as { id: string }).id);
  const { task, end } = await readStep(ctx, step);
  const { agentId, metadata, createdAt } = task;
  const response = new Response(step, { model: `muster/${agentId}`, metadata }, [], seconds(createdAt));
  return end ? response.ended(end) : response.inProgress();
}

export async function compactResponse(
  body: z.output<typeof compactRequest>,
  request: FastifyRequest,
  reply: FastifyReply,
): Promise<unknown> {
  const { ctx } = request;
  const { agentId, sessionKey, idempotencyKey } = scopeOf(request, { agentId: agentOfModel(body.model) });
  if (sessionKey) throw new MusterError("invalid_request", "X-Session-Key: to compact a session, send it /compact.");
  const said = await saidIn(ctx, { ...body, instructions: null });
  checkTextSize(request, said);
  const compacted = await withPreviousNamed(async () => {
    const previous = body.previous_response_id ? stepOf("resp", body.previous_response_id) : undefined;
    return compactHistory(
      ctx,
      { agentId, previous, messages: conversationIn(said), idempotencyKey },
      hangUpSignal(reply),
    );
  });
  if (!compacted) return reply.hijack();
  const { taskId, sealed, usage, notices } = compacted;
  // They are no part of the conversation, and must outlast it word for word.
  const kept = said
    .filter(({ role, content }) => role === "system" && content.length > 0)
    .map(({ content }, index) => ({
      id: packId("sys", taskId, index),
      type: "message",
      role: "system",
      status: "completed",
      content: [{ type: "input_text", text: textOf(content) }],
    }));
  const ignored = ignoredIn(request, compactRequest.omit({ instructions: true }), {});
  reply.header("x-task-id", taskId);
  return {
    id: packId("cmpr", taskId, 0),
    object: "response.compaction",
    created_at: seconds(),
    output: [...kept, { id: packId("cmp", taskId, 0), type: "compaction", encrypted_content: sealed }],
    usage: usageOf(usage),
    notices: [...ignored, ...notices],
  };
}
