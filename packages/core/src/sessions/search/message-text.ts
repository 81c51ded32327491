// What search makes of a message: its terms, and the excerpt of a hit. Worker threads load this, so it needs no database.
import { type Message, type SearchHit, spokenOf, textOf } from "@muster/protocol";
import { headAndTail } from "@muster/sandbox";
import type { ToolNames } from "../../kernel/config.ts";
import { type Redactor, redactorFor, type RedactorOptions } from "../../kernel/redaction/redactor.ts";
import { hasStart, type Query, type Token, tokenize, toTsvector } from "./terms.ts";

/** Text up to this length is made into terms on the event loop, in 30 ms at the worst. */
export const QUICK_TERMS_CHARS = 60_000;
const MAX_INDEXED_BYTES = 100_000;

/** An excerpt's length, and how much of it comes before its first match, in characters. */
const WIDTH = 240;
const LEAD = 60;
const MAX_MATCHES = 500;

/** A result that quotes other messages is left out, or each search would find the searches before it. */
export function isIndexed(toolNames: ToolNames, message: Message): boolean {
  return message.role !== "toolResult" || !toolNames.quotesTranscripts(message.toolName);
}

/** Redacted before it is indexed, so that no query can confirm a secret. */
export function searchableText(redactor: Redactor, message: Message): string {
  const text = textOf(message.content);
  const redacted = redactor.text(message.role === "assistant" ? spokenOf(text) : text);
  return headAndTail(redacted, MAX_INDEXED_BYTES).text;
}

/** The message as a `tsvector`, or null if there is nothing to find it by. */
function termsOf(redactor: Redactor, message: Message): string | null {
  return toTsvector(searchableText(redactor, message)) || null;
}

/** For a worker thread. */
export function termsOfEach(options: RedactorOptions, messages: Message[]): (string | null)[] {
  return messages.map((message) => termsOf(redactorFor(options), message));
}

/** The stretch of the text that holds the most of the query's terms. Null if the text does not match. */
export function excerpt(text: string, query: Query): Pick<SearchHit, "snippet" | "highlights"> | null {
  const wanted = new Set(query.flatMap(({ ways }) => ways.flat()));
  const found = tokenize(text)
    .filter((token) => wanted.has(token.term) || query.some((word) => hasStart(word, text, token)))
    .toArray();
  const present = new Set(found.map((token) => token.term));
  const isFound = (word: Query[number]): boolean =>
    word.ways.some((way) => way.every((term) => present.has(term))) || found.some((each) => hasStart(word, text, each));
  if (!query.every(isFound)) return null;
  const matches = found.slice(0, MAX_MATCHES).toSorted((a, b) => a.start - b.start);
  const within = (start: number, end: number): Token[] =>
    matches.filter((each) => each.start >= start && each.end <= end);

  let best = { start: 0, score: 0 };
  for (const { start } of matches) {
    const score = new Set(within(start, start + WIDTH - LEAD).map((each) => each.term)).size;
    if (score > best.score) best = { start, score };
  }
  const from = Math.max(0, best.start - LEAD);
  const to = Math.min(text.length, from + WIDTH);
  const prefix = from > 0 ? "…" : "";
  const shift = prefix.length - from;

  const highlights: [number, number][] = [];
  for (const { start, end } of within(from, to)) {
    const last = highlights.at(-1);
    if (last && start + shift <= last[1]) last[1] = Math.max(last[1], end + shift);
    else highlights.push([start + shift, end + shift]);
  }
  return { snippet: prefix + text.slice(from, to).toWellFormed() + (to < text.length ? "…" : ""), highlights };
}

/** For a worker thread. */
export function excerptWith(options: RedactorOptions, message: Message, query: Query): ReturnType<typeof excerpt> {
  return excerpt(searchableText(redactorFor(options), message), query);
}
