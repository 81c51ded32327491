import { type MakeCurrentInput, MusterError, type Version, VERSION_FILES } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { requireAgent, requireModel } from "../agents/find.ts";
import { readWorkspaceFiles } from "../agents/workspace-files.ts";
import { recordAudit } from "../audit/record.ts";
import { updateAgent } from "../config/managed/edit-agents.ts";
import type { AgentConfig } from "../kernel/config.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { staleError } from "../kernel/revision.ts";
import { saveWorkspaceFile } from "../skills/workspace.ts";
import { betweenRollouts, requireVersion, versionOnDisk } from "./choose.ts";
import { changesBetween } from "./history.ts";

/**
 * Rolls a draft out, or an agent back: its prompt files, model and thinking level. `left` names what still differs, since
 * skills and tools stay as they are. Files cannot join a transaction, so a call that was cut short is simply made again.
 */
export async function makeCurrent(
  ctx: Ctx,
  { id, baseRevision }: MakeCurrentInput,
): Promise<{ id: string; left: string[] }> {
  authorizeKey(ctx, "administer");
  const wanted = await requireVersion(ctx, id);
  return betweenRollouts(ctx, wanted.agentId, (agent) => rollOut(ctx, agent, wanted, baseRevision));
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
  // First, since a config that is kept in a file refuses it.
  if (Object.keys(settings).length > 0) await updateAgent(ctx, { id: agentId, settings });
  for (const { name, revision } of onDisk.filter((file) => changes.includes(file.name))) {
    const text = wanted.files.find((file) => file.name === name)?.text ?? "";
    await saveWorkspaceFile(ctx, { agentId, name, text, baseRevision: revision });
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
