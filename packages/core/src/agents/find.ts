import { type Agent, type ModelInfo, MusterError, type SystemInfo } from "@muster/protocol";
import { knownModels, type ModelSources, referenceProblem } from "@muster/runtime";
import { agentLimit, authorize, authorizeAgent, mayUseAgent } from "../access/authorize.ts";
import type { AgentConfig } from "../kernel/config.ts";
import type { App, Ctx, KeyActor } from "../kernel/context.ts";
import { fillProviders } from "../secrets/placeholders.ts";

export const NO_MODEL =
  "No model is set. Add a provider on the dashboard, set agents.defaults.model in the config, or start the gateway " +
  "with ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY in its environment.";

/**
 * The agent that a caller means when it names none: the only one on its key, or else the config's default. A key for
 * several agents, none of them the default, has to choose.
 */
export function defaultAgentFor({ app, actor }: Ctx): string | null {
  const [only, ...others] = new Set(agentLimit(actor));
  const id = only && others.length === 0 ? only : app.config.current.defaultAgentId;
  return mayUseAgent(actor, id) ? id : null;
}

/** The named agent, or the caller's default one. A limited key learns nothing about agents that are not its own. */
export function requireAgent(ctx: Ctx, agentId: string | undefined): AgentConfig {
  const id = agentId ?? defaultAgentFor(ctx);
  if (id !== null) authorizeAgent(ctx, id);
  const agent = id !== null && ctx.app.config.current.agents.get(id);
  if (agent) return agent;
  const problem = id === null ? "Name an agent: the default one is not on this key." : `There is no agent "${id}".`;
  const known = usableAgents(ctx).map((each) => each.id);
  throw new MusterError("invalid_request", `${problem} The agents are: ${known.join(", ") || "none"}.`);
}

export function usableAgents({ app, actor }: Ctx): AgentConfig[] {
  return [...app.config.current.agents.values()].filter((agent) => mayUseAgent(actor, agent.id));
}

export function modelSources(app: App): ModelSources {
  return { providers: fillProviders(app, app.config.current.providers), env: app.env };
}

/** The full reference for a model that someone chose by name or alias, once it is known to be reachable. */
export async function requireModel(app: App, name: string): Promise<string> {
  const model = app.config.current.modelAliases.get(name.toLowerCase()) ?? name;
  const problem = referenceProblem(model, modelSources(app));
  if (problem) throw new MusterError("invalid_request", `model: ${problem}`);
  return model;
}

export async function modelProblem(sources: ModelSources, model: string | null): Promise<string | null> {
  return model ? referenceProblem(model, sources) : NO_MODEL;
}

/** Any key may learn of its own agents. */
export async function listAgents(ctx: Ctx): Promise<{ items: Agent[] }> {
  const items = usableAgents(ctx).map(
    async ({ id, name, model, fallbacks, thinking, runtime, workspace, sandbox, exec, visibility }) => ({
      id,
      name,
      isDefault: id === defaultAgentFor(ctx),
      model,
      modelProblem: runtime.program ? null : await modelProblem(modelSources(ctx.app), model),
      fallbacks,
      thinking,
      runtime: runtime.type,
      workspace,
      sandboxMode: sandbox.mode,
      ask: exec.ask,
      visibility,
    }),
  );
  return { items: await Promise.all(items) };
}

/** Models to choose from: the providers' own, those with an alias, and those of the caller's agents. */
export async function listModels(ctx: Ctx): Promise<{ items: ModelInfo[] }> {
  authorize(ctx, "read");
  const { modelAliases } = ctx.app.config.current;
  const ofAgents = usableAgents(ctx).flatMap(({ model, fallbacks }) => (model ? [model, ...fallbacks] : fallbacks));
  const models = await knownModels(modelSources(ctx.app), [...modelAliases.values(), ...ofAgents]);
  const aliasesOf = (model: string): string[] =>
    [...modelAliases].flatMap(([alias, meant]) => (meant === model ? [alias] : []));
  return { items: models.map((each) => ({ ...each, aliases: aliasesOf(each.model) })) };
}

/** Any key may ask who it is. */
export function getSystemInfo({ app, actor: { grant } }: Ctx<KeyActor>): SystemInfo {
  const { path, error, current } = app.config;
  return {
    version: app.version,
    you: grant,
    config: grant.role === "admin" ? { path, error, warnings: current.warnings } : null,
  };
}
