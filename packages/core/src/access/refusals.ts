import type { MusterError } from "@muster/protocol";
import { type AuditInput, recordAnonymous, recordAudit } from "../audit/record.ts";
import type { App, Ctx, KeyActor } from "../kernel/context.ts";
import { logFailure } from "../kernel/failures.ts";
import { shouldAudit } from "./throttle.ts";

const recorded = new WeakSet<MusterError>();

/** Records why a call failed, once: a verb that knows more about the call records it first, and the face then does not. */
export async function recordFailure(ctx: Ctx, error: MusterError, entry: AuditInput): Promise<void> {
  if (recorded.has(error)) return;
  recorded.add(error);
  await recordAudit(ctx, { outcome: isRefusal(error) ? "denied" : "error", reason: error.message, ...entry });
}

export function markRecorded(error: MusterError): MusterError {
  recorded.add(error);
  return error;
}

export function isRefusal(error: MusterError): boolean {
  return error.type === "forbidden" || error.type === "rate_limited";
}

/** Faces pass every failed call here. A key over its rate gets one row a second, not one a call. */
export async function recordIfRefused(ctx: Ctx<KeyActor>, target: string, error: MusterError): Promise<void> {
  if (!isRefusal(error)) return;
  if (error.type === "rate_limited" && !shouldAudit(ctx.app, ctx.actor.grant.id)) return;
  await recordFailure(ctx, error, { action: "access.refused", target }).catch(unaudited(ctx.app));
}

/** The same, before the caller is known. Anyone can repeat these, so an address gets one row a minute for each rule. */
export async function recordIfTurnedAway(app: App, address: string, target: string, error: MusterError): Promise<void> {
  if (!isRefusal(error) || recorded.has(error) || !shouldAudit(app, `${address} ${error.extras.rule}`, 60)) return;
  const entry = { action: "access.refused", target, outcome: "denied", reason: error.message } as const;
  await recordAnonymous(app, address, entry).catch(unaudited(app));
}

/** A refusal stands even if its row cannot be written. */
function unaudited(app: App): (cause: unknown) => void {
  return (cause) => logFailure(app, "Could not audit a refusal", cause);
}
