import * as z from "zod";
import { agentIdSchema, timeSchema, type Usage } from "./common.ts";
import type { Task } from "./tasks.ts";

export interface UsageRow {
  /** The id of the agent, model, key, person or team. Empty for work that has none. */
  name: string;
  /** The name of the key, person or team, if it still has one. */
  label: string | null;
  /** The start of the hour or the UTC day; null without an `interval`. */
  at: string | null;
  calls: number;
  failedCalls: number;
  usage: Usage;
  cost: number;
}

/** Of a task that nothing started and all the work beneath it. */
export interface TreeTotals {
  tasks: number;
  usage: Usage;
  cost: number;
}

export interface TaskTree extends TreeTotals {
  root: Task;
}

/** What "the last 24 hours", "7 days" and "30 days" mean everywhere: so many whole hours or UTC days, this one included. */
export const PERIODS = {
  day: { stepSeconds: 3600, points: 24 },
  week: { stepSeconds: 86_400, points: 7 },
  month: { stepSeconds: 86_400, points: 30 },
} as const;

export function periodStart({ stepSeconds, points }: { stepSeconds: number; points: number }, now: number): string {
  const stepMs = stepSeconds * 1000;
  return new Date((Math.floor(now / stepMs) - points + 1) * stepMs).toISOString();
}

const period = {
  /** Default: the start of the UTC day six days before today. */
  since: timeSchema.optional(),
  until: timeSchema.optional(),
  agentId: agentIdSchema.optional(),
  replays: z.boolean().optional().describe("True gives what replays and evaluations used, which is otherwise left out"),
};

export const usageInput = z.object({
  ...period,
  /** What each row stands for. */
  by: z.enum(["agent", "model", "key", "person", "team"]).default("agent"),
  /** Gives a row for each hour or UTC day. */
  interval: z.enum(["hour", "day"]).optional(),
});
export type UsageInput = z.output<typeof usageInput>;

export const taskTreesInput = z.object({ ...period, limit: z.int().min(1).max(100).default(20) });
export type TaskTreesInput = z.output<typeof taskTreesInput>;
