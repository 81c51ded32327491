import {
  type BudgetStatus,
  MusterError,
  type TaskTree,
  type TaskTreesInput,
  type UsageInput,
  type UsageRow,
} from "@muster/protocol";
import { agentLimit, authorizeKey, viewFor } from "../access/authorize.ts";
import { usableAgents } from "../agents/find.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { allOf, equals, raw, sql, type Sql } from "../kernel/sql.ts";
import { acceptedBetween } from "./filter.ts";
import { taskVisibleTo } from "./read.ts";
import { selectListedTasks, toTask } from "./records.ts";
import { spentToday } from "./spend.ts";

const WEEK_MS = 7 * 24 * 3600 * 1000;
const MAX_ROWS = 10_000;
const GROUPS = { agent: "agent_id", model: "model", key: "key_id" };
const TOTALS =
  raw(`json_strip_nulls(json_build_object('inputTokens', sum(input_tokens), 'outputTokens', sum(output_tokens),
  'cacheReadTokens', sum(cache_read_tokens), 'cacheWriteTokens', sum(cache_write_tokens),
  'estimated', nullif(bool_or(usage_estimated), false))) AS usage, sum(cost) AS cost`);

/** Usage is kept by the hour, so a period starts and ends on whole hours. */
export async function getUsage(ctx: Ctx, input: UsageInput): Promise<{ items: UsageRow[] }> {
  authorizeKey(ctx, "read");
  const agents = agentLimit(ctx.actor);
  const filter = allOf(
    sql`hour >= date_trunc('hour', ${sinceOf(input)}::timestamptz)`,
    input.until && sql`hour < ${input.until}`,
    equals("agent_id", input.agentId),
    agents && sql`agent_id = ANY(${agents})`,
    ownUsageOnly(ctx),
  );
  const items = await ctx.app.db.list<UsageRow>(sql`
    SELECT ${raw(GROUPS[input.by])} AS name, date_trunc(${input.interval}::text, hour) AS at, sum(calls) AS calls,
      sum(failed_calls) AS "failedCalls", ${TOTALS}
    FROM usage_hours WHERE ${filter} GROUP BY 1, 2 ORDER BY at, cost DESC, name LIMIT ${MAX_ROWS + 1}`);
  if (items.length <= MAX_ROWS) return { items };
  throw new MusterError(
    "invalid_request",
    `That is over ${MAX_ROWS} rows. Choose a shorter period or a longer interval.`,
  );
}

/** The dearest trees, by the work in them that the caller can see and that began in the period. */
export async function listTaskTrees(ctx: Ctx, input: TaskTreesInput): Promise<{ items: TaskTree[] }> {
  authorizeKey(ctx, "read");
  const counted = allOf(
    await acceptedBetween(ctx.app.db, sinceOf(input), input.until),
    sql`t.kind <> 'tool'`,
    taskVisibleTo(ctx),
  );
  // Ranked by cost alone, so that the other totals are made only for the trees that are returned.
  const totals = await ctx.app.db.list<Omit<TaskTree, "root"> & { id: string }>(sql`
    SELECT top.id, tree.* FROM (
      SELECT ranked.id FROM (
        SELECT coalesce(root_task_id, id) AS id, sum(cost) AS cost FROM tasks t WHERE ${counted} GROUP BY 1
        ORDER BY cost DESC, 1 DESC
      ) ranked JOIN tasks t USING (id) WHERE ${allOf(taskVisibleTo(ctx), equals("t.agent_id", input.agentId))}
      ORDER BY ranked.cost DESC, ranked.id DESC LIMIT ${input.limit}
    ) top, LATERAL (
      SELECT count(*) AS tasks, ${TOTALS} FROM tasks t WHERE (t.id = top.id OR t.root_task_id = top.id) AND ${counted}
    ) tree ORDER BY tree.cost DESC, top.id DESC`);
  const roots = await selectListedTasks(ctx.app.db, sql`t.id = ANY(${totals.map((tree) => tree.id)})`);
  const items = totals.flatMap(({ id, ...tree }) =>
    roots.filter((root) => root.id === id).map((root) => ({ ...tree, root: toTask(root) })),
  );
  return viewFor(ctx, { items });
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
function ownUsageOnly({ actor: { grant } }: Ctx<KeyActor>): Sql | null {
  return grant.sessions && sql`key_id = ${grant.id}`;
}

function sinceOf({ since }: { since?: string | undefined }): string {
  return since ?? new Date(Date.now() - WEEK_MS).toISOString();
}
