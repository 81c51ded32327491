// Reads what a provider says in an error, wherever it says it: in a status, a header, a body or a stream.
import type { IncomingHttpHeaders } from "node:http";

export interface ProviderError {
  /** The HTTP status or, inside a stream that began with 200, the one that the error's own code or type stands for. */
  status: number;
  /** The error as the provider wrote it, with its codes. */
  text: string;
  message: string | undefined;
}

const STATUS_OF_TYPE: [RegExp, number][] = [
  [/rate_limit|insufficient_quota|resource_exhausted/i, 429],
  [/authentication|invalid_api_key|unauthenticated/i, 401],
  [/billing/i, 402],
  [/permission/i, 403],
  [/not_found/i, 404],
  [/invalid|bad_?request|content_(?:filter|policy)|too_large/i, 400],
];
const UNIT_MS: Record<string, number> = { ms: 1, milli: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** `body` may be a stream's end. Undefined if neither the status nor the body tells of an error. */
export function errorIn(status: number, body: string): ProviderError | undefined {
  const error = [body, ...body.split(/[\r\n]+/).toReversed()].values().map(parseError).find(Boolean);
  if (!error) return status >= 400 ? { status, text: body, message: undefined } : undefined;
  const message = messageOf(error);
  if (status >= 400) return { status, text: body, message };
  const code = Number(error.code);
  const names = JSON.stringify([error.code, error.type, error.status]);
  const meant = code >= 400 && code < 600 ? code : STATUS_OF_TYPE.find(([pattern]) => pattern.test(names))?.[1];
  return { status: meant ?? status, text: JSON.stringify(error), message };
}

interface ErrorObject {
  message?: unknown;
  code?: unknown;
  type?: unknown;
  status?: unknown;
  metadata?: { raw?: unknown };
}

/** OpenRouter says only that its provider failed, and gives that provider's error beside its own. Proxies nest errors. */
function messageOf({ message, metadata }: ErrorObject): string | undefined {
  const said = [message, metadata?.raw].filter((each) => typeof each === "string");
  return said.map((each) => messageOf(parseError(each) ?? {}) ?? each).join(": ") || undefined;
}

function parseError(line: string): ErrorObject | undefined {
  try {
    const [event] = [JSON.parse(line.replace(/^(?:data|error):/, ""))].flat();
    // Older llama.cpp servers name the field of the event `error`, which SDKs pass over.
    const whole = line.startsWith("error:") || event.type === "error" || event.object === "error" ? event : undefined;
    const error = event.error ?? event.response?.error ?? event.choices?.[0]?.error ?? whole;
    return typeof error === "string" ? { message: error } : error || undefined;
  } catch {
    return undefined;
  }
}

/** How long the provider asks to be left alone, if it says. */
export function namedWaitMs(headers: IncomingHttpHeaders, text: string, now: number): number | undefined {
  const { "retry-after": after = "", "retry-after-ms": afterMs } = headers;
  const resetAt = /x-ratelimit-reset\W{1,8}(\d{13})/i.exec(text)?.[1];
  const waits = [
    Number(afterMs),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - now,
    Number(/retry_?(?:delay|after(?:_seconds)?)[\\"\s:]{1,12}([\d.]+)/i.exec(text)?.[1]) * 1000,
    Number(resetAt) - now,
    durationMs(/(?:try again|retry)(?: your request)? (?:in|after) ((?:[\d.]+ ?[a-z]+ ?){1,3})/i.exec(text)?.[1]),
  ];
  const wait = waits.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, Math.ceil(wait));
}

/** Reads "1m2.5s", "340ms" and "20 seconds". NaN for anything else. */
function durationMs(words = ""): number {
  const parts = [...words.toLowerCase().matchAll(/(?<![\d.])([\d.]+) ?(ms|milli|s|m|h)/g)];
  return parts.length > 0 ? parts.reduce((sum, [, n, unit = ""]) => sum + Number(n) * (UNIT_MS[unit] ?? 0), 0) : NaN;
}
