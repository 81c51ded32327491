import {
  agentsFor,
  type AllowPrefixInput,
  type ApprovalSubject,
  type ListStandingInput,
  MusterError,
  type Page,
  type Permission,
  roleMay,
  type StandingApproval,
} from "@muster/protocol";
import { hostWorkdir } from "@muster/sandbox";
import { approvalRules, deciderOf } from "../../access/approvers.ts";
import {
  authorize,
  authorizeAgent,
  authorizeHostExec,
  authorizeKey,
  seesRaw,
  viewFor,
} from "../../access/authorize.ts";
import { requireAgent } from "../../agents/find.ts";
import { writeAudit } from "../../audit/record.ts";
import type { Ctx, KeyActor, Principal } from "../../kernel/context.ts";
import type { Prisma } from "../../kernel/generated/client.ts";
import type { OrmReader } from "../../kernel/orm.ts";
import { json, now, q, secondsFromNow, storable } from "../../kernel/sql.ts";
import type { Tx } from "../../kernel/transaction.ts";
import { parsePrefix } from "./prefix.ts";
import { lasting, type Standing, standingId } from "./standing-match.ts";
import { notNamed } from "./who-decides.ts";

/** Allows a prefix for an agent's owners before anyone has asked, so that a night job finds it there. */
export async function allowPrefix(ctx: Ctx, input: AllowPrefixInput): Promise<{ id: string }> {
  authorizeKey(ctx, "operate");
  const agent = requireAgent(ctx, input.agentId);
  if (approvalRules(ctx.app, agent.id).approvers.length === 0)
    authorizeHostExec(ctx.actor.grant, "Allowing commands on the host");
  else if (!(await deciderOf(ctx)).agents.includes(agent.id)) throw notNamed(agent.id);
  authorizeStanding(ctx, agent.id);
  await parsePrefix(input.prefix);
  const subject = { command: input.prefix, env: {}, workdir: hostWorkdir(agent.workspace, ".") };
  const standing = { agentId: agent.id, subject, asker: null, askerName: null, byOwner: true, prefix: true } as const;
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    const id = remember(ctx.actor.principal, tx, standing, input.expiresInSeconds);
    writeAudit(ctx, tx, { action: "approval.allow", target: id, agentId: agent.id, arguments: input });
    return { id };
  });
}

/** Whoever always allows something must be able to see that, and to take it back. */
export function authorizeStanding(ctx: Ctx, agentId: string): void {
  authorizeKey(ctx, "operate");
  authorize(ctx, "operate", agentId);
  authorizeAgent(ctx, agentId);
  if (!ctx.actor.grant.sessions) return;
  const message = "Always allowing something covers every session of its agent, and this key is limited to some.";
  throw new MusterError("forbidden", message, { rule: "key.sessions" });
}

/** Stores a standing approval, or gives the same one a new expiry. Returns its id. */
export function remember(
  principal: Principal,
  tx: Tx,
  standing: Standing & { askerName: string | null },
  expiresInSeconds: number | undefined,
): string {
  const { agentId, subject, asker, askerName, byOwner, prefix = false } = standing;
  const id = standingId(standing);
  const given = {
    createdBy: principal.name,
    createdById: principal.id,
    createdAt: now,
    expiresAt: expiresInSeconds ? secondsFromNow(expiresInSeconds) : null,
  };
  tx.write(q.deleteFrom("standingApprovals").where("expiresAt", "<", now));
  tx.write(
    q
      .insertInto("standingApprovals")
      .values({ id, agentId, subject: json(lasting(subject)), prefix, ...given, ...(!byOwner && { asker, askerName }) })
      .onConflict((conflict) => conflict.column("id").doUpdateSet(given)),
  );
  tx.publish({ topic: "changed", key: "approvals" });
  return id;
}

export async function listStandingApprovals(
  ctx: Ctx,
  { limit, cursor }: ListStandingInput = {},
): Promise<Page<StandingApproval>> {
  authorizeKey(ctx, "read");
  const orm = await ctx.app.db.orm();
  const where = {
    ...(await inReach(ctx, orm, "oversee")),
    OR: [{ expiresAt: null }, { expiresAt: { gt: new Date() } }],
  };
  // The cursor is a count of rows, since it must not hold an id.
  const skip = Math.min(Number(cursor ?? 0), 2 ** 31 - 1);
  const rows = await orm.standingApproval.findMany({
    where,
    orderBy: [{ createdAt: "desc" }, { id: "desc" }],
    skip,
    ...(limit && { take: limit + 1 }),
  });
  const items = rows.slice(0, limit).map((row, index) => ({
    ...row,
    // The id is a digest of the command, against which a masked password could be guessed.
    id: seesRaw(ctx.actor) ? row.id : String(skip + index),
    subject: row.subject as unknown as ApprovalSubject,
    createdAt: row.createdAt.toISOString(),
    expiresAt: row.expiresAt?.toISOString() ?? null,
  }));
  return viewFor(ctx, { items, nextCursor: rows.length > items.length ? String(skip + items.length) : null });
}

export async function forgetStandingApproval(ctx: Ctx, { id }: { id: string }): Promise<{ id: string }> {
  authorizeKey(ctx, "operate");
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    const orm = await tx.orm();
    const row = await orm.standingApproval.findFirst({
      where: { id: storable(id), ...(await inReach(ctx, orm, "operate")) },
    });
    if (!row) throw new MusterError("not_found", `There is no standing approval "${id}".`);
    await orm.standingApproval.deleteMany({ where: { id } });
    writeAudit(ctx, tx, { action: "approval.forget", target: id, agentId: row.agentId, arguments: row.subject });
    tx.publish({ topic: "changed", key: "approvals" });
  });
  return { id };
}

/** These belong to a whole agent, so a key that is held to some of its sessions has none. A person's own are for their teams. */
async function inReach(
  { actor: { grant } }: Ctx<KeyActor>,
  orm: OrmReader,
  permission: Permission,
): Promise<Prisma.StandingApprovalWhereInput> {
  const agents = grant.sessions ? [] : agentsFor(grant, permission);
  const ofAgents = agents ? { agentId: { in: agents } } : {};
  if (!grant.person || grant.person.admin) return ofAgents;
  const teams = grant.person.teams.filter(({ role }) => roleMay(role, permission)).map(({ id }) => id);
  const members = await orm.teamMember.findMany({ where: { teamId: { in: teams } } });
  const askers = members.map(({ personId }) => `person:${personId}`);
  return {
    ...ofAgents,
    AND: { OR: [{ asker: null }, { asker: { in: askers } }, { NOT: { asker: { startsWith: "person:" } } }] },
  };
}
