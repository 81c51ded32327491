import { realpath } from "node:fs/promises";
import { basename, join } from "node:path";
import type { SkillInfo } from "@muster/protocol";
import { type DependOn, WorkspaceCache } from "../agents/workspace-cache.ts";
import { causeOf, type Place, readHead, textOfFile } from "../agents/workspace-reader.ts";
import type { AgentConfig } from "../kernel/config.ts";
import { sha256 } from "../kernel/digest.ts";
import { type CommandEnvironment, commandEnvironment, type Env } from "./command-environment.ts";
import { findSkillFolders, type SkillFolder } from "./find.ts";
import { pathIn, type SharedFolder } from "./shared.ts";

/** A skill is usable if it has neither `error` nor `unmet`. */
export interface Skill extends SkillInfo {
  /** Where a container has its SKILL.md, if that is not in the workspace. */
  mounted?: string;
  /** A digest of its SKILL.md. */
  revision?: string;
  /** What `skills.entries` gives to commands for it. */
  variables?: Record<string, string>;
}

interface Loading {
  agent: AgentConfig;
  commands: CommandEnvironment;
  protectedPaths: readonly string[];
  shared: SharedFolder[];
  dependOn: DependOn;
}

const cache = new WorkspaceCache<Skill[]>();

async function readSkill(place: Place, { folder, path, error }: SkillFolder, loading: Loading): Promise<Skill> {
  const unread = { name: basename(join(place.workspace, folder)), description: "", path };
  if (error) return { ...unread, error };
  const { parseSkillText } = await import("./front-matter.ts");
  try {
    loading.dependOn(join(place.workspace, path));
    const text = textOfFile(await readHead(place, path), path);
    if (!text.trim()) return { ...unread, error: `${path} is empty` };
    const { name = unread.name, description, offered, front } = parseSkillText(text);
    const { unmet, notes, variables } = await judge([name, unread.name], front, loading);
    if (!offered) unmet.push("Its front matter sets disable-model-invocation");
    const extras = unmet.length > 0 ? { unmet } : Object.keys(variables).length > 0 && { variables };
    return {
      name,
      description,
      path,
      revision: sha256(text).slice(0, 16),
      ...extras,
      ...(notes.length > 0 && { notes }),
    };
  } catch (failure) {
    return { ...unread, error: causeOf(failure) };
  }
}

/** Holds what a skill needs against its entry in the config, and against what commands have. */
async function judge(
  names: string[],
  front: Record<string, unknown>,
  { agent: { skillEntries }, commands, dependOn }: Loading,
): Promise<{ unmet: string[]; notes: string[]; variables: Record<string, string> }> {
  const [{ needsOf }, { unmetRequirements }] = await Promise.all([import("./needs.ts"), import("./requirements.ts")]);
  let needs;
  try {
    needs = needsOf(front);
  } catch (error) {
    return {
      unmet: [`Its requirements in metadata cannot be read: ${(error as Error).message}`],
      notes: [],
      variables: {},
    };
  }
  const keys = [needs.skillKey ?? [], ...names].flat().filter((key) => Object.hasOwn(skillEntries, key.toLowerCase()));
  const { apiKey, env } = skillEntries[keys[0]?.toLowerCase() ?? ""] ?? {};
  const keyName = needs.primaryEnv ?? (needs.env.length === 1 ? needs.env[0] : undefined);
  // A skill chooses this name, and must not redirect commands with it.
  const takesKey = apiKey && keyName && /^[A-Za-z_]\w*$/.test(keyName) && !commands.variables[keyName];
  const variables = { ...(takesKey && { [keyName]: apiKey }), ...env };
  const given = { ...commands, variables: { ...variables, ...commands.variables } };
  const unmet = unmetRequirements(needs, given, skillEntries, dependOn);
  const off = keys.find((key) => skillEntries[key.toLowerCase()]?.enabled === false);
  if (off) unmet.push(`The config sets skills.entries.${off}.enabled to false`);
  const lost = apiKey && !keyName ? ["Its apiKey in skills.entries is not used, since it names no primaryEnv"] : [];
  return { unmet, notes: [...needs.unchecked, ...lost], variables };
}

/** The skills that a link leads to, if the config allows it to lead there. */
async function followLink(link: string, loading: Loading): Promise<Skill[] | null> {
  for (const target of loading.shared.filter(({ kind }) => kind === "linked")) {
    const [root, real] = await Promise.all([realpath(target.folder), realpath(link)]).catch(() => []);
    const rest = root && real && pathIn(root, real);
    if (rest) return skillsIn(target, loading, rest);
  }
  return null;
}

/** Null is the workspace. */
async function skillsIn(source: SharedFolder | null, loading: Loading, start = "."): Promise<Skill[]> {
  const place = { workspace: source?.folder ?? loading.agent.workspace, protectedPaths: loading.protectedPaths };
  const skills: Skill[] = [];
  for (const found of await findSkillFolders(place, loading.dependOn, source ? start : undefined)) {
    const linked =
      found.error && source?.kind !== "linked" && (await followLink(join(place.workspace, found.folder), loading));
    if (linked) skills.push(...linked);
    else if (!source) skills.push(await readSkill(place, found, loading));
    else {
      const skill = await readSkill(place, found, loading);
      const [path, mounted] = [join(source.folder, found.path), join(source.mount, found.path)];
      const from = source.kind === "installed" ? "installed" : "shared";
      skills.push({ ...skill, name: source.name ?? skill.name, path, mounted, from });
    }
  }
  return skills;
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
export function loadSkills(
  agent: AgentConfig,
  env: Env,
  protectedPaths: readonly string[] = [],
  shared: SharedFolder[] = [],
): Promise<Skill[]> {
  const commands = commandEnvironment(agent, env);
  return cache.get([protectedPaths, commands, agent.skills, agent.skillEntries, shared], async (dependOn) => {
    const all: Skill[] = [];
    for (const source of [null, ...shared.filter(({ kind }) => kind !== "linked")]) {
      const taken = new Map(all.flatMap(({ name, path, error }) => (error ? [] : [[name.toLowerCase(), path]])));
      for (const skill of markDuplicates(
        await skillsIn(source, { agent, commands, protectedPaths, shared, dependOn }),
      )) {
        const first = taken.get(skill.name.toLowerCase());
        all.push(first ? { ...skill, variables: {}, unmet: [`${first} has the same name, and goes first`] } : skill);
      }
    }
    const skills = agent.skills ? limitTo(agent.skills, all) : all;
    const order = (skill: Skill): string => `${skill.name.toLowerCase()}\0${skill.error ? 1 : 0}${skill.path}`;
    return skills.toSorted((a, b) => (order(a) < order(b) ? -1 : 1));
  });
}
