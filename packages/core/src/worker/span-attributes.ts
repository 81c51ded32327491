// A run in the words of OpenTelemetry's GenAI conventions. Messages arrive here redacted, or with no content.
import { type AssistantMessage, type Message, textOf, type ToolCall, type ToolResultMessage } from "@muster/protocol";
import type { Attributes } from "@opentelemetry/api";
import type { RunSpan } from "./observe.ts";

/** The conventions' names, where Muster's providers have others. */
const PROVIDERS = new Map([
  ["google", "gcp.gemini"],
  ["google-vertex", "gcp.vertex_ai"],
  ["amazon-bedrock", "aws.bedrock"],
  ["azure-openai-responses", "azure.ai.openai"],
  ["mistral", "mistral_ai"],
  ["xai", "x_ai"],
]);
const FINISH_REASONS = { stop: "stop", length: "length", toolUse: "tool_call", error: "error", aborted: "error" };

function partsOf(message: Message): object[] {
  if (message.role === "toolResult")
    return [{ type: "tool_call_response", id: message.toolCallId, response: textOf(message.content) }];
  return message.content.flatMap((block): object[] => {
    if (block.type === "toolCall")
      return [{ type: "tool_call", id: block.id, name: block.name, arguments: block.arguments }];
    if (block.type === "thinking") return [{ type: "reasoning", content: block.thinking }];
    return block.type === "text" ? [{ type: "text", content: block.text }] : [];
  });
}

function asJson(messages: Message[]): string {
  return JSON.stringify(
    messages.map((message) => ({
      role: message.role === "toolResult" ? "tool" : message.role,
      parts: partsOf(message),
      ...(message.role === "assistant" && { finish_reason: FINISH_REASONS[message.stopReason] }),
    })),
  );
}

function exchange(input: Message[], output: Message[]): Attributes {
  return { "gen_ai.input.messages": asJson(input), "gen_ai.output.messages": asJson(output) };
}

export function runAttributes({ task, outcome, input, steps }: RunSpan): Attributes {
  const answer = outcome === "succeeded" ? steps.slice(-1).map(({ message }) => message) : [];
  return {
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.agent.id": task.agentId,
    "gen_ai.agent.name": task.agentId,
    "muster.task.id": task.id,
    "muster.task.attempt": task.attempts,
    "muster.replay": task.inReplay || undefined,
    "muster.outcome": outcome,
    ...(input && exchange([input], answer)),
  };
}

/** `added` is what the model was given since its last reply, or null if content is not captured. */
export function modelAttributes(reply: AssistantMessage, added: Message[] | null): Attributes {
  const { source, usage } = reply;
  return {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": source && (PROVIDERS.get(source.provider) ?? source.provider),
    "gen_ai.request.model": source?.model,
    "gen_ai.response.finish_reasons": [FINISH_REASONS[reply.stopReason]],
    ...(usage && {
      // The conventions count cached tokens as input, and the ledger counts them apart.
      "gen_ai.usage.input_tokens": usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens,
      "gen_ai.usage.output_tokens": usage.outputTokens,
      "gen_ai.usage.cache_read.input_tokens": usage.cacheReadTokens,
      "gen_ai.usage.cache_creation.input_tokens": usage.cacheWriteTokens,
      "muster.usage.estimated": usage.estimated,
    }),
    "muster.cost_usd": reply.cost,
    ...(added && exchange(added, [reply])),
  };
}

export function toolAttributes(result: ToolResultMessage, call: ToolCall | undefined, captured: boolean): Attributes {
  return {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.type": "function",
    "gen_ai.tool.call.id": result.toolCallId,
    "gen_ai.tool.call.arguments": call && JSON.stringify(call.arguments),
    "gen_ai.tool.call.result": captured ? textOf(result.content) : undefined,
  };
}
