// The budgets for a day or a month: the config's, for agents, and the stored ones, for people, keys and teams.
import {
  type BudgetStatus,
  EACH_PERSON,
  formatAmount,
  isNearlySpent,
  isSpent,
  PERIOD_LIMITS,
  type PeriodLimits,
} from "@muster/protocol";
import type { App } from "../kernel/context.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import { notify } from "../notifications/record.ts";
import { type Payers, personOf, teamsOf } from "./payers.ts";
import { readSpending, startOf } from "./period-spend.ts";
import type { TaskRow } from "./records.ts";

/** One limit, before its spending is read. */
export type Limit = Omit<BudgetStatus, "used" | "usedToday" | "resetsAt">;

/** `subject` is `all`, `agent:<id>`, `person:<id>`, `key:<id>` or `team:<id>`. A person's own limits go over each person's. */
export function limitsOf(app: App, { budgets, people, teams }: Payers, subject: string): Limit[] {
  const { budget, agents } = app.config.current;
  const [kind = "", id = ""] = subject.split(":");
  const stored = budgets.get(subject);
  const of = (limits: PeriodLimits | undefined, path: string, holder: string): Limit[] =>
    PERIOD_LIMITS.flatMap(({ key, period, unit }) => {
      const limit = limits?.[key];
      const agentId = kind === "agent" ? id : null;
      return limit === undefined ? [] : { subject, holder, agentId, rule: `${path}.${key}`, period, unit, limit };
    });
  if (kind === "all") return of(budget, "budget", "all agents");
  if (kind === "agent") return of(agents.get(id)?.budget, `agents.${id}.budget`, `agent ${id}`);
  if (kind === "key") return of(stored?.limits, "budget.key", `the key ${stored?.name}`);
  if (kind === "person")
    return of(
      { ...budgets.get(EACH_PERSON)?.limits, ...stored?.limits },
      "budget.person",
      people.get(id) ?? "someone who has left",
    );
  const team = teams.find((each) => each.id === id);
  return team ? of(stored?.limits, "budget.team", `the team ${team.name}`) : [];
}

/** The narrowest first, since that is the one which its asker can do something about. */
export function limitsOn(app: App, payers: Payers, task: TaskRow): Limit[] {
  const personId = personOf(task);
  const subjects = [
    ...(task.keyId ? [`key:${task.keyId}`] : []),
    ...(personId ? [`person:${personId}`] : []),
    ...teamsOf(payers, task).map((id) => `team:${id}`),
    `agent:${task.agentId}`,
    "all",
  ];
  return subjects.flatMap((subject) => limitsOf(app, payers, subject));
}

export async function withSpending(app: App, reader: Reader, limits: Limit[]): Promise<BudgetStatus[]> {
  if (limits.length === 0) return [];
  const at = Date.now();
  const subjects = limits.map(({ subject }) => subject);
  const spent = await readSpending(app, reader, subjects, at);
  return limits.map((limit) => ({
    ...limit,
    used: spent(limit.subject, limit.period)[limit.unit],
    usedToday: spent(limit.subject, "day")[limit.unit],
    resetsAt: startOf(limit.period, at, 1),
  }));
}

export function describeReset({ resetsAt }: BudgetStatus): string {
  return `It resets on ${resetsAt.slice(0, 10)} at 00:00 UTC`;
}

export function describeBudget(budget: BudgetStatus): string {
  const { period, unit, limit, used, holder, rule } = budget;
  const what = `${period === "day" ? "Today's" : "This month's"} budget of ${formatAmount(unit, limit)} for ${holder}`;
  const spent = unit === "usd" ? `$${used.toFixed(4)}` : used;
  return `${what} is ${isSpent(budget) ? "used up" : "nearly used up"}: ${spent} spent. ${describeReset(budget)} (${rule}).`;
}

/** Whether `describeBudget` wrote this error. */
export function isBudgetError(error: string | null): boolean {
  return /^(Today's|This month's) budget of /.test(error ?? "");
}

/** Each level is told of once in a period, and again if the limit is changed. */
export function notifyOfBudgets(app: App, tx: Tx, task: TaskRow, teams: string[], budgets: BudgetStatus[]): void {
  for (const budget of budgets.filter(isNearlySpent)) {
    const { subject, rule, limit, resetsAt } = budget;
    // One call can take a budget past both levels, and a rule may want only the first.
    for (const type of ["budget.nearly_spent", ...(isSpent(budget) ? ["budget.spent" as const] : [])] as const) {
      notify(app, tx, {
        type,
        taskId: task.id,
        agents: subject === "all" ? [] : [task.agentId],
        teams: subject === "all" ? [] : teams.filter((id) => !subject.startsWith("team:") || subject === `team:${id}`),
        once: `${type} ${subject} ${rule} ${limit} ${resetsAt}`,
        headline: describeBudget(budget),
        data: budget,
      });
    }
  }
}
