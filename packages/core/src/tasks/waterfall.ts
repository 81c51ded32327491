import { type Branch, isFinal, type Step, type Task, type Waterfall } from "@muster/protocol";
import { authorizeKey, viewFor } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { q, type RowOf, type Select, sql } from "../kernel/sql.ts";
import { everyEvent } from "../sessions/history.ts";
import { visibleTo } from "../sessions/visibility.ts";
import { explainFailure } from "./explain-failure.ts";
import { requireTask, taskViewFor, taskVisibleTo } from "./read.ts";
import { LISTED_TASKS, toTask } from "./records.ts";
import { Steps } from "./steps.ts";

const MAX_STEPS = 1000;
const MAX_CHILDREN = 200;
const MOST_EXPENSIVE = 5;
const DETAIL_CHARS = 200;

/** `branch` is the child that a task is, or is beneath. It is null for the task at the top. */
type SubtreeRow = Pick<RowOf<"tasks">, "id" | "cost" | "finishedAt"> & { branch: string | null };

export async function getWaterfall(ctx: Ctx, { id }: { id: string }): Promise<Waterfall> {
  authorizeKey(ctx, "read");
  const { db } = ctx.app;
  const task = await taskViewFor(ctx, await requireTask(ctx, id));
  const seen = q.selectFrom(subtree(ctx, id).as("seen"));
  // A row of totals for each child, and by `ROLLUP` one of everything, which stands for this task.
  const totals = seen
    .select(({ fn, ref, val }) => [
      fn.coalesce("branch", val(id)).as("id"),
      fn.countAll<number>().as("tasks"),
      fn.sum<number>("cost").as("totalCost"),
      sql<string | null>`CASE WHEN every(${ref("finishedAt")} IS NOT NULL) THEN ${fn.max("finishedAt")} END`.as(
        "endedAt",
      ),
    ])
    .groupBy((eb) => sql`ROLLUP (${eb.ref("branch")})`)
    .having((eb) => eb.or([eb("branch", "is not", null), eb(sql`grouping(${eb.ref("branch")})`, "=", eb.lit(1))]));
  const branches = await db.query(
    LISTED_TASKS.innerJoin(totals.as("b"), "b.id", "t.id")
      .select(["b.tasks", "b.totalCost", "b.endedAt"])
      .where(taskVisibleTo(ctx))
      .orderBy("t.position")
      .limit(MAX_CHILDREN + 2),
  );
  const top = seen.select("id").where("cost", ">", sql.lit(0)).orderBy("cost", "desc").limit(MOST_EXPENSIVE);
  const mostExpensive = await db.query(
    LISTED_TASKS.innerJoin(top.as("top"), "top.id", "t.id").orderBy("t.cost", "desc").orderBy("t.position"),
  );
  const [whole, ...children] = branches.map((row): Branch => ({
    tasks: row.tasks,
    cost: row.totalCost,
    endedAt: row.endedAt,
    task: toTask(row),
  })) as [Branch, ...Branch[]];
  const steps = task.kind === "tool" ? undefined : await readSteps(ctx, task);
  const list = steps?.list ?? directCall(task);
  return {
    ...whole,
    task,
    steps: list.slice(0, MAX_STEPS),
    children: await viewFor(ctx, children.slice(0, MAX_CHILDREN)),
    truncated: list.length > MAX_STEPS || children.length > MAX_CHILDREN,
    dearest: await viewFor(ctx, mostExpensive.map(toTask)),
    explanation: explainFailure(task, list, steps?.refusal),
  };
}

/** The task and the work beneath it, as far as the caller can see them. */
function subtree(ctx: Ctx, id: string): Select<SubtreeRow> {
  return q
    .withRecursive("beneath(id, branch)", (db) =>
      db
        .selectFrom("tasks")
        .select(["id", sql<string | null>`NULL::text COLLATE "C"`.as("branch")])
        .where("id", "=", id)
        .unionAll(
          db
            .selectFrom("beneath as b")
            .innerJoin("tasks as c", "c.parentTaskId", "b.id")
            .select((eb) => ["c.id", eb.fn.coalesce("b.branch", "c.id").as("branch")]),
        ),
    )
    .selectFrom("beneath")
    .innerJoin("tasks as t", "t.id", "beneath.id")
    .select(["t.id", "beneath.branch", "t.cost", "t.finishedAt"])
    .where(taskVisibleTo(ctx));
}

/** Undefined if the caller may know of the session but not read it. */
async function readSteps(ctx: Ctx, task: Task): Promise<Steps | undefined> {
  const { db } = ctx.app;
  const [range] = await db.query(
    q
      .selectFrom("tasks as t")
      .innerJoin("sessions as s", "s.key", "t.sessionKey")
      .select(["t.afterSeq", "s.resetSeq"])
      .where("t.id", "=", task.id)
      .where(visibleTo(ctx, "content")),
  );
  if (!range) return undefined;
  const steps = new Steps(task, ctx.app.toolNames, (value, seq) => {
    // The history hides what came before a reset.
    const seen = seq > range.resetSeq ? value : "";
    return (typeof seen === "string" ? seen : JSON.stringify(seen)).slice(0, DETAIL_CHARS).toWellFormed();
  });
  for await (const events of everyEvent(db, task.sessionKey, range.afterSeq)) {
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
