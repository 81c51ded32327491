import {
  agentsFor,
  MusterError,
  PERIODS,
  periodStart,
  type TaskTree,
  type TaskTreesInput,
  type TreeTotals,
  type UsageInput,
  type UsageRow,
} from "@muster/protocol";
import type { Expression } from "kysely";
import { authorizeKey, viewFor } from "../access/authorize.ts";
import { keyName } from "../access/names.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { aliased, allOf, anyOf, type Condition, q, sql } from "../kernel/sql.ts";
import { totalUsageIn } from "../sessions/records.ts";
import { acceptedBetween } from "./filter.ts";
import { rankTrees } from "./rank-trees.ts";
import { taskVisibleTo } from "./read.ts";
import { LISTED_TASKS, toTask } from "./records.ts";

const MAX_ROWS = 10_000;

const t = aliased<"tasks", "t">();
const u = aliased<"usageHours", "u">();

/** Work that belongs to several teams counts for each, and work that belongs to none has the name "". */
const GROUPS = {
  agent: u.ref("u.agentId"),
  model: u.ref("u.model"),
  key: u.ref("u.keyId"),
  person: u.ref("u.personId"),
  team: sql<string>`unnest(coalesce(string_to_array(nullif(${u.ref("u.teamIds")}, ''), ','), '{""}'))`,
};

function labelOf(by: UsageInput["by"], id: Expression<string>): Expression<string | null> {
  if (by === "key") return keyName(id);
  if (by !== "person" && by !== "team") return sql<null>`NULL`;
  return q
    .selectFrom(by === "person" ? "people" : "teams")
    .select("name")
    .where("id", "=", id)
    .$asScalar();
}

/** Usage is kept by the hour, so a period starts and ends on whole hours. */
export async function getUsage(ctx: Ctx, input: UsageInput): Promise<{ items: UsageRow[] }> {
  authorizeKey(ctx, "read");
  const filter = allOf(
    u("u.hour", ">=", sql<string>`date_trunc('hour', ${sinceOf(input)}::timestamptz)`),
    input.until && u("u.hour", "<", input.until),
    u.and({ "u.agentId": input.agentId, "u.inReplay": input.replays ?? false }),
    usageVisibleTo(ctx),
  );
  const totals = q
    .selectFrom("usageHours as u")
    .select([
      sql<string>`${GROUPS[input.by]}`.as("name"),
      sql<string>`date_trunc(${input.interval}::text, ${u.ref("u.hour")})`.as("at"),
      u.fn.sum<number>("u.calls").as("calls"),
      u.fn.sum<number>("u.failedCalls").as("failedCalls"),
      totalUsageIn("u"),
      u.fn.sum<number>("u.cost").as("cost"),
    ])
    .where(filter)
    .groupBy(["name", "at"]);
  const items = await ctx.app.db.list(
    q
      .selectFrom(totals.as("total"))
      .selectAll()
      .select(({ ref }) => sql<string | null>`${labelOf(input.by, ref("total.name"))}`.as("label"))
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
  const period = { since: sinceOf(input), until: input.until, agentId: input.agentId };
  const counted = allOf(
    await acceptedBetween(db, period.since, period.until),
    t("t.kind", "<>", sql.lit("tool")),
    t.not("t.inReplay"),
    t.and({ "t.agentId": input.agentId }),
  );
  const top = await rankTrees(ctx, period, counted, input.limit);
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

/** All of an agent's usage is for those who oversee it. Anyone else, and a key that is held to some sessions, gets their own. */
function usageVisibleTo({ actor: { grant } }: Ctx<KeyActor>): Condition {
  const overseen = grant.sessions ? [] : agentsFor(grant, "oversee");
  const own = grant.person && !grant.sessions ? u("u.personId", "=", grant.person.id) : u("u.keyId", "=", grant.id);
  // A person's own work stays theirs on an agent that they have lost, unless their key was made for some agents only.
  const agents = grant.id === grant.person?.id ? null : grant.agents;
  return allOf(
    agents && u("u.agentId", "=", anyOf(agents)),
    overseen && u.or([own, u("u.agentId", "=", anyOf(overseen))]),
  );
}

function sinceOf({ since }: { since?: string | undefined }): string {
  return since ?? periodStart(PERIODS.week, Date.now());
}
