import * as z from "zod";
import { baseInput } from "./common.ts";

export const PERIOD_LIMITS = [
  { key: "dailyUsd", period: "day", unit: "usd" },
  { key: "dailyTokens", period: "day", unit: "tokens" },
  { key: "monthlyUsd", period: "month", unit: "usd" },
  { key: "monthlyTokens", period: "month", unit: "tokens" },
] as const;
export type BudgetPeriod = (typeof PERIOD_LIMITS)[number]["period"];

const amount = z.number().min(0).optional();

export const periodLimitsSchema = z.strictObject({
  dailyUsd: amount.describe("US dollars in a UTC day"),
  dailyTokens: amount.describe("Tokens in a UTC day"),
  monthlyUsd: amount.describe("US dollars in a UTC month"),
  monthlyTokens: amount.describe("Tokens in a UTC month"),
});
export type PeriodLimits = z.output<typeof periodLimitsSchema>;

/** The subject whose limits every person has, apart from those that they are given themselves. */
export const EACH_PERSON = "person:*";

export const setBudgetInput = periodLimitsSchema.extend({
  /** `person:<id>`, `key:<id>`, `team:<id>`, or `person:*` for each person. */
  subject: z
    .string()
    .regex(/^(?:person:\*|(?:person|key|team):[\w-]{1,100})$/, "write person:<id>, key:<id>, team:<id> or person:*"),
  ...baseInput,
});
export type SetBudgetInput = z.output<typeof setBudgetInput>;

export interface StoredBudget {
  subject: string;
  name: string;
  limits: PeriodLimits;
  revision: string;
}

export interface BudgetStatus {
  /** `all`, `agent:<id>`, `person:<id>`, `key:<id>` or `team:<id>`. */
  subject: string;
  /** Completes "the budget for". */
  holder: string;
  /** Null unless it is an agent's. */
  agentId: string | null;
  /** Which setting it is. */
  rule: string;
  period: BudgetPeriod;
  unit: "usd" | "tokens";
  limit: number;
  /** In its period. */
  used: number;
  usedToday: number;
  resetsAt: string;
}

/** Sums of prices carry rounding errors. */
const ROUNDING = 1e-9;

export function isSpent({ used, limit }: Pick<BudgetStatus, "used" | "limit">): boolean {
  return used >= limit - ROUNDING;
}

export function isNearlySpent({ used, limit }: BudgetStatus): boolean {
  return isSpent({ used, limit: 0.8 * limit });
}

export function formatAmount(unit: BudgetStatus["unit"], amount: number): string {
  return unit === "usd" ? `$${amount}` : `${amount} tokens`;
}
