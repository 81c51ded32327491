import { type Branch, isFinal, type Step, type Task, type Waterfall } from "@muster/protocol";
import { authorizeKey, viewFor } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { sql, type Sql } from "../kernel/sql.ts";
import { everyEvent } from "../sessions/events.ts";
import { visibleTo } from "../sessions/visibility.ts";
import { explainFailure } from "./explain-failure.ts";
import { requireTask, taskViewFor, taskVisibleTo } from "./read.ts";
import { LISTED_TASK_ROW, type TaskRow, toTask } from "./records.ts";
import { Steps } from "./steps.ts";

const MAX_STEPS = 1000;
const MAX_CHILDREN = 200;
const DEAREST = 5;
const DETAIL_CHARS = 200;

type Totals = Omit<Branch, "task">;

export async function getWaterfall(ctx: Ctx, { id }: { id: string }): Promise<Waterfall> {
  authorizeKey(ctx, "read");
  const { db } = ctx.app;
  const task = await taskViewFor(ctx, await requireTask(ctx, id));
  // `branch` is the child that each task is beneath, and null for this one. Its own row is the total of all.
  const branches = await db.query<TaskRow & { totals: Totals }>(sql`
    ${subtree(ctx, id)}
    SELECT ${LISTED_TASK_ROW}, b.totals FROM (
      SELECT coalesce(branch, ${id}) AS id, json_build_object('tasks', count(*), 'cost', sum(cost),
        'endedAt', CASE WHEN every(finished_at IS NOT NULL) THEN max(finished_at) END) AS totals
      FROM seen GROUP BY ROLLUP (branch) HAVING branch IS NOT NULL OR grouping(branch) = 1
    ) b JOIN tasks t USING (id) WHERE ${taskVisibleTo(ctx)} ORDER BY t.position LIMIT ${MAX_CHILDREN + 2}`);
  const dearest = await db.query<TaskRow>(sql`
    ${subtree(ctx, id)}
    SELECT ${LISTED_TASK_ROW} FROM (SELECT id FROM seen WHERE cost > 0 ORDER BY cost DESC LIMIT ${DEAREST}) top
    JOIN tasks t USING (id) ORDER BY t.cost DESC, t.position`);
  const [whole, ...children] = branches.map(({ totals, ...row }): Branch => {
    const endedAt = totals.endedAt && new Date(totals.endedAt).toISOString();
    return { ...totals, endedAt, task: toTask(row) };
  }) as [Branch, ...Branch[]];
  const steps = task.kind === "tool" ? undefined : await readSteps(ctx, task);
  const list = steps?.list ?? directCall(task);
  return {
    ...whole,
    task,
    steps: list.slice(0, MAX_STEPS),
    children: await viewFor(ctx, children.slice(0, MAX_CHILDREN)),
    truncated: list.length > MAX_STEPS || children.length > MAX_CHILDREN,
    dearest: await viewFor(ctx, dearest.map(toTask)),
    explanation: explainFailure(task, list, steps?.refusal),
  };
}

/** Defines `seen`: the task and the work beneath it, as far as the caller can see them. */
function subtree(ctx: Ctx, id: string): Sql {
  return sql`WITH RECURSIVE beneath (id, branch) AS (
      SELECT id, NULL::text COLLATE "C" FROM tasks WHERE id = ${id}
      UNION ALL SELECT c.id, coalesce(b.branch, c.id) FROM beneath b JOIN tasks c ON c.parent_task_id = b.id
    ), seen AS (SELECT t.id, branch, t.cost, t.finished_at FROM beneath JOIN tasks t USING (id) WHERE ${taskVisibleTo(ctx)})`;
}

/** Undefined if the caller may know of the session but not read it. */
async function readSteps(ctx: Ctx, task: Task): Promise<Steps | undefined> {
  const { db } = ctx.app;
  const [range] = await db.query<{ after: number; reset: number }>(sql`
    SELECT t.after_seq AS after, s.reset_seq AS reset
    FROM tasks t JOIN sessions s ON s.key = t.session_key WHERE t.id = ${task.id} AND ${visibleTo(ctx, "content")}`);
  if (!range) return undefined;
  const steps = new Steps(task, (value, seq) => {
    // The history hides what came before a reset.
    const seen = seq > range.reset ? value : "";
    return (typeof seen === "string" ? seen : JSON.stringify(seen)).slice(0, DETAIL_CHARS).toWellFormed();
  });
  for await (const events of everyEvent(db, task.sessionKey, range.after)) {
    // Redacted whole, since a cut before that could leave part of a secret.
    for (const event of await viewFor(
      ctx,
      events.filter(({ taskId }) => taskId === task.id),
    )) {
      steps.add(event);
      if (event.type === "task" && isFinal(event.task.status)) return steps;
    }
  }
  steps.addCurrent();
  return steps;
}

/** A direct call writes no events: the task is its one step. */
function directCall({ kind, title: name, createdAt: startedAt, finishedAt: endedAt, error }: Task): Step[] {
  if (kind !== "tool") return [];
  return [
    { kind, name, detail: "", startedAt, endedAt, failed: error !== null, cost: null, usage: null, messageId: null },
  ];
}
