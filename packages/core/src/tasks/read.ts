import {
  isFinal,
  type ListTasksInput,
  MusterError,
  type Page,
  roleMay,
  type Task,
  type TaskAttempt,
  type TaskDetail,
  type WaitForTaskInput,
} from "@muster/protocol";
import type { SelectQueryBuilder } from "kysely";
import { agentLimit, authorize, viewFor } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { toPage, withinPageBytes } from "../kernel/paging.ts";
import { aliased, allOf, type Condition, q, type RowOf, sql, type Tables } from "../kernel/sql.ts";
import { Wakeup } from "../kernel/wakeup.ts";
import { READ_ONLY } from "../sessions/find.ts";
import { type Access, anyAgent, inTreesOf, visibilityRules, visibleTo } from "../sessions/visibility.ts";
import { filterBranches } from "./filter.ts";
import { LISTED_TASKS, TASK_COLUMNS, type TaskRow, TASKS, toTask } from "./records.ts";

/** A query of `tasks as t`, or of a subquery that has its columns and stands in for it. */
type FromTasks<Row> = SelectQueryBuilder<Tables & { t: RowOf<"tasks"> }, "t", Row>;

const t = aliased<"tasks", "t">();

/** A task is seen by those who see the session that it runs in. It holds no text of an incognito session. */
export function taskVisibleTo(ctx: Ctx, access: Access = "existence"): Condition {
  // Every task has a session, so with no rule to meet there is nothing to look up.
  if (visibilityRules(ctx, "existence").length === 0) return t.lit(true);
  const { actor } = ctx;
  const session = t.selectFrom("sessions as s").select("s.key").whereRef("s.key", "=", "t.sessionKey");
  return allOf(
    t.exists(session.where(visibleTo(ctx, access))),
    // Somebody else can send a message to the session of a runner's task.
    actor.kind === "key" &&
      !roleMay(actor.grant.role, "read") &&
      sql`${t.ref("t.rights")} ->> 'asker' = ${actor.principal.id}`,
  );
}

export async function requireTask(ctx: Ctx, id: string, access: Access = "existence"): Promise<TaskRow> {
  const [task] = await ctx.app.db.query(TASKS.where("t.id", "=", id).where(taskVisibleTo(ctx, access)));
  if (task) return task;
  if (access === "existence") throw new MusterError("not_found", `There is no task "${id}".`);
  await requireTask(ctx, id);
  throw READ_ONLY;
}

export function taskViewFor(ctx: Ctx, row: TaskRow): Promise<Task> {
  return viewFor(ctx, toTask(row));
}

export async function getTask(ctx: Ctx, { id }: { id: string }): Promise<Task> {
  authorize(ctx, "follow");
  return taskViewFor(ctx, await requireTask(ctx, id));
}

/** Newest first. */
export async function listTasks(ctx: Ctx, input: ListTasksInput, also?: Condition): Promise<Page<Task>> {
  authorize(ctx, "follow");
  const newest = (await pageOfTasks(ctx, input, also)).select(TASK_COLUMNS);
  const rows = await ctx.app.db.list(withinPageBytes(newest, "result", "error", "files", "openCalls"));
  const page = toPage(rows, input.limit, toTask, (row) => row.position);
  return { ...page, items: await viewFor(ctx, page.items) };
}

/** In the ledger's order, with one row more than the limit if there is one. The caller selects the columns, from `t`. */
export async function pageOfTasks(
  ctx: Ctx,
  input: ListTasksInput,
  also?: Condition,
  order: "asc" | "desc" = "desc",
): Promise<FromTasks<object>> {
  const agents = agentLimit(ctx.actor);
  const common = allOf(
    taskVisibleTo(ctx),
    // Visibility implies this. Said of the task itself, it lets an index skip the other agents' work.
    agents && t("t.agentId", "=", anyAgent(agents)),
    input.cursor && t("t.position", "<", sql<number>`${input.cursor}`),
    also,
  );
  const first = <Row>(query: FromTasks<Row>): FromTasks<Row> =>
    query.orderBy("t.position", order).limit(input.limit + 1);
  const branches = (await filterBranches(ctx.app.db, input)).map((branch) =>
    first(q.selectFrom("tasks as t").selectAll().where(branch).where(common)),
  );
  return first(q.selectFrom(sql<RowOf<"tasks">>`(${sql.join(branches, sql` UNION ALL `)})`.as("t")));
}

const ASKED_OF_ANOTHER = t("t.requesterSessionKey", "<>", t.ref("t.sessionKey"));

/** The tasks that a session asked other sessions to do. */
export function askedBy(sessionKey: string): Condition {
  return t.and([t("t.requesterSessionKey", "=", sessionKey), ASKED_OF_ANOTHER]);
}

/** The same, for the session and every session beneath it. */
export function askedInTreeOf(sessionKey: string): Condition {
  const tree = q
    .selectFrom("sessions as s")
    .select("s.key")
    .where(inTreesOf("s", [sessionKey]));
  return t.and([ASKED_OF_ANOTHER, t("t.requesterSessionKey", "in", tree)]);
}

export async function getTaskDetail(ctx: Ctx, { id }: { id: string }): Promise<TaskDetail> {
  const task = await getTask(ctx, { id });
  const orm = await ctx.app.db.orm();
  const [attempts, children] = await Promise.all([
    orm.taskAttempt.findMany({ where: { taskId: id }, orderBy: { number: "asc" } }),
    ctx.app.db.query(
      LISTED_TASKS.where("t.parentTaskId", "=", id).where(taskVisibleTo(ctx)).orderBy("t.position").limit(t.lit(200)),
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

/** The one run once it is final, or as it stands when the time is up. A face that waits uses `waitForAnswer`. */
export async function waitForTask(
  ctx: Ctx,
  { id, timeoutSeconds }: Omit<WaitForTaskInput, "tree">,
  signal?: AbortSignal,
): Promise<Task> {
  authorize(ctx, "follow");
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
