import * as z from "zod";
import { agentIdSchema } from "./common.ts";
import { SKILL_LIMITS } from "./skill-files.ts";

const inside = z
  .string()
  .max(500)
  .refine(
    (path) => path.split("/").every((part) => /^(?!\.\.?$)[^\\\p{Cc}\p{Cs}]+$/u.test(part)),
    "expected a path such as skills/pdf, with no . or .. in it",
  );
export const isSkillPath = (path: string): boolean => inside.safeParse(path).success;

const gitSource = z.strictObject({
  url: z.string().trim().min(1).max(2000),
  ref: z
    .string()
    .regex(/^(?!.*\.\.)\w[\w./@-]{0,199}$/, "expected a branch, a tag or a commit")
    .optional(),
  /** A stored secret, for a private repository. */
  secret: z
    .string()
    .regex(/^\w{1,100}$/, "expected a secret's name")
    .optional(),
});

/** The caller reads a folder, since a gateway need not be on its machine. */
const folderSource = z.strictObject({
  path: z
    .string()
    .min(1)
    .max(2000)
    .regex(/^[^\p{Cc}\p{Cs}]+$/u, "expected a path"),
  files: z
    .array(z.strictObject({ path: inside, data: z.base64(), executable: z.boolean().optional() }))
    .max(SKILL_LIMITS.files),
});
export type SkillFolderSource = z.output<typeof folderSource>;

const source = {
  git: gitSource.optional(),
  folder: folderSource.optional(),
  /** Where the source holds several: one's folder in it, or that folder's name. */
  skill: z.string().min(1).max(500).optional(),
};
const hasOneSource = ({ git, folder }: { git?: unknown; folder?: unknown }): boolean => !git !== !folder;
const ONE_SOURCE = "give either git or folder";

export const previewSkillInput = z.strictObject(source).refine(hasOneSource, ONE_SOURCE);
export type PreviewSkillInput = z.output<typeof previewSkillInput>;

export const installSkillInput = z
  .strictObject({
    ...source,
    /** The preview's. Nothing but the files that it showed is installed. */
    digest: z.string().regex(/^[\da-f]{64}$/, "expected the digest that skills.preview gave"),
    /** The preview's, so that it does not matter if the branch has moved since. */
    commit: z
      .string()
      .regex(/^[\da-f]{40}$/, "expected a commit")
      .nullish(),
    /** The digest of the installed skill of this name, which it replaces. */
    replaces: z.string().max(64).nullish(),
    /** `*` is all. By default a new skill is for all, and one that is replaced keeps its own. */
    agents: z
      .array(z.union([z.literal("*"), agentIdSchema]))
      .max(1000)
      .optional(),
  })
  .refine(hasOneSource, ONE_SOURCE);
export type InstallSkillInput = z.output<typeof installSkillInput>;

const SKILL_NAME = /^[\p{Ll}\p{Lo}\d][\p{Ll}\p{Lo}\d._-]{0,63}$/u;
export const installedSkillInput = z.strictObject({
  name: z.string().toLowerCase().regex(SKILL_NAME, "expected a skill's name"),
});
export type InstalledSkillInput = z.output<typeof installedSkillInput>;

export interface SkillOrigin {
  /** Null for a folder. */
  git: z.output<typeof gitSource> | null;
  folder: string | null;
  /** The skill's folder within the source. `.` is the source itself. */
  skill: string;
  commit: string | null;
}

export interface InstalledSkill extends SkillOrigin {
  name: string;
  description: string;
  /** Of its files' paths, modes and bytes. */
  digest: string;
  agents: string[];
  installedAt: string;
  installedBy: string;
}

export interface SkillFilePreview {
  path: string;
  bytes: number;
  executable: boolean;
  /** Null if it is not text, or is too long to show. */
  text: string | null;
  /** Against the installed skill of this name. */
  change: "added" | "changed" | "same";
}

export interface SkillPreview extends SkillOrigin, Pick<InstalledSkill, "name" | "description" | "digest"> {
  /** What it says that it needs, and what will not be installed. */
  notes: string[];
  files: SkillFilePreview[];
  /** The installed skill's files that this one lacks. */
  removed: string[];
  replaces: InstalledSkill | null;
}

/** With several skills in the source and none named, there is only the choice. */
export interface SkillPreviewResult {
  preview: SkillPreview | null;
  choices: string[];
}
