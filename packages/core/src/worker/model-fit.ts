// Fits a context to one model: leaves out what it cannot take, and learns how it counts tokens.
import { type AssistantMessage, type Message, type TextBlock } from "@muster/protocol";
import type { ModelFacts } from "@muster/runtime";
import type { Context } from "../sessions/context.ts";
import { tokensOf } from "./context-window.ts";

/** Outside this range a server's count is not of the whole request, or not of this request. */
const BELIEVABLE = { least: 0.3, most: 5 };
/** However thin the text so far, the next message may be dense. */
const LEAST_SCALE = 0.7;

export const hasImage = ({ content }: Message): boolean => content.some((block) => block.type === "image");
export const wrote = ({ source }: AssistantMessage, model: string): boolean =>
  `${source?.provider}/${source?.model}` === model;

/** The message without images that the model cannot see, and without thoughts that are another model's. */
export function asSeenBy(message: Message, { model, input }: ModelFacts): Message {
  if (message.role === "assistant") {
    if (!message.content.some((block) => block.type === "thinking") || wrote(message, model)) return message;
    return { ...message, content: message.content.filter((block) => block.type !== "thinking") };
  }
  if (input.includes("image") || !hasImage(message)) return message;
  const note: TextBlock = {
    type: "text",
    text: `[An image was left out, since ${model} reads only text.]`,
    notice: true,
  };
  return { ...message, content: message.content.map((block) => (block.type === "image" ? note : block)) };
}

/** How many tokens the model counts for each that is estimated, as its latest reply in the context has it. */
export function tokenScaleIn({ entries }: Context, model: string | null): number {
  for (let index = entries.length - 1; model && index >= 0; index--) {
    const message = entries[index]?.message;
    if (message?.role === "assistant" && wrote(message, model)) return message.tokenScale ?? 1;
  }
  return 1;
}

/**
 * The reply, with the scale for the session's next request. It is stored with the reply, so every gateway agrees on it.
 * It moves only when it is clearly wrong, since that changes where long results are cut, and so misses the cache.
 */
export function withTokenScale(
  reply: AssistantMessage,
  sent: Message[],
  { model, tokens, tokenScale: scale }: { model: ModelFacts | null; tokens: number; tokenScale: number },
): AssistantMessage {
  const { usage } = reply;
  // What an image costs says nothing about text.
  const counted = model && usage && !usage.estimated && !sent.some(hasImage);
  const estimate = tokens + tokensOf(sent);
  const seen = counted ? (usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens) / estimate : 0;
  const moves = seen >= BELIEVABLE.least && seen <= BELIEVABLE.most && (seen > scale * 1.05 || seen < scale * 0.8);
  const tokenScale = moves ? Math.max(LEAST_SCALE, Math.ceil(seen * 20) / 20) : scale;
  return tokenScale === 1 ? reply : { ...reply, tokenScale };
}
