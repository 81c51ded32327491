import type { Usage } from "./common.ts";
import type { ChatFile } from "./files.ts";

export interface TextBlock {
  type: "text";
  text: string;
  /** A note from the gateway, in brackets, that the asker is told too. */
  notice?: true;
  /** The attachment that this text tells the model of. */
  file?: ChatFile;
}

export interface ImageBlock {
  type: "image";
  /** Base64. */
  data: string;
  mimeType: string;
}

export interface ThinkingBlock {
  type: "thinking";
  thinking: string;
}

export interface ToolCall {
  type: "toolCall";
  id: string;
  name: string;
  arguments: Record<string, unknown>;
  /** Why the call is not run, when its arguments were too large to keep. */
  flaw?: string;
}

export type ContentBlock = TextBlock | ImageBlock;

/** A principal, with the name that it had when it wrote. */
export interface Author {
  id: string;
  name: string;
}

export interface UserMessage {
  role: "user";
  content: ContentBlock[];
  /** Set by the gateway from the credential. Absent for the first admin key, and for what the gateway or a session wrote. */
  author?: Author;
  /** Only in a model's context: when it was sent, in its asker's zone. */
  sent?: string;
  /** Set when another session wrote this: a message it sent, or the result of work it did. */
  origin?: { kind: "message" | "result"; sessionKey: string; taskId?: string };
  /** A chat command. The model never sees it. */
  local?: true;
}

/** Blocks may carry a provider's signatures in further fields, which are stored and sent back unchanged. */
export interface AssistantMessage {
  role: "assistant";
  content: (TextBlock | ThinkingBlock | ToolCall)[];
  /**
   * An `error` message is kept for people to read, and the model never sees it. An `aborted` one marks a run that was
   * stopped, and the model gets its text with a note that says so.
   */
  stopReason: "stop" | "length" | "toolUse" | "error" | "aborted";
  error?: string;
  /** What the provider answered, when it refused the request. For an error inside a stream, its own code, or 200. */
  refusal?: { status: number; retryAfterMs?: number; contextFull?: true };
  /**
   * Set on a failure that another try may mend. `outage`: the provider is busy, down or out of reach. `doubtful`: the
   * same, unless the request is at fault, as when no reply comes. `unusable`: the model wrote nothing that can be used.
   */
  passing?: "outage" | "doubtful" | "unusable";
  /** Its text goes on, with nothing in between, from the message before, which the output limit cut off. */
  continues?: true;
  /** The provider gave this answer only once these were left out, so its later requests leave them out too. */
  omitted?: Omission[];
  /** Set if its `MEDIA:` lines were acted on: the files that were sent. */
  files?: ChatFile[];
  /** Absent when no model wrote the message. */
  source?: { provider: string; model: string; api: string };
  usage?: Usage;
  /** How many tokens this model counts in this session for each that Muster estimates. Absent for 1. */
  tokenScale?: number;
  /** US dollars. */
  cost?: number;
  durationMs?: number;
  /** The gateway's answer to a chat command. The model never sees it. */
  local?: true;
}

/** What `model` does not get of the messages whose numbers are `from` or more, and less than `before`. A summary's is 0. */
export interface Omission {
  model: string;
  what: "thinking" | "images" | "results" | "text";
  from: number;
  before: number;
}

export interface ToolResultMessage {
  role: "toolResult";
  toolCallId: string;
  toolName: string;
  content: ContentBlock[];
  isError: boolean;
  details?: unknown;
  /** The details were too large to travel with the message; `sessions.output` returns them whole. */
  detailsOmitted?: true;
  durationMs?: number;
}

export type Message = UserMessage | AssistantMessage | ToolResultMessage;

/** A message in its session. `id` is the number of the event that carried it. */
export type TranscriptItem = Message & { id: string; taskId: string | null; at: string };

/** Whether a message is part of the model's context. */
export function isForModel(message: Message): boolean {
  if (message.role === "toolResult") return true;
  if (message.local) return false;
  return message.role === "user" || (message.stopReason !== "error" && message.stopReason !== "aborted");
}

export function textOf(content: readonly Message["content"][number][]): string {
  return content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
}

export function textContent(text: string): TextBlock[] {
  return [{ type: "text", text }];
}

export function toolCallsOf(message: AssistantMessage): ToolCall[] {
  return message.content.filter((block) => block.type === "toolCall");
}
