import * as z from "zod";
import { agentIdSchema } from "./common.ts";

export * from "./skills.ts";

export interface SkillInfo {
  name: string;
  description: string;
  /** Relative to the workspace, unless it has `from`. */
  path: string;
  from?: "installed" | "shared";
  /** The requirements that Muster cannot check. */
  notes?: string[];
  /** Why the skill cannot be read. */
  error?: string;
  /** The requirements that it lacks. */
  unmet?: string[];
}

export interface WorkspaceFile {
  name: string;
  /** Null if the file does not exist. */
  text: string | null;
  revision: string | null;
  error?: string;
}

export const agentInput = z.object({ agentId: agentIdSchema });
export type AgentInput = z.output<typeof agentInput>;

export const writeWorkspaceFileInput = z.strictObject({
  agentId: agentIdSchema,
  name: z.enum(["AGENTS.md", "SOUL.md", "TOOLS.md"]),
  text: z.string(),
  /** The revision that was read; null for a file that did not exist. */
  baseRevision: z.string().max(100).nullable(),
});
export type WriteWorkspaceFileInput = z.output<typeof writeWorkspaceFileInput>;

/** Where skills are looked for: up to three folders deep, none of them hidden. */
export const SKILL_PATH = /^skills(\/[^./\\\p{Cc}][^/\\\p{Cc}]{0,99}){1,3}\/SKILL\.md$/iu;

export const skillInput = z.strictObject({
  agentId: agentIdSchema,
  path: z.string().regex(SKILL_PATH, "a skill's file is skills/<name>/SKILL.md, and no name starts with a dot"),
});
export type SkillInput = z.output<typeof skillInput>;

export const writeSkillInput = writeWorkspaceFileInput.omit({ name: true }).extend(skillInput.shape);
export type WriteSkillInput = z.output<typeof writeSkillInput>;
