import { type MakeCurrentInput, MusterError, type Version, VERSION_FILES } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { requireAgent, requireModel } from "../agents/find.ts";
import { readWorkspaceFiles, writeWorkspaceFile } from "../agents/workspace-files.ts";
import { recordAudit } from "../audit/record.ts";
import { updateAgent } from "../config/managed/edit-agents.ts";
import { requireManaged } from "../config/managed/save.ts";
import type { AgentConfig } from "../kernel/config.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { staleError } from "../kernel/revision.ts";
import { saveWorkspaceFile } from "../skills/workspace.ts";
import { betweenRollouts, requireVersion, versionOnDisk } from "./choose.ts";
import { changesBetween } from "./history.ts";

/**
 * Rolls a draft out, or an agent back: its prompt files, model and thinking level. `left` names what still differs, since
 * skills and tools stay as they are. Files cannot join a transaction: after a failure they are put back, and after a
 * crash the call is simply made again.
 */
export async function makeCurrent(
  ctx: Ctx,
  { id, baseRevision }: MakeCurrentInput,
): Promise<{ id: string; left: string[] }> {
  authorizeKey(ctx, "administer");
  const wanted = await requireVersion(ctx, id);
  return betweenRollouts(ctx, wanted.agentId, (agent) => rollOut(ctx, agent, wanted, baseRevision));
}

type Undo = Parameters<typeof writeWorkspaceFile>[1];

/** The files come before their audit rows here, since it may be the database that failed. */
async function putBack(ctx: Ctx, { id: agentId, workspace }: AgentConfig, files: Undo[]): Promise<void> {
  const writes = await Promise.allSettled(
    files.map((file) => writeWorkspaceFile(workspace, file, ctx.app.protectedPaths)),
  );
  const stuck: string[] = [];
  for (const [at, { name }] of files.entries()) {
    const write = writes[at];
    if (write?.status !== "fulfilled") stuck.push(name);
    else {
      const entry = { target: name, agentId, arguments: { revision: write.value }, reason: "A rollout failed." };
      await recordAudit(ctx, { action: "workspace.write", ...entry });
    }
  }
  if (stuck.length > 0)
    throw new MusterError("conflict", `The rollout failed halfway, and ${stuck.join(" and ")} could not be put back.`);
}

async function rollOut(
  ctx: Ctx<KeyActor>,
  agent: AgentConfig,
  wanted: Version,
  baseRevision: string | undefined,
): Promise<{ id: string; left: string[] }> {
  const { app } = ctx;
  const { id, agentId, model, thinking } = wanted;
  const onDisk = await readWorkspaceFiles(agent.workspace, app.protectedPaths, VERSION_FILES);
  const before = await versionOnDisk(app, agent);
  const changes = changesBetween(before, wanted).filter((part) => part !== "skills" && part !== "tools");
  if (changes.length > 0 && baseRevision && baseRevision !== before.id) throw staleError(`Agent "${agentId}"`);
  const unread = [...before.files, ...wanted.files].find(({ name, error }) => error && changes.includes(name));
  if (unread)
    throw new MusterError(
      "conflict",
      `${unread.name} could not be read whole, so it is not replaced: ${unread.error}.`,
    );
  const settings = {
    ...(changes.includes("model") && {
      model: model && { primary: await requireModel(app, model), fallbacks: agent.fallbacks },
    }),
    ...(changes.includes("thinking") && { thinkingLevel: thinking, thinkingDefault: null }),
  };
  const hasSettings = Object.keys(settings).length > 0;
  if (hasSettings) requireManaged(app);
  const undo: Undo[] = [];
  try {
    for (const { name, text: former, revision } of onDisk.filter((file) => changes.includes(file.name))) {
      const text = wanted.files.find((file) => file.name === name)?.text ?? "";
      const saved = await saveWorkspaceFile(ctx, { agentId, name, text, baseRevision: revision });
      undo.push({ name, text: former ?? "", baseRevision: saved.revision });
    }
    // Last, since it is one commit and so needs no undoing.
    if (hasSettings) await updateAgent(ctx, { id: agentId, settings });
  } catch (error) {
    await putBack(ctx, agent, undo);
    throw error;
  }
  const after = await versionOnDisk(app, requireAgent(ctx, agentId));
  if (changes.length > 0) {
    await recordAudit(ctx, {
      action: "version.make_current",
      target: id,
      agentId,
      arguments: { from: before.id, changes },
    });
    app.bus.publish({ topic: "changed", key: "config" });
  }
  return { id: after.id, left: changesBetween(after, wanted) };
}
