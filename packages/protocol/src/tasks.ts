import * as z from "zod";
import { agentIdSchema, idSchema, pageInput, sessionKeySchema, timeSchema, type Usage } from "./common.ts";
import { RATINGS } from "./choices.ts";
import type { TaskCheckout, TaskFile } from "./files.ts";

export const TASK_KINDS = ["chat", "subagent", "automation", "acp", "cli", "api", "tool", "replay"] as const;
export const TASK_STATUSES = ["queued", "running", "succeeded", "failed", "timed_out", "cancelled", "lost"] as const;
export const FAILED_STATUSES = ["failed", "timed_out", "lost"] as const;
export const DELIVERY_STATUSES = ["not_applicable", "pending", "delivered", "failed", "dismissed"] as const;

export type TaskKind = (typeof TASK_KINDS)[number];
export type TaskStatus = (typeof TASK_STATUSES)[number];
export type FinalStatus = Exclude<TaskStatus, "queued" | "running">;
export type DeliveryStatus = (typeof DELIVERY_STATUSES)[number];

export function isFinal(status: TaskStatus): status is FinalStatus {
  return status !== "queued" && status !== "running";
}

const metadataText = z.string().regex(/^[^\0\p{Cs}]*$/u, "metadata holds no NUL and no half of a surrogate pair");

export const metadataSchema = z
  .record(
    z.string().regex(/^(?!__proto__$)[\w.:/-]{1,64}$/),
    z.union([metadataText.max(512), z.number(), z.boolean()], "a value is a number, a boolean or up to 512 characters"),
    { error: ({ code }) => (code === "invalid_key" ? "a name is 1 to 64 letters, digits or _ . : / -" : undefined) },
  )
  .refine((metadata) => Object.keys(metadata).length <= 32, "metadata has at most 32 entries");
export type Metadata = z.output<typeof metadataSchema>;

export const budgetSchema = z
  .strictObject({ usd: z.number().positive().optional(), tokens: z.int().positive().optional() })
  .describe("For the task and all the work beneath it");
export type TaskBudget = z.output<typeof budgetSchema>;

export interface Task {
  id: string;
  /** `api` is a task that a program started, and `tool` a direct call. */
  kind: TaskKind;
  /**
   * All but `queued` and `running` are final. `lost`: it kept killing its gateway, or its gateway died during a direct
   * call.
   */
  status: TaskStatus;
  /** What a `running` task is parked on, if anything. */
  waitingOn: "approval" | "question" | "task" | "reply" | "model" | "git" | "caller" | null;
  /** While it waits on a model or a git remote: which one, and why. */
  waitReason?: string;
  /** What the run left out or did otherwise than asked, such as an image that the model cannot take. */
  notices?: string[];
  /** Something was left undone, since its approval expired or was denied. A task that nothing started has this for its whole tree. */
  unapproved?: "denied" | "expired";
  /**
   * Whether its result has reached the session, conversation or callback that waits for it. `not_applicable`: none
   * does.
   */
  deliveryStatus: DeliveryStatus;
  deliveryError: string | null;
  agentId: string;
  /** The session in which the work runs. */
  sessionKey: string;
  /** The session that asked: for work sent by a person or a key, the same session. */
  requesterSessionKey: string;
  /** The session that works on another session's behalf; otherwise null. */
  childSessionKey: string | null;
  parentTaskId: string | null;
  /** The run that this message was sent to steer. If that run ends before taking it in, it runs in its own turn. */
  steersTaskId: string | null;
  /** The name of whoever said that its failure needs no more attention. */
  failureDismissedBy?: string;
  /** The task that ran its input again. */
  retriedAs: string | null;
  /** The outside conversation that gets the result. */
  conversationRef: string | null;
  /** The key behind the work, through any number of children. */
  keyId: string | null;
  /** The first 200 characters of the input, redacted. Empty for an incognito session. */
  title: string;
  /** The model that answered last. */
  model: string | null;
  /** The config that its latest attempt ran under. */
  configRevision: string | null;
  /** The agent's version at its latest model call. */
  version?: string;
  /** For a replay: the task that it runs again. */
  replayOf?: string;
  /** A replay that failed since its model made a call that the record lacks. `error` says which. */
  diverged?: true;
  attempts: number;
  usage: Usage;
  /** US dollars. */
  cost: number;
  result: string | null;
  /** In a list inside another answer, a result of over 10 KB is null. `tasks.get` has it. */
  resultOmitted?: true;
  /** Once a task with an `outputSchema` has succeeded: the value, which satisfies it. Left out with a long result. */
  output?: unknown;
  /** What was under `outputs/` in its folder, and `changes.diff` if it changed its checkout. */
  files: TaskFile[];
  /** It was stopped from outside, and its files are still being fetched. Waits and its callback wait for them. */
  filesDue?: true;
  git?: TaskCheckout;
  /** What its starter attached. */
  metadata: Metadata;
  /** Only from a wait: the later run of its session that had the last word, and whose outcome this is. */
  answeredBy?: string;
  /** Only from a wait, once a started task has ended: US dollars for it and all the work beneath it. */
  treeCost?: number;
  /** The result is what the model had said when the task was stopped. */
  partial: boolean;
  error: string | null;
  createdAt: string;
  startedAt: string | null;
  finishedAt: string | null;
  lastProgressAt: string | null;
}

