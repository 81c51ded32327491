import { type Draft, MusterError, type SaveDraftInput, type Version, VERSION_FILES } from "@muster/protocol";
import { authorize, authorizeKey, mayUseAgent } from "../access/authorize.ts";
import { requireAgent, requireModel } from "../agents/find.ts";
import { ensureStarters, readWorkspaceFiles } from "../agents/workspace-files.ts";
import { MAX_FILE_BYTES } from "../agents/workspace-reader.ts";
import { recordAudit } from "../audit/record.ts";
import type { AgentConfig } from "../kernel/config.ts";
import { type App, type Ctx, perApp } from "../kernel/context.ts";
import { skillsFor } from "../skills/variables.ts";
import { refuseMasks } from "../tools/masked-sandbox.ts";
import { named, versionOf } from "./content.ts";
import { keepVersion, readVersion } from "./store.ts";

const latestOf = perApp(() => new Map<string, Promise<unknown>>());

/** A rollout takes several writes. This keeps a second one, or a look at the history, from meeting it half done. */
export function betweenRollouts<T>(ctx: Ctx, agentId: string, work: (agent: AgentConfig) => Promise<T>): Promise<T> {
  const latest = latestOf(ctx.app);
  const result = Promise.allSettled([latest.get(agentId)]).then(() => work(requireAgent(ctx, agentId)));
  latest.set(agentId, result);
  return result;
}

export function currentVersion(ctx: Ctx, agentId: string): Promise<Version> {
  return betweenRollouts(ctx, agentId, (agent) => versionOnDisk(ctx.app, agent));
}

/** It is stored, so that it can be gone back to even if no task has had it. */
export async function versionOnDisk(app: App, agent: AgentConfig): Promise<Version> {
  await ensureStarters(agent.workspace);
  const [files, skills] = await Promise.all([
    readWorkspaceFiles(agent.workspace, app.protectedPaths, VERSION_FILES),
    skillsFor(app, agent, { trust: "owner" }),
  ]);
  const version = versionOf(agent, files, skills);
  await keepVersion(app, version);
  return version;
}

/** For the operators of its agent. Anyone else is told that there is none. */
export async function requireVersion(ctx: Ctx, id: string, agentId?: string): Promise<Version> {
  const version = await readVersion(ctx.app, ctx.app.db, id);
  if (!version || !mayUseAgent(ctx.actor, version.agentId) || (agentId ?? version.agentId) !== version.agentId)
    throw new MusterError("not_found", `There is no version "${id}"${agentId ? ` of agent "${agentId}"` : ""}.`);
  authorize(ctx, "operate", version.agentId);
  return version;
}

/** `choice` is "current", an id, or a draft, which is stored here. */
export async function chooseVersion(ctx: Ctx, agent: AgentConfig, choice: string | Draft): Promise<Version> {
  authorize(ctx, "operate", agent.id);
  const { app } = ctx;
  if (typeof choice === "string" && choice !== "current") return requireVersion(ctx, choice, agent.id);
  const current = await currentVersion(ctx, agent.id);
  if (typeof choice === "string") return current;
  refuseMasks(choice.files ?? {});
  const files = VERSION_FILES.flatMap((name) => {
    const text = choice.files?.[name];
    if (text === undefined) return current.files.filter((file) => file.name === name);
    if (Buffer.byteLength(text) <= MAX_FILE_BYTES) return text ? { name, text: text.toWellFormed() } : [];
    throw new MusterError("too_large", `${name} is over the limit of ${MAX_FILE_BYTES} bytes.`);
  });
  const model = choice.model ? await requireModel(app, choice.model) : current.model;
  const draft = named(agent.id, { ...current, files, model, thinking: choice.thinking ?? current.thinking });
  await keepVersion(app, draft, true);
  return draft;
}

/** A draft changes nothing until an admin makes it current. The same draft has the same id. */
export async function saveDraft(ctx: Ctx, { agentId, ...draft }: SaveDraftInput): Promise<{ id: string }> {
  authorizeKey(ctx, "operate");
  const { id } = await chooseVersion(ctx, requireAgent(ctx, agentId), draft);
  await recordAudit(ctx, { action: "version.draft", target: id, agentId });
  return { id };
}
