import type { App } from "../kernel/context.ts";
import { isDatabaseAway, logFailure } from "../kernel/failures.ts";
import { q } from "../kernel/sql.ts";
import { LEASE_LOST } from "../kernel/transaction.ts";
import { scheduleRun } from "../runs/enqueue.ts";
import { finishTask } from "../runs/finish.ts";
import { abandonCalls, cancelApprovals } from "../runs/open-calls.ts";
import { inState } from "../sessions/run-states.ts";
import { holdsOf, withLease } from "../tasks/holds.ts";
import { disownTask, setCallUncounted } from "../tasks/ledger.ts";
import type { TaskRow } from "../tasks/records.ts";
import { readHistory, verdictOn } from "./suspects.ts";

const AT_ONCE = 4;

type Owned = Pick<TaskRow, "id" | "agentId" | "sessionKey" | "lease" | "gatewayId">;

/**
 * Takes back each task whose gateway is gone, and each of this gateway's own that it no longer holds. `own` says how
 * the latter's attempts ended. A task that cannot be taken back holds up no other.
 */
export async function recoverTasks(app: App, own: "interrupted" | "released"): Promise<void> {
  const owned = await app.db.query(
    q
      .selectFrom("tasks as t")
      .select(["t.id", "t.agentId", "t.sessionKey", "t.lease", "t.gatewayId"])
      .where(inState("t", "executing"))
      .where((row) =>
        row("t.gatewayId", "=", app.gatewayId).or("t.gatewayId", "not in", q.selectFrom("gateways").select("id")),
      ),
  );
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
      const wasUnapproved = await cancelApprovals(tx, found);
      const task = await abandonCalls(app, tx, found, "the gateway stopped", !wasUnapproved);
      const verdict = outcome === "interrupted" && verdictOn(await readHistory(tx, task.id));
      if (task.kind === "tool") {
        const error = "Interrupted, outcome unknown: the gateway stopped during the call. It was not run again.";
        await finishTask(app, tx, task, { status: "lost", error });
      } else if (verdict) {
        await finishTask(app, tx, task, { status: "lost", error: verdict });
      } else {
        // A run that has no tool to run is asking its model.
        if (outcome === "interrupted" && !found.openCalls) setCallUncounted(tx, task.id, true);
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
