import type { LedgerCounts, SeriesInput, SeriesPoint } from "@muster/protocol";
import type { AliasableExpression } from "kysely";
import { jsonArrayFrom } from "kysely/helpers/postgres";
import { authorizeKey } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { aliased, allOf, type Condition, q, sql } from "../kernel/sql.ts";
import { visibleTo } from "../sessions/visibility.ts";
import { acceptedBetween, BAD_LATELY, HAS_FAILED, NEEDS_ATTENTION } from "./filter.ts";
import { taskVisibleTo } from "./read.ts";

const t = aliased<"tasks", "t">();
const COUNT = t.fn.countAll<number>();
const SKIPPED_LATELY = t.and([
  t("t.unapproved", "=", sql.lit("expired")),
  t("t.rootTaskId", "is", null),
  t.not("t.inReplay"),
  t("t.finishedAt", ">", sql<string>`now() - interval '1 day'`),
]);

export async function countLedger(ctx: Ctx): Promise<LedgerCounts> {
  authorizeKey(ctx, "read");
  const tasks = q.selectFrom("tasks as t").where(taskVisibleTo(ctx));
  const count = (which: Condition): AliasableExpression<number> =>
    tasks.select(COUNT.as("count")).where(which).$asScalar();
  const approvals = q
    .selectFrom("approvals as a")
    .innerJoin("sessions as s", "s.key", "a.sessionKey")
    .select(COUNT.as("count"))
    .where("a.status", "=", sql.lit("pending"))
    .where(visibleTo(ctx, "content"))
    .$asScalar();
  const wait = t.ref("t.modelWait", "->>");
  const reasons = t.fn.agg("array_agg", [wait.key("reason")]).orderBy("t.lastProgressAt", "desc");
  const outages = tasks
    .select([
      wait.key("model").$notNull().as("model"),
      COUNT.as("tasks"),
      t.fn.min(wait.key("since").$notNull()).as("since"),
      sql<string>`(${reasons})[1]`.as("reason"),
    ])
    .where("t.modelWait", "is not", null)
    .groupBy(wait.key("model"))
    .orderBy(COUNT, "desc");
  const [counts] = await ctx.app.db.list(
    q.selectNoFrom([
      count(t("t.status", "=", sql.lit("running"))).as("running"),
      count(t("t.status", "=", sql.lit("queued"))).as("queued"),
      count(NEEDS_ATTENTION).as("failures"),
      count(t("t.deliveryStatus", "=", sql.lit("failed"))).as("undelivered"),
      count(BAD_LATELY).as("badReplies"),
      count(SKIPPED_LATELY).as("skipped"),
      approvals.as("approvals"),
      jsonArrayFrom(outages).as("outages"),
    ]),
  );
  if (!counts) throw new Error("The counts came back without a row");
  return counts;
}

/** Has a point for every step, with or without tasks. */
export async function getSeries(ctx: Ctx, input: SeriesInput): Promise<{ items: SeriesPoint[] }> {
  authorizeKey(ctx, "read");
  const { db } = ctx.app;
  const timeAt = (step: number): string =>
    new Date(Date.parse(input.since) + step * input.stepSeconds * 1000).toISOString();
  const filter = allOf(
    await acceptedBetween(db, timeAt(0), timeAt(input.points)),
    t.and({ "t.agentId": input.agentId }),
    t.not("t.inReplay"),
    taskVisibleTo(ctx),
  );
  const stepLength = sql`make_interval(secs => ${input.stepSeconds})`;
  const duration = sql`date_part('epoch', ${t.ref("t.finishedAt")} - ${t.ref("t.createdAt")})`;
  const rows = await db.list(
    q
      .selectFrom("tasks as t")
      .select([
        sql<string>`date_bin(${stepLength}, ${t.ref("t.createdAt")}, ${new Date(input.since)})`.as("since"),
        COUNT.as("tasks"),
        COUNT.filterWhere(HAS_FAILED).as("failures"),
        t.fn.sum<number>("t.cost").as("cost"),
        t.fn
          .agg<number[] | null>("percentile_disc", [sql`ARRAY[0.5, 0.95]`])
          .withinGroupOrderBy(duration)
          .filterWhere("t.status", "=", sql.lit("succeeded"))
          .as("latency"),
      ])
      .where(filter)
      .groupBy("since"),
  );
  const byStart = new Map(rows.map((row) => [row.since, row]));
  const items = Array.from({ length: input.points }, (_, step): SeriesPoint => {
    const { tasks = 0, failures = 0, cost = 0, latency } = byStart.get(timeAt(step)) ?? {};
    const [medianMs = null, p95Ms = null] = latency?.map((seconds) => Math.round(seconds * 1000)) ?? [];
    return { since: timeAt(step), until: timeAt(step + 1), tasks, failures, medianMs, p95Ms, cost };
  });
  return { items };
}
