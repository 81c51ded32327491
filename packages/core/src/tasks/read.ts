import {
  isFinal,
  type ListTasksInput,
  MusterError,
  type Page,
  type Task,
  type TaskAttempt,
  type TaskDetail,
  type WaitForTaskInput,
} from "@muster/protocol";
import { agentLimit, authorize, viewFor } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { toPage, withinPageBytes } from "../kernel/paging.ts";
import { allOf, equals, join, sql, type Sql } from "../kernel/sql.ts";
import { Wakeup } from "../kernel/wakeup.ts";
import { inTreesOf, visibilityRules, visibleTo } from "../sessions/visibility.ts";
import { filterBranches } from "./filter.ts";
import { selectListedTasks, selectTasks, TASK_ROW, type TaskRow, toTask } from "./records.ts";

/** A task is seen by those who see the session that it runs in. It holds no text of an incognito session. */
export function taskVisibleTo(ctx: Ctx): Sql {
  // Every task has a session, so with no rule to meet there is nothing to look up.
  if (visibilityRules(ctx, "existence", "s").length === 0) return sql`true`;
  return sql`EXISTS (SELECT FROM sessions s WHERE s.key = t.session_key AND ${visibleTo(ctx, "existence")})`;
}

export async function requireTask(ctx: Ctx, id: string): Promise<TaskRow> {
  const [task] = await selectTasks(ctx.app.db, sql`t.id = ${id} AND ${taskVisibleTo(ctx)}`);
  if (!task) throw new MusterError("not_found", `There is no task "${id}".`);
  return task;
}

export function taskViewFor(ctx: Ctx, row: TaskRow): Promise<Task> {
  return viewFor(ctx, toTask(row));
}

export async function getTask(ctx: Ctx, { id }: { id: string }): Promise<Task> {
  authorize(ctx, "read");
  return taskViewFor(ctx, await requireTask(ctx, id));
}

/** Newest first. */
export async function listTasks(ctx: Ctx, input: ListTasksInput, also?: Sql): Promise<Page<Task>> {
  authorize(ctx, "read");
  const newest = await newestTasks(ctx, TASK_ROW, input, also);
  const rows = await ctx.app.db.list<TaskRow>(withinPageBytes(newest, "result", "error", "openCalls"));
  const page = toPage(rows, input.limit, toTask, (row) => row.position);
  return { ...page, items: await viewFor(ctx, page.items) };
}

/** The query for `columns` of `tasks t`: newest first, with one row more than the limit if there is one. */
export async function newestTasks(ctx: Ctx, columns: Sql, input: ListTasksInput, also?: Sql): Promise<Sql> {
  const { db } = ctx.app;
  const [onlyAgent, ...otherAgents] = agentLimit(ctx.actor) ?? [];
  const common = allOf(
    taskVisibleTo(ctx),
    // Visibility implies this. Said of the task itself, it lets an index skip the other agents' work.
    onlyAgent &&
      (otherAgents.length > 0
        ? sql`t.agent_id = ANY(${[onlyAgent, ...otherAgents]})`
        : equals("t.agent_id", onlyAgent)),
    input.cursor && sql`t.position < ${input.cursor}`,
    also,
  );
  const newest = sql`ORDER BY t.position DESC LIMIT ${input.limit + 1}`;
  const branches = (await filterBranches(db, input)).map(
    (branch) => sql`(SELECT t.* FROM tasks t WHERE ${branch} AND ${common} ${newest})`,
  );
  return sql`SELECT ${columns} FROM (${join(branches, " UNION ALL ")}) t ${newest}`;
}

/** The tasks that a session asked other sessions to do. */
export function askedBy(sessionKey: string): Sql {
  return sql`(t.requester_session_key = ${sessionKey} AND t.requester_session_key <> t.session_key)`;
}

/** The same, for the session and every session beneath it. */
export function askedInTreeOf(sessionKey: string): Sql {
  return sql`(t.requester_session_key <> t.session_key
    AND t.requester_session_key IN (SELECT s.key FROM sessions s WHERE ${inTreesOf("s", [sessionKey])}))`;
}

export async function getTaskDetail(ctx: Ctx, { id }: { id: string }): Promise<TaskDetail> {
  const task = await getTask(ctx, { id });
  const orm = await ctx.app.db.orm();
  const [attempts, children] = await Promise.all([
    orm.taskAttempt.findMany({ where: { taskId: id }, orderBy: { number: "asc" } }),
    selectListedTasks(
      ctx.app.db,
      sql`t.parent_task_id = ${id} AND ${taskVisibleTo(ctx)} ORDER BY t.position LIMIT 200`,
    ),
  ]);
  return {
    task,
    attempts: attempts.map(({ number, gatewayId, startedAt, endedAt, outcome }) => ({
      number,
      gatewayId,
      startedAt: startedAt.toISOString(),
      endedAt: endedAt?.toISOString() ?? null,
      outcome: outcome as TaskAttempt["outcome"],
    })),
    children: await viewFor(ctx, children.map(toTask)),
  };
}

/** The task once it is final, or as it stands when the time is up. */
export async function waitForTask(
  ctx: Ctx,
  { id, timeoutSeconds }: WaitForTaskInput,
  signal?: AbortSignal,
): Promise<Task> {
  authorize(ctx, "read");
  using wakeup = new Wakeup(signal);
  using _changes = ctx.app.bus.on("task", id, ({ status }) => {
    if (isFinal(status)) wakeup.notify();
  });
  using _resyncs = ctx.app.bus.on("resync", null, wakeup.notify);
  let timeIsUp = timeoutSeconds === 0;
  using _timer = setTimeout(() => {
    timeIsUp = true;
    wakeup.notify();
  }, timeoutSeconds * 1000);
  for (;;) {
    const task = await requireTask(ctx, id);
    if (isFinal(task.status) || timeIsUp || signal?.aborted) return taskViewFor(ctx, task);
    await wakeup.next();
  }
}
