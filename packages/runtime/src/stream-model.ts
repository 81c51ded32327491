import {
  type AssistantMessageEventStream,
  createAssistantMessageEventStream,
  type ProviderStreams,
  type TranscriptContext,
} from "@earendil-works/pi-ai";
import { estimateContextTokens } from "@earendil-works/pi-ai/utils/estimate";
import { keyHeader } from "./endpoint.ts";
import { settleReply } from "./failure.ts";
import type { ResolvedModel } from "./models.ts";
import { Exchange } from "./transport.ts";
import { type LoopRequest, MAX_REPLY_CHARS, type ModelApi } from "./types.ts";

export const WIRE_FORMATS: Record<ModelApi, () => Promise<unknown>> = {
  "openai-completions": () => import("@earendil-works/pi-ai/api/openai-completions"),
  "openai-responses": () => import("@earendil-works/pi-ai/api/openai-responses"),
  "anthropic-messages": () => import("@earendil-works/pi-ai/api/anthropic-messages"),
  "google-generative-ai": () => import("@earendil-works/pi-ai/api/google-generative-ai"),
};

/** The SDKs insist on a key, and look for one in the environment. The transport sends the real one, if any. */
const PLACEHOLDER_KEY = "sk-placeholder";
/** What the start or the end of a block counts towards the size of a reply, so that empty blocks have a bound too. */
const BLOCK_CHARS = 100;
const MIN_REPLY_TOKENS = 1024;
/** Providers count a prompt up to this much higher than the estimate. */
const ESTIMATE_MARGIN = 1.15;

type CallOptions = Pick<LoopRequest, "thinking" | "cacheKey" | "silenceMs" | "failFastMs" | "signal" | "onArguments">;

/** One try at one reply from one model. A failure is the stream's last event. */
export async function streamModel(
  resolved: ResolvedModel,
  context: TranscriptContext,
  options: CallOptions,
): Promise<AssistantMessageEventStream> {
  const { model, endpoint } = resolved;
  const { thinking, cacheKey, silenceMs, failFastMs = silenceMs, signal } = options;
  const wire = (await WIRE_FORMATS[model.api]()) as ProviderStreams;
  const headers = { ...keyHeader(model.api, endpoint.apiKey), ...endpoint.headers };
  const output = createAssistantMessageEventStream();

  async function relay(): Promise<void> {
    using exchange = new Exchange(headers, silenceMs, Math.min(failFastMs, silenceMs));
    const events = wire.streamSimple(model, context, {
      apiKey: PLACEHOLDER_KEY,
      fetch: exchange.fetch,
      signal,
      sessionId: cacheKey,
      reasoning: thinking === "off" ? undefined : thinking,
      maxTokens: replyTokens(resolved, context),
      // The SDK's own limit on the wait for headers must not come before the silence limit.
      timeoutMs: silenceMs * 2,
      // The transcript is the only state: no conversation is kept at the provider.
      disableContinuation: true,
    });
    let shown = false;
    let openCalls = 0;
    let chars = 0;
    for await (const event of events) {
      if (event.type === "toolcall_start") openCalls++;
      else if (event.type === "toolcall_end") openCalls--;
      const added = "delta" in event ? event.delta.length : BLOCK_CHARS;
      if (added > 0) exchange.noteProgress();
      if ((chars += added) > MAX_REPLY_CHARS) exchange.endFlood();
      else if (event.type === "toolcall_delta") options.onArguments?.(event.delta);
      else if (event.type === "text_delta" || event.type === "thinking_delta") {
        if (!shown) output.push({ type: "start", partial: event.partial });
        shown = true;
        output.push(event);
      }
    }
    output.end(settleReply(resolved, exchange, await events.result(), openCalls));
  }

  // pi's loop reads the result after the last event, so a bug in here reaches its caller from there.
  const finished = relay().finally(() => output.end());
  const result = output.result();
  finished.catch(() => {});
  output.result = () => finished.then(() => result);
  return output;
}

/** Providers refuse a request whose prompt and longest reply together pass the window. */
function replyTokens({ model, contextWindow }: ResolvedModel, context: TranscriptContext): number {
  if (contextWindow === null) return model.maxTokens;
  const room = Math.floor(contextWindow - estimateContextTokens(context).tokens * ESTIMATE_MARGIN);
  return Math.min(model.maxTokens, Math.max(MIN_REPLY_TOKENS, room));
}
