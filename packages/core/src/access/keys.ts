import {
  type ApiKey,
  type CreateKeyInput,
  type Grant,
  isSignedInPerson,
  issuedBy,
  type IssuedKey,
  keyRolesFor,
  type ListKeysInput,
  MusterError,
  OWN_WORK_ONLY,
  type Page,
  type RevokeKeyInput,
  type RotateKeyInput,
} from "@muster/protocol";
import { writeAudit } from "../audit/record.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import type { ApiKey as KeyRow, Prisma } from "../kernel/generated/client.ts";
import { newIdFor } from "../kernel/new-id.ts";
import { ormPage, toRecordPage } from "../kernel/record-pages.ts";
import { refuseStale } from "../kernel/revision.ts";
import { advisoryLock } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { authorizeSelf } from "./authorize-self.ts";
import { authorizeAgent, authorizeHostExec, authorizeKey } from "./authorize.ts";
import { ADMIN_GRANT, hasLapsed, mintKey, presentGrant, requireKeyRow, toApiKey, toGrant } from "./key-records.ts";
import { keyPrincipal } from "./principals.ts";

const MAX_OWN_KEYS = 100;

/** An admin makes any key. Anyone else who has signed in as a person makes their own. */
export async function createKey(ctx: Ctx, input: CreateKeyInput): Promise<IssuedKey> {
  authorizeSelf(ctx, input.personId);
  const { principal, grant: issuer } = ctx.actor;
  const personId = issuer.role === "admin" ? (input.personId ?? null) : issuer.id;
  if (issuer.role !== "admin") checkNoWider(ctx, input);
  checkLimits(ctx, input);
  const latest = latestExpiry(ctx, personId);
  const expiresAt = input.expiresAt ? new Date(input.expiresAt).toISOString() : (latest?.at ?? null);
  checkLifetime(latest, expiresAt);
  const { key, hash, prefix } = mintKey();
  const id = newIdFor(ctx, input.idempotencyKey);
  const { name, role, agents = null, tools = role === "invoker" ? [] : null, sessions = null } = input;
  const hostExec = role === "admin" || (input.hostExec ?? false);
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    const orm = await tx.orm();
    await lockAndCheckIssuer(tx, issuer);
    const made = await orm.apiKey.findUnique({ where: { id } });
    if (made) {
      const advice = "Its secret cannot be shown again, so rotate it for a new one.";
      throw new MusterError("conflict", `This request has already made the key "${made.name}". ${advice}`);
    }
    if (
      personId === issuer.id &&
      (await orm.apiKey.findMany({ where: ownedBy(personId) })).filter((row) => !hasLapsed(row)).length >= MAX_OWN_KEYS
    )
      throw new MusterError("conflict", `You have ${MAX_OWN_KEYS} keys, which is the most. Revoke one first.`);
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

export async function listKeys(ctx: Ctx, input: ListKeysInput = {}): Promise<Page<ApiKey>> {
  authorizeSelf(ctx);
  const orm = await ctx.app.db.orm();
  const { personId } = input;
  // The row that stands for a person has no secret, and so no prefix.
  const issued = { OR: [{ personId: null }, { prefix: { not: "" } }] };
  const where = { AND: [managedBy(ctx.actor.grant), issued, personId ? { personId } : {}] };
  const rows = await orm.apiKey.findMany(ormPage(input, "createdAt", where));
  return toRecordPage(rows, input, toApiKey, (row) => [row.createdAt, row.id]);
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
  authorizeSelf(ctx);
  const issuer = ctx.actor.grant;
  const { key, hash, prefix } = mintKey();
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    const orm = await tx.orm();
    await lockAndCheckIssuer(tx, issuer);
    const row = await requireIssuedKey(tx, issuer, id);
    if (hasLapsed(row)) throw new MusterError("conflict", "The key is revoked or has expired. Make a new one.");
    // A second rotation would end the secret that somebody has just been shown.
    refuseStale(`The key "${row.name}"`, baseRevision, toApiKey(row).revision);
    checkLifetime(latestExpiry(ctx, row.personId), toGrant(row).expiresAt);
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
  // A person's key may end itself, which is how the CLI signs out.
  if (ctx.actor.kind !== "key" || !ctx.actor.grant.person || ctx.actor.grant.id !== id) authorizeSelf(ctx);
  const caller = (ctx.actor as KeyActor).grant;
  const callerId = caller.id;
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    const orm = await tx.orm();
    lockKeys(tx);
    const row = await requireIssuedKey(tx, caller, id);
    const issued = keepIssued ? [] : issuedBy(await orm.apiKey.findMany({ where: managedBy(caller) }), id, callerId);
    const ending = [...(row.revokedAt ? [] : [row]), ...issued];
    await endKeys(ctx, tx, ending, (target) => (target === id ? keepIssued && { keepIssued } : { with: id }));
    await orm.apiKey.updateMany({ where: { issuerId: id, revokedAt: null }, data: { issuerId: callerId } });
    return { ...toApiKey(await requireKeyRow(orm, id)), alsoRevoked: issued.map(({ name }) => name) };
  });
}

