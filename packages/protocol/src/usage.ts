import * as z from "zod";
import { agentIdSchema, timeSchema, type Usage } from "./common.ts";
import type { Task } from "./tasks.ts";

export interface UsageRow {
  /** The agent, model or key id. */
  name: string;
  /** The start of the hour or the UTC day; null without an `interval`. */
  at: string | null;
  calls: number;
  failedCalls: number;
  usage: Usage;
  cost: number;
}

/** A task that nothing started, with the totals of all the work beneath it. */
export interface TaskTree {
  root: Task;
  tasks: number;
  usage: Usage;
  cost: number;
}

export interface BudgetStatus {
  /** Null for the whole fleet's. */
  agentId: string | null;
  /** Where it is set. */
  rule: string;
  unit: "usd" | "tokens";
  limit: number;
  usedToday: number;
}

const period = {
  /** Default: seven days ago. */
  since: timeSchema.optional(),
  until: timeSchema.optional(),
  agentId: agentIdSchema.optional(),
};

export const usageInput = z.object({
  ...period,
  by: z.enum(["agent", "model", "key"]).default("agent"),
  interval: z.enum(["hour", "day"]).optional(),
});
export type UsageInput = z.output<typeof usageInput>;

export const taskTreesInput = z.object({ ...period, limit: z.int().min(1).max(100).default(20) });
export type TaskTreesInput = z.output<typeof taskTreesInput>;
