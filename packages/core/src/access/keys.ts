import {
  type ApiKey,
  type CreateKeyInput,
  type Grant,
  type IssuedKey,
  issuedBy,
  MusterError,
  OWN_WORK_ONLY,
  type RevokeKeyInput,
  type RotateKeyInput,
} from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import type { ApiKey as KeyRow } from "../kernel/generated/client.ts";
import { refuseStale } from "../kernel/revision.ts";
import { advisoryLock } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { authorizeKey } from "./authorize.ts";
import { ADMIN_GRANT, hasLapsed, mintKey, presentGrant, requireKeyRow, toApiKey, toGrant } from "./key-records.ts";
import { keyPrincipal } from "./principals.ts";

export async function createKey(ctx: Ctx, input: CreateKeyInput): Promise<IssuedKey> {
  authorizeKey(ctx, "administer");
  const { principal, grant: issuer } = ctx.actor;
  checkLimits(ctx, input);
  const expiresAt = input.expiresAt ? new Date(input.expiresAt).toISOString() : issuer.expiresAt;
  checkLifetime(issuer, expiresAt);
  const { key, hash, prefix } = mintKey();
  const id = uuid();
  const { name, role, agents = null, tools = role === "invoker" ? [] : null, sessions = null } = input;
  const hostExec = role === "admin" || (input.hostExec ?? false);
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    const orm = await tx.orm();
    await lockAndCheckIssuer(tx, issuer);
    const { personId = null } = input;
    if (personId && !(await orm.person.findUnique({ where: { id: personId, leftAt: null } })))
      invalid(`personId: there is no person "${personId}", or they have left.`);
    const limits = { agents, tools, sessions };
    await orm.apiKey.create({
      data: {
        id,
        name,
        role,
        hash,
        prefix,
        limits,
        hostExec,
        expiresAt,
        createdBy: principal.name,
        createdById: principal.id,
        issuerId: issuer.id,
        personId,
      },
    });
    writeAudit(ctx, tx, {
      action: "key.create",
      target: id,
      arguments: { name, role, ...limits, hostExec, expiresAt, ...(personId && { personId }) },
    });
    tx.publish({ topic: "changed", key: "keys" });
  });
  return { id, key };
}

export async function listKeys(ctx: Ctx): Promise<{ items: ApiKey[] }> {
  authorizeKey(ctx, "administer");
  const orm = await ctx.app.db.orm();
  const rows = await orm.apiKey.findMany({ orderBy: { id: "desc" } });
  return { items: rows.filter((row) => row.id !== row.personId).map(toApiKey) };
}

export async function getGrant(ctx: Ctx, id: string): Promise<Grant> {
  authorizeKey(ctx, "administer");
  if (id === ADMIN_GRANT.id) return ADMIN_GRANT;
  const grant = await presentGrant(ctx.app.db, await requireKeyRow(await ctx.app.db.orm(), id));
  if (!grant) throw new MusterError("conflict", "This key's person has left.");
  return grant;
}

/** The key keeps its id, and so its limits, its sessions and its idempotency keys. */
export async function rotateKey(ctx: Ctx, { id, graceSeconds, baseRevision }: RotateKeyInput): Promise<IssuedKey> {
  authorizeKey(ctx, "administer");
  const issuer = ctx.actor.grant;
  const { key, hash, prefix } = mintKey();
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    const orm = await tx.orm();
    await lockAndCheckIssuer(tx, issuer);
    const row = await requireIssuedKey(tx, id);
    if (hasLapsed(row)) throw new MusterError("conflict", "The key is revoked or has expired. Make a new one.");
    // A second rotation would end the secret that somebody has just been shown.
    refuseStale(`The key "${row.name}"`, baseRevision, toApiKey(row).revision);
    checkLifetime(issuer, toGrant(row).expiresAt);
    const issuerId = id === issuer.id ? row.issuerId : issuer.id;
    await orm.apiKey.update({
      where: { id },
      data: {
        hash,
        prefix,
        issuerId,
        previousHash: row.hash,
        previousValidUntil: new Date(Date.now() + graceSeconds * 1000),
      },
    });
    writeAudit(ctx, tx, { action: "key.rotate", target: id, arguments: { name: row.name, graceSeconds } });
    announce(tx);
  });
  return { id, key };
}

