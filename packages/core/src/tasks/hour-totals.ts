// Past hours of the ledger are totalled ahead, so that a report reads few tasks. An hour that has changed since is read
// from its tasks until it is totalled again.
import type { AliasedExpression, Expression, RawBuilder } from "kysely";
import { type App, type Ctx, type KeyActor, SYSTEM } from "../kernel/context.ts";
import {
  advisoryLock,
  aliased,
  allOf,
  anyOf,
  type Condition,
  jsonListOf,
  q,
  secondsFromNow,
  sql,
  type Statement,
} from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import { seesAllLike, seesSomeByName, STANDING, visibleTo } from "../sessions/visibility.ts";
import { acceptedBetween, HAS_FAILED } from "./filter.ts";
import { taskVisibleTo } from "./read.ts";

const HOUR_MS = 3_600_000;
/** How many of its dearest trees a row names. */
export const TREES_KEPT = 32;
/** The triggers note changes to tasks that are four minutes old. The fifth lets an earlier change commit. */
const SETTLED_SECONDS = 300;

const t = aliased<"tasks", "t">();
const h = aliased<"taskHours", "h">();

export interface Period {
  since: string;
  until?: string | undefined;
  agentId?: string | undefined;
}

export const TREE = t.fn.coalesce("t.rootTaskId", "t.id");

const SUMS = ["tasks", "failures", "cost"] as const;
const DURATION_MS = sql`date_part('epoch', ${t.ref("t.finishedAt")} - ${t.ref("t.createdAt")}) * 1000`;

/** Of a group of `tasks as t`, as a row of `taskHours` has them. */
export const TOTALS = [
  t.fn.countAll<number>().as("tasks"),
  t.fn.countAll<number>().filterWhere(HAS_FAILED).as("failures"),
  t.fn.sum<number>("t.cost").as("cost"),
  joined(sql`CASE WHEN ${t("t.status", "=", sql.lit("succeeded"))} THEN float8send(${DURATION_MS}) END`).as(
    "durations",
  ),
] as const;

/** The bytes of a group, one value after another. */
export function joined(bytes: Expression<unknown>): RawBuilder<Buffer> {
  return sql`coalesce(string_agg(${bytes}, ''), '')`;
}

/** What a tree has cost, or one agent's share of it, whenever its work began and whoever sees it. */
export function wholeCost(root: Expression<string>, agentId?: string | Expression<string>): RawBuilder<number> {
  // As a filter of the sum, so that Postgres does not think of reading by agent.
  const all = aliased<"tasks", "tasks">().fn.sum<number>("cost");
  const costs = q.selectFrom("tasks").select((agentId ? all.filterWhere("agentId", "=", agentId) : all).as("cost"));
  return sql`coalesce(${costs.where("id", "=", root)}, 0) + coalesce(${costs.where("rootTaskId", "=", root)}, 0)`;
}

/** The columns of a row's two rankings: its highest cost, its roots and their costs. */
export const RANKINGS = {
  whole: ["dearest", "trees", "treeCosts"],
  share: ["dearestShare", "shares", "shareCosts"],
} as const;

const timeOf = (ms: number): string => new Date(ms).toISOString();

/** Every hour before `end` is totalled, and those in `changed` are out of date. */
async function readProgress(reader: Reader): Promise<{ end: number; changed: number[] }> {
  const [row] = await reader.query(
    q.selectNoFrom([
      q.selectFrom("taskHours").select("hour").orderBy("hour", "desc").limit(sql.lit(1)).as("latest"),
      jsonListOf(q.selectFrom("changedHours").select("hour as item").distinct()).as("changed"),
    ]),
  );
  const end = row?.latest ? Date.parse(row.latest) + HOUR_MS : 0;
  return { end, changed: (row?.changed ?? []).map((hour) => Date.parse(hour)).filter((hour) => hour < end) };
}

/**
 * Splits the work that the caller sees in a period, replays aside, into rows of `taskHours as h` and the `rest`, which are
 * conditions on `tasks as t` that do not overlap. No row that is given spans one of the `cuts`.
 */
export async function splitPeriod(
  ctx: Ctx<KeyActor>,
  { since, until, agentId }: Period,
  cuts: number[] = [],
): Promise<{ totalled: Condition; rest: Condition[] }> {
  const { db } = ctx.app;
  const { end, changed } = await readProgress(db);
  const [start, stop] = [Date.parse(since), until ? Date.parse(until) : Infinity];
  const first = Math.ceil(start / HOUR_MS) * HOUR_MS;
  const last = Math.min(end, Math.floor(stop / HOUR_MS) * HOUR_MS);
  const own = allOf(t.and({ "t.agentId": agentId }), t.not("t.inReplay"));
  const between = async ([from, to]: [number, number]): Promise<Condition> =>
    allOf(await acceptedBetween(db, timeOf(from), to < Infinity ? timeOf(to) : undefined), own);
  if (first >= last) return { totalled: h.lit(false), rest: [allOf(await between([start, stop]), taskVisibleTo(ctx))] };

  const cut = cuts.filter((time) => time % HOUR_MS !== 0).map((time) => Math.floor(time / HOUR_MS) * HOUR_MS);
  const skipped = [...new Set([...changed, ...cut])]
    .filter((hour) => hour >= first && hour < last)
    .toSorted((a, b) => a - b);
  const gaps = merged([[start, first], ...skipped.map((hour): Span => [hour, hour + HOUR_MS]), [last, stop]]);
  const isTotalled = (hour: Expression<string>): Condition =>
    allOf(h(hour, ">=", timeOf(first)), h(hour, "<", timeOf(last)), h.not(h(hour, "=", anyOf(skipped.map(timeOf)))));
  const rest: Condition[] = [];
  if (gaps.length > 0) rest.push(allOf(t.or(await Promise.all(gaps.map(between))), taskVisibleTo(ctx)));
  if (seesSomeByName(ctx)) {
    const named = q
      .selectFrom("sessions as s")
      .select("s.key")
      .where(visibleTo(ctx, "existence"))
      .where((s) => s.not(seesAllLike(ctx, "s")));
    rest.push(allOf(t("t.sessionKey", "=", sql<string>`ANY(ARRAY${named})`), isTotalled(hourOfTask()), own));
  }
  return { totalled: allOf(isTotalled(h.ref("h.hour")), h.and({ "h.agentId": agentId }), seesAllLike(ctx, "h")), rest };
}

