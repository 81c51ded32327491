// Ollama's own chat API, in the shape of pi's wire formats. Its OpenAI-style API cannot set the window, and cuts a prompt
// that does not fit without a word.
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import * as pi from "@earendil-works/pi-ai";
import { transformMessages } from "@earendil-works/pi-ai/api/transform-messages";
import { contentText } from "@earendil-works/pi-ai/utils/text";
import { getCurrentSystemPrompt, getCurrentTools } from "@earendil-works/pi-ai/utils/transcript";
import { NO_USAGE } from "./pi-messages.ts";

interface WireCall {
  id?: string;
  function: { name: string; arguments?: pi.ToolCall["arguments"] | null };
}

interface Chunk {
  error?: unknown;
  message?: { content?: string; thinking?: string; tool_calls?: WireCall[] };
  done?: boolean;
  done_reason?: string;
  prompt_eval_count?: number;
  eval_count?: number;
}

export function streamSimple(
  model: pi.Model<pi.Api>,
  context: pi.TranscriptContext,
  options: pi.SimpleStreamOptions,
): pi.AssistantMessageEventStream {
  const events = pi.createAssistantMessageEventStream();
  const reply: pi.AssistantMessage = {
    role: "assistant",
    content: [],
    api: model.api,
    provider: model.provider,
    model: model.id,
    usage: structuredClone(NO_USAGE),
    stopReason: "stop",
    timestamp: Date.now(),
  };

  async function run(): Promise<void> {
    const payload = requestOf(model, context, options);
    const response = await (options.fetch ?? fetch)(`${model.baseUrl}/api/chat`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify((await options.onPayload?.(payload, model)) ?? payload),
      signal: options.signal,
    });
    if (!response.ok || !response.body) throw new Error(`${response.status} ${await response.text()}`);
    events.push({ type: "start", partial: reply });
    const input = Readable.from(response.body);
    let last: Chunk | undefined;
    try {
      for await (const line of createInterface({ input })) {
        if (line.trim()) take((last = JSON.parse(line) as Chunk), reply, events);
      }
    } finally {
      input.destroy();
    }
    if (!last?.done) throw new Error("the reply ended early, as when Ollama stops a model that repeats itself");
    const { prompt_eval_count: tokensIn = 0, eval_count: tokensOut = 0 } = last;
    Object.assign(reply.usage, { input: tokensIn, output: tokensOut, totalTokens: tokensIn + tokensOut });
    pi.calculateCost(model, reply.usage);
    reply.stopReason = last.done_reason === "length" ? "length" : "stop";
    reply.durationMs = Date.now() - reply.timestamp;
    events.push({ type: "done", reason: reply.stopReason, message: reply });
  }

  run().catch((error: Error) => {
    reply.stopReason = options.signal?.aborted ? "aborted" : "error";
    reply.errorMessage = error.message;
    events.push({ type: "error", reason: reply.stopReason, error: reply });
  });
  return events;
}

function take(
  { error, message = {} }: Chunk,
  partial: pi.AssistantMessage,
  events: pi.AssistantMessageEventStream,
): void {
  if (error) throw new Error(typeof error === "string" ? error : JSON.stringify(error));
  const { content } = partial;
  const { thinking, content: text, tool_calls: calls } = message;
  if (thinking) {
    const block = content.at(-1);
    if (block?.type === "thinking") block.thinking += thinking;
    else content.push({ type: "thinking", thinking });
    events.push({ type: "thinking_delta", contentIndex: content.length - 1, delta: thinking, partial });
  }
  if (text) {
    const block = content.at(-1);
    if (block?.type === "text") block.text += text;
    else content.push({ type: "text", text });
    events.push({ type: "text_delta", contentIndex: content.length - 1, delta: text, partial });
  }
  for (const { id = "", function: call } of calls ?? []) {
    content.push({ type: "toolCall", id, name: call.name, arguments: call.arguments ?? {} });
    // A call always comes whole.
    const delta = JSON.stringify(call.arguments ?? {});
    events.push({ type: "toolcall_delta", contentIndex: content.length - 1, delta, partial });
  }
}

function requestOf(model: pi.Model<pi.Api>, context: pi.TranscriptContext, options: pi.SimpleStreamOptions): object {
  const system = getCurrentSystemPrompt(context.messages);
  const tools = getCurrentTools(context.messages).map(({ name, description, parameters }) => ({
    type: "function",
    function: { name, description, parameters },
  }));
  const { reasoning } = options;
  return {
    model: model.id,
    messages: [
      ...(system ? [{ role: "system", content: system }] : []),
      ...transformMessages(context.messages, model).flatMap(toWire),
    ],
    ...(tools.length > 0 && { tools }),
    // Left out, it means "on" for a model that can think.
    think: reasoning ? (model.thinkingLevelMap?.[reasoning] ?? true) : false,
    // Refuse a prompt that does not fit, and end a reply that fills the window, rather than forget how either began.
    truncate: false,
    shift: false,
    options: { num_ctx: model.contextWindow, num_predict: options.maxTokens },
  };
}

function toWire(message: pi.Message): object[] {
  if (message.role === "system") return [];
  const blocks = typeof message.content === "string" ? [] : message.content;
  const images = blocks.flatMap((block) => (block.type === "image" ? [block.data] : []));
  const said = { content: contentText(message.content), ...(images.length > 0 && { images }) };
  if (message.role === "user") return [{ role: "user", ...said }];
  if (message.role === "toolResult")
    return [{ role: "tool", tool_call_id: message.toolCallId, tool_name: message.toolName, ...said }];
  const thinking = blocks.map((block) => (block.type === "thinking" ? block.thinking : "")).join("");
  const calls = blocks.flatMap((block): WireCall[] =>
    block.type === "toolCall" ? [{ id: block.id, function: { name: block.name, arguments: block.arguments } }] : [],
  );
  return [
    { role: "assistant", ...said, ...(thinking && { thinking }), ...(calls.length > 0 && { tool_calls: calls }) },
  ];
}
