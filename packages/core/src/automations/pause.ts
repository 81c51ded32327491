import { type Automation, MusterError } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { getAutomation } from "./read.ts";
import {
  announceChange,
  type AutomationRow,
  databaseTime,
  lockAutomation,
  obstacleTo,
  requireAutomation,
  setNextTime,
} from "./records.ts";
import { firstTime } from "./schedule.ts";

export async function pauseAutomation(ctx: Ctx, { id }: { id: string }): Promise<Automation> {
  authorizeKey(ctx, "operate");
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockAutomation(tx, id);
    const automation = await requireAutomation(ctx, tx, id);
    if (!automation.nextAt) return;
    tx.write(sql`UPDATE automations SET paused = true, next_at = NULL, updated_at = now() WHERE id = ${id}`);
    recordChange(ctx, tx, automation, true);
  });
  return getAutomation(ctx, { id });
}

/** The schedule starts again from now. Times that passed meanwhile are not made up. */
export async function resumeAutomation(ctx: Ctx, { id }: { id: string }): Promise<Automation> {
  authorizeKey(ctx, "operate");
  const { grant } = ctx.actor;
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockAutomation(tx, id);
    const automation = await requireAutomation(ctx, tx, id);
    const obstacle = obstacleTo(ctx.app, automation);
    if (obstacle) throw new MusterError("conflict", obstacle);
    if (automation.nextAt) return;
    // Another key would be starting work with rights that it may not have.
    if (grant.id !== automation.keyId && grant.role !== "admin") {
      throw new MusterError(
        "forbidden",
        `It has the rights of the key "${automation.keyName}". To resume it with yours, save it first.`,
        { rule: "automation.key" },
      );
    }
    const now = await databaseTime(tx);
    tx.write(sql`UPDATE automations SET paused = false, stopped_reason = NULL, updated_at = now() WHERE id = ${id}`);
    setNextTime(tx, id, firstTime(automation.schedule, now), now);
    recordChange(ctx, tx, automation, false);
  });
  return getAutomation(ctx, { id });
}

function recordChange(ctx: Ctx, tx: Tx, automation: AutomationRow, paused: boolean): void {
  const { id, name, agentId } = automation;
  writeAudit(ctx, tx, { action: "automation.save", target: id, agentId, arguments: { name, paused } });
  announceChange(tx, automation);
}
