import * as z from "zod";
import { agentIdSchema, baseInput, idempotencyKeySchema, idSchema, nameSchema } from "./common.ts";
import { draftSchema, replayToolsSchema, versionIdSchema } from "./versions.ts";

export const MAX_CASES = 1000;
export const MAX_REPEATS = 10;
/** Cases, times repeats, times versions. */
export const MAX_TRIALS = 4000;
/** A difference is more than noise if chance alone would give one as large less often than this. */
export const NOISE_LEVEL = 0.05;
export const DEFAULT_SET = "regressions";

const MAX_CHECKS_CHARS = 20_000;

const anyObject = z.record(z.string(), z.unknown());
// In a file, `contains: 30` is a number.
const phrase = z.union([z.string().min(1), z.number()], "must be text");
const phrases = z.union([phrase, z.array(phrase).max(50)], "must be text, or a list of at most 50 texts").optional();

function isPattern(text: string): boolean {
  try {
    return Boolean(new RegExp(text));
  } catch {
    return false;
  }
}

/** Strict, because a misspelt check would always pass. */
export const checksSchema = z
  .strictObject(
    {
      /** The reply is this text, apart from space at its ends. */
      equals: z.union([z.string(), z.number()], "must be text").optional(),
      /** The reply has each of these texts, in any letter case. */
      contains: phrases,
      /** The reply has none of them. */
      notContains: phrases,
      /** This JavaScript regular expression matches the reply. */
      matches: z.string().min(1).max(1000).refine(isPattern, "is not a regular expression").optional(),
      /** The reply is JSON that fits this JSON Schema. */
      schema: anyObject.optional().describe("A JSON Schema for the reply"),
      /** The reply is JSON with these values, by paths such as `items.0.name`. */
      fields: anyObject.optional().describe("Values of the reply's JSON, by paths such as items.0.name"),
      /** The model called each of these tools. */
      called: phrases,
      /** It called none of these. */
      notCalled: phrases,
      /** The replay cost no more than this. */
      maxUsd: z.number().positive().optional(),
      /** A model judges that the reply meets this. It is asked only if the other checks hold. */
      rubric: z.string().trim().min(1).optional().describe("A model judges the reply by this"),
    },
    {
      error: ({ code }) =>
        code === "invalid_type" ? "must be checks by name, such as contains: some words" : undefined,
    },
  )
  .refine((checks) => JSON.stringify(checks).length <= MAX_CHECKS_CHARS, {
    error: `a case's checks have at most ${MAX_CHECKS_CHARS} characters`,
  });
export type Checks = z.output<typeof checksSchema>;

export const writtenCaseSchema = z.strictObject({
  name: nameSchema.optional().describe("By default, the start of its message"),
  /** The turns before its message. */
  history: z.array(z.strictObject({ role: z.enum(["user", "assistant"]), text: z.string().min(1) })).optional(),
  message: z.string().min(1),
  instructions: z.string().min(1).optional(),
  outputSchema: anyObject.optional(),
  calls: z
    .array(
      z.strictObject({
        tool: nameSchema,
        arguments: anyObject.optional().describe("Without them, it answers any call of the tool"),
        result: z.string(),
        isError: z.boolean().optional(),
      }),
    )
    .optional()
    .describe("What its tools answer"),
  expect: checksSchema.optional(),
});
export type WrittenCase = z.output<typeof writtenCaseSchema>;

const writtenCases = z.array(writtenCaseSchema).min(1).max(MAX_CASES);

/** A set as a file has it. */
export const setFileSchema = z.strictObject({
  name: nameSchema.optional(),
  agent: agentIdSchema.optional(),
  cases: writtenCases,
});
export type SetFile = z.output<typeof setFileSchema>;

export const setInput = z.strictObject({ agentId: agentIdSchema.optional(), set: nameSchema });
export type SetInput = z.output<typeof setInput>;

export const listRunsInput = setInput.partial();
export type ListRunsInput = z.output<typeof listRunsInput>;

