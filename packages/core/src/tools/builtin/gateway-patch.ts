import { isDeepStrictEqual } from "node:util";
import { type ConfigDocument, describeIssues, MusterError } from "@muster/protocol";
import { z } from "zod";
import { authorizeAgent, mayUseAgent } from "../../access/authorize.ts";
import { applyPatch, type Change, describePatch } from "../../config/managed/save.ts";
import type { AgentConfig, Budget, Config } from "../../kernel/config.ts";
import type { Ctx, SessionActor } from "../../kernel/context.ts";

/** Only the places are checked here. The config's own schema checks the values. */
const any = z.unknown().optional();
const model = z.union([z.string(), z.strictObject({ primary: any, fallbacks: any })]).nullish();
const defaults = z.strictObject({ model, thinkingLevel: any, thinkingDefault: any });
const entry = defaults.extend({ name: any, skills: any, budget: any });
const patchSchema = z.strictObject({
  agent: defaults.optional(),
  agents: z.strictObject({ defaults: defaults.optional(), entries: z.record(z.string(), entry).optional() }).optional(),
});

const ALLOWED =
  "It may set name, model, thinkingLevel, skills and budget in agents.entries.<id>, and model and thinkingLevel in agents.defaults";

function refuse(why: string): never {
  throw new MusterError("forbidden", `gateway.config cannot make this change. ${why}.`, { rule: "gateway.config" });
}

/** A patch is held twice: to the places that it may name, and to what it does once the config is resolved. */
export function guardedChange(ctx: Ctx<SessionActor>, patch: ConfigDocument): Change {
  // Before anything is parsed: even a refusal would tell whether a variable is set.
  if (JSON.stringify(patch).includes("${")) refuse("A patch cannot read the environment with ${");
  const { data, error } = patchSchema.safeParse(patch);
  if (error) refuse(`${describeIssues(error)}. ${ALLOWED}`);
  const { entries = {}, ...agents } = data.agents ?? {};
  const known = ctx.app.config.current.agents;
  const shared = { ...(data.agent && { agent: data.agent }), ...(agents.defaults && { agents }) };
  for (const id of Object.keys(entries)) {
    authorizeAgent(ctx, id.toLowerCase());
    if (!known.has(id.toLowerCase())) refuse(`There is no agent "${id}"`);
  }
  if (ctx.actor.rights.trust !== "owner" && Object.values(entries).some((each) => "name" in each))
    refuse("An agent's name is part of its prompt, so only an owner's work can change it");
  const reachesAll = Object.keys(shared).length > 0;
  if (reachesAll && ![...known.keys()].every((id) => mayUseAgent(ctx.actor, id)))
    refuse("The defaults are for every agent, and the key is not");
  return {
    summary: describePatch(patch),
    edit: (document) => Object.entries(entries).reduce(patchAgent, applyPatch(document, shared)),
    check: checkNarrowing,
  };
}

/** A merge patch cannot reach into `agents.list`, so `entries.<id>` stands for the agent wherever it is written. */
function patchAgent(document: ConfigDocument, [id, patch]: [string, ConfigDocument]): ConfigDocument {
  const { list = [], entries = {} } = (document.agents ?? {}) as { list?: ConfigDocument[]; entries?: object };
  const isIt = (name: unknown): boolean => String(name).toLowerCase() === id.toLowerCase();
  const agents = list.some((each) => isIt(each.id))
    ? { list: list.map((each) => (isIt(each.id) ? applyPatch(each, patch) : each)) }
    : { entries: { [Object.keys(entries).find(isIt) ?? id]: patch } };
  return applyPatch(document, { agents });
}

/** Whatever is not named here must stay as it is, so a setting that is added later is held too. */
function checkNarrowing(before: Config, after: Config): void {
  const fixed = (config: Config): object => ({
    ...config,
    revision: null,
    written: null,
    warnings: null,
    agents: [...config.agents.values()].map((agent) => ({
      ...agent,
      name: null,
      thinking: null,
      model: null,
      fallbacks: null,
      skills: null,
      budget: null,
    })),
  });
  if (!isDeepStrictEqual(fixed(before), fixed(after))) refuse(`It would change other settings too. ${ALLOWED}`);
  for (const [id, old] of before.agents) {
    const next = after.agents.get(id) as AgentConfig;
    if (old.skills && !next.skills?.every((skill) => old.skills?.includes(skill)))
      refuse(`The skills of ${id} can only be narrowed`);
    for (const [name, most] of Object.entries(old.budget) as [keyof Budget, number][]) {
      if ((next.budget[name] ?? Infinity) > most) refuse(`The budget.${name} of ${id} can only be lowered`);
    }
    checkModels(before, old, next);
  }
}

function checkModels(config: Config, old: AgentConfig, next: AgentConfig): void {
  const [had, has] = [
    [old.model, ...old.fallbacks],
    [next.model, ...next.fallbacks],
  ];
  if (isDeepStrictEqual(had, has)) return;
  if (Object.keys(old.tools.byProvider).length > 0) refuse(`The tools of ${old.id} depend on its model (byProvider)`);
  const inDollars = [config.budget, old.budget].some((budget) =>
    Object.keys(budget).some((key) => key.endsWith("Usd")),
  );
  // A model with no price would spend without ever reaching a budget.
  const listed = Object.entries(config.providers).flatMap(([provider, { models }]) =>
    models.filter(({ cost }) => cost || !inDollars).map(({ id }) => `${provider}/${id}`),
  );
  const stranger = has.find((each) => !had.includes(each) && !listed.includes(each as string));
  if (stranger !== undefined)
    refuse(`${old.id} can move only to a model that models.providers lists${inDollars ? " with its cost" : ""}`);
}
