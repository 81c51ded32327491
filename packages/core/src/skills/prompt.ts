import { VERSION_FILES } from "@muster/protocol";
import { headOf } from "@muster/sandbox";
import { readWorkspaceFiles, type WorkspaceFile } from "../agents/workspace-files.ts";
import type { AgentConfig } from "../kernel/config.ts";
import type { Env } from "./command-environment.ts";
import { loadSkills, type Skill } from "./load.ts";
import type { SharedFolder } from "./shared.ts";

/** Past this, each description is cut to an equal share, so that no skill drops out. */
const DESCRIPTIONS_BYTES = 48 * 1024;

const rendered = new WeakMap<Skill[], Map<string, string>>();

export function fileSection({ name, text, error }: Omit<WorkspaceFile<string>, "revision">): string {
  const body = [text?.trim(), error && `[${error}]`].filter(Boolean).join("\n");
  return body && `<file name="${name}">\n${body}\n</file>`;
}

function skillsSection(skills: Skill[], from: string, sandboxed: boolean): string {
  const usable = skills.filter((skill) => !skill.error && !skill.unmet);
  if (usable.length === 0) return "";
  const total = usable.reduce((bytes, skill) => bytes + Buffer.byteLength(skill.description), 0);
  const share = total > DESCRIPTIONS_BYTES ? Math.floor(DESCRIPTIONS_BYTES / usable.length) : total;
  return [
    "<skills>",
    "When a task fits one of these skills, `read` its file first and follow it. Paths in that file, and {baseDir}, refer to its folder.",
    ...usable.map(({ name, path, mounted, description }) =>
      `- ${name} (${mounted ? (sandboxed ? mounted : path) : from + path}): ${headOf(description, share)}`.trimEnd(),
    ),
    "</skills>",
  ].join("\n");
}

interface PromptOptions {
  canRead: boolean;
  protectedPaths?: readonly string[];
  /** Goes before each skill's path, where the work is in another folder than the workspace. */
  skillsFrom?: string;
  shared?: SharedFolder[];
  sandboxed?: boolean;
}

/** The workspace's part of the system prompt is its `files` and `listed`. They are the same until a file changes. */
export async function workspacePrompt(
  agent: AgentConfig,
  env: Env,
  { canRead, protectedPaths, skillsFrom = "", shared, sandboxed = false }: PromptOptions,
): Promise<{ files: WorkspaceFile<string>[]; skills: Skill[]; listed: string }> {
  const [files, skills] = await Promise.all([
    readWorkspaceFiles(agent.workspace, protectedPaths, VERSION_FILES),
    loadSkills(agent, env, protectedPaths, shared),
  ]);
  const sections = rendered.get(skills) ?? new Map<string, string>();
  const key = `${sandboxed} ${skillsFrom}`;
  if (!sections.has(key)) rendered.set(skills, sections.set(key, skillsSection(skills, skillsFrom, sandboxed)));
  return { files, skills, listed: (canRead && sections.get(key)) || "" };
}
