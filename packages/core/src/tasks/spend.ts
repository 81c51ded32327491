import { type AssistantMessage, isSpent, type Usage } from "@muster/protocol";
import type { Budget } from "../kernel/config.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { q, type RowOf, sql } from "../kernel/sql.ts";
import { type Given, template } from "../kernel/template.ts";
import type { Tx } from "../kernel/transaction.ts";
import { isWanted } from "../notifications/record.ts";
import { describeBudget, describeReset, limitsOn, notifyOfBudgets, withSpending } from "./budgets.ts";
import { spendOnTask, type TaskSpend } from "./ledger.ts";
import { payersOf, personOf, teamsOf } from "./payers.ts";
import { settleSpending, type Spent, TOKENS } from "./period-spend.ts";
import { plusUsage, type Prompted, type TaskRow } from "./records.ts";

export const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };
const BUDGET_EVENTS = ["budget.nearly_spent", "budget.spent"] as const;

interface Spend extends TaskSpend, Pick<RowOf<"usageHours">, (typeof HOUR_KEY)[number] | "failedCalls"> {
  sessionKey: string;
  contextTokens: number | null;
}

const HOUR_KEY = ["agentId", "model", "keyId", "personId", "teamIds", "inReplay"] as const;

const SPEND = template((given: Given<Spend>) => {
  const { taskId: _id, modelCalls: _calls, version: _version, promptLine: _line, ...rest } = given;
  const { sessionKey, contextTokens, ...ofHour } = rest;
  const onSession = q
    .updateTable("sessions")
    .set((row) => ({ ...plusUsage("sessions", given), contextTokens: row.fn.coalesce(contextTokens, "contextTokens") }))
    .where("key", "=", sessionKey);
  return q
    .with("task", () => spendOnTask(given))
    .with("session", () => onSession)
    .insertInto("usageHours")
    .values({
      ...ofHour,
      hour: sql`date_trunc('hour', now())`,
      // An hour has several rows, so that connections seldom wait for one another.
      slot: sql`pg_backend_pid() % 32`,
      calls: 1,
    })
    .onConflict((conflict) =>
      conflict.columns(["hour", ...HOUR_KEY, "slot"]).doUpdateSet((hour) => ({
        ...plusUsage("usageHours", given),
        calls: hour("usageHours.calls", "+", 1),
        failedCalls: hour("usageHours.failedCalls", "+", given.failedCalls),
      })),
    );
});

/** Counts a model call against its task, its session and the hour. `inContext`: the call held the session's context. */
export async function recordSpend(
  app: App,
  tx: Tx,
  task: TaskRow,
  model: string,
  reply: AssistantMessage,
  inContext: boolean,
  prompted: Prompted | null = null,
): Promise<void> {
  const payers = await payersOf(app, tx);
  const teamIds = teamsOf(payers, task);
  const { usage = NO_USAGE, cost = 0 } = reply;
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } = usage;
  tx.write(
    SPEND({
      taskId: task.id,
      sessionKey: task.sessionKey,
      agentId: task.agentId,
      model,
      keyId: task.keyId ?? "",
      personId: personOf(task) ?? "",
      teamIds: teamIds.join(),
      inReplay: task.inReplay,
      // Waiting out an outage has a limit of its own.
      modelCalls: reply.passing === "outage" ? 0 : 1,
      failedCalls: reply.stopReason === "error" ? 1 : 0,
      inputTokens,
      outputTokens,
      cacheReadTokens,
      cacheWriteTokens,
      cost,
      usageEstimated: usage.estimated ?? false,
      contextTokens: (inContext && inputTokens + outputTokens + cacheReadTokens + cacheWriteTokens) || null,
      version: prompted?.version ?? null,
      promptLine: prompted?.record ? ` ${JSON.stringify(prompted.record)}\n` : null,
    }),
  );
  if (isWanted(app, ...BUDGET_EVENTS))
    notifyOfBudgets(app, tx, task, teamIds, await withSpending(app, tx, limitsOn(app, payers, task)));
}

export interface Exhausted {
  error: string;
  /** For a chat, whose readers are told no names, amounts or settings. */
  notice: string;
}

/** Why the task may make no further model call, if a budget is used up. With no budget set this reads nothing. */
export async function exhaustedBudget(app: App, task: TaskRow): Promise<Exhausted | null> {
  const payers = await payersOf(app);
  const limits = limitsOn(app, payers, task);
  if (limits.length > 0) await settleSpending(app);
  const spent = (await withSpending(app, app.db, limits)).filter(isSpent);
  // Work can go on only when the last of them has reset.
  const [longest] = spent.toSorted((a, b) => b.resetsAt.localeCompare(a.resetsAt));
  if (longest) {
    // No call has told of it if the limit was lowered, or if several calls passed it together.
    if (isWanted(app, ...BUDGET_EVENTS))
      await app.db.transaction(SYSTEM, async (tx) => notifyOfBudgets(app, tx, task, teamsOf(payers, task), spent));
    return { error: describeBudget(longest), notice: `A budget is used up. ${describeReset(longest)}.` };
  }
  const error = await exhaustedByTree(app, task);
  return error ? { error, notice: "The task's budget is used up." } : null;
}

async function exhaustedByTree(app: App, task: TaskRow): Promise<string | null> {
  const { budget, agents } = app.config.current;
  const own = agents.get(task.agentId)?.budget ?? {};
  const relevant = task.rootTaskId ? [...agents.values()].map((agent) => agent.budget) : [own];
  if (!task.budget && ![budget, ...relevant].some((each) => (each.taskUsd ?? each.taskTokens) !== undefined))
    return null;

  // A tree is held to the limits of the agent that began it, whichever agent works on it now.
  const rootId = task.rootTaskId ?? task.id;
  const [tree] = await app.db.query(
    q
      .selectFrom("tasks as u")
      .select(({ ref }) => [
        sql<number>`coalesce(sum(${ref("u.cost")}), 0)`.as("usd"),
        sql<number>`coalesce(sum(${TOKENS}), 0)::bigint`.as("tokens"),
      ])
      .select(q.selectFrom("tasks").select("agentId").where("id", "=", rootId).as("agentId"))
      .where((row) => row("u.id", "=", rootId).or("u.rootTaskId", "=", rootId)),
  );
  if (!tree) return null;
  const ofAgent = (id: string): string | null => overLimit(`agents.${id}.budget`, agents.get(id)?.budget ?? {}, tree);
  const { usd, tokens } = task.budget ?? {};
  const asked = overLimit(null, { ...(usd && { taskUsd: usd }), ...(tokens && { taskTokens: tokens }) }, tree);
  return asked ?? overLimit("budget", budget, tree) ?? ofAgent(tree.agentId ?? task.agentId) ?? ofAgent(task.agentId);
}

/** `path` is the budget's place in the config, or null for one that came with the task. */
function overLimit(path: string | null, budget: Budget, { usd, tokens }: Spent): string | null {
  const { taskUsd = Infinity, taskTokens = Infinity } = budget;
  const rule = (unit: string): string => (path ? `${path}.task${unit}` : `budget.${unit.toLowerCase()}`);
  if (isSpent({ used: usd, limit: taskUsd }))
    return `The task's budget of $${taskUsd} is used up: $${usd.toFixed(4)} spent (${rule("Usd")}).`;
  if (tokens < taskTokens) return null;
  return `The task's budget of ${taskTokens} tokens is used up: ${tokens} spent (${rule("Tokens")}).`;
}
