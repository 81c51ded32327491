import { type ApprovalSubject, MusterError, type StandingApproval } from "@muster/protocol";
import { authorizeKey, seesRaw, viewFor } from "../../access/authorize.ts";
import { writeAudit } from "../../audit/record.ts";
import type { Ctx, KeyActor } from "../../kernel/context.ts";
import type { Prisma } from "../../kernel/generated/client.ts";
import { storable } from "../../kernel/sql.ts";

export async function listStandingApprovals(ctx: Ctx): Promise<{ items: StandingApproval[] }> {
  authorizeKey(ctx, "read");
  const orm = await ctx.app.db.orm();
  const rows = await orm.standingApproval.findMany({ where: ofOwnAgents(ctx), orderBy: { createdAt: "desc" } });
  const items = rows.map((row, index) => ({
    ...row,
    // The id is a digest of the command, against which a masked password could be guessed.
    id: seesRaw(ctx.actor) ? row.id : String(index),
    subject: row.subject as unknown as ApprovalSubject,
    createdAt: row.createdAt.toISOString(),
  }));
  return viewFor(ctx, { items });
}

export async function forgetStandingApproval(ctx: Ctx, { id }: { id: string }): Promise<{ id: string }> {
  authorizeKey(ctx, "operate");
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    const orm = await tx.orm();
    const row = await orm.standingApproval.findFirst({ where: { id: storable(id), ...ofOwnAgents(ctx) } });
    if (!row) throw new MusterError("not_found", `There is no standing approval "${id}".`);
    await orm.standingApproval.deleteMany({ where: { id } });
    writeAudit(ctx, tx, { action: "approval.forget", target: id, agentId: row.agentId, arguments: row.subject });
    tx.publish({ topic: "changed", key: "approvals" });
  });
  return { id };
}

/** These belong to a whole agent, so a key that is held to some of its sessions has none. */
function ofOwnAgents({ actor: { grant } }: Ctx<KeyActor>): Prisma.StandingApprovalWhereInput {
  const agents = grant.sessions ? [] : grant.agents;
  return agents ? { agentId: { in: agents } } : {};
}