export interface TaskAttempt {
  number: number;
  gatewayId: string;
  startedAt: string;
  endedAt: string | null;
  /** `interrupted`: its gateway died. `released`: its gateway shut down and handed the task back. */
  outcome: FinalStatus | "interrupted" | "released" | null;
}

export interface TaskDetail {
  task: Task;
  attempts: TaskAttempt[];
  /** The first 200; `tasks.list` with `parentTaskId` pages through all. */
  children: Task[];
}

export const taskFilter = z.object({
  status: z.enum(TASK_STATUSES).optional(),
  kind: z.enum(TASK_KINDS).optional(),
  deliveryStatus: z.enum(DELIVERY_STATUSES).optional(),
  agentId: agentIdSchema.optional(),
  sessionKey: sessionKeySchema.optional(),
  parentTaskId: idSchema.optional(),
  treeId: idSchema.optional().describe("A task that nothing started, with all the work beneath it"),
  /** The key behind the work. */
  keyId: idSchema.optional(),
  model: z.string().min(1).max(255).optional().describe("The model that answered last"),
  version: idSchema.optional().describe("The agent's version at its latest model call"),
  /** How its reply was marked. */
  feedback: z.enum(RATINGS).optional(),
  work: z.enum(["real", "replays"]).optional().describe("replays: those, their judges and their children"),
  /**
   * Words, or starts of words, that its title, result and error must hold, in any case or English inflection. Or a
   * task's id.
   */
  search: z.string().trim().min(1).max(200).optional().describe("Words of the title, result or error, or a task's id"),
  metadata: metadataSchema.optional().describe("Has each of these values. In a query: metadata.<name>=<value>"),
  since: timeSchema.optional().describe("Accepted at or after this time"),
  until: timeSchema.optional().describe("Accepted before this time"),
  only: z
    .enum(["failures", "attention", "unapproved", "badReplies"])
    .optional()
    .describe(
      "unapproved: an approval expired or was denied. failures: failed, timed out or lost. attention: those of the last day that nobody has retried or dismissed. badReplies: marked bad in the last week, and not yet a case",
    ),
});
export type TaskFilter = z.output<typeof taskFilter>;

export const listTasksInput = taskFilter.extend(pageInput);
export type ListTasksInput = z.output<typeof listTasksInput>;

export const waitForTaskInput = z.object({
  id: idSchema,
  /** How long to wait. */
  timeoutSeconds: z.number().min(0).max(3600).default(60),
  tree: z.boolean().default(true).describe("False waits for this one run, and not for the work that it started"),
});
export type WaitForTaskInput = z.output<typeof waitForTaskInput>;
