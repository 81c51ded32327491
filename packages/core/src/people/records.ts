// The writes that the verbs share with signing in. Each is audited, and tells every gateway that rights have changed.
import { MusterError, type Person, type Team, type TeamRole } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { ownKeyHash } from "../access/key-records.ts";
import { principalOf } from "../access/principals.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import type { Prisma } from "../kernel/generated/client.ts";
import type { OrmReader } from "../kernel/orm.ts";
import { revisionOf } from "../kernel/revision.ts";
import { advisoryLock } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";

export const WHOLE_PERSON = {
  memberships: { include: { team: true }, orderBy: { team: { name: "asc" } } },
  senderLinks: { orderBy: { sender: "asc" } },
} as const satisfies Prisma.PersonInclude;
export const WHOLE_TEAM = {
  members: { include: { person: true }, orderBy: { person: { name: "asc" } } },
} as const satisfies Prisma.TeamInclude;

export function toPerson(row: Prisma.PersonGetPayload<{ include: typeof WHOLE_PERSON }>): Person {
  const { id, name, email, admin, issuer } = row;
  return {
    id,
    name,
    email,
    admin,
    issuer,
    teams: row.memberships.map(({ team, role, fromProvider }) => ({
      id: team.id,
      name: team.name,
      role,
      fromProvider,
    })),
    senders: row.senderLinks.map((link) => link.sender),
    createdAt: row.createdAt.toISOString(),
    leftAt: row.leftAt?.toISOString() ?? null,
    revision: revisionOf({ name, email, admin }),
  };
}

export function toTeam(row: Prisma.TeamGetPayload<{ include: typeof WHOLE_TEAM }>): Team {
  const { id, name, agents } = row;
  return {
    id,
    name,
    agents,
    members: row.members.map(({ person, role, fromProvider }) => ({
      id: person.id,
      name: person.name,
      role,
      fromProvider,
    })),
    createdAt: row.createdAt.toISOString(),
    revision: revisionOf({ name, agents }),
  };
}

export async function requirePerson(orm: OrmReader, id: string): Promise<Person> {
  const row = await orm.person.findUnique({ where: { id }, include: WHOLE_PERSON });
  if (!row) throw new MusterError("not_found", `There is no person "${id}".`);
  return toPerson(row);
}

/** For whatever gives a person something. */
export async function requirePresentPerson(orm: OrmReader, id: string): Promise<Person> {
  const person = await requirePerson(orm, id);
  if (person.leftAt) throw new MusterError("conflict", `${person.name} has left.`);
  return person;
}

export async function requireTeam(orm: OrmReader, id: string): Promise<Team> {
  const row = await orm.team.findUnique({ where: { id }, include: WHOLE_TEAM });
  if (!row) throw new MusterError("not_found", `There is no team "${id}".`);
  return toTeam(row);
}

/** People and teams change one at a time. Call it first in a transaction that changes them. */
export function lockPeople(tx: Tx): void {
  tx.write(advisoryLock("people"));
}

/** Every gateway reads grants again, and checks its open streams and running work. */
export function announceRights(tx: Tx): void {
  tx.publish({ topic: "credentials" });
  tx.publish({ topic: "changed", key: "people" });
}

interface Details {
  name: string;
  email?: string | null | undefined;
  admin?: boolean | undefined;
  issuer?: string | undefined;
  subject?: string | undefined;
}

/** Returns the new person's id. The audit row holds no name or address, which could then not be erased. */
export async function insertPerson(ctx: Ctx, tx: Tx, details: Details): Promise<string> {
  const { name, email = null, admin = false, issuer = null, subject = null } = details;
  const orm = await tx.orm();
  const id = uuid();
  await refuseTakenEmail(orm, id, email);
  const by = principalOf(ctx.actor);
  // The widest role and no limits: the grant is whatever the person's own rights leave of it.
  const ownKey = {
    id,
    name,
    role: "admin",
    hash: ownKeyHash(id),
    prefix: "",
    limits: { agents: null, tools: null, sessions: null },
    hostExec: true,
    createdBy: by.name,
    createdById: by.id,
  } as const;
  await orm.person.create({ data: { id, name, email, admin, issuer, subject, keys: { create: ownKey } } });
  writeAudit(ctx, tx, { action: "person.create", target: id, arguments: { admin } });
  announceRights(tx);
  return id;
}

/** What is undefined stays as it is. Nothing is written if nothing differs. */
export async function changePerson(
  ctx: Ctx,
  tx: Tx,
  id: string,
  details: { [Key in keyof Details]?: Details[Key] | undefined },
): Promise<void> {
  const orm = await tx.orm();
  const before = await orm.person.findUniqueOrThrow({ where: { id } });
  const differing = Object.entries(details).filter(
    ([field, value]) => value !== undefined && value !== before[field as keyof Details],
  );
  if (differing.length === 0) return;
  await refuseTakenEmail(orm, id, details.email);
  const { name, admin } = await orm.person.update({ where: { id }, data: Object.fromEntries(differing) });
  await orm.apiKey.update({ where: { id }, data: { name } });
  const changed = differing.map(([field]) => field);
  writeAudit(ctx, tx, { action: "person.update", target: id, arguments: { changed, admin } });
  announceRights(tx);
}

/** A role of null takes the person out of the team. Nothing is written if nothing differs. */
export async function writeMembership(
  ctx: Ctx,
  tx: Tx,
  change: { teamId: string; personId: string; role: TeamRole | null; fromProvider?: boolean },
): Promise<void> {
  const { teamId, personId, role, fromProvider = false } = change;
  const orm = await tx.orm();
  const where = { teamId_personId: { teamId, personId } };
  const before = await orm.teamMember.findUnique({ where });
  if (role ? before?.role === role && before.fromProvider === fromProvider : !before) return;
  const held = role && { role, fromProvider };
  if (held) await orm.teamMember.upsert({ where, create: { teamId, personId, ...held }, update: held });
  else await orm.teamMember.delete({ where });
  const { name: team } = await orm.team.findUniqueOrThrow({ where: { id: teamId } });
  writeAudit(ctx, tx, { action: "person.role", target: personId, arguments: { team, teamId, role, fromProvider } });
  announceRights(tx);
}

async function refuseTakenEmail(orm: OrmReader, id: string, email: string | null | undefined): Promise<void> {
  const holder = email && (await orm.person.findUnique({ where: { email } }));
  if (holder && holder.id !== id) throw new MusterError("conflict", `email: ${holder.name} has this address already.`);
}
