import {
  type AssistantMessageEventStream,
  createAssistantMessageEventStream,
  type ProviderStreams,
  type TranscriptContext,
} from "@earendil-works/pi-ai";
import { keyHeader } from "./endpoint.ts";
import { settleReply } from "./failure.ts";
import type { ResolvedModel } from "./models.ts";
import type { RequestBodies } from "./request-body.ts";
import { requestOptions, type RequestSettings } from "./request-options.ts";
import { takeTurn } from "./shared-window.ts";
import { Exchange } from "./transport.ts";
import { type LoopRequest, MAX_REPLY_CHARS, type ModelApi } from "./types.ts";
import { callWatcher } from "./whole-calls.ts";
import { callSeparator } from "./wire-calls.ts";

export const WIRE_FORMATS: Record<ModelApi, () => Promise<unknown>> = {
  "openai-completions": () => import("@earendil-works/pi-ai/api/openai-completions"),
  "openai-responses": () => import("@earendil-works/pi-ai/api/openai-responses"),
  "anthropic-messages": () => import("@earendil-works/pi-ai/api/anthropic-messages"),
  "google-generative-ai": () => import("@earendil-works/pi-ai/api/google-generative-ai"),
  ollama: () => import("./ollama.ts"),
};

/** The SDKs insist on a key, and look for one in the environment. The transport sends the real one, if any. */
const PLACEHOLDER_KEY = "sk-placeholder";
/** What the start or the end of a block counts towards the size of a reply, so that empty blocks have a bound too. */
const BLOCK_CHARS = 100;

type CallOptions = Pick<
  LoopRequest,
  "cacheKey" | "silenceMs" | "failFastMs" | "signal" | "onArguments" | "admitArguments" | "onCall"
> &
  RequestSettings & { bodies: RequestBodies };

/** One try at one reply from one model. A failure is the stream's last event. */
export async function streamModel(
  resolved: ResolvedModel,
  context: TranscriptContext,
  options: CallOptions,
): Promise<AssistantMessageEventStream> {
  const { model, endpoint } = resolved;
  const { cacheKey, silenceMs, failFastMs = silenceMs, signal, bodies } = options;
  const wire = (await WIRE_FORMATS[model.api]()) as ProviderStreams;
  const headers = { ...keyHeader(model.api, endpoint.apiKey), ...endpoint.headers };
  const output = createAssistantMessageEventStream();

  async function relay(): Promise<void> {
    using turn = await takeTurn(resolved, signal);
    using exchange = new Exchange(headers, silenceMs, Math.min(failFastMs, silenceMs), bodies);
    const events = wire.streamSimple(model, context, {
      apiKey: PLACEHOLDER_KEY,
      fetch: exchange.fetch,
      signal,
      sessionId: cacheKey,
      onProviderStreamEvent: callSeparator(options),
      ...requestOptions(resolved, options, bodies),
      // The SDK's own limit on the wait for headers must not come before the silence limit.
      timeoutMs: silenceMs * 2,
      // The transcript is the only state: no conversation is kept at the provider.
      disableContinuation: true,
    });
    let shown = false;
    let openCalls = 0;
    let chars = 0;
    const watchCalls = callWatcher(options);
    for await (const event of events) {
      if (event.type === "toolcall_start") openCalls++;
      else if (event.type === "toolcall_end") openCalls--;
      const added = "delta" in event ? event.delta.length : BLOCK_CHARS;
      if (added > 0) exchange.noteProgress();
      if ((chars += added) > MAX_REPLY_CHARS) exchange.endFlood();
      else if (event.type === "toolcall_start") watchCalls(event);
      else if (event.type === "toolcall_delta") {
        options.onArguments?.(event.delta);
        watchCalls(event);
      } else if (event.type === "text_delta" || event.type === "thinking_delta") {
        if (!shown) output.push({ type: "start", partial: event.partial });
        shown = true;
        output.push(event);
      }
    }
    const reply = settleReply(resolved, exchange, await events.result(), openCalls);
    if (reply.refusal?.contextFull && reply.passing) turn?.noteCrowded();
    output.end(reply);
  }

  // pi's loop reads the result after the last event, so a bug in here reaches its caller from there.
  const finished = relay().finally(() => output.end());
  const result = output.result();
  finished.catch(() => {});
  output.result = () => finished.then(() => result);
  return output;
}
