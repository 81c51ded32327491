// Pure arithmetic on a model's context: what a request holds, and where a transcript can be cut.
import {
  type ImageBlock,
  type Message,
  textContent,
  textOf,
  toolCallsOf,
  type ToolResultMessage,
} from "@muster/protocol";
import { headAndTail } from "@muster/sandbox";
import { imageDimensionsFromData } from "image-dimensions";
import { type Context, type ContextEntry, summaryMessage } from "../sessions/context.ts";

/** Errs high for English and code, and is about right for Chinese and Japanese. */
export const BYTES_PER_TOKEN = 3;
/** Anthropic's rate. Others charge for a whole tile at the least, and all scale a large image down. */
const IMAGE_TOKENS = { pixelsEach: 750, least: 256, most: 1600 };
/** Of base64. A JPEG gives its size after its metadata. */
const IMAGE_HEADER_CHARS = 100_000;
const MESSAGE_TOKENS = 8;
const UNKNOWN_WINDOW = 128_000;
/** The share of the room that the latest messages keep when the rest is summarized. */
const KEPT_SHARE = 0.25;
/** The share of the room that a summary may take, and as much again for the request that it quotes. */
export const SUMMARY_SHARE = 0.15;
const SHORTEST_RESULT_BYTES = 100;

export function tokensOfText(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
}

function tokensOfImage({ data }: ImageBlock): number {
  const { pixelsEach, least, most } = IMAGE_TOKENS;
  const size = imageDimensionsFromData(Buffer.from(data.slice(0, IMAGE_HEADER_CHARS), "base64"));
  return size ? Math.min(most, Math.max(least, Math.ceil((size.width * size.height) / pixelsEach))) : most;
}

const estimates = new WeakMap<Message, number>();

export function tokensOf(messages: Message[]): number {
  let total = 0;
  for (const message of messages) {
    let tokens = estimates.get(message);
    if (tokens === undefined) {
      tokens = MESSAGE_TOKENS + (message.role === "user" ? tokensOfText(message.sent ?? "") : 0);
      for (const block of message.content)
        tokens += block.type === "image" ? tokensOfImage(block) : tokensOfText(JSON.stringify(block));
      estimates.set(message, tokens);
    }
    total += tokens;
  }
  return total;
}

/**
 * The estimated tokens that messages may take, once the prompt, the tools and the reply have theirs. The model counts
 * `scale` tokens for each that is estimated.
 */
export function roomIn(window: number | null, fixedTokens: number, scale: number): number {
  const size = window ?? UNKNOWN_WINDOW;
  return Math.floor((size - Math.min(size * 0.15, 20_000)) / scale - fixedTokens);
}

/**
 * The messages of a request. The results of one turn's calls share at most half of the room. Each is cut by a rule that
 * depends only on its own turn, so earlier messages never change and providers' caches keep hitting.
 */
export function requestMessages({ summary, entries }: Context, room: number): Message[] {
  const lead = summary === null ? [] : [summaryMessage(summary)];
  let share = room;
  const messages = entries.map(({ message }): Message => {
    if (message.role === "assistant") share = Math.floor(room / 2 / Math.max(1, toolCallsOf(message).length));
    return message.role === "toolResult" && tokensOf([message]) > share ? fitResult(message, share) : message;
  });
  return [...lead, ...messages];
}

const fitted = new WeakMap<Message, { share: number; result: Message }>();

/** Images get up to half of the share, and the text the rest. */
function fitResult(message: ToolResultMessage, share: number): Message {
  const known = fitted.get(message);
  if (known?.share === share) return known.result;
  const all = message.content.filter((block) => block.type === "image");
  const images: ImageBlock[] = [];
  let textShare = share;
  for (const image of all) {
    const left = textShare - tokensOfImage(image);
    if (left < share / 2) break;
    images.push(image);
    textShare = left;
  }
  const note =
    images.length < all.length ? `\n[Images left out to fit the context: ${all.length - images.length}]` : "";
  const text = textOf(message.content);
  // Quotes, line breaks and control characters take more than their bytes, so a cut is measured and made again.
  for (let bytes = textShare * BYTES_PER_TOKEN * 0.9; ; bytes *= 0.8) {
    const kept = headAndTail(text, Math.max(SHORTEST_RESULT_BYTES, Math.floor(bytes))).text + note;
    const result = { ...message, content: [...(kept ? textContent(kept) : []), ...images] };
    if (tokensOf([result]) > share && bytes > SHORTEST_RESULT_BYTES) continue;
    fitted.set(message, { share, result });
    return result;
  }
}

/**
 * How many entries a summary must replace for the request to fit `room`. None, if it fits already, or if the latest
 * message alone is over `limit`, past which no request is sent.
 */
export function cutToFit(context: Context, room: number, limit: number = room): number {
  if (room <= 0 || tokensOf(requestMessages(context, room)) <= room) return 0;
  const cut = compactionCut(context, room, room * KEPT_SHARE);
  const rest = context.entries.slice(cut);
  const tokens = tokensOf(requestMessages({ summary: null, entries: rest }, room));
  // The model's own latest turn can be summarized too. What a person has just said cannot.
  if (rest.at(-1)?.message.role !== "toolResult") return tokens < limit ? cut : 0;
  return tokens <= room * (0.95 - 2 * SUMMARY_SHARE) && cut > 0 ? cut : context.entries.length;
}

/** The messages that the model has yet to answer, and that no summary of the others could make `room` for. */
export function unansweredOver({ entries }: Context, room: number): ContextEntry[] {
  const unanswered = entries.slice(entries.findLastIndex(({ message }) => message.role !== "user") + 1);
  return unanswered.filter(({ message }) => tokensOf([message]) > room);
}

/** How many entries a summary should replace so that the rest takes `keepTokens` or less. No call loses its result. */
export function compactionCut(context: Context, room: number, keepTokens: number): number {
  const messages = requestMessages({ ...context, summary: null }, room);
  let cut = messages.length;
  let kept = 0;
  for (let index = messages.length - 1; index >= 0; index--) {
    kept += tokensOf(messages.slice(index, index + 1));
    // The latest turn stays whatever its size, since the model has yet to answer it.
    if (kept > keepTokens && (cut < messages.length || keepTokens === 0)) break;
    if (messages[index]?.role !== "toolResult") cut = index;
  }
  return cut;
}
