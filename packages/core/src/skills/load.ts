import { basename, join } from "node:path";
import { type DependOn, WorkspaceCache } from "../agents/workspace-cache.ts";
import { causeOf, type Place, readHead, textOfFile } from "../agents/workspace-reader.ts";
import type { AgentConfig } from "../kernel/config.ts";
import { type CommandEnvironment, commandEnvironment, type Env } from "./command-environment.ts";
import { findSkillFolders, type SkillFolder } from "./find.ts";

/** A skill is usable if it has neither `error` nor `unmet`. */
export interface Skill {
  name: string;
  description: string;
  /** Of SKILL.md, relative to the workspace. */
  path: string;
  error?: string;
  unmet?: string[];
}

const cache = new WorkspaceCache<Skill[]>();

async function readSkill(
  place: Place,
  { folder, path, error }: SkillFolder,
  commands: CommandEnvironment,
  disabled: string[],
  dependOn: DependOn,
): Promise<Skill> {
  const unread = { name: basename(folder), description: "", path };
  if (error) return { ...unread, error };
  const [{ parseSkillText }, { skillKeyOf, unmetRequirements }] = await Promise.all([
    import("./front-matter.ts"),
    import("./requirements.ts"),
  ]);
  try {
    dependOn(join(place.workspace, path));
    const text = textOfFile(await readHead(place, path), path);
    if (!text.trim()) return { ...unread, error: `${path} is empty` };
    const { name = unread.name, description, offered, metadata } = parseSkillText(text);
    const unmet = unmetRequirements(metadata, commands, dependOn);
    const off = [name, unread.name, skillKeyOf(metadata)].find((each) => each && disabled.includes(each.toLowerCase()));
    if (off) unmet.push(`The config sets skills.entries.${off}.enabled to false`);
    if (!offered) unmet.push("Its front matter sets disable-model-invocation");
    return { name, description, path, ...(unmet.length > 0 && { unmet }) };
  } catch (failure) {
    return { ...unread, error: causeOf(failure) };
  }
}

function folderOf(skill: Skill): string | undefined {
  return skill.path.split("/").at(-2)?.toLowerCase();
}

function answersTo(skill: Skill, name: string): boolean {
  return [skill.name.toLowerCase(), folderOf(skill)].includes(name.toLowerCase());
}

/** A name goes to the skill whose folder has it too, or else to the first by path. */
function markDuplicates(skills: Skill[]): Skill[] {
  const readable = skills.filter((skill) => !skill.error);
  const rivals = Map.groupBy(readable, (skill) => skill.name.toLowerCase());
  return skills.map((skill) => {
    const name = skill.name.toLowerCase();
    const owner = rivals.get(name)?.find((each) => folderOf(each) === name) ?? rivals.get(name)?.[0];
    if (skill.error || !owner || owner === skill) return skill;
    return { ...skill, error: `Duplicate name: ${owner.path} is already called "${owner.name}"` };
  });
}

function limitTo(names: string[], skills: Skill[]): Skill[] {
  const missing = [...new Set(names)].filter((name) => !skills.some((skill) => answersTo(skill, name)));
  // A fault of the skills folder itself is why the others are missing.
  const general = skills.find((skill) => folderOf(skill) === "skills" && skill.error)?.error;
  const error = general ?? "The agent lists this skill, but the workspace has none by that name";
  return [
    ...skills.filter((skill) => names.some((name) => answersTo(skill, name))),
    ...missing.map((name) => ({ name, description: "", path: `skills/${name}/SKILL.md`, error })),
  ];
}

/** Sorted by name. `env` is the gateway's. The same array is returned for as long as nothing changes. */
export function loadSkills(agent: AgentConfig, env: Env, protectedPaths: readonly string[] = []): Promise<Skill[]> {
  const place = { workspace: agent.workspace, protectedPaths };
  const commands = commandEnvironment(agent, env);
  return cache.get([place, commands, agent.skills, agent.disabledSkills], async (dependOn) => {
    const all: Skill[] = [];
    for (const folder of await findSkillFolders(place, dependOn)) {
      all.push(await readSkill(place, folder, commands, agent.disabledSkills, dependOn));
    }
    const skills = markDuplicates(agent.skills ? limitTo(agent.skills, all) : all);
    const order = (skill: Skill): string => `${skill.name.toLowerCase()}\0${skill.error ? 1 : 0}${skill.path}`;
    return skills.toSorted((a, b) => (order(a) < order(b) ? -1 : 1));
  });
}
