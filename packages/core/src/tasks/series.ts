import type { SeriesInput, SeriesPoint } from "@muster/protocol";
import type { AliasedExpression, Expression } from "kysely";
import quickselect from "quickselect";
import { authorizeKey } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { aliased, q, sql } from "../kernel/sql.ts";
import { joined, splitPeriod, TOTALS } from "./hour-totals.ts";

const t = aliased<"tasks", "t">();
const h = aliased<"taskHours", "h">();

/** Has a point for every step, with or without tasks. */
export async function getSeries(ctx: Ctx, input: SeriesInput): Promise<{ items: SeriesPoint[] }> {
  authorizeKey(ctx, "read");
  const { db } = ctx.app;
  const startOf = (step: number): number => Date.parse(input.since) + step * input.stepSeconds * 1000;
  const timeAt = (step: number): string => new Date(startOf(step)).toISOString();
  const steps = Array.from({ length: input.points }, (_, step) => step);
  const period = { since: timeAt(0), until: timeAt(input.points), agentId: input.agentId };
  const { totalled, rest } = await splitPeriod(ctx, period, steps.map(startOf));
  const stepOf = (time: Expression<string>): AliasedExpression<string, "since"> =>
    sql<string>`date_bin(make_interval(secs => ${input.stepSeconds}), ${time}, ${new Date(input.since)})`.as("since");
  const ofHours = q
    .selectFrom("taskHours as h")
    .select([
      stepOf(h.ref("h.hour")),
      h.fn.sum<number>("h.tasks").as("tasks"),
      h.fn.sum<number>("h.failures").as("failures"),
      h.fn.sum<number>("h.cost").as("cost"),
      joined(h.ref("h.durations")).as("durations"),
    ])
    .where(totalled)
    .groupBy("since");
  const ofTasks = q
    .selectFrom("tasks as t")
    .select([stepOf(t.ref("t.createdAt")), ...TOTALS])
    .groupBy("since");
  const rows = await Promise.all([db.list(ofHours), ...rest.map((some) => db.list(ofTasks.where(some)))]);
  const byStart = Map.groupBy(rows.flat(), (row) => row.since);
  const items = steps.map((step): SeriesPoint => {
    const parts = byStart.get(timeAt(step)) ?? [];
    const total = (name: "tasks" | "failures" | "cost"): number => parts.reduce((sum, part) => sum + part[name], 0);
    const durations = doublesIn(Buffer.concat(parts.map((part) => part.durations)));
    return {
      since: timeAt(step),
      until: timeAt(step + 1),
      tasks: total("tasks"),
      failures: total("failures"),
      medianMs: percentile(durations, 0.5),
      p95Ms: percentile(durations, 0.95),
      cost: total("cost"),
    };
  });
  return { items };
}

function doublesIn(bytes: Buffer): Float64Array {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  return new Float64Array(bytes.length / 8).map((_, at) => view.getFloat64(at * 8));
}

/** By nearest rank. It reorders `values`. */
function percentile(values: Float64Array, fraction: number): number | null {
  if (values.length === 0) return null;
  const rank = Math.ceil(values.length * fraction) - 1;
  quickselect(values as unknown as number[], rank);
  return Math.round(values[rank] as number);
}
