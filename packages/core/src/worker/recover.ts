import type { App } from "../kernel/context.ts";
import { isDatabaseAway, logFailure } from "../kernel/failures.ts";
import { sql } from "../kernel/sql.ts";
import { LEASE_LOST } from "../kernel/transaction.ts";
import { scheduleRun } from "../runs/enqueue.ts";
import { finishTask } from "../runs/finish.ts";
import { withLease } from "../runs/lease.ts";
import { abandonCalls } from "../runs/open-calls.ts";
import { closeApprovals } from "../tasks/approval-records.ts";
import { holdsOf } from "../tasks/holds.ts";
import { disownTask } from "../tasks/ledger.ts";
import type { TaskRow } from "../tasks/records.ts";
import { readHistory, verdictOn } from "./suspects.ts";

const AT_ONCE = 4;

type Owned = Pick<TaskRow, "id" | "agentId" | "sessionKey" | "lease" | "gatewayId">;

/**
 * Takes back each task whose gateway is gone, and each of this gateway's own that it no longer holds. `own` says how
 * the latter's attempts ended. A task that cannot be taken back holds up no other.
 */
export async function recoverTasks(app: App, own: "interrupted" | "released"): Promise<void> {
  const owned = await app.db.query<Owned>(sql`
    SELECT id, agent_id AS "agentId", session_key AS "sessionKey", lease, gateway_id AS "gatewayId" FROM tasks
    WHERE gateway_id IS NOT NULL AND (gateway_id = ${app.gatewayId} OR gateway_id NOT IN (SELECT id FROM gateways))`);
  const held = new Set(Array.from(holdsOf(app), (hold) => hold.taskId));
  const isOwn = (task: Owned): boolean => task.gatewayId === app.gatewayId;
  const abandoned = owned.filter((task) => !isOwn(task) || !held.has(task.id)).values();
  const lanes = Array.from({ length: AT_ONCE }, async () => {
    for (const task of abandoned) await recoverTask(app, task, isOwn(task) ? own : "interrupted");
  });
  await Promise.all(lanes);
}

async function recoverTask(app: App, owned: Owned, outcome: "interrupted" | "released"): Promise<void> {
  try {
    await withLease(app, owned, async (tx, found) => {
      const unapproved = await closeApprovals(tx, sql`a.task_id = ${found.id}`, { status: "cancelled" });
      const task = await abandonCalls(app, tx, found, "the gateway stopped", unapproved.length === 0);
      const verdict = outcome === "interrupted" && verdictOn(await readHistory(tx, task.id));
      if (task.kind === "tool") {
        const error = "Interrupted, outcome unknown: the gateway stopped during the call. It was not run again.";
        await finishTask(app, tx, task, { status: "lost", error });
      } else if (verdict) {
        await finishTask(app, tx, task, { status: "lost", error: verdict });
      } else {
        // A run that has no tool to run is asking its model.
        if (outcome === "interrupted" && !found.openCalls)
          tx.write(sql`UPDATE tasks SET call_uncounted = true WHERE id = ${task.id}`);
        scheduleRun(tx, await disownTask(tx, task, outcome));
      }
    });
    const { id: taskId, agentId, sessionKey, gatewayId } = owned;
    const detail = `task ${taskId} of agent ${agentId}`;
    if (outcome === "interrupted")
      app.log.warn({ agentId, sessionKey, taskId, gatewayId, detail }, "A task was interrupted");
  } catch (error) {
    // It ended, or another gateway got there first.
    if (error === LEASE_LOST) return;
    if (isDatabaseAway(error)) throw error;
    logFailure(app, `Could not take back task ${owned.id}`, error);
  }
}
