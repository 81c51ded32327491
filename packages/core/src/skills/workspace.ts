import type { AgentInput, SkillInfo, SkillInput, WorkspaceFile, WriteSkillInput } from "@muster/protocol";
import { authorize, viewFor } from "../access/authorize.ts";
import { requireAgent } from "../agents/find.ts";
import {
  ensureStarters,
  readWorkspaceFile,
  readWorkspaceFiles,
  writeWorkspaceFile,
} from "../agents/workspace-files.ts";
import { type AuditInput, recordAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { skillsFor } from "./variables.ts";

export async function listSkills(ctx: Ctx, { agentId }: AgentInput): Promise<{ items: SkillInfo[] }> {
  authorize(ctx, "read");
  const agent = requireAgent(ctx, agentId);
  const skills = await skillsFor(ctx.app, agent, { trust: "owner", sandboxed: agent.sandbox.mode === "all" });
  return viewFor(ctx, {
    items: skills.map(({ mounted: _mounted, variables: _variables, revision: _revision, ...info }) => info),
  });
}

export function readSkillFile(ctx: Ctx, { agentId, path }: SkillInput): Promise<WorkspaceFile> {
  authorize(ctx, "administer");
  const { workspace } = requireAgent(ctx, agentId);
  return readWorkspaceFile({ workspace, protectedPaths: ctx.app.protectedPaths }, path);
}

/** `skill` is how the agent now finds it: null if the agent's `skills` setting leaves it out. */
export async function saveSkill(
  ctx: Ctx,
  { path, ...file }: WriteSkillInput,
): Promise<{ revision: string; skill: SkillInfo | null }> {
  const { revision } = await saveWorkspaceFile(ctx, { ...file, name: path });
  const { items } = await listSkills(ctx, file);
  return { revision, skill: items.find((each) => each.path.toLowerCase() === path.toLowerCase()) ?? null };
}

export async function listWorkspaceFiles(ctx: Ctx, { agentId }: AgentInput): Promise<{ items: WorkspaceFile[] }> {
  authorize(ctx, "administer");
  const { workspace } = requireAgent(ctx, agentId);
  await ensureStarters(workspace);
  return { items: await readWorkspaceFiles(workspace, ctx.app.protectedPaths) };
}

/** A file cannot join a transaction, so its audit row commits first, and a second row says if the write then failed. */
export async function saveWorkspaceFile(
  ctx: Ctx,
  { agentId, ...file }: Omit<WriteSkillInput, "path"> & { name: string },
): Promise<{ revision: string }> {
  authorize(ctx, "administer");
  const { workspace } = requireAgent(ctx, agentId);
  let recorded: AuditInput | undefined;
  const record = async (revision: string): Promise<void> => {
    const entry: AuditInput = { action: "workspace.write", target: file.name, agentId, arguments: { revision } };
    await recordAudit(ctx, entry);
    recorded = entry;
  };
  try {
    return { revision: await writeWorkspaceFile(workspace, file, ctx.app.protectedPaths, record) };
  } catch (error) {
    if (recorded) await recordAudit(ctx, { ...recorded, outcome: "error", reason: (error as Error).message });
    throw error;
  }
}
