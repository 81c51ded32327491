import type { LedgerCounts } from "@muster/protocol";
import type { AliasableExpression } from "kysely";
import { jsonArrayFrom } from "kysely/helpers/postgres";
import { authorizeKey } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { aliased, type Condition, q, sql } from "../kernel/sql.ts";
import { visibleTo } from "../sessions/visibility.ts";
import { BAD_LATELY, NEEDS_ATTENTION } from "./filter.ts";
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
