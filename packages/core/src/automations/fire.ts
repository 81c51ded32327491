import { type Firing, MusterError, textContent } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { authorizeKey } from "../access/authorize.ts";
import { combineRights, rightsOf } from "../access/rights.ts";
import { writeAudit } from "../audit/record.ts";
import { type App, asSystem, type Ctx, type Rights, SYSTEM } from "../kernel/context.ts";
import type { JobPayloads } from "../kernel/jobs.ts";
import { q, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { enqueueRun } from "../runs/enqueue.ts";
import { lockSession } from "../sessions/journal.ts";
import { insertSession } from "../sessions/records.ts";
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
import { planFiring, type Span } from "./schedule.ts";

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
    if (await openTaskOf(tx, automation))
      return recordFiring(tx, id, span, { outcome: "skipped", reason: STILL_AT_WORK });
    const { taskId } = await startFiring(app, tx, automation, automation.rights);
    await recordFiring(tx, id, span, { outcome: "started", taskId, manual: false });
  });
}

/** Fires now, paused or not, with the limits of both the key that saved it and the caller. The schedule is untouched. */
export async function runAutomation(ctx: Ctx, { id }: { id: string }): Promise<{ taskId: string }> {
  authorizeKey(ctx, "operate");
  const { app } = ctx;
  return app.db.transaction(ctx.actor, async (tx) => {
    lockAutomation(tx, id);
    const automation = await requireAutomation(ctx, tx, id, "operate");
    const obstacle = obstacleTo(app, automation);
    if (obstacle) throw new MusterError("conflict", obstacle);
    const open = await openTaskOf(tx, automation);
    if (open) {
      throw new MusterError("conflict", "The previous firing is still at work. Wait for it, or cancel its task.", {
        taskId: open,
      });
    }
    const rights = combineRights(automation.rights, rightsOf(ctx, automation.agentId));
    const { taskId, sessionKey } = await startFiring(app, tx, automation, rights);
    const now = await databaseTime(tx);
    await recordFiring(tx, id, { first: now, last: now }, { outcome: "started", taskId, manual: true });
    writeAudit(ctx, tx, { action: "automation.run", target: id, taskId, session: await lockSession(tx, sessionKey) });
    announceChange(tx, automation);
    return { taskId };
  });
}

/** The previous firing's task, while any of its work or its retries' has not ended, or has a result that will yet wake a session. */
async function openTaskOf(tx: Tx, { lastTaskId }: AutomationRow): Promise<string | null> {
  // As an array, the ids are looked up by index. A join with them could read the whole ledger.
  const open = await tx.query(
    q
      .withRecursive("tries(id)", (db) =>
        db
          .selectFrom("tasks")
          .select("id")
          .where("id", "=", lastTaskId)
          .union(
            db
              .selectFrom("tasks")
              .innerJoin("tries", "tries.id", "tasks.id")
              .select((eb) => eb.ref("retriedAs").$notNull().as("id"))
              .where("retriedAs", "is not", null),
          ),
      )
      .selectFrom("tasks")
      .select("id")
      .where((eb) => {
        const anyTry = sql<string>`ANY(ARRAY${eb.selectFrom("tries").select("tries.id")})`;
        return eb("id", "=", anyTry).or("rootTaskId", "=", anyTry);
      })
      .where((eb) =>
        eb("finishedAt", "is", null).or(
          eb("deliveryStatus", "=", sql.lit("pending")).and("conversationId", "is", null),
        ),
      )
      .limit(1),
  );
  return open.length > 0 ? lastTaskId : null;
}

async function startFiring(
  app: App,
  tx: Tx,
  automation: AutomationRow,
  rights: Rights,
): Promise<{ taskId: string; sessionKey: string }> {
  const { agentId, name, timeoutSeconds } = automation;
  const id = uuid();
  const key = automation.sessionKey ?? `agent:${agentId}:automation:${id}`;
  if (!automation.sessionKey) {
    insertSession(tx, { key, agentId, kind: "automation", createdBy: rights.keyId, label: app.redactor.text(name) });
  }
  writeAutomation(tx, automation.id, { lastTaskId: id });
  return enqueueRun(app, tx, {
    id,
    kind: "automation",
    title: name,
    session: await lockSession(tx, key),
    rights,
    timeoutSeconds,
    conversationId: automation.conversationRef,
    input: { message: { role: "user", content: textContent(automation.message) } },
  });
}

type FiringEntry =
  | { outcome: "started"; taskId: string; manual: boolean }
  | { outcome: Exclude<Firing["outcome"], "started">; reason: string };

async function recordFiring(tx: Tx, automationId: string, { first, last }: Span, entry: FiringEntry): Promise<void> {
  const lastDueAt = new Date(last);
  // Skips in a row share an entry, so a firing that waits for days does not fill the history.
  if (entry.outcome === "skipped") {
    const latest = q
      .selectFrom("automationFirings")
      .select((eb) => eb.fn.max("id").as("id"))
      .where("automationId", "=", automationId);
    const extended = await tx.query(
      q
        .updateTable("automationFirings")
        .set({ lastDueAt })
        .where("id", "=", latest)
        .where("outcome", "=", "skipped")
        .returning("id"),
    );
    if (extended.length > 0) return;
  }
  tx.write(
    q
      .insertInto("automationFirings")
      .values({ automationId, dueAt: new Date(first), lastDueAt, manual: false, ...entry }),
  );
}