/** The caller holds `lockKeys`. `causeOf` adds to a key's audit row. */
export async function endKeys(
  ctx: Ctx,
  tx: Tx,
  keys: KeyRow[],
  causeOf: (id: string) => object | false | undefined,
): Promise<void> {
  const orm = await tx.orm();
  await orm.apiKey.updateMany({ where: { id: { in: keys.map(({ id }) => id) } }, data: { revokedAt: new Date() } });
  await orm.standingApproval.deleteMany({ where: { asker: { in: keys.map((key) => keyPrincipal(key).id) } } });
  for (const { id, name } of keys)
    writeAudit(ctx, tx, { action: "key.revoke", target: id, arguments: { name, ...causeOf(id) } });
  announce(tx);
}

function ownedBy(personId: string): Prisma.ApiKeyWhereInput {
  return { personId, id: { not: personId } };
}

function managedBy({ id, role, person }: Grant): Prisma.ApiKeyWhereInput {
  return role === "admin" ? {} : ownedBy(person?.id ?? id);
}

/** The row that stands for a person has no secret, and ends only when they leave. Another's key is as a missing one. */
async function requireIssuedKey(tx: Tx, caller: Grant, id: string): Promise<KeyRow> {
  const row = await requireKeyRow(await tx.orm(), id);
  if (row.id === row.personId || (caller.role !== "admin" && row.personId !== caller.person?.id))
    throw new MusterError("not_found", `There is no key "${id}".`);
  return row;
}

/** Keys are issued and revoked one at a time, so that a key that is being revoked cannot issue another. */
export function lockKeys(tx: Tx): void {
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

/** Each use cuts a person's key to their rights anyway. This keeps it from reading wider, or widening when they do. */
function checkNoWider(ctx: Ctx<KeyActor>, { role, agents = [], hostExec }: CreateKeyInput): void {
  const roles = keyRolesFor(ctx.actor.grant);
  if (!roles.includes(role))
    throw new MusterError("forbidden", `role: your keys can be ${roles.join(" or ")}.`, { rule: "key.role" });
  for (const agentId of agents) authorizeAgent(ctx, agentId);
  if (hostExec) authorizeHostExec(ctx.actor.grant, "A key for commands on the host");
}

interface Expiry {
  at: string;
  rule: string;
  why: string;
}

/** The provider is asked only at a sign-in, so a key that had no end would outlast its person's account there. */
function latestExpiry({ app, actor: { grant } }: Ctx<KeyActor>, personId: string | null): Expiry | null {
  const { expiresAt: at } = grant;
  if (at) return { at, rule: "key.expiresAt", why: `Your key expires at ${at} and cannot issue one that outlives it.` };
  const days = app.config.current.signIn?.keyDays;
  if (!days || !isSignedInPerson(grant) || personId !== grant.id) return null;
  const why = `A key of your own can last ${days} days at most (signIn.keyDays).`;
  return { at: new Date(Date.now() + days * 86_400_000).toISOString(), rule: "signIn.keyDays", why };
}

function checkLifetime(latest: Expiry | null, expiresAt: string | null): void {
  if (!latest || (expiresAt && Date.parse(expiresAt) <= Date.parse(latest.at))) return;
  throw new MusterError("forbidden", latest.why, { rule: latest.rule });
}

function invalid(message: string): never {
  throw new MusterError("invalid_request", message);
}