export const importSetInput = setInput.extend({ cases: writtenCases });
export type ImportSetInput = z.output<typeof importSetInput>;

export const listCasesInput = z.union([setInput, z.strictObject({ taskId: idSchema })], "name a set or a taskId");
export type ListCasesInput = z.output<typeof listCasesInput>;

export const addCaseInput = z.strictObject({
  taskId: idSchema,
  set: nameSchema.default(DEFAULT_SET),
  expect: checksSchema.optional(),
});
export type AddCaseInput = z.output<typeof addCaseInput>;

export const updateCaseInput = z.strictObject({
  id: idSchema,
  set: nameSchema.optional(),
  expect: checksSchema.optional(),
  ...baseInput,
});
export type UpdateCaseInput = z.output<typeof updateCaseInput>;

const side = z.union(
  [z.literal("current"), versionIdSchema, draftSchema],
  `"current", a version's id, or a draft: { files, model, thinking }`,
);

export const startEvalInput = setInput.extend({
  cases: writtenCases.optional().describe("Run in place of a stored set's. `set` then only names the run"),
  /** `current`, a version's id, or a draft. */
  candidate: side.default("current"),
  baseline: side.optional().describe("The version to compare it with"),
  /** How often each case is replayed on each version. */
  repeats: z.int().min(1).max(MAX_REPEATS).default(1),
  tools: replayToolsSchema,
  judge: z.string().trim().min(1).max(255).optional().describe("The model for rubrics. By default, the agent's"),
  idempotencyKey: idempotencyKeySchema.optional(),
});
export type StartEvalInput = z.output<typeof startEvalInput>;

export interface EvalSet {
  agentId: string;
  set: string;
  cases: number;
}

export interface EvalCase {
  id: string;
  agentId: string;
  set: string;
  name: string;
  /** Null for a case that was written down. */
  taskId: string | null;
  /** With none, a model judges a task's case against the task's own reply and its feedback. */
  expect: Checks;
  revision: string;
}

export interface EvalRun {
  id: string;
  agentId: string;
  set: string;
  candidate: string;
  baseline: string | null;
  repeats: number;
  tools: "recorded" | "live";
  judge: string | null;
  status: "running" | "finished" | "stopped";
  /** Why it was stopped. */
  error: string | null;
  createdAt: string;
  trials: number;
  /** How many of them have an outcome. */
  done: number;
}

/** `unscored` says nothing of the version: the trial was stopped or could not start, or its judge gave no verdict. */
export type TrialOutcome = "passed" | "failed" | "diverged" | "unscored";

/** One replay of one case under one version. */
export interface Trial {
  taskId: string | null;
  outcome: TrialOutcome | null;
  reason: string | null;
  /** A model gave this outcome, by a rubric. */
  modelJudged: boolean;
}

export interface Score {
  passed: number;
  /** Passed, failed or diverged. */
  scored: number;
  modelJudged: number;
  /** US dollars for each scored trial whose replay ran to its end, without its judge. */
  meanCost: number | null;
  medianMs: number | null;
}

export type Change = "better" | "worse" | "same";

export interface CaseReport {
  name: string;
  taskId: string | null;
  candidate: Score & { trials: Trial[] };
  baseline: (Score & { trials: Trial[] }) | null;
  /** Null unless both versions have a score. */
  change: Change | null;
}

/** `p` is how often chance alone would give a difference as large. */
export interface Difference {
  verdict: "better" | "worse" | "noise";
  p: number;
}

export interface EvalReport {
  run: EvalRun;
  candidate: Score;
  baseline: Score | null;
  /**
   * In passing, and in cost and time, where less is better. Null until the run has finished, and unless some case has a
   * score under both versions. A model with no price gives no `cost`.
   */
  comparison: (Difference & { cost: Difference | null; time: Difference | null }) | null;
  unscored: number;
  /** US dollars for all of its replays and judges. */
  cost: number;
  cases: CaseReport[];
}
