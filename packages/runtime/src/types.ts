import type { AssistantMessage, ContentBlock, Message, ThinkingLevel, ToolCall, ToolInfo } from "@muster/protocol";

export const MODEL_APIS = [
  "openai-completions",
  "openai-responses",
  "anthropic-messages",
  "google-generative-ai",
  "ollama",
] as const;
export type ModelApi = (typeof MODEL_APIS)[number];

/** No model's output limit comes near this, so a reply that passes it has no end. */
export const MAX_REPLY_CHARS = 4 * 1024 * 1024;

export interface ModelConfig {
  id: string;
  name?: string;
  api?: ModelApi;
  reasoning?: boolean;
  input?: ("text" | "image")[];
  contextWindow?: number;
  maxTokens?: number;
  /** US dollars for a million tokens. */
  cost?: { input?: number; output?: number; cacheRead?: number; cacheWrite?: number };
  compat?: Record<string, unknown>;
}

/** For a built-in provider, each field that is set overrides the built-in one. */
export interface ProviderConfig {
  baseUrl?: string;
  apiKey?: string;
  api?: ModelApi;
  headers?: Record<string, string>;
  models: ModelConfig[];
  /** Why no request may be made, as a sentence. */
  problem?: string;
}

/** Where models and their keys come from. */
export interface ModelSources {
  providers: Record<string, ProviderConfig>;
  env: Record<string, string | undefined>;
}

/** What the loop does after a tool call: go on with its result, or return with the call still open or answered. */
export type ToolStep = { content: ContentBlock[]; isError: boolean } | "stop";

/** By the names that OpenAI gave them, which is how callers know them. */
export interface Sampling {
  temperature?: number | undefined;
  top_p?: number | undefined;
  stop?: string[] | undefined;
  seed?: number | undefined;
  presence_penalty?: number | undefined;
  frequency_penalty?: number | undefined;
  /** For each reply. */
  max_tokens?: number | undefined;
}

export interface LoopRequest {
  /** `provider/model`. */
  model: string;
  sources: ModelSources;
  thinking: ThinkingLevel;
  systemPrompt: string;
  /** The stored transcript. If it ends in calls that have no result yet, those run first. */
  messages: Message[];
  tools: ToolInfo[];
  /** The provider is told that each reply must call one of `tools`, where it can be. */
  mustCall?: boolean | undefined;
  sampling?: Sampling | undefined;
  /** How many tokens the model counts for each that is estimated. */
  tokenScale?: number | undefined;
  /** Stable for a session, so that providers can route to a warm cache. */
  cacheKey: string;
  /** A model that sends no more of its reply for this long has failed. */
  silenceMs: number;
  /** Set when another model can take over: this one then gets this long to start answering. */
  failFastMs?: number | undefined;
  /** Once it aborts, no further hook is called. */
  signal: AbortSignal;
  onDelta(channel: "text" | "thinking", text: string): void;
  /** Gets a tool call's arguments as the model writes them. */
  onArguments?(text: string): void;
  /** In the Chat Completions format, sees each such piece before it is parsed, and drops it by returning false. */
  admitArguments?(call: number, text: string): boolean;
  /** Gets a call, with its place in the reply, as soon as its arguments seem whole. The reply may still fail or differ. */
  onCall?(place: number, call: Pick<ToolCall, "name" | "arguments">): void;
  /**
   * Awaited before anything else happens. A message that failed holds no tool calls.
   * It may mend the message's calls in place. "stop" ends the loop.
   */
  onAssistant(message: AssistantMessage): Promise<"stop" | void>;
  /**
   * Gets every call, one at a time and in order, whether or not its tool was offered, with its arguments as the
   * model wrote them. `flaw` says why a call must not run: its arguments were cut off, or were not JSON.
   */
  callTool(call: ToolCall, flaw?: string): Promise<ToolStep>;
}
