import type { Firing } from "@muster/protocol";
import type { Ctx } from "../kernel/context.ts";
import { sql, type Sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { taskVisibleTo } from "../tasks/read.ts";
import { selectListedTasks, toTask } from "../tasks/records.ts";
import type { Span } from "./schedule.ts";

type Entry = { outcome: "started"; taskId: string; manual: boolean } | { outcome: Passed; reason: string };
type Passed = Exclude<Firing["outcome"], "started">;

/** Skips in a row share an entry, so a firing that waits for days does not fill the history. */
export function recordFiring(tx: Tx, automationId: string, { first, last }: Span, entry: Entry): void {
  const { reason, taskId, manual } = { reason: null, taskId: null, manual: false, ...entry };
  tx.write(sql`
    WITH extended AS (
      UPDATE automation_firings SET last_due_at = ${new Date(last)}
      WHERE id = (SELECT max(id) FROM automation_firings WHERE automation_id = ${automationId})
        AND outcome = 'skipped' AND outcome = ${entry.outcome}
      RETURNING id)
    INSERT INTO automation_firings (automation_id, outcome, reason, manual, due_at, last_due_at, task_id)
    SELECT ${automationId}, ${entry.outcome}, ${reason}, ${manual}, ${new Date(first)}, ${new Date(last)}, ${taskId}
    WHERE NOT EXISTS (SELECT FROM extended)`);
}

/** `rest` follows WHERE, on `automation_firings f`. Each comes with its task, if the caller may see that. */
export async function selectFirings(ctx: Ctx, rest: Sql): Promise<Firing[]> {
  const { db } = ctx.app;
  const rows = await db.query<Omit<Firing, "task"> & { taskId: string | null }>(sql`
    SELECT f.id::text, f.automation_id AS "automationId", f.outcome, f.reason, f.manual, f.due_at AS "dueAt",
      f.last_due_at AS "lastDueAt", f.task_id AS "taskId"
    FROM automation_firings f WHERE ${rest}`);
  const tasks = await selectListedTasks(
    db,
    sql`t.id = ANY(${rows.map((row) => row.taskId)}) AND ${taskVisibleTo(ctx)}`,
  );
  const byId = new Map<string | null, Firing["task"]>(tasks.map((task) => [task.id, toTask(task)]));
  return rows.map(({ taskId, ...row }) => ({ ...row, task: byId.get(taskId) ?? null }));
}
