import * as z from "zod";
import { THINKING_LEVELS, type ThinkingLevel, VERSION_FILES } from "./choices.ts";
import { agentIdSchema, idSchema, idempotencyKeySchema } from "./common.ts";
import type { Message } from "./messages.ts";
import type { ToolInfo } from "./tools.ts";

/** What is the same about an agent whoever asks it. It holds nobody's memory. */
export interface VersionContent {
  /** Those that are not empty. With `error`, the file could not be read whole. */
  files: { name: string; text: string; error?: string }[];
  skills: { name: string; description: string; revision: string }[];
  /** The gateway's and the operator's own, as far as the agent's policy allows them. */
  tools: ToolInfo[];
  model: string | null;
  thinking: ThinkingLevel;
}

export interface Version extends VersionContent {
  id: string;
  agentId: string;
}

/** The figures are of its latest tasks that have ended and that the caller can see, without replays. */
export interface VersionSummary {
  id: string;
  createdAt: string;
  current: boolean;
  /** The agent has never been like this. */
  draft: boolean;
  model: string | null;
  /** What differs from the version before it, such as `AGENTS.md` or `model`. */
  changed: string[];
  /** That version. Null for the first. */
  previous: string | null;
  tasks: number;
  succeeded: number;
  /** US dollars for each task. */
  meanCost: number | null;
  /** From start to end, among those that succeeded. */
  medianMs: number | null;
  good: number;
  bad: number;
}

export const versionIdSchema = z.string().regex(/^[0-9a-f]{16}$/, "a version's id is 16 hexadecimal digits");

export const draftSchema = z
  .strictObject({
    files: z.partialRecord(z.enum(VERSION_FILES), z.string().regex(/^[^\0]*$/, "a file holds no NUL")).optional(),
    model: z.string().trim().min(1).max(255).optional(),
    thinking: z.enum(THINKING_LEVELS).optional(),
  })
  .describe("What is to differ from the current version");
export type Draft = z.output<typeof draftSchema>;

export const versionChoice = z.union(
  [z.enum(["original", "current"]), versionIdSchema, draftSchema],
  `"original", "current", a version's id, or a draft: { files, model, thinking }, with files among ${VERSION_FILES.join(", ")}`,
);
export type VersionChoice = z.output<typeof versionChoice>;

export const saveDraftInput = draftSchema.extend({ agentId: agentIdSchema });
export type SaveDraftInput = z.output<typeof saveDraftInput>;

export const makeCurrentInput = z.strictObject({
  id: versionIdSchema,
  baseRevision: versionIdSchema.optional().describe("Refused unless this version is still the current one"),
});
export type MakeCurrentInput = z.output<typeof makeCurrentInput>;

export const replayToolsSchema = z
  .enum(["recorded", "live"])
  .default("recorded")
  .describe("recorded: calls are answered from the record. live: they run, in a folder of their own");

export const replayInput = z.strictObject({
  id: idSchema,
  version: versionChoice.default("current"),
  tools: replayToolsSchema,
  idempotencyKey: idempotencyKeySchema.optional(),
});
export type ReplayInput = z.output<typeof replayInput>;

/** How the error of a replay begins whose model made a call that the record lacks. */
export const DIVERGED = "The replay diverged";

export interface TaskPrompt {
  /** The first model call that had it, counted from 1. */
  fromCall: number;
  version: string | null;
  model: string;
  thinking: ThinkingLevel;
  sampling?: object;
  systemPrompt: string;
  tools: ToolInfo[];
  /** Why `systemPrompt` lacks a memory that the model was given. */
  memoryLeftOut?: "private" | "deleted";
}

export interface TaskPrompts {
  /** One for each change. Empty if the task has called no model, is incognito, or is from before versions were kept. */
  prompts: TaskPrompt[];
  /** Its context at the first call. What followed is in its transcript. */
  messages: Message[];
}
