import { MusterError } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { combineRights, rightsOf } from "../access/rights.ts";
import { writeAudit } from "../audit/record.ts";
import { type App, asSystem, type Ctx, type Rights, SYSTEM } from "../kernel/context.ts";
import type { JobPayloads } from "../kernel/jobs.ts";
import { q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { lockSession } from "../sessions/journal.ts";
import { openTaskOf, recordFiring, startFiring } from "./firings.ts";
import { planBeat } from "./heartbeats.ts";
import {
  announceChange,
  type AutomationRow,
  AUTOMATIONS,
  databaseTime,
  lockAutomation,
  obstacleTo,
  requireAutomation,
  setNextTime,
  writeAutomation,
} from "./records.ts";
import { planFiring } from "./schedule.ts";
import { fromOutside } from "./triggers.ts";

const STILL_AT_WORK = "The previous firing was still at work.";
const NOT_IN_TIME = "No gateway was able to fire it in time.";

/**
 * The task, the schedule's next time and the job for that time commit together, under the automation's lock. So a job
 * that runs twice, or on two gateways, finds nothing due the second time.
 */
export function fireAutomation(app: App, { automationId: id, dueAt }: JobPayloads["fire"]): Promise<void> {
  return app.db.transaction(SYSTEM, async (tx) => {
    lockAutomation(tx, id);
    const [[automation], now] = await Promise.all([tx.query(AUTOMATIONS.where("a.id", "=", id)), databaseTime(tx)]);
    if (automation?.nextAt !== dueAt) return;
    const due = Date.parse(dueAt);
    announceChange(tx, automation);

    const reason = obstacleTo(app, automation);
    if (reason) {
      const { agentId } = automation;
      writeAutomation(tx, id, { nextAt: null, stoppedReason: reason });
      await recordFiring(tx, id, { first: due, last: due }, { outcome: "stopped", reason });
      return writeAudit(asSystem(app), tx, {
        action: "automation.run",
        target: id,
        outcome: "denied",
        reason,
        agentId,
      });
    }

    const { fire, missed, next } = planFiring(automation.schedule, due, Math.max(due, now), automation.catchUp);
    setNextTime(tx, id, next, now);
    if (missed) await recordFiring(tx, id, missed, { outcome: "missed", reason: NOT_IN_TIME });
    if (fire === null) return;
    const span = { first: fire, last: fire };
    const isOnce = next === null && automation.origin !== "key";
    const planned = automation.origin === "heartbeat" ? await planBeat(app, tx, automation, now) : automation;
    const busy = !isOnce && (await openTaskOf(tx, automation));
    if (typeof planned === "string" || busy) {
      const reason = typeof planned === "string" ? planned : STILL_AT_WORK;
      return recordFiring(tx, id, span, { outcome: "skipped", reason });
    }
    const { taskId } = await startFiring(app, tx, planned);
    // A reminder that has fired leaves only its task.
    if (isOnce) tx.write(q.deleteFrom("automations").where("id", "=", id));
    else await recordFiring(tx, id, span, { outcome: "started", taskId, manual: false });
  });
}

/** Fires now, paused or not, with the limits of both the key that saved it and the caller. The schedule is untouched. */
export async function runAutomation(ctx: Ctx, { id }: { id: string }): Promise<{ taskId: string }> {
  authorizeKey(ctx, "operate");
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockAutomation(tx, id);
    const automation = await requireAutomation(ctx, tx, id, "operate");
    return fireByHand(ctx, tx, automation, rightsOf(ctx, automation.agentId));
  });
}

/** The automation is locked. `limits` are the caller's. */
export async function fireByHand(
  ctx: Ctx,
  tx: Tx,
  automation: AutomationRow,
  limits: Rights,
): Promise<{ taskId: string }> {
  const { app } = ctx;
  const { id, origin, schedule } = automation;
  const obstacle = obstacleTo(app, automation);
  if (obstacle) throw new MusterError("conflict", obstacle);
  const open = await openTaskOf(tx, automation);
  if (open) {
    throw new MusterError("conflict", "The previous firing is still at work. Wait for it, or cancel its task.", {
      taskId: open,
    });
  }
  const beat = origin === "heartbeat" ? await planBeat(app, tx, automation, null) : automation;
  if (typeof beat === "string") throw new MusterError("conflict", beat);
  const planned = schedule.kind === "webhook" ? fromOutside(beat, { event: null, payload: {} }) : beat;
  const { taskId, sessionKey } = await startFiring(app, tx, {
    ...planned,
    rights: combineRights(planned.rights, limits),
  });
  const now = await databaseTime(tx);
  await recordFiring(tx, id, { first: now, last: now }, { outcome: "started", taskId, manual: true });
  writeAudit(ctx, tx, { action: "automation.run", target: id, taskId, session: await lockSession(tx, sessionKey) });
  announceChange(tx, automation);
  return { taskId };
}
