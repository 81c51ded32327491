import * as z from "zod";
import {
  agentIdSchema,
  baseInput,
  idempotencyKeySchema,
  idSchema,
  pageInput,
  sessionKeySchema,
  timeSchema,
} from "./common.ts";
import type { Task } from "./tasks.ts";
import type { TreeTotals } from "./usage.ts";

const YEAR_SECONDS = 366 * 86_400;

/** Strict, because a misspelt `timeZone` would otherwise mean UTC. */
export const scheduleSchema = z.discriminatedUnion("kind", [
  z.strictObject({
    kind: z.literal("cron"),
    expression: z.string().trim().min(1).max(200),
    timeZone: z.string().trim().min(1).max(100).default("UTC"),
  }),
  z.strictObject({ kind: z.literal("interval"), everySeconds: z.int().min(1).max(YEAR_SECONDS) }),
  z.strictObject({ kind: z.literal("once"), at: timeSchema }),
]);
export type Schedule = z.output<typeof scheduleSchema>;

const settingsSchema = z.strictObject({
  name: z.string().trim().min(1).max(100),
  agentId: agentIdSchema.optional(),
  message: z.string().trim().min(1).max(20_000),
  schedule: scheduleSchema,
  sessionKey: sessionKeySchema.nullable().default(null).describe("Run in this session, not in a fresh one each time"),
  conversationRef: idSchema.nullable().default(null).describe("Where each result is delivered"),
  timeoutSeconds: z.int().min(1).max(YEAR_SECONDS).nullable().default(null),
  catchUp: z.boolean().default(true).describe("Still fire when more than a minute late"),
});

export const createAutomationInput = settingsSchema.extend({ idempotencyKey: idempotencyKeySchema.optional() });
export type CreateAutomationInput = z.output<typeof createAutomationInput>;

/** Replaces every setting. */
export const updateAutomationInput = settingsSchema.extend({ ...baseInput, id: idSchema, agentId: agentIdSchema });
export type UpdateAutomationInput = z.output<typeof updateAutomationInput>;

export const listAutomationsInput = z.object({ agentId: agentIdSchema.optional(), ...pageInput });
export type ListAutomationsInput = z.output<typeof listAutomationsInput>;

export const listFiringsInput = z.object({ id: idSchema, ...pageInput });
export type ListFiringsInput = z.output<typeof listFiringsInput>;

export const previewScheduleInput = z.object({ schedule: scheduleSchema, count: z.int().min(1).max(20).default(5) });
export type PreviewScheduleInput = z.output<typeof previewScheduleInput>;

export interface Automation extends Omit<UpdateAutomationInput, "baseRevision"> {
  revision: string;
  /** `finished`: the schedule has no time left. `stopped`: it cannot fire, for `stoppedReason`. */
  state: "active" | "paused" | "stopped" | "finished";
  stoppedReason: string | null;
  nextAt: string | null;
  /** The key that saved it last, whose rights it carries. */
  keyId: string;
  keyName: string;
  lastFiring: Firing | null;
  updatedAt: string;
}

export interface Firing {
  id: string;
  automationId: string;
  /** `skipped`: the previous firing was still at work. `missed`: no gateway reached it in time. */
  outcome: "started" | "skipped" | "missed" | "stopped";
  reason: string | null;
  /** Started by hand. */
  manual: boolean;
  /** One entry stands for every time of the schedule from `dueAt` through `lastDueAt`. */
  dueAt: string;
  lastDueAt: string;
  task: Task | null;
  /** That task with all the work that it started. */
  tree: TreeTotals | null;
}
