// Turns a session's stored messages into ones that a provider takes. The same transcript always gives the same result,
// so providers' caches keep hitting, and "What the model sees" is what is sent.
import { isDeepStrictEqual } from "node:util";
import { type ContentBlock, type ImageBlock, type Message, type Omission, textContent } from "@muster/protocol";
import { fitImage, MAX_PARTS } from "../kernel/images/fit.ts";
import type { Context, ContextEntry } from "../sessions/context.ts";
import { asSeenBy } from "./model-fit.ts";
import type { Prompt } from "./prompt.ts";
import { omissionsFor, REFUSED_TEXT, without } from "./refused-content.ts";

/** The lowest limits among the providers: Anthropic's on images, and Gemini's 20 MB less room for the text. */
const REQUEST_IMAGES = 100;
const REQUEST_IMAGE_BYTES = 15_000_000;
/** Images that are no longer sent fill no window, yet each run reads them. Past this, a summary replaces them. */
const UNSENT_IMAGE_BYTES = 32_000_000;
/** A long image gets one part for this much of the model's window. */
const WINDOW_PER_PART = 16_000;
const TOO_MANY = textContent("[An image was left out, since one request holds only so many.]");
const TOO_MANY_NOTICE =
  "This conversation has more images than one request holds, so the model no longer sees the oldest.";

/** Whom the messages are for. */
interface Reader {
  model: string | null;
  prompt: Pick<Prompt, "model" | "windowTokens">;
}

interface Picture {
  block: ImageBlock;
  /** The index of its entry. */
  entry: number;
  shown: ContentBlock[];
}

const fitted = new WeakMap<ImageBlock, { maxParts: number; shown: ContentBlock[] }>();
const hiddenSummaries = new WeakMap<Context, string | null>();

/**
 * Rewrites each entry's `message` for its reader, leaving out `trial` too. Returns what the asker should hear of the
 * messages that the model has yet to answer, and whether any message before the last has changed.
 */
export async function makeSendable(
  context: Context,
  { model, prompt }: Reader,
  trial: Omission[] = [],
  signal?: AbortSignal,
): Promise<{ notices: string[]; rewound: boolean }> {
  const { entries } = context;
  const omissions = [...omissionsFor(entries, model), ...trial];
  hideSummary(context, omissions);
  const messages = entries.map(({ seq, message, stored = message }) => {
    const rest = without(stored, seq, omissions);
    return prompt.model ? asSeenBy(rest, prompt.model) : rest;
  });
  const pictures = await picturesIn(messages, prompt.windowTokens, signal);
  const unanswered = messages.findLastIndex(({ role }) => role === "assistant") + 1;
  const notices = dropOldest(pictures, messages) >= unanswered ? [TOO_MANY_NOTICE] : [];

  const shown = new Map(pictures.map((picture) => [picture.block, picture.shown]));
  for (const index of new Set(pictures.map(({ entry }) => entry))) {
    const message = messages[index] as Exclude<Message, { role: "assistant" }>;
    const content = message.content.flatMap((block) => (block.type === "image" && shown.get(block)) || [block]);
    messages[index] = { ...message, content };
  }

  let rewound = false;
  for (const [index, entry] of entries.entries()) {
    const message = messages[index] as Message;
    if (index >= unanswered)
      for (const block of message.content)
        if (block.type === "text" && block.notice) notices.push(block.text.slice(1, -1));
    if (message === entry.message || isDeepStrictEqual(message, entry.message)) continue;
    entry.stored ??= entry.message;
    entry.message = message;
    rewound ||= index < entries.length - 1;
  }
  return { notices, rewound };
}

function hideSummary(context: Context, omissions: Omission[]): void {
  const first = context.entries[0]?.seq ?? Infinity;
  const hides = omissions.some(({ what, from, before }) => what === "text" && from === 0 && first <= before);
  if (context.summary === REFUSED_TEXT) context.summary = hiddenSummaries.get(context) ?? REFUSED_TEXT;
  if (!hides || context.summary === null) return;
  hiddenSummaries.set(context, context.summary);
  context.summary = REFUSED_TEXT;
}

async function picturesIn(messages: Message[], windowTokens: number | null, signal?: AbortSignal): Promise<Picture[]> {
  const maxParts = Math.max(1, Math.min(MAX_PARTS, Math.floor((windowTokens ?? Infinity) / WINDOW_PER_PART)));
  const pictures: Picture[] = [];
  for (const [entry, { content }] of messages.entries()) {
    for (const block of content) {
      if (block.type !== "image") continue;
      signal?.throwIfAborted();
      const known = fitted.get(block);
      const shown = known?.maxParts === maxParts ? known.shown : await fitImage(block, maxParts);
      fitted.set(block, { maxParts, shown });
      pictures.push({ block, entry, shown });
    }
  }
  return pictures;
}

/**
 * Replays the conversation. Whenever its images pass a limit, those of earlier turns go until half of the limit is left,
 * so that the start of the request changes seldom. Returns the entry that last passed a limit, or -1.
 */
function dropOldest(pictures: Picture[], messages: Message[]): number {
  const held = { count: 0, bytes: 0 };
  function tally({ shown }: Picture, sign: 1 | -1): void {
    held.count += sign * shown.filter(({ type }) => type === "image").length;
    held.bytes += sign * imageBytes(shown);
  }
  const load = (): number => Math.max(held.count / REQUEST_IMAGES, held.bytes / REQUEST_IMAGE_BYTES);
  let passed = -1;
  let oldest = 0;
  for (const picture of pictures) {
    tally(picture, 1);
    if (load() <= 1) continue;
    passed = picture.entry;
    const turn = messages.findLastIndex(({ role }, index) => index < picture.entry && role === "assistant");
    for (let old = pictures[oldest]; old && load() > (old.entry < turn ? 0.5 : 1); old = pictures[++oldest]) {
      tally(old, -1);
      old.shown = TOO_MANY;
    }
  }
  return passed;
}

function imageBytes(content: Message["content"]): number {
  return content.reduce((sum, block) => sum + (block.type === "image" ? block.data.length : 0), 0);
}

/** How many entries a summary should replace to be rid of images that are stored and no longer sent. Most often none. */
export function cutUnsentImages(entries: ContextEntry[]): number {
  let cut = 0;
  let bytes = 0;
  let unsent = 0;
  for (const [index, { message, stored }] of entries.entries()) {
    // A cut falls before a reply, so that no call loses its result and no message its answer.
    if (message.role === "assistant" && bytes > unsent) [cut, unsent] = [index, bytes];
    if (stored && imageBytes(message.content) === 0) bytes += imageBytes(stored.content);
  }
  return unsent > UNSENT_IMAGE_BYTES ? cut : 0;
}