type Span = [from: number, to: number];

/** Joins the spans that touch, and drops the empty ones. They come in order. */
function merged(spans: Span[]): Span[] {
  const result: Span[] = [];
  for (const [from, to] of spans) {
    const before = result.at(-1);
    if (before?.[1] === from) before[1] = to;
    else if (from < to) result.push([from, to]);
  }
  return result;
}

function hourOfTask(): RawBuilder<string> {
  return sql`hour_of(${t.ref("t.createdAt")})`;
}

/** Totals the hours that have passed, and then those that have changed. */
export async function totalHours(app: App, stop?: AbortSignal): Promise<void> {
  // One hour to a transaction, so that none is long.
  const total = (choose: (tx: Reader) => Promise<Span | null>): Promise<boolean> =>
    app.db.transaction(SYSTEM, async (tx) => {
      tx.write(advisoryLock("task hours"));
      const span = await choose(tx);
      if (!span) return false;
      const [from, to] = [timeOf(span[0]), timeOf(span[1])];
      const tasks = allOf(await acceptedBetween(tx, from, to), t.not("t.inReplay"));
      // The notes go first: a change that the totals miss then still has its note.
      for (const table of ["changedHours", "taskHours"] as const)
        tx.write(q.deleteFrom(table).where("hour", ">=", from).where("hour", "<", to));
      tx.write(insertTotals(tasks));
      return true;
    });
  while (!stop?.aborted && (await total(nextSpan)));
  for (const hour of (await readProgress(app.db)).changed) {
    if (stop?.aborted) return;
    await total(async (tx) => ((await readProgress(tx)).changed.includes(hour) ? [hour, hour + HOUR_MS] : null));
  }
}

/** From the end of the totals to the end of the next hour that has a task, if that hour has settled. */
async function nextSpan(reader: Reader): Promise<Span | null> {
  const { end } = await readProgress(reader);
  const [next] = await reader.query(
    q
      .selectFrom("tasks as t")
      .select(hourOfTask().as("hour"))
      .select(t(hourOfTask(), "<", secondsFromNow(-SETTLED_SECONDS - HOUR_MS / 1000)).as("settled"))
      .where(allOf(await acceptedBetween(reader, timeOf(end)), t.not("t.inReplay")))
      .orderBy("t.position")
      .limit(sql.lit(1)),
  );
  return next?.settled ? [end, Date.parse(next.hour) + HOUR_MS] : null;
}

function insertTotals(tasks: Condition): Statement {
  const group = ["hour", ...STANDING] as const;
  const standing = STANDING.map((name) => `s.${name}` as const);
  const byTree = q
    .selectFrom("tasks as t")
    .innerJoin("sessions as s", "s.key", "t.sessionKey")
    .select([hourOfTask().as("hour"), ...standing, TREE.as("tree"), ...TOTALS])
    .select(t.fn.agg<boolean>("bool_or", [t("t.kind", "<>", sql.lit("tool"))]).as("ranked"))
    .where(tasks)
    .groupBy(["hour", ...standing, "tree"]);
  const priced = q
    .selectFrom(byTree.as("part"))
    .selectAll()
    .select(({ ref }) => [
      wholeCost(ref("part.tree")).as("whole"),
      wholeCost(ref("part.tree"), ref("part.agentId")).as("share"),
    ])
    .offset(sql.lit(0));
  const totals = q
    .selectFrom(priced.as("priced"))
    .select(group)
    .select(({ fn, ref }) => {
      const ranking = (cost: keyof typeof RANKINGS): AliasedExpression<unknown, string>[] => {
        const first = (column: "tree" | typeof cost): RawBuilder<unknown> => {
          const all = fn.agg("array_agg", [column]).orderBy(cost, "desc").orderBy("tree", "desc");
          return sql`coalesce((${all.filterWhere(ref("ranked"))})[1:${sql.lit(TREES_KEPT)}], '{}')`;
        };
        const [highest, roots, costs] = RANKINGS[cost];
        const most = sql`coalesce(${fn.max(cost).filterWhere(ref("ranked"))}, -1)`;
        return [most.as(highest), first("tree").as(roots), first(cost).as(costs)];
      };
      const sums = SUMS.map((name) => fn.sum(name).as(name));
      return [...sums, joined(ref("durations")).as("durations"), ...ranking("whole"), ...ranking("share")];
    })
    .groupBy(group);
  return q
    .insertInto("taskHours")
    .columns([...group, ...SUMS, "durations", ...RANKINGS.whole, ...RANKINGS.share])
    .expression(totals);
}
