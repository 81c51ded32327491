import type { LedgerCounts, SeriesInput, SeriesPoint } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { allOf, equals, sql, type Sql } from "../kernel/sql.ts";
import { visibleTo } from "../sessions/visibility.ts";
import { acceptedBetween, HAS_FAILED, NEEDS_ATTENTION } from "./filter.ts";
import { taskVisibleTo } from "./read.ts";

export async function countLedger(ctx: Ctx): Promise<LedgerCounts> {
  authorizeKey(ctx, "read");
  const count = (which: Sql): Sql => sql`(SELECT count(*) FROM tasks t WHERE ${which} AND ${taskVisibleTo(ctx)})`;
  const [counts] = await ctx.app.db.list<LedgerCounts>(sql`
    SELECT ${count(sql`t.status = 'running'`)} AS running, ${count(sql`t.status = 'queued'`)} AS queued,
      ${count(NEEDS_ATTENTION)} AS failures, ${count(sql`t.delivery_status = 'failed'`)} AS undelivered,
      (SELECT count(*) FROM approvals a JOIN sessions s ON s.key = a.session_key
        WHERE a.status = 'pending' AND ${visibleTo(ctx, "content")}) AS approvals,
      to_json(ARRAY(
        SELECT json_build_object('model', t.model_wait ->> 'model', 'tasks', count(*), 'since', min(t.model_wait ->> 'since'),
          'reason', (array_agg(t.model_wait ->> 'reason' ORDER BY t.last_progress_at DESC))[1])
        FROM tasks t WHERE t.model_wait IS NOT NULL AND ${taskVisibleTo(ctx)}
        GROUP BY t.model_wait ->> 'model' ORDER BY count(*) DESC)) AS outages`);
  return counts as LedgerCounts;
}

/** Has a point for every step, with or without tasks. */
export async function getSeries(ctx: Ctx, input: SeriesInput): Promise<{ items: SeriesPoint[] }> {
  authorizeKey(ctx, "read");
  const { db } = ctx.app;
  const timeAt = (step: number): string =>
    new Date(Date.parse(input.since) + step * input.stepSeconds * 1000).toISOString();
  const filter = allOf(
    await acceptedBetween(db, timeAt(0), timeAt(input.points)),
    equals("t.agent_id", input.agentId),
    taskVisibleTo(ctx),
  );
  type Row = Pick<SeriesPoint, "since" | "tasks" | "failures" | "cost"> & { latency: [number, number] | null };
  const rows = await db.list<Row>(sql`
    SELECT date_bin(make_interval(secs => ${input.stepSeconds}), t.created_at, ${new Date(input.since)}) AS since,
      count(*) AS tasks, count(*) FILTER (WHERE ${HAS_FAILED}) AS failures, sum(t.cost) AS cost,
      percentile_disc(ARRAY[0.5, 0.95]) WITHIN GROUP (ORDER BY date_part('epoch', t.finished_at - t.created_at))
        FILTER (WHERE t.status = 'succeeded') AS latency
    FROM tasks t WHERE ${filter} GROUP BY 1`);
  const byStart = new Map(rows.map((row) => [row.since, row]));
  const items = Array.from({ length: input.points }, (_, step): SeriesPoint => {
    const { tasks = 0, failures = 0, cost = 0, latency } = byStart.get(timeAt(step)) ?? {};
    const [medianMs = null, p95Ms = null] = latency?.map((seconds) => Math.round(seconds * 1000)) ?? [];
    return { since: timeAt(step), until: timeAt(step + 1), tasks, failures, medianMs, p95Ms, cost };
  });
  return { items };
}
