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
import { startTaskInput } from "./start.ts";
import type { Task } from "./tasks.ts";
import type { TreeTotals } from "./usage.ts";

const YEAR_SECONDS = 366 * 86_400;

const filterValue = z.union([z.string().max(500), z.number(), z.boolean()], "expected text, a number or a boolean");
const filterSchema = z
  .record(
    z.string().regex(/^(?:event|payload(?:\.[\w-]{1,100}){1,10})$/),
    z.union([filterValue, z.array(filterValue).min(1).max(50)], "expected a value, or a list of which one must match"),
    { error: ({ code }) => (code === "invalid_key" ? "expected event, or a path such as payload.action" : undefined) },
  )
  .refine((filter) => Object.keys(filter).length <= 20, "a filter has at most 20 conditions")
  .describe("Values that a delivery must have, by path. * stands for any text");

/** Strict, because a misspelt `timeZone` would otherwise mean UTC. */
export const scheduleSchema = z.discriminatedUnion("kind", [
  z.strictObject({
    kind: z.literal("cron"),
    /**
     * Five fields, or six with seconds first. Names such as `MON`, `L` and nicknames such as `@daily` work. If both the
     * day of the month and the weekday are given, either matches.
     */
    expression: z.string().trim().min(1).max(200),
    /** An IANA name. */
    timeZone: z.string().trim().min(1).max(100).default("UTC"),
  }),
  z.strictObject({
    kind: z.literal("interval"),
    /** Counted from when the schedule was set or resumed. A late firing does not shift the later ones. */
    everySeconds: z.int().min(1).max(YEAR_SECONDS),
  }),
  z.strictObject({
    kind: z.literal("once"),
    /** With an offset. Afterwards the automation is `finished`. */
    at: timeSchema,
  }),
  z.strictObject({
    kind: z.literal("webhook"),
    auth: z.enum(["github", "bearer", "standard"]).describe("How the sender proves that it has the secret"),
    filter: filterSchema.default({}),
  }),
]);
export type Schedule = z.output<typeof scheduleSchema>;

const { git, outputSchema, instructions, model, budget, metadata, callbackUrl } = startTaskInput.shape;
const taskSchema = z.strictObject({ git, outputSchema, instructions, model, budget, metadata, callbackUrl });
export type AutomationTask = z.output<typeof taskSchema>;

const settingsSchema = z.strictObject({
  /** The title of its tasks, and the label of its sessions. */
  name: z.string().trim().min(1).max(100),
  /** Default: the default agent. */
  agentId: agentIdSchema.optional(),
  /** What the agent is sent. For a webhook, each `{{path}}` in it is filled from the delivery. */
  message: z.string().trim().min(1).max(20_000),
  /** One that would never fire is refused. */
  schedule: scheduleSchema,
  /**
   * A session of the same agent, to keep context between firings. Not an incognito one. Default: a fresh one each time.
   */
  sessionKey: sessionKeySchema.nullable().default(null).describe("Run in this session, not in a fresh one each time"),
  /** A conversation of the same agent, which gets each result. */
  conversationRef: idSchema.nullable().default(null).describe("Where each result is delivered"),
  /** A run that takes longer ends as `timed_out`, and what it started is cancelled. */
  timeoutSeconds: z.int().min(1).max(YEAR_SECONDS).nullable().default(null),
  catchUp: z.boolean().default(true).describe("Still fire when more than a minute late"),
  task: taskSchema.nullable().default(null).describe("Start each firing as tasks.start does, with these settings"),
  secret: z
    .string()
    .min(16)
    .max(500)
    .optional()
    .describe("A webhook's. It is never shown again, and an update may leave it out"),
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

export type AutomationOrigin = "key" | "chat" | "heartbeat" | "hook";

export interface Automation extends Omit<UpdateAutomationInput, "baseRevision" | "secret"> {
  revision: string;
  /** `finished`: the schedule has no time left. `stopped`: it cannot fire, for `stoppedReason`. */
  state: "active" | "paused" | "stopped" | "finished";
  stoppedReason: string | null;
  nextAt: string | null;
  /** `chat`: an agent made it for its asker. `heartbeat`: the config made it. `hook`: a call of `/hooks/wake` did. */
  origin: AutomationOrigin;
  /** Where a webhook is posted, as a path on the gateway. */
  hookPath: string | null;
  /** The key that saved it last, whose rights it carries. Null if a chat sender asked for it, and `keyName` is theirs. */
  keyId: string | null;
  keyName: string;
  lastFiring: Firing | null;
  updatedAt: string;
}

export interface Firing {
  id: string;
  automationId: string;
  /** `skipped`: for `reason`, such as that the previous firing was still at work. `missed`: no gateway reached it in time. */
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

export const triggerOutput = z.object({
  ok: z.literal(true),
  status: z.enum(["started", "duplicate", "filtered", "paused", "ping"]),
  taskId: z.string().nullable(),
});
export type TriggerOutput = z.output<typeof triggerOutput>;
