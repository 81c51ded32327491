import {
  type AgentInput,
  type ConfigDocument,
  type ConfigView,
  MusterError,
  type RemoveInput,
  type SaveAgentInput,
} from "@muster/protocol";
import { authorize } from "../../access/authorize.ts";
import type { Ctx } from "../../kernel/context.ts";
import { agentsOf, findAgent, type WrittenAgents } from "../written-agents.ts";
import { requireAgent } from "../../agents/find.ts";
import { applyPatch, saveConfig, viewOf } from "./save.ts";

/** The agent's own block, as written, for an editor. */
export function getAgentSettings(
  ctx: Ctx,
  { agentId }: AgentInput,
): { revision: string; readOnly: boolean; settings: ConfigDocument } {
  authorize(ctx, "administer");
  requireAgent(ctx, agentId);
  const { revision, source, document } = viewOf(ctx.app);
  const { id: _id, ...settings } = findAgent(agentsOf(document), agentId)?.block ?? {};
  return { revision, readOnly: source === "file", settings };
}

export function createAgent(ctx: Ctx, { id, settings, baseRevision }: SaveAgentInput): Promise<ConfigView> {
  return editAgents(ctx, baseRevision, `Add agent ${id}`, (agents) => {
    if (findAgent(agents, id)) throw new MusterError("conflict", `There is already an agent "${id}".`);
    (agents.list ??= []).push({ ...applyPatch({ id }, settings), id });
    return settings.default === true ? id : undefined;
  });
}

export function updateAgent(ctx: Ctx, { id, settings, baseRevision }: SaveAgentInput): Promise<ConfigView> {
  return editAgents(ctx, baseRevision, `Edit agent ${id}`, (agents) => {
    const { block, replace } = findAgent(agents, id) ?? noSuchAgent(id);
    replace({ ...applyPatch(block, settings), id });
    return settings.default === true ? id : undefined;
  });
}

/** Its sessions, tasks and workspace stay, and keep its id from being given to another. */
export function removeAgent(ctx: Ctx, { id, baseRevision }: RemoveInput): Promise<ConfigView> {
  return editAgents(ctx, baseRevision, `Remove agent ${id}`, (agents) => {
    if (id === ctx.app.config.current.defaultAgentId) {
      throw new MusterError("conflict", `"${id}" is the default agent. Make another one the default first.`);
    }
    (findAgent(agents, id) ?? noSuchAgent(id)).replace(null);
    return undefined;
  });
}

/** `edit` returns the id of an agent that it made the default. */
function editAgents(
  ctx: Ctx,
  baseRevision: string | undefined,
  summary: string,
  edit: (agents: WrittenAgents) => string | undefined,
): Promise<ConfigView> {
  authorize(ctx, "administer");
  return saveConfig(ctx, {
    baseRevision,
    summary,
    edit(document) {
      const agents = agentsOf(document);
      const { defaultAgentId } = ctx.app.config.current;
      // Said outright, so that adding or removing an agent never moves the default by itself.
      const chosen = edit(agents) ?? defaultAgentId;
      if (chosen !== defaultAgentId) pinWorkspace(document, agents, defaultAgentId);
      for (const block of [...(agents.list ?? []), ...Object.values(agents.entries ?? {})]) delete block.default;
      Object.assign(findAgent(agents, chosen)?.block ?? {}, { default: true });
      return { ...document, agents };
    },
  });
}

/** `agents.defaults.workspace` goes to the default agent, so before that changes it becomes its holder's own. */
function pinWorkspace(document: ConfigDocument, agents: WrittenAgents, holderId: string): void {
  const holder = findAgent(agents, holderId)?.block ?? {};
  for (const defaults of [document.agent as ConfigDocument | undefined, agents.defaults]) {
    if (defaults?.workspace === undefined) continue;
    holder.workspace ??= defaults.workspace;
    delete defaults.workspace;
  }
}

function noSuchAgent(id: string): never {
  throw new MusterError("not_found", `There is no agent "${id}".`);
}
