import { isDeepStrictEqual } from "node:util";
import { type Automation, type CreateAutomationInput, MusterError, type UpdateAutomationInput } from "@muster/protocol";
import type { Insertable } from "kysely";
import { authorizeKey } from "../access/authorize.ts";
import { rightsOf } from "../access/rights.ts";
import { requireAgent } from "../agents/find.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { newIdFor } from "../kernel/new-id.ts";
import { refuseStale } from "../kernel/revision.ts";
import { json, now as databaseNow, q, type Tables } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { checkSession, checkSettings, sealedSecret } from "./check-settings.ts";
import { automationView, getAutomation } from "./read.ts";
import {
  announceChange,
  automationRevision,
  type AutomationRow,
  databaseTime,
  isArmed,
  lockAutomation,
  obstacleTo,
  requireAutomation,
  setNextTime,
  writeAutomation,
} from "./records.ts";
import { firstTime } from "./schedule.ts";

/** A key that repeats an `idempotencyKey` gets the automation that it made the first time. */
export async function createAutomation(
  ctx: Ctx,
  { idempotencyKey, secret, ...input }: CreateAutomationInput,
): Promise<Automation> {
  authorizeKey(ctx, "operate");
  const id = newIdFor(ctx, idempotencyKey);
  const saved = await checkSettings(ctx, { ...input, id, agentId: requireAgent(ctx, input.agentId).id });
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    await checkSession(ctx, tx, saved);
    const added = await tx.query(
      q
        .insertInto("automations")
        .values({ ...settingsOf(ctx, saved), secret: sealedSecret(ctx.app, saved.schedule, secret, null) })
        .onConflict((conflict) => conflict.column("id").doNothing())
        .returning("id"),
    );
    if (added.length === 0)
      return checkRepeat(automationView(ctx, await requireAutomation(ctx, tx, id, "operate")), saved);
    const now = await databaseTime(tx);
    setNextTime(tx, saved.id, firstTime(saved.schedule, now), now);
    recordSave(ctx, tx, saved);
  });
  return getAutomation(ctx, saved);
}

function checkRepeat(first: Automation, again: UpdateAutomationInput): void {
  if (isDeepStrictEqual({ ...first, ...again }, { ...first })) return;
  throw new MusterError("conflict", `This idempotency key made "${first.name}", which has other settings.`);
}

/** From now on it carries the caller's rights. A schedule that is unchanged keeps its next time, and a pause stays. */
export async function updateAutomation(
  ctx: Ctx,
  { baseRevision, secret, ...given }: UpdateAutomationInput,
): Promise<Automation> {
  authorizeKey(ctx, "operate");
  const { id, schedule } = given;
  requireAgent(ctx, given.agentId);
  const input = await checkSettings(ctx, given);
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockAutomation(tx, id);
    const old = await requireAutomation(ctx, tx, id, "operate");
    refuseHeartbeat(old);
    refuseStale(`The automation "${old.name}"`, baseRevision, automationRevision(old));
    await checkSession(ctx, tx, input);
    const sealed = sealedSecret(ctx.app, schedule, secret, old.secret);
    writeAutomation(tx, id, { ...settingsOf(ctx, input), secret: sealed, stoppedReason: null, updatedAt: databaseNow });
    if (old.stoppedReason || !isDeepStrictEqual(old.schedule, schedule)) {
      const now = await databaseTime(tx);
      const first = firstTime(schedule, now);
      if (!old.paused) setNextTime(tx, id, first, now);
    }
    announceChange(tx, old);
    recordSave(ctx, tx, input);
  });
  return getAutomation(ctx, input);
}

/** Its history goes with it. Its tasks stay in the ledger, and one that is running goes on. */
export async function removeAutomation(ctx: Ctx, { id }: { id: string }): Promise<{ id: string }> {
  authorizeKey(ctx, "operate");
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockAutomation(tx, id);
    const automation = await requireAutomation(ctx, tx, id, "operate");
    refuseHeartbeat(automation);
    deleteAutomation(ctx, tx, automation);
    return { id };
  });
}

export function deleteAutomation(ctx: Ctx, tx: Tx, automation: AutomationRow): void {
  const { id, agentId, name, origin } = automation;
  tx.write(q.deleteFrom("automations").where("id", "=", id));
  writeAudit(ctx, tx, {
    action: "automation.remove",
    target: id,
    agentId,
    arguments: origin === "chat" ? {} : { name },
  });
  announceChange(tx, automation);
}

function refuseHeartbeat({ origin, agentId }: AutomationRow): void {
  if (origin === "heartbeat")
    throw new MusterError(
      "conflict",
      `The config sets this heartbeat. Change it there, in the agent "${agentId}" or in agents.defaults.`,
    );
}

function settingsOf({ app, actor }: Ctx<KeyActor>, input: UpdateAutomationInput): Insertable<Tables["automations"]> {
  const { id, name, agentId, message, sessionKey, timeoutSeconds, catchUp } = input;
  return {
    id,
    name,
    agentId,
    message,
    sessionKey,
    timeoutSeconds,
    catchUp,
    origin: "key",
    isolated: false,
    task: json(input.task && { settings: input.task, byAdmin: actor.grant.role === "admin" }),
    schedule: json(input.schedule),
    conversationId: input.conversationRef,
    keyId: actor.grant.id,
    rights: json(rightsOf({ app, actor }, agentId)),
  };
}

function recordSave(ctx: Ctx, tx: Tx, { id, ...settings }: UpdateAutomationInput): void {
  writeAudit(ctx, tx, { action: "automation.save", target: id, agentId: settings.agentId, arguments: settings });
  announceChange(tx, settings);
}

export async function pauseAutomation(ctx: Ctx, { id }: { id: string }): Promise<Automation> {
  authorizeKey(ctx, "operate");
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockAutomation(tx, id);
    const automation = await requireAutomation(ctx, tx, id, "operate");
    if (!isArmed(automation)) return;
    writeAutomation(tx, id, { paused: true, nextAt: null, updatedAt: databaseNow });
    recordPause(ctx, tx, automation, true);
  });
  return getAutomation(ctx, { id });
}

/** The schedule starts again from now. Times that passed meanwhile are not made up. */
export async function resumeAutomation(ctx: Ctx, { id }: { id: string }): Promise<Automation> {
  authorizeKey(ctx, "operate");
  const { grant } = ctx.actor;
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockAutomation(tx, id);
    const automation = await requireAutomation(ctx, tx, id, "operate");
    const obstacle = obstacleTo(ctx.app, automation);
    if (obstacle) throw new MusterError("conflict", obstacle);
    if (isArmed(automation)) return;
    // Another key would be starting work with rights that it may not have.
    if (grant.id !== automation.keyId && grant.role !== "admin") {
      throw new MusterError(
        "forbidden",
        `It has the rights of the key "${automation.keyName}". To resume it with yours, save it first.`,
        { rule: "automation.key" },
      );
    }
    const now = await databaseTime(tx);
    writeAutomation(tx, id, { paused: false, stoppedReason: null, updatedAt: databaseNow });
    setNextTime(tx, id, firstTime(automation.schedule, now), now);
    recordPause(ctx, tx, automation, false);
  });
  return getAutomation(ctx, { id });
}

function recordPause(ctx: Ctx, tx: Tx, automation: AutomationRow, paused: boolean): void {
  const { id, name, agentId } = automation;
  writeAudit(ctx, tx, { action: "automation.save", target: id, agentId, arguments: { name, paused } });
  announceChange(tx, automation);
}
