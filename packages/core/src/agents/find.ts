import { type Agent, MusterError } from "@muster/protocol";
import { type ModelSources, referenceProblem } from "@muster/runtime";
import { authorizeAgent, mayUseAgent } from "../access/authorize.ts";
import type { AgentConfig } from "../kernel/config.ts";
import type { App, Ctx } from "../kernel/context.ts";

export const NO_MODEL =
  "No model is set. Add a provider on the dashboard, set agents.defaults.model in the config, or start the gateway " +
  "with ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY in its environment.";

/** The named agent, or the default one. A limited key learns nothing about agents that are not its own. */
export function requireAgent(ctx: Ctx, agentId: string | undefined): AgentConfig {
  const { agents, defaultAgentId } = ctx.app.config.current;
  const id = agentId ?? defaultAgentId;
  authorizeAgent(ctx, id);
  const agent = agents.get(id);
  if (agent) return agent;
  const known = usableAgents(ctx).map((each) => each.id);
  throw new MusterError("invalid_request", `There is no agent "${id}". The agents are: ${known.join(", ")}.`);
}

export function usableAgents({ app, actor }: Ctx): AgentConfig[] {
  return [...app.config.current.agents.values()].filter((agent) => mayUseAgent(actor, agent.id));
}

export function modelSources(app: App): ModelSources {
  return { providers: app.config.current.providers, env: app.env };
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
      isDefault: id === ctx.app.config.current.defaultAgentId,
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
