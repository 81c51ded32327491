// What a request must say, beyond its messages, to suit one model.
import type { SimpleStreamOptions } from "@earendil-works/pi-ai";
import { nearestThinking, type ResolvedModel } from "./models.ts";
import type { RequestBodies } from "./request-body.ts";
import { addSampling, requireCall } from "./sampling.ts";
import type { LoopRequest } from "./types.ts";

const MIN_REPLY_TOKENS = 1024;
/** Providers count a prompt up to this much higher than the estimate. */
const ESTIMATE_MARGIN = 1.15;
/** Google's documented stand-in, for a call that another model made. */
const NO_SIGNATURE = "skip_thought_signature_validator";
const CHECKS_SIGNATURES = /gemini-(?![12]\b)/i;

/** The parts of the wire formats' requests that pi has no option for. */
interface Payload {
  max_tokens?: number;
  max_completion_tokens?: number;
  max_output_tokens?: number;
  options?: { num_predict?: number };
  config?: { maxOutputTokens?: number };
  contents?: { parts?: { functionCall?: object; thoughtSignature?: string }[] }[];
}

export type RequestSettings = Pick<LoopRequest, "thinking" | "tokenScale" | "sampling" | "mustCall"> & {
  /** Estimated. */
  promptTokens: number;
};

export function requestOptions(
  resolved: ResolvedModel,
  { thinking, promptTokens, tokenScale = 1, sampling, mustCall }: RequestSettings,
  bodies: RequestBodies,
): Pick<SimpleStreamOptions, "reasoning" | "maxTokens" | "onPayload"> {
  const { model, info } = resolved;
  const level = nearestThinking(info.thinkingLevels, thinking);
  return {
    reasoning: level === "off" ? undefined : level,
    maxTokens: Math.min(replyTokens(resolved, promptTokens, tokenScale), sampling?.max_tokens ?? Infinity),
    onPayload(payload) {
      // Anthropic's format cannot do without one.
      if (info.maxTokens === null && !sampling?.max_tokens && model.api !== "anthropic-messages")
        dropReplyLimit(payload as Payload);
      if (sampling) addSampling(payload, resolved, thinking, sampling);
      if (mustCall) requireCall(payload, resolved, thinking);
      if (CHECKS_SIGNATURES.test(model.id)) signCalls(payload as Payload);
      return bodies.shorten(payload as object);
    },
  };
}

/** Providers refuse a request whose prompt and longest reply together pass the window. */
function replyTokens({ model, info }: ResolvedModel, promptTokens: number, tokenScale: number): number {
  if (info.contextWindow === null) return model.maxTokens;
  const prompt = promptTokens * ESTIMATE_MARGIN * Math.max(1, tokenScale);
  return Math.min(model.maxTokens, Math.max(MIN_REPLY_TOKENS, Math.floor(info.contextWindow - prompt)));
}

/** Any guess would either cut replies short or be refused, so the server applies its own limit. */
function dropReplyLimit(payload: Payload): void {
  delete payload.max_tokens;
  delete payload.max_completion_tokens;
  delete payload.max_output_tokens;
  delete payload.options?.num_predict;
  delete payload.config?.maxOutputTokens;
}

/** From version 3, Gemini refuses a step whose first call has no signature. */
function signCalls({ contents = [] }: Payload): void {
  for (const { parts } of contents) {
    const first = parts?.find((part) => part.functionCall);
    if (first) first.thoughtSignature ??= NO_SIGNATURE;
  }
}
