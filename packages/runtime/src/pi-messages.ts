import { randomUUID } from "node:crypto";
import type * as pi from "@earendil-works/pi-ai";
import {
  type AssistantMessage,
  type ContentBlock,
  type Message,
  textContent,
  textOf,
  type ToolCall,
} from "@muster/protocol";
import { markOrigin } from "./origin.ts";
import { withReadArguments } from "./wire-calls.ts";

/** Some models bind their signed thinking to the effort it was made at, so that is stored and sent back too. */
type StoredReply = AssistantMessage & Pick<pi.AssistantMessage, "providerThinkingLevel">;

export type PiReply = pi.AssistantMessage & Pick<AssistantMessage, "refusal" | "passing">;

const NO_TOKENS = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
export const NO_USAGE: pi.Usage = { ...NO_TOKENS, totalTokens: 0, cost: { ...NO_TOKENS, total: 0 } };
const PORTABLE_ID = /^[\w-]{1,40}$/;
const ARGUMENTS_ERROR_CHARS = 500;

/**
 * Converts one transcript, a message at a time. Every call gets an id that is valid and unique in the request, and each
 * result the id of the call at its position.
 */
export function piConverter(model: pi.Model<pi.Api>): (message: Message) => pi.Message[] {
  const usedIds = new Set<string>();
  let unanswered: ToolCall[] = [];

  function withWireId(call: ToolCall, sameModel: boolean): ToolCall {
    // The Responses API's ids are "call|item", and a result names the call alone.
    const [head = ""] = call.id.split("|");
    if (head && !usedIds.has(head) && (sameModel || PORTABLE_ID.test(call.id))) {
      usedIds.add(head);
      return call;
    }
    let number = usedIds.size;
    while (usedIds.has(`call_m${number}`)) number++;
    usedIds.add(`call_m${number}`);
    return { ...call, id: `call_m${number}` };
  }

  return (message) => {
    if (message.role === "toolResult") {
      const call = unanswered.shift();
      if (!call) return [];
      const { isError } = message;
      const said = withoutBlanks(message.content);
      const content = isError && said.length === 0 ? textContent("The tool failed, and gave no reason.") : said;
      return [{ role: "toolResult", toolCallId: call.id, toolName: call.name, content, isError, timestamp: 0 }];
    }
    if (message.role === "user") {
      unanswered = [];
      const blocks = markOrigin(message);
      // Plain servers take a string where they refuse a list of parts.
      const content = blocks.every((block) => block.type === "text") ? textOf(blocks) : withoutBlanks(blocks);
      return [{ role: "user", content, timestamp: 0 }];
    }
    const { source = { provider: "", model: "", api: "" }, stopReason, providerThinkingLevel }: StoredReply = message;
    const sameModel = source.provider === model.provider && source.model === model.id && source.api === model.api;
    const blocks = message.content.map((block) =>
      block.type === "toolCall" ? withWireId(withWireName(block), sameModel) : block,
    );
    unanswered = blocks.filter((block) => block.type === "toolCall");
    const content = blocks as pi.AssistantMessage["content"];
    return [
      { role: "assistant", ...source, content, stopReason, providerThinkingLevel, usage: NO_USAGE, timestamp: 0 },
    ];
  };
}

/** A model can make up any name, and providers check the names in the history too. */
function withWireName(call: ToolCall): ToolCall {
  return { ...call, name: call.name.slice(0, 64).replaceAll(/[^\w-]/g, "_") || "unnamed" };
}

/** Anthropic and Gemini refuse a text block with nothing in it. */
function withoutBlanks(content: ContentBlock[]): ContentBlock[] {
  return content.filter((block) => block.type !== "text" || block.text.trim() !== "");
}

export function fromPiReply(reply: PiReply): StoredReply {
  const { provider, model, api, usage, providerThinkingLevel } = reply;
  const failed = reply.stopReason === "error";
  const content = reply.content.flatMap((block): AssistantMessage["content"] => {
    if (block.type !== "toolCall") return [block];
    return failed ? [] : [storedCall(withReadArguments(block))];
  });
  // Some servers say "stop" after a call, and some say "tool_calls" after none.
  const ending = content.some((block) => block.type === "toolCall") ? "toolUse" : "stop";
  return {
    role: "assistant",
    content,
    stopReason: failed ? "error" : reply.stopReason === "length" ? "length" : ending,
    ...(failed && { error: reply.errorMessage }),
    ...(reply.refusal && { refusal: reply.refusal }),
    ...(reply.passing && { passing: reply.passing }),
    source: { provider, model, api },
    usage: {
      inputTokens: usage.input,
      outputTokens: usage.output,
      cacheReadTokens: usage.cacheRead,
      cacheWriteTokens: usage.cacheWrite,
    },
    cost: usage.cost.total,
    durationMs: reply.durationMs,
    ...(providerThinkingLevel && { providerThinkingLevel }),
  };
}

function storedCall({ argumentsError, ...call }: pi.ToolCall): ToolCall {
  return {
    ...call,
    id: call.id || `call_${randomUUID().slice(0, 8)}`,
    ...(argumentsError && { argumentsError: argumentsError.slice(0, ARGUMENTS_ERROR_CHARS) }),
  };
}
