import * as z from "zod";
import { agentIdSchema, baseInput as base, pageInput } from "./common.ts";

/** A config as people write it. */
export type ConfigDocument = Record<string, unknown>;

export interface ConfigView {
  /** A config file is the truth, and is shown read-only. */
  source: "file" | "database";
  /** What an edit names as its base, and what tasks record. */
  revision: string;
  /** Credentials read `[redacted]`. Sent back like that, they keep their stored values. */
  document: ConfigDocument;
  warnings: string[];
  /** Only from a dry run: what would change, as a unified diff. Empty if nothing would. */
  diff?: string;
}

export interface ConfigRevision {
  revision: string;
  author: string;
  /** The principal id of `author`. Null if it is not known. */
  authorId: string | null;
  summary: string;
  createdAt: string;
}

export interface ImportReport {
  /** The paths of the settings that were taken. */
  took: string[];
  /** What was left out or changed, each with its path and the reason. */
  left: string[];
  /** Where the file is silent and Muster's default is not OpenClaw's, and what the import replaces. */
  differences: string[];
  /** Models that cannot be reached until something is set. */
  problems: string[];
  /** The revision that it replaces. A rollback to it undoes the import. */
  baseRevision: string;
  /** Null for a dry run. */
  revision: string | null;
}

/** Null leaves it to what Muster knows of the model, or can learn from its server. */
const listedModelSchema = z.strictObject({
  id: z.string().trim().min(1).max(200),
  images: z.boolean().nullable().default(null),
  thinking: z.boolean().nullable().default(null),
});
export type ListedModel = z.output<typeof listedModelSchema>;

export interface ProviderStatus {
  id: string;
  builtIn: boolean;
  /** Has a block under `models.providers`. */
  configured: boolean;
  baseUrl: string | null;
  /** `accepted` and `rejected` are what the provider last answered to this gateway. */
  credential: "missing" | "untested" | "accepted" | "rejected";
  problem: string | null;
  suggestedModel: string | null;
  /** The models that its block lists. */
  listed: ListedModel[];
  /** The models that this gateway has called since it started. */
  models: { model: string; lastSuccessAt: string | null; lastError: string | null; coolingUntil: string | null }[];
}

export interface ConnectionTest {
  ok: boolean;
  error: string | null;
  durationMs: number;
}

const documentSchema = z.record(z.string(), z.unknown());
const revisionSchema = z.string().regex(/^\d{1,9}$/, "not a revision of a managed config");

export const setConfigInput = z.strictObject({
  baseRevision: z.string().max(100),
  /** The whole config: JSON5 text, or an object. */
  document: z.union([z.string(), documentSchema]),
  summary: z.string().trim().min(1).max(200).optional(),
  /** Refuses what a save would, and stores nothing. */
  dryRun: z.boolean().optional(),
});
export type SetConfigInput = z.output<typeof setConfigInput>;

/** A JSON merge patch: objects merge, null removes, and anything else replaces. */
export const patchConfigInput = z.strictObject({ ...base, patch: documentSchema });
export type PatchConfigInput = z.output<typeof patchConfigInput>;

export const listRevisionsInput = z.object(pageInput);
export type ListRevisionsInput = z.output<typeof listRevisionsInput>;

export const revisionInput = z.strictObject({ ...base, revision: revisionSchema });
export type RevisionInput = z.output<typeof revisionInput>;

/** `from` is the revision to compare with: by default, the one before. */
export const diffRevisionInput = revisionInput.extend({
  /** The revision to compare with. Default: the one before. */
  from: revisionSchema.optional(),
});
export type DiffRevisionInput = z.output<typeof diffRevisionInput>;

export const importConfigInput = z.strictObject({
  ...base,
  /** The file's text. */
  text: z.string(),
  /** Only reports. The report's `baseRevision` is the one to pass for the real import. */
  dryRun: z.boolean().default(false),
  /** Where the file's relative paths start. */
  directory: z.string().startsWith("/").optional(),
});
export type ImportConfigInput = z.output<typeof importConfigInput>;

export const importHomeInput = z.strictObject({
  /** OpenClaw's home, on the gateway's machine. */
  directory: z.string().startsWith("/").max(4096),
  /** Only reports. */
  dryRun: z.boolean().default(false),
  /** Brings the config even if an earlier import has. */
  replaceConfig: z.boolean().default(false),
});
export type ImportHomeInput = z.output<typeof importHomeInput>;

/** Each list has a line for each thing, for people to read. */
export interface HomeImportReport {
  dryRun: boolean;
  /** Null if the config was not brought. */
  config: ImportReport | null;
  brought: string[];
  /** What an earlier import brought. It does not come again. */
  before: string[];
  left: string[];
  todo: string[];
}

/** `settings` is the agent's block. To `create` it is the whole block; to `update`, a merge patch on it. */
export const saveAgentInput = z.strictObject({ ...base, id: agentIdSchema, settings: documentSchema.default({}) });
export type SaveAgentInput = z.output<typeof saveAgentInput>;

const providerIdSchema = z
  .string()
  .regex(/^[a-z\d][\w.-]{0,63}$/i, "a provider's name is letters, digits, . - or _")
  .toLowerCase();

/** `settings` is a merge patch on the provider's block. */
export const saveProviderInput = z.strictObject({
  ...base,
  id: providerIdSchema,
  settings: documentSchema,
  /** Lists this model first, and keeps the others and the rest of its own entry. */
  model: listedModelSchema.optional(),
  /** Also make this model of the provider's the default one. */
  defaultModel: z.string().min(1).max(200).optional(),
});
export type SaveProviderInput = z.output<typeof saveProviderInput>;

export const removeInput = z.strictObject({ ...base, id: providerIdSchema.or(agentIdSchema) });
export type RemoveInput = z.output<typeof removeInput>;

/** With `settings`, tests the provider as it would be after `providers.save`, and saves nothing. */
export const testProviderInput = z.strictObject({
  id: providerIdSchema,
  model: z.string().min(1).max(200),
  settings: documentSchema.optional(),
});
export type TestProviderInput = z.output<typeof testProviderInput>;
