// What each subject has spent today and this month. A month of rows is too much to sum before each model call, so the
// hours that can no longer change are summed once, and kept.
import type { BudgetPeriod } from "@muster/protocol";
import { type App, perApp } from "../kernel/context.ts";
import { aliased, anyOf, q, sql } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";

const HOUR_MS = 3_600_000;
/** A call counts in the hour in which its transaction began, by the database's clock. */
const SETTLES_MS = 600_000;

export interface Spent {
  usd: number;
  tokens: number;
}

type Totals = Record<BudgetPeriod, Spent>;

interface Settled {
  /** Its totals are for the periods that hold `at`, up to `until`. */
  at: number;
  until: string;
  totals: Map<string, Totals>;
}

const NOTHING: Spent = { usd: 0, tokens: 0 };
const u = aliased<"tasks" | "usageHours", "u">();
/** Of a row of tasks or hours under the alias `u`. */
export const TOKENS = sql<number>`${u.ref("u.inputTokens")} + ${u.ref("u.outputTokens")} + ${u.ref("u.cacheReadTokens")}
  + ${u.ref("u.cacheWriteTokens")}`;

/** The start of the UTC day or month that holds `at`, or of a later one. */
export function startOf(period: BudgetPeriod, at: number, later = 0): string {
  const date = new Date(at);
  const [year, month, day] = [date.getUTCFullYear(), date.getUTCMonth(), date.getUTCDate()];
  return new Date(period === "day" ? Date.UTC(year, month, day + later) : Date.UTC(year, month + later)).toISOString();
}

const stateOf = perApp((): { settled?: Settled; settling?: Promise<void> } => ({}));

/** Brings the kept sums up to date. Never call it in a transaction, since it may wait for another connection. */
export async function settleSpending(app: App, at = Date.now()): Promise<void> {
  const state = stateOf(app);
  const until = new Date(Math.floor((at - SETTLES_MS) / HOUR_MS) * HOUR_MS).toISOString();
  if (state.settled?.until === until) return;
  await (state.settling ??= sum(app.db, at, startOf("month", at), { until })
    .then((totals) => void (state.settled = { at, until, totals }))
    .finally(() => delete state.settling));
}

export async function readSpending(
  app: App,
  reader: Reader,
  subjects: string[],
  at: number,
): Promise<(subject: string, period: BudgetPeriod) => Spent> {
  const { settled } = stateOf(app);
  const holds = (period: BudgetPeriod): boolean => !!settled && startOf(period, settled.at) === startOf(period, at);
  const month = startOf("month", at);
  const recent = await sum(reader, at, settled && settled.until > month ? settled.until : month, { subjects });
  return (subject, period) => {
    const before = (holds(period) && settled?.totals.get(subject)?.[period]) || NOTHING;
    const since = recent.get(subject)?.[period] ?? NOTHING;
    return { usd: before.usd + since.usd, tokens: before.tokens + since.tokens };
  };
}

async function sum(
  reader: Reader,
  at: number,
  since: string,
  { until, subjects }: { until?: string; subjects?: string[] },
): Promise<Map<string, Totals>> {
  const groups = q
    .selectFrom("usageHours as u")
    .select((row) => [
      sql<string[]>`ARRAY['all', 'agent:' || ${row.ref("u.agentId")}, 'key:' || ${row.ref("u.keyId")},
        'person:' || ${row.ref("u.personId")}] || ARRAY(SELECT 'team:' || string_to_table(${row.ref("u.teamIds")}, ','))`.as(
        "subjects",
      ),
      row("u.hour", ">=", startOf("day", at)).as("isToday"),
      row.fn.sum<number>("u.cost").as("usd"),
      row.fn.sum<number>(TOKENS).as("tokens"),
    ])
    .where("u.hour", ">=", since)
    .where("u.hour", "<", until ?? "infinity")
    .groupBy(["u.agentId", "u.keyId", "u.personId", "u.teamIds", "isToday"]);
  const spread = q
    .selectFrom(groups.as("g"))
    .select(({ fn }) => [fn<string>("unnest", ["g.subjects"]).as("subject"), "g.isToday", "g.usd", "g.tokens"]);
  const rows = await reader.query(
    q
      .selectFrom(spread.as("s"))
      .select(({ fn, ref }) => [
        "s.subject",
        "s.isToday",
        fn.sum<number>("s.usd").as("usd"),
        sql<number>`sum(${ref("s.tokens")})::bigint`.as("tokens"),
      ])
      .$if(subjects !== undefined, (all) => all.where("s.subject", "=", anyOf(subjects ?? [])))
      .groupBy(["s.subject", "s.isToday"]),
  );
  const totals = new Map<string, Totals>();
  for (const { subject, isToday, usd, tokens } of rows) {
    const { day = NOTHING, month = NOTHING } = totals.get(subject) ?? {};
    totals.set(subject, {
      day: isToday ? { usd, tokens } : day,
      month: { usd: month.usd + usd, tokens: month.tokens + tokens },
    });
  }
  return totals;
}
