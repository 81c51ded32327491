import * as z from "zod";
import { agentIdSchema, idSchema, timeSchema, type Usage } from "./common.ts";
import { type Task, taskFilter } from "./tasks.ts";

/** Exact, among the tasks and approvals that the caller can see. */
export interface LedgerCounts {
  running: number;
  queued: number;
  /** The running tasks that wait for a model to be available, by the model that each asked last. */
  outages: { model: string; tasks: number; since: string; reason: string }[];
  approvals: number;
  /** What the filter `only: "attention"` lists. */
  failures: number;
  undelivered: number;
  /** What the filter `only: "badReplies"` lists. */
  badReplies: number;
  /** Tasks of the last day, not counting their children, in which an approval expired. */
  skipped: number;
}

export const seriesInput = z.object({
  since: timeSchema,
  stepSeconds: z.int().min(60).max(604_800),
  points: z.int().min(1).max(400),
  agentId: agentIdSchema.optional(),
});
export type SeriesInput = z.output<typeof seriesInput>;

/** The tasks that were accepted from `since` up to `until`: those that the ledger lists for the same two times. */
export interface SeriesPoint {
  since: string;
  until: string;
  tasks: number;
  /** Failed, timed out or lost. */
  failures: number;
  /** From acceptance to the end, among those that succeeded. */
  medianMs: number | null;
  p95Ms: number | null;
  cost: number;
}

export const BULK_LIMIT = 500;

/** Strict, because a misspelt filter would otherwise mean every task. */
export const bulkInput = z
  .strictObject({
    filter: taskFilter.strict().optional(),
    ids: z.array(idSchema).max(BULK_LIMIT).optional().describe("From a dry run: these tasks and no other"),
    /** The most tasks to act on. */
    limit: z.int().min(1).max(BULK_LIMIT).default(BULK_LIMIT),
    /**
     * A dry run's `cursor`, or the `nextCursor` of the call before. Either spares every task that was accepted or has
     * ended since the first call.
     */
    cursor: z
      .string()
      .regex(/^\d{1,15}-\d{1,15}-\d{1,14}$/, "not a cursor that this gateway gave out")
      .nullish()
      .describe("From a dry run, or the nextCursor of the call before"),
    /** Lists the tasks, and changes none. */
    dryRun: z.boolean().default(false),
  })
  .refine(({ filter, ids }) => filter ?? ids, { path: ["filter"], error: "give a filter or ids" })
  .refine(({ ids = [], limit }) => ids.length <= limit, { path: ["ids"], error: "there are more than the limit" });
export type BulkInput = z.output<typeof bulkInput>;

export interface BulkResult {
  /** The tasks that match and that the action applies to, up to the limit. */
  matched: number;
  /** Those tasks, in the order in which the action takes them. */
  ids: string[];
  done: number;
  refused: { id: string; reason: string }[];
  /** A queue was full. To keep the order, all that came after was refused too. Start again later. */
  halted?: true;
  /** Keeps a later call from touching any task that was accepted, or has ended, since the first call. */
  cursor: string;
  /** Set if more match than the limit. It keeps the same bounds. */
  nextCursor: string | null;
}

export const exportTasksQuery = taskFilter.extend({ format: z.enum(["jsonl", "csv"]).default("jsonl") }).strict();

export interface Step {
  kind: "model" | "tool" | "wait" | "compaction";
  /** The model, the tool, or what was waited for. */
  name: string;
  /** The start of the arguments, the reply or the error. */
  detail: string;
  startedAt: string;
  /** Null while it goes on. */
  endedAt: string | null;
  failed: boolean;
  cost: number | null;
  usage: Usage | null;
  /** The message in the task's session that tells of it. */
  messageId: string | null;
}

/** A task with all the work beneath it that the caller can see. */
export interface Branch {
  task: Task;
  tasks: number;
  cost: number;
  /** When the last of that work ended; null while any goes on. */
  endedAt: string | null;
}

export interface Explanation {
  cause: string;
  advice: string;
}

export interface Waterfall extends Branch {
  /** Empty for a caller who may not read the session. */
  steps: Step[];
  children: Branch[];
  /** There are more steps or children than these. */
  truncated: boolean;
  /** The tasks of the branch that cost most, by their own model calls. */
  dearest: Task[];
  /** For a task that failed, timed out or was lost. */
  explanation: Explanation | null;
}
