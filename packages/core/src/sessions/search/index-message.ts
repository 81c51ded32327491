import { type Message, spokenOf, textOf } from "@muster/protocol";
import { headAndTail } from "@muster/sandbox";
import { type Redactor, redactorFor, type RedactorOptions } from "../../kernel/redaction/redactor.ts";
import { excerpt } from "./excerpt.ts";
import { type Query, toTsvector } from "./terms.ts";

/** Text up to this length is made into terms on the event loop, in 30 ms at the worst. */
export const QUICK_TERMS_CHARS = 60_000;
const MAX_INDEXED_BYTES = 100_000;
/** Their results quote other messages, so each search would find the searches before it. */
const ECHOES = new Set(["sessions_search", "sessions_history"]);

/** Redacted before it is indexed, so that no query can confirm a secret. */
export function searchableText(redactor: Redactor, message: Message): string {
  const text = textOf(message.content);
  const redacted = redactor.text(message.role === "assistant" ? spokenOf(text) : text);
  return headAndTail(redacted, MAX_INDEXED_BYTES).text;
}

/** The message as a `tsvector`, or null if there is nothing to find it by. */
export function termsOf(redactor: Redactor, message: Message): string | null {
  if (message.role === "toolResult" && ECHOES.has(message.toolName)) return null;
  return toTsvector(searchableText(redactor, message)) || null;
}

/** For a worker thread. */
export function termsOfEach(options: RedactorOptions, messages: Message[]): (string | null)[] {
  return messages.map((message) => termsOf(redactorFor(options), message));
}

/** For a worker thread. */
export function excerptWith(options: RedactorOptions, message: Message, query: Query): ReturnType<typeof excerpt> {
  return excerpt(searchableText(redactorFor(options), message), query);
}
