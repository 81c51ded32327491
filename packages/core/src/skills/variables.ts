// What `skills.entries` gives to commands.
import type { AgentConfig, SkillEntry } from "../kernel/config.ts";
import type { App, Rights } from "../kernel/context.ts";
import { secretsNamedIn, withSecretVariables } from "../secrets/placeholders.ts";
import { loadSkills, type Skill } from "./load.ts";
import { sharedFolders } from "./shared.ts";

type Work = Pick<Rights, "trust" | "through"> & { sandboxed?: boolean };

/** A plain value stays out of containers and guests' commands. A stored secret's placeholder is held by its own rules. */
function entryFor({ enabled, apiKey, env }: SkillEntry, { trust, sandboxed }: Work): SkillEntry {
  const passes = (value: string): boolean => (trust !== "guest" && !sandboxed) || secretsNamedIn(value).length > 0;
  const kept = Object.fromEntries(Object.entries(env).filter(([, value]) => passes(value)));
  return { enabled, apiKey: apiKey && passes(apiKey) ? apiKey : undefined, env: kept };
}

/** The agent with what this work's commands will have, which is what a skill's needs are checked against. */
export function asSkillsSee(app: App, agent: AgentConfig, work: Work): AgentConfig {
  const entries = Object.entries(agent.skillEntries).map(([key, entry]) => [key, entryFor(entry, work)]);
  return { ...withSecretVariables(app, agent, work), skillEntries: Object.fromEntries(entries) };
}

export function skillsFor(app: App, agent: AgentConfig, work: Work): Promise<Skill[]> {
  return loadSkills(asSkillsSee(app, agent, work), app.env, app.protectedPaths, sharedFolders(app, agent));
}

/** Those of the skills that the work can use. */
export async function skillVariables(app: App, agent: AgentConfig, work: Work): Promise<Record<string, string>> {
  if (Object.values(agent.skillEntries).every(({ apiKey, env }) => !apiKey && Object.keys(env).length === 0)) return {};
  const skills = await skillsFor(app, agent.configured ?? agent, work);
  return Object.assign({}, ...skills.map(({ variables, error }) => !error && variables));
}
