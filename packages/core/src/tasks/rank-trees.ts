// No part of a tree costs more than the whole. So only the trees that are dearest as a whole need to be added up, until
// the last one ranked costs as much as any other could.
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { aliased, allOf, anyOf, type Condition, q, type Select, sql } from "../kernel/sql.ts";
import { type Period, RANKINGS, splitPeriod, TREE, TREES_KEPT, wholeCost } from "./hour-totals.ts";
import { taskVisibleTo } from "./read.ts";

/** A tree that lasts for days heads hundreds of rows, so a second try reads this many. */
const MANY_ROWS = 2000;
/** Sums of the same costs differ by their order. */
const ROUNDING = 1e-9;

const t = aliased<"tasks", "t">();

interface Ranked {
  rootId: string;
  total: number;
}

/** The `limit` dearest trees by their `counted` tasks, which are all in the period. */
export async function rankTrees(
  ctx: Ctx<KeyActor>,
  period: Period,
  counted: Condition,
  limit: number,
): Promise<Ranked[]> {
  const split = await splitPeriod(ctx, period);
  const tries = [
    { count: 2 * limit, rows: 4 * limit },
    { count: 10 * limit, rows: MANY_ROWS },
  ];
  for (const size of tries) {
    const { roots, others } = await dearestWholes(ctx, split, period.agentId, size);
    const among = t.or([t("t.id", "=", anyOf(roots)), t("t.rootTaskId", "=", anyOf(roots))]);
    const top = await addUp(ctx, allOf(counted, among), limit);
    if (others < 0 || (top[limit - 1]?.total ?? -1) + ROUNDING >= others) return top;
  }
  return addUp(ctx, counted, limit);
}

/** Some roots, and the most that a tree of any other can have cost, which is negative if there is no other. */
async function dearestWholes(
  { app: { db } }: Ctx,
  { totalled, rest }: Awaited<ReturnType<typeof splitPeriod>>,
  agentId: string | undefined,
  { count, rows }: { count: number; rows: number },
): Promise<{ roots: string[]; others: number }> {
  const [highest, ids, costs] = RANKINGS[agentId ? "share" : "whole"];
  const ofHours = q
    .selectFrom("taskHours as h")
    .select([`h.${ids} as trees`, `h.${costs} as treeCosts`])
    .where(totalled)
    .orderBy(highest, "desc")
    .limit(rows);
  const ofTasks = (some: Condition): Select<{ root: string; whole: number }> =>
    q
      .selectFrom(
        q
          .selectFrom("tasks as t")
          .select(TREE.as("root"))
          .distinct()
          .where(some)
          .where("t.kind", "<>", sql.lit("tool"))
          .as("tree"),
      )
      .select(({ ref }) => ["root", wholeCost(ref("tree.root"), agentId).as("whole")])
      .orderBy("whole", "desc")
      .limit(count + 1);
  const [hours, ...lists] = await Promise.all([db.list(ofHours), ...rest.map((some) => db.list(ofTasks(some)))]);
  const named = hours.flatMap(({ trees, treeCosts }) => trees.map((root, at) => ({ root, whole: treeCosts[at] ?? 0 })));
  const all = [...named, ...lists.flat()].toSorted((a, b) => b.whole - a.whole);
  const roots = [...new Set(all.map(({ root }) => root))];
  const others = [
    all.find(({ root }) => root === roots[count])?.whole,
    hours[rows - 1]?.treeCosts[0],
    // A full row may have more trees, each as dear as its last.
    ...hours.map(({ treeCosts }) => treeCosts[TREES_KEPT - 1]),
  ];
  return { roots: roots.slice(0, count), others: Math.max(...others.map((cost) => cost ?? -1)) };
}

/** Work whose root the caller cannot see stands for itself. */
function addUp(ctx: Ctx, counted: Condition, limit: number): Promise<Ranked[]> {
  const work = q
    .selectFrom("tasks as t")
    .select(["t.id", "t.rootTaskId", "t.cost"])
    .where(counted)
    .where(taskVisibleTo(ctx));
  return ctx.app.db.list(
    q
      .selectFrom(work.as("work"))
      .select(({ fn, ref, selectFrom }) => {
        const root = selectFrom("tasks as t").select("t.id").whereRef("t.id", "=", "work.rootTaskId");
        const seen = sql<
          string | null
        >`CASE WHEN ${ref("work.rootTaskId")} IS NOT NULL THEN ${root.where(taskVisibleTo(ctx))} END`;
        return [fn.coalesce(seen, "work.id").as("rootId"), fn.sum<number>("work.cost").as("total")];
      })
      .groupBy("rootId")
      .orderBy("total", "desc")
      .orderBy("rootId", "desc")
      .limit(limit),
  );
}
