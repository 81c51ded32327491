import type { AssistantMessage, Usage } from "@muster/protocol";
import type { Budget } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import { aliased, q, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { spendOnTask } from "./ledger.ts";
import { plusUsage, type TaskRow } from "./records.ts";

export const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };
const u = aliased<"tasks" | "usageHours", "u">();
/** Selects `Spent` from tasks or hours under the alias `u`. */
const SPENT = [
  sql<number>`coalesce(sum(${u.ref("u.cost")}), 0)`.as("usd"),
  sql<number>`coalesce(sum(${u.ref("u.inputTokens")} + ${u.ref("u.outputTokens")} + ${u.ref("u.cacheReadTokens")}
    + ${u.ref("u.cacheWriteTokens")}), 0)::bigint`.as("tokens"),
] as const;

export interface Spent {
  usd: number;
  tokens: number;
}

/** Counts a model call against its task, its session and the hour. `inContext`: the call held the session's context. */
export function recordSpend(tx: Tx, task: TaskRow, model: string, reply: AssistantMessage, inContext: boolean): void {
  const { usage = NO_USAGE, cost = 0 } = reply;
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } = usage;
  const contextTokens = inContext ? inputTokens + outputTokens + cacheReadTokens + cacheWriteTokens : 0;
  // Waiting out an outage has a limit of its own.
  const calls = reply.passing === "outage" ? 0 : 1;
  const failedCalls = reply.stopReason === "error" ? 1 : 0;
  const onSession = q
    .updateTable("sessions")
    .set({ ...plusUsage("sessions", usage, cost), ...(contextTokens > 0 && { contextTokens }) })
    .where("key", "=", task.sessionKey);
  tx.write(
    q
      .with("task", () => spendOnTask(task.id, { model, calls, usage, cost }))
      .with("session", () => onSession)
      .insertInto("usageHours")
      .values({
        hour: sql`date_trunc('hour', now())`,
        agentId: task.agentId,
        model,
        keyId: task.keyId ?? "",
        // An hour has several rows, so that connections seldom wait for one another.
        slot: sql`pg_backend_pid() % 32`,
        calls: 1,
        failedCalls,
        inputTokens,
        outputTokens,
        cacheReadTokens,
        cacheWriteTokens,
        cost,
        usageEstimated: usage.estimated ?? false,
      })
      .onConflict((conflict) =>
        conflict.columns(["hour", "agentId", "model", "keyId", "slot"]).doUpdateSet((hour) => ({
          ...plusUsage("usageHours", usage, cost),
          calls: hour("usageHours.calls", "+", 1),
          failedCalls: hour("usageHours.failedCalls", "+", failedCalls),
        })),
      ),
  );
}

/** For one agent, or with null for all. */
export async function spentToday(app: App, agentId: string | null): Promise<Spent> {
  const today = q
    .selectFrom("usageHours as u")
    .select(SPENT)
    .where("u.hour", ">=", sql<string>`date_trunc('day', now())`);
  const [spent] = await app.db.query(agentId === null ? today : today.where("u.agentId", "=", agentId));
  return spent ?? { usd: 0, tokens: 0 };
}

/** Why the task may make no further model call, if a budget is used up. With no budget set this reads nothing. */
export async function exhaustedBudget(app: App, task: TaskRow): Promise<string | null> {
  const { budget, agents } = app.config.current;
  const own = agents.get(task.agentId)?.budget ?? {};
  for (const [path, each, agentId] of [
    ["budget", budget, null],
    [`agents.${task.agentId}.budget`, own, task.agentId],
  ] as const) {
    const reason = limits(each, "daily") && overLimit(path, each, "daily", await spentToday(app, agentId));
    if (reason) return reason;
  }
  const relevant = task.rootTaskId ? [...agents.values()].map((agent) => agent.budget) : [own];
  if (!task.budget && ![budget, ...relevant].some((each) => limits(each, "task"))) return null;

  // A tree is held to the limits of the agent that began it, whichever agent works on it now.
  const rootId = task.rootTaskId ?? task.id;
  const [tree] = await app.db.query(
    q
      .selectFrom("tasks as u")
      .select(SPENT)
      .select(q.selectFrom("tasks").select("agentId").where("id", "=", rootId).as("agentId"))
      .where((row) => row("u.id", "=", rootId).or("u.rootTaskId", "=", rootId)),
  );
  if (!tree) return null;
  const ofAgent = (id: string): string | null =>
    overLimit(`agents.${id}.budget`, agents.get(id)?.budget ?? {}, "task", tree);
  const { usd, tokens } = task.budget ?? {};
  const asked = overLimit(null, { ...(usd && { taskUsd: usd }), ...(tokens && { taskTokens: tokens }) }, "task", tree);
  return (
    asked ?? overLimit("budget", budget, "task", tree) ?? ofAgent(tree.agentId ?? task.agentId) ?? ofAgent(task.agentId)
  );
}

function limits(budget: Budget, span: "daily" | "task"): boolean {
  return (budget[`${span}Usd`] ?? budget[`${span}Tokens`]) !== undefined;
}

/** `path` is the budget's place in the config, or null for one that came with the task. */
function overLimit(path: string | null, budget: Budget, span: "daily" | "task", { usd, tokens }: Spent): string | null {
  const what = span === "daily" ? "Today's budget" : "The task's budget";
  const [maxUsd = Infinity, maxTokens = Infinity] = [budget[`${span}Usd`], budget[`${span}Tokens`]];
  const rule = (unit: string): string => (path ? `${path}.${span}${unit}` : `budget.${unit.toLowerCase()}`);
  // Sums of prices carry rounding errors.
  if (usd >= maxUsd - 1e-9) return `${what} of $${maxUsd} is used up: $${usd.toFixed(4)} spent (${rule("Usd")}).`;
  return tokens >= maxTokens ? `${what} of ${maxTokens} tokens is used up: ${tokens} spent (${rule("Tokens")}).` : null;
}
