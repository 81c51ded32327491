// Decides what a model call came to: a reply, a failure that may pass, or one that will not.
import { type AssistantMessage, isContextOverflow, isRetryableAssistantError } from "@earendil-works/pi-ai";
import type { ResolvedModel } from "./models.ts";
import type { PiReply } from "./pi-messages.ts";
import { errorIn, namedWaitMs, type ProviderError } from "./provider-error.ts";
import type { Exchange } from "./transport.ts";
import { MAX_REPLY_CHARS } from "./types.ts";

const DETAIL_CHARS = 1000;
/** What is kept, for people to read, of a reply that had no end. */
const FLOOD_KEPT_CHARS = 20_000;

/** Finish reasons that pi does not know. */
const OTHER_ENDINGS: [RegExp, "stop" | "length"][] = [
  [/^(?:stop|stop_sequence|eos|eos_token|end_turn|completed?|tool_call|tool_use)$/i, "stop"],
  [/^(?:length|max_tokens|max_length|model_length|model_context_window_exceeded)$/i, "length"],
];
/** DeepSeek and vLLM end a reply so when they cannot go on. */
const BROKEN_OFF = /^(?:insufficient_system_resource|abort)$/;
/** How the OpenAI and Anthropic formats close a stream. */
const CLOSED = /^data: ?(?:\[DONE\]|\{"type": ?"message_stop")/m;
/** llama.cpp's slots share one window, so it also says this of a request that would fit by itself. */
const SHARED_WINDOW_FULL = /context size has been exceeded/i;
/** Overflows that pi does not know: those of local servers, and a request over a whole minute's tokens. */
const CONTEXT_FULL =
  /exceeds the context length|exceed_context_size|exceeds? context window|exceeds n_ctx|`inputs` tokens \+|request too large for/i;
/** A 429 that waiting does not mend. Google words a passing limit much like OpenAI's empty account, so codes decide. */
const NO_CREDIT =
  /insufficient[_ ](?:quota|balance|credit|funds)|credit balance|billing_(?:hard_limit|not_active|error)|spend(?:ing)?[_ ](?:limit|cap)|budget (?:has been )?exceeded|usage_?limit_?error|credits are depleted|limit: 0\b/i;
/** Local servers answer these with a 500, although the request or their own set-up is at fault. */
const LASTING_500 =
  /image input is not supported|failed to (?:load|process|decode) (?:image|inputs)|invalid image|illegal base64|image: unknown format|requires --jinja|jinja exception|roles must alternate|json schema conversion failed|requires more system memory/i;
/** The model wrote a call that the server could not read. */
const MALFORMED_CALL =
  /malformed_function_call|unexpected_tool_call|(?:error parsing|failed to parse) (?:tool call|input at pos)|tool_use_failed/i;
const PASSING_STATUSES = [200, 408, 409, 425, 429];
/** A certificate or a protocol that is wrong stays wrong. */
const LASTING_FAULT = /CERT|^ERR_SSL|^ERR_TLS|^EPROTO$|^UNABLE_TO_VERIFY|^HPE_INVALID_CONSTANT/;

type Failure = Pick<PiReply, "passing" | "refusal"> & { cause: string };

/** The reply as it is stored. A failure names the model, the host and the cause. */
export function settleReply(
  resolved: ResolvedModel,
  exchange: Exchange,
  received: AssistantMessage,
  openCalls: number,
): PiReply {
  const message = withEnding(received, exchange);
  const failed = message.stopReason === "error" || message.stopReason === "aborted" || exchange.flooded;
  if (!failed && (openCalls === 0 || message.stopReason === "length")) return message;
  const { cause, ...verdict } = failed
    ? failureOf(message, exchange)
    : ({ cause: "ended its reply inside a tool call", passing: "outage" } as const);
  const { model } = resolved;
  const errorMessage = `${model.provider}/${model.id} at ${new URL(model.baseUrl).host} ${withoutKeys(resolved, cause)}`;
  const content = exchange.flooded ? startOf(message) : message.content;
  return { ...message, ...verdict, content, stopReason: "error", errorMessage };
}

/** A stream that was closed is whole, whether or not it gave a finish reason that pi knows. */
function withEnding(message: AssistantMessage, exchange: Exchange): AssistantMessage {
  if (message.stopReason !== "error" || exchange.status !== 200) return message;
  const { rawStopReason, errorMessage = "" } = message;
  if (!/finish_reason|stop reason/.test(errorMessage) || errorIn(200, exchange.tail)) return message;
  const closed = CLOSED.test(exchange.tail) ? "stop" : undefined;
  const stopReason = rawStopReason ? OTHER_ENDINGS.find(([name]) => name.test(rawStopReason))?.[1] : closed;
  // At a reason that it does not know, pi stops before it reads Anthropic's count of the output.
  const usage = errorMessage.startsWith("Unhandled") ? { ...message.usage, output: 0 } : message.usage;
  return stopReason ? { ...message, stopReason, usage, errorMessage: undefined } : message;
}

function failureOf(message: AssistantMessage, exchange: Exchange): Failure {
  const { status, fault, silentMs, headers } = exchange;
  if (exchange.flooded) return { cause: `sent a reply over the limit of ${MAX_REPLY_CHARS} characters` };
  if (status && status >= 300 && status < 400)
    return { cause: `answered ${status}, a redirect. Set the provider's baseUrl to the final address.` };
  const error = status && errorIn(status, exchange.tail);
  if (error) return refusalOf(message, error, exchange);
  if (silentMs && !exchange.sent) return { cause: `could not be reached in ${silentMs / 1000} s`, passing: "outage" };
  if (silentMs) return { cause: `sent nothing for ${silentMs / 1000} s`, passing: "doubtful" };
  if (fault) {
    const cause = `${status ? "broke off its reply" : "could not be reached"}: ${fault.code ?? fault.message}`;
    return LASTING_FAULT.test(fault.code ?? "") ? { cause } : { cause, passing: "outage" };
  }
  const type = headers["content-type"] ?? "";
  if (message.content.length === 0 && /^(?:text\/html|application\/json)/.test(type))
    return { cause: `answered with ${type} instead of a stream. Check the provider's baseUrl and api.` };

  const detail = message.errorMessage ?? "no reason given";
  const cause = `failed: ${detail}`;
  if (isContextOverflow(message)) return { cause, refusal: { status: status ?? 200, contextFull: true } };
  if (MALFORMED_CALL.test(detail) || detail.endsWith("repeats itself")) return { cause, passing: "unusable" };
  // Google's content filter refuses a request with a 200.
  if (detail.includes("prompt blocked")) return { cause, refusal: { status: 400 } };
  if (!status) return { cause };
  // With no finish reason, the stream was cut. With one, such as a content filter's, the provider chose to end it.
  const cut = !message.rawStopReason || BROKEN_OFF.test(message.rawStopReason);
  return cut || isRetryableAssistantError(message) ? { cause, passing: "outage" } : { cause, refusal: { status } };
}

function refusalOf(
  message: AssistantMessage,
  { status, text, message: words }: ProviderError,
  exchange: Exchange,
): Failure {
  const how = exchange.status === status && status >= 400 ? `answered ${status}` : "failed";
  const cause = `${how}: ${words ?? (text.trim() || "no reason given")}`;
  if (SHARED_WINDOW_FULL.test(text)) return { cause, refusal: { status, contextFull: true }, passing: "doubtful" };
  // A rate limit can speak of too many tokens, too.
  const overflows = status !== 429 && isContextOverflow({ ...message, stopReason: "error", errorMessage: text });
  if (overflows || status === 413 || CONTEXT_FULL.test(text)) return { cause, refusal: { status, contextFull: true } };
  if (MALFORMED_CALL.test(text)) return { cause, refusal: { status }, passing: "unusable" };
  // So that whoever reads the status takes it for what it is.
  if (status === 500 && LASTING_500.test(text)) return { cause, refusal: { status: 400 } };
  const mayPass = PASSING_STATUSES.includes(status) || (status >= 500 && status !== 501 && status !== 505);
  if (!mayPass || NO_CREDIT.test(text)) return { cause, refusal: { status } };
  const retryAfterMs = namedWaitMs(exchange.headers, text, Date.now());
  return { cause, refusal: { status, ...(retryAfterMs !== undefined && { retryAfterMs }) }, passing: "outage" };
}

/** Servers echo credentials in their errors. */
function withoutKeys({ endpoint }: ResolvedModel, cause: string): string {
  const secrets = [endpoint.apiKey ?? "", ...Object.values(endpoint.headers).flatMap((value) => value.split(" "))];
  return secrets
    .filter((secret) => secret.length >= 8)
    .reduce((text, secret) => text.replaceAll(secret, "[redacted]"), cause)
    .replaceAll(/[\s\p{Cc}]+/gu, " ")
    .slice(0, DETAIL_CHARS)
    .toWellFormed();
}

function startOf({ content }: AssistantMessage): AssistantMessage["content"] {
  const text = content.find((block) => block.type === "text")?.text;
  return text ? [{ type: "text", text: text.slice(0, FLOOD_KEPT_CHARS).toWellFormed() }] : [];
}
