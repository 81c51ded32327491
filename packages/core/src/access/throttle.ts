import { type Grant, MusterError } from "@muster/protocol";
import { LRUCache } from "lru-cache";
import { type App, perApp } from "../kernel/context.ts";

const FAILURE_BURST = 20;
const FAILURES_PER_SECOND = 20 / 60;

const bucketsOf = perApp(() => new LRUCache<string, { tokens: number; at: number }>({ max: 20_000 }));

/** Takes one token from a bucket. Returns 0, or the seconds until there is one. */
function take(app: App, name: string, size: number, perSecond: number): number {
  const buckets = bucketsOf(app);
  const now = performance.now();
  const last = buckets.get(name) ?? { tokens: size, at: now };
  const tokens = Math.min(size, last.tokens + ((now - last.at) / 1000) * perSecond);
  buckets.set(name, { tokens: tokens >= 1 ? tokens - 1 : tokens, at: now });
  return tokens >= 1 ? 0 : Math.ceil((1 - tokens) / perSecond);
}

export function countCall(app: App, grant: Grant): void {
  if (grant.role === "admin") return;
  const limit = app.config.current.limits.keyCallsPerSecond;
  const retryAfterSeconds = take(app, `key ${grant.id}`, limit, limit);
  if (retryAfterSeconds === 0) return;
  throw new MusterError("rate_limited", `This key made over ${limit} calls a second (limits.keyCallsPerSecond).`, {
    rule: "limits.keyCallsPerSecond",
    retryAfterSeconds,
  });
}

/** Counts a failure to sign in. Returns 0, or the seconds until this address may fail again. */
export function takeFailure(app: App, address: string): number {
  return take(app, `address ${address}`, FAILURE_BURST, FAILURES_PER_SECOND);
}

/** Only failures are counted and only failures are refused, so no amount of guessing locks a valid key out. */
export function countFailure(app: App, address: string): void {
  const retryAfterSeconds = takeFailure(app, address);
  if (retryAfterSeconds === 0) return;
  throw new MusterError("rate_limited", "Too many wrong keys came from this address.", { retryAfterSeconds });
}

/** Whether a refusal that anyone can repeat at will should get an audit row this time. */
export function shouldAudit(app: App, name: string, everySeconds = 1): boolean {
  return take(app, `audit ${name}`, 1, 1 / everySeconds) === 0;
}
