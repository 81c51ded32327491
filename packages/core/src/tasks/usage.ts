import {
  type BudgetStatus,
  MusterError,
  PERIODS,
  periodStart,
  type TaskTree,
  type TaskTreesInput,
  type TreeTotals,
  type UsageInput,
  type UsageRow,
} from "@muster/protocol";
import { agentLimit, authorizeKey, viewFor } from "../access/authorize.ts";
import { keyName } from "../access/names.ts";
import { usableAgents } from "../agents/find.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { aliased, allOf, anyOf, type Condition, q, sql } from "../kernel/sql.ts";
import { totalUsageIn } from "../sessions/records.ts";
import { acceptedBetween } from "./filter.ts";
import { taskVisibleTo } from "./read.ts";
import { LISTED_TASKS, toTask } from "./records.ts";
import { spentToday } from "./spend.ts";

const MAX_ROWS = 10_000;
const GROUPS = { agent: "u.agentId", model: "u.model", key: "u.keyId" } as const;

const t = aliased<"tasks", "t">();
const u = aliased<"usageHours", "u">();

/** Usage is kept by the hour, so a period starts and ends on whole hours. */
export async function getUsage(ctx: Ctx, input: UsageInput): Promise<{ items: UsageRow[] }> {
  authorizeKey(ctx, "read");
  const agents = agentLimit(ctx.actor);
  const filter = allOf(
    u("u.hour", ">=", sql<string>`date_trunc('hour', ${sinceOf(input)}::timestamptz)`),
    input.until && u("u.hour", "<", input.until),
    u.and({ "u.agentId": input.agentId }),
    agents && u("u.agentId", "=", anyOf(agents)),
    ownUsageOnly(ctx),
  );
  const items = await ctx.app.db.list(
    q
      .selectFrom("usageHours as u")
      .select([
        u.ref(GROUPS[input.by]).as("name"),
        (input.by === "key" ? keyName(u.ref("u.keyId")) : sql<null>`NULL`).as("keyName"),
        sql<string>`date_trunc(${input.interval}::text, ${u.ref("u.hour")})`.as("at"),
        u.fn.sum<number>("u.calls").as("calls"),
        u.fn.sum<number>("u.failedCalls").as("failedCalls"),
        totalUsageIn("u"),
        u.fn.sum<number>("u.cost").as("cost"),
      ])
      .where(filter)
      .groupBy(["name", "at"])
      .orderBy("at")
      .orderBy("cost", "desc")
      .orderBy("name")
      .limit(MAX_ROWS + 1),
  );
  if (items.length <= MAX_ROWS) return { items };
  throw new MusterError(
    "invalid_request",
    `That is over ${MAX_ROWS} rows. Choose a shorter period or a longer interval.`,
  );
}

/**
 * The most expensive trees, by the work in them that the caller can see and that began in the period. With `agentId`
 * that is the agent's share of each, whoever began it. Work whose root the caller cannot see stands for itself.
 */
export async function listTaskTrees(ctx: Ctx, input: TaskTreesInput): Promise<{ items: TaskTree[] }> {
  authorizeKey(ctx, "read");
  const { db } = ctx.app;
  const counted = allOf(
    await acceptedBetween(db, sinceOf(input), input.until),
    t("t.kind", "<>", sql.lit("tool")),
    t.and({ "t.agentId": input.agentId }),
  );
  const work = q
    .selectFrom("tasks as t")
    .select(["t.id", "t.rootTaskId", "t.cost"])
    .where(counted)
    .where(taskVisibleTo(ctx));
  // Ranked by cost alone, so that the other totals are made only for the trees that are returned.
  const top = await db.list(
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
      .limit(input.limit),
  );
  const ids = top.map(({ rootId }) => rootId);
  const [totals, roots] = await Promise.all([
    treeTotals(ctx, ids, counted),
    db.query(LISTED_TASKS.where("t.id", "=", anyOf(ids))),
  ]);
  const items = ids.flatMap((id) => {
    const [tree, root] = [totals.get(id), roots.find((each) => each.id === id)];
    return tree && root ? { ...tree, root: toTask(root) } : [];
  });
  return viewFor(ctx, { items });
}

/** For each of these tasks: itself and, if nothing started it, all the work beneath it, as far as the caller can see. */
export async function treeTotals(ctx: Ctx, ids: string[], counted?: Condition): Promise<Map<string, TreeTotals>> {
  const totals = await ctx.app.db.list(
    q
      .selectFrom(q.selectFrom("tasks").select("id").where("id", "=", anyOf(ids)).as("top"))
      .crossJoinLateral((eb) =>
        eb
          .selectFrom("tasks as t")
          .select([t.fn.countAll<number>().as("tasks"), totalUsageIn("t"), t.fn.sum<number>("t.cost").as("cost")])
          .where((row) => row.or([row("t.id", "=", row.ref("top.id")), row("t.rootTaskId", "=", row.ref("top.id"))]))
          .where(allOf(counted, taskVisibleTo(ctx)))
          .as("tree"),
      )
      .select("top.id")
      .selectAll("tree"),
  );
  return new Map(totals.map(({ id, ...tree }) => [id, tree]));
}

/** The daily budgets of the caller's agents and, for a key that sees all agents, the fleet's. */
export async function listBudgets(ctx: Ctx): Promise<{ items: BudgetStatus[] }> {
  authorizeKey(ctx, "read");
  const { app, actor } = ctx;
  const budgets = [
    ...(actor.grant.agents ? [] : [{ agentId: null, path: "budget", budget: app.config.current.budget }]),
    ...usableAgents(ctx).map(({ id, budget }) => ({ agentId: id, path: `agents.${id}.budget`, budget })),
  ];
  const items: BudgetStatus[] = [];
  for (const { agentId, path, budget } of actor.grant.sessions ? [] : budgets) {
    for (const [name, unit] of [
      ["dailyUsd", "usd"],
      ["dailyTokens", "tokens"],
    ] as const) {
      const limit = budget[name];
      if (limit !== undefined)
        items.push({
          agentId,
          rule: `${path}.${name}`,
          unit,
          limit,
          usedToday: (await spentToday(app, agentId))[unit],
        });
    }
  }
  return { items };
}

/** A key that is held to some sessions is not told what an agent's others spent. */
function ownUsageOnly({ actor: { grant } }: Ctx<KeyActor>): Condition | null {
  return grant.sessions && u("u.keyId", "=", grant.id);
}

function sinceOf({ since }: { since?: string | undefined }): string {
  return since ?? periodStart(PERIODS.week, Date.now());
}
