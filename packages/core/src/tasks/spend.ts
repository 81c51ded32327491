import type { AssistantMessage, Usage } from "@muster/protocol";
import type { Budget } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import { raw, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { addUsage } from "../sessions/records.ts";
import type { TaskRow } from "./records.ts";

const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };
const SPENT = raw(`coalesce(sum(cost), 0) AS usd,
  coalesce(sum(input_tokens + output_tokens + cache_read_tokens + cache_write_tokens), 0)::bigint AS tokens`);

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
  tx.write(sql`
    WITH task AS (
      UPDATE tasks SET ${addUsage(usage, cost)}, model = ${model}, model_calls = model_calls + ${calls}, last_progress_at = now()
      WHERE id = ${task.id}
    ), session AS (
      UPDATE sessions SET ${addUsage(usage, cost)}, context_tokens = coalesce(nullif(${contextTokens}::int, 0), context_tokens)
      WHERE key = ${task.sessionKey}
    )
    INSERT INTO usage_hours AS u VALUES (date_trunc('hour', now()), ${task.agentId}, ${model}, ${task.keyId ?? ""},
      pg_backend_pid() % 32, 1, ${reply.stopReason === "error" ? 1 : 0}, ${inputTokens}, ${outputTokens}, ${cacheReadTokens},
      ${cacheWriteTokens}, ${cost}, ${usage.estimated ?? false})
    ON CONFLICT (hour, agent_id, model, key_id, slot) DO UPDATE SET calls = u.calls + 1,
      failed_calls = u.failed_calls + excluded.failed_calls, input_tokens = u.input_tokens + excluded.input_tokens,
      output_tokens = u.output_tokens + excluded.output_tokens, cost = u.cost + excluded.cost,
      cache_read_tokens = u.cache_read_tokens + excluded.cache_read_tokens,
      cache_write_tokens = u.cache_write_tokens + excluded.cache_write_tokens,
      usage_estimated = u.usage_estimated OR excluded.usage_estimated`);
}

/** For one agent, or with null for all. */
export async function spentToday(app: App, agentId: string | null): Promise<Spent> {
  const [spent] = await app.db.query<Spent>(sql`
    SELECT ${SPENT} FROM usage_hours WHERE hour >= date_trunc('day', now()) AND agent_id = coalesce(${agentId}, agent_id)`);
  return spent as Spent;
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
  if (![budget, ...relevant].some((each) => limits(each, "task"))) return null;

  // A tree is held to the limits of the agent that began it, whichever agent works on it now.
  const rootId = task.rootTaskId ?? task.id;
  const [tree] = (await app.db.query(sql`
    SELECT ${SPENT}, (SELECT agent_id FROM tasks WHERE id = ${rootId}) AS "agentId"
    FROM tasks WHERE id = ${rootId} OR root_task_id = ${rootId}`)) as [Spent & { agentId: string }];
  const ofAgent = (id: string): string | null =>
    overLimit(`agents.${id}.budget`, agents.get(id)?.budget ?? {}, "task", tree);
  return overLimit("budget", budget, "task", tree) ?? ofAgent(tree.agentId) ?? ofAgent(task.agentId);
}

function limits(budget: Budget, span: "daily" | "task"): boolean {
  return (budget[`${span}Usd`] ?? budget[`${span}Tokens`]) !== undefined;
}

function overLimit(path: string, budget: Budget, span: "daily" | "task", { usd, tokens }: Spent): string | null {
  const what = span === "daily" ? "Today's budget" : "The task's budget";
  const [maxUsd = Infinity, maxTokens = Infinity] = [budget[`${span}Usd`], budget[`${span}Tokens`]];
  // Sums of prices carry rounding errors.
  if (usd >= maxUsd - 1e-9) return `${what} of $${maxUsd} is used up: $${usd.toFixed(4)} spent (${path}.${span}Usd).`;
  return tokens >= maxTokens
    ? `${what} of ${maxTokens} tokens is used up: ${tokens} spent (${path}.${span}Tokens).`
    : null;
}