/** Whoever held a key has seen those that it issued. The worker stops the open work of all that are revoked. */
export async function revokeKey(
  ctx: Ctx,
  { id, keepIssued }: RevokeKeyInput,
): Promise<ApiKey & { alsoRevoked: string[] }> {
  authorizeKey(ctx, "administer");
  const callerId = ctx.actor.grant.id;
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    const orm = await tx.orm();
    lockKeys(tx);
    const row = await requireIssuedKey(tx, id);
    const issued = keepIssued ? [] : issuedBy(await orm.apiKey.findMany(), id, callerId);
    const ending = [...(row.revokedAt ? [] : [row]), ...issued];
    await orm.apiKey.updateMany({
      where: { id: { in: ending.map((key) => key.id) } },
      data: { revokedAt: new Date() },
    });
    await orm.apiKey.updateMany({ where: { issuerId: id, revokedAt: null }, data: { issuerId: callerId } });
    await orm.standingApproval.deleteMany({ where: { asker: { in: ending.map((key) => keyPrincipal(key).id) } } });
    for (const { id: target, name } of ending) {
      const cause = target === id ? keepIssued && { keepIssued } : { with: id };
      writeAudit(ctx, tx, { action: "key.revoke", target, arguments: { name, ...cause } });
    }
    announce(tx);
    return { ...toApiKey(await requireKeyRow(orm, id)), alsoRevoked: issued.map(({ name }) => name) };
  });
}

/** The row that stands for a person has no secret, and ends only when they leave. */
async function requireIssuedKey(tx: Tx, id: string): Promise<KeyRow> {
  const row = await requireKeyRow(await tx.orm(), id);
  if (row.id === row.personId) throw new MusterError("not_found", `There is no key "${id}".`);
  return row;
}

/** Keys are issued and revoked one at a time, so that a key that is being revoked cannot issue another. */
function lockKeys(tx: Tx): void {
  tx.write(advisoryLock("keys"));
}

async function lockAndCheckIssuer(tx: Tx, { id }: Grant): Promise<void> {
  lockKeys(tx);
  if (id !== ADMIN_GRANT.id && hasLapsed(await requireKeyRow(await tx.orm(), id)))
    throw new MusterError("unauthorized", "Your key was revoked, or expired, just now.");
}

function announce(tx: Tx): void {
  tx.publish({ topic: "credentials" });
  tx.publish({ topic: "changed", key: "keys" });
}

/** Refuses a limit that would not hold, rather than issue a key that is wider or narrower than it reads. */
function checkLimits({ app }: Ctx, input: CreateKeyInput): void {
  if (input.role === "admin" && (input.agents || input.tools || input.sessions || input.hostExec === false)) {
    invalid("role: an admin key may do everything, so it takes no limits. Use the role operator.");
  }
  if (input.role === "viewer" && input.hostExec) invalid("hostExec: a viewer runs and approves nothing.");
  if (OWN_WORK_ONLY.includes(input.role) && input.sessions)
    invalid(`sessions: a ${input.role} sees only its own work, so it takes no list of sessions.`);
  const unknownAgent = input.agents?.find((id) => !app.config.current.agents.has(id));
  if (unknownAgent) invalid(`agents: there is no agent "${unknownAgent}".`);
  const bareName = input.sessions?.find((key) => !key.startsWith("agent:"));
  if (bareName) invalid(`sessions: "${bareName}" is not a whole session key, such as agent:<agent id>:${bareName}.`);
  const problem = input.tools?.map(app.toolNames.patternProblem).find(Boolean);
  if (problem) invalid(`tools: ${problem}`);
  if (input.expiresAt && Date.parse(input.expiresAt) <= Date.now()) invalid("expiresAt: this time has passed.");
}

function checkLifetime(issuer: Grant, expiresAt: string | null): void {
  if (!issuer.expiresAt || (expiresAt && Date.parse(expiresAt) <= Date.parse(issuer.expiresAt))) return;
  throw new MusterError("forbidden", `Your key expires at ${issuer.expiresAt} and cannot issue one that outlives it.`, {
    rule: "key.expiresAt",
  });
}

function invalid(message: string): never {
  throw new MusterError("invalid_request", message);
}
