import type { CreatePersonInput, Directory, ListPeopleInput, Page, Person, UpdatePersonInput } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import type { Prisma } from "../kernel/generated/client.ts";
import { ormPage, toRecordPage } from "../kernel/record-pages.ts";
import { refuseStale } from "../kernel/revision.ts";
import { storable } from "../kernel/sql.ts";
import {
  changePerson,
  insertPerson,
  lockPeople,
  requirePerson,
  requirePresentPerson,
  requireTeam,
  toPerson,
  WHOLE_PERSON,
  writeMembership,
} from "./records.ts";

export async function listPeople(ctx: Ctx, input: ListPeopleInput = {}): Promise<Page<Person>> {
  authorizeKey(ctx, "administer");
  const { search, linked } = input;
  // Prisma passes the text to LIKE as it is.
  const has = { contains: storable(search ?? "").replaceAll(/[\\%_]/g, "\\$&"), mode: "insensitive" } as const;
  const where: Prisma.PersonWhereInput = {
    ...(search && { OR: [{ name: has }, { email: has }, { memberships: { some: { team: { name: has } } } }] }),
    ...(linked !== undefined && { senderLinks: linked ? { some: {} } : { none: {} } }),
  };
  const orm = await ctx.app.db.orm();
  const rows = await orm.person.findMany({ ...ormPage(input, "name", where), include: WHOLE_PERSON });
  return toRecordPage(rows, input, toPerson, (row) => [row.name, row.id]);
}

/** A key that is no person's, and so may be an outside program's, finds nobody unless it is an admin's. */
export async function getDirectory(ctx: Ctx): Promise<Directory> {
  authorizeKey(ctx, "read");
  const { person, role } = ctx.actor.grant;
  if (role !== "admin" && !person?.admin && !person?.teams.length) return { people: [], teams: [] };
  const orm = await ctx.app.db.orm();
  const orderBy = { name: "asc" } as const;
  const [people, teams] = await Promise.all([
    orm.person.findMany({ where: { leftAt: null }, select: { id: true, name: true, email: true }, orderBy }),
    orm.team.findMany({ select: { id: true, name: true }, orderBy }),
  ]);
  return { people, teams };
}

export async function createPerson(ctx: Ctx, { teams, ...details }: CreatePersonInput): Promise<Person> {
  authorizeKey(ctx, "administer");
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockPeople(tx);
    const orm = await tx.orm();
    const personId = await insertPerson(ctx, tx, details);
    for (const { teamId, role } of teams) {
      await requireTeam(orm, teamId);
      await writeMembership(ctx, tx, { teamId, personId, role });
    }
    return requirePerson(orm, personId);
  });
}

export async function updatePerson(ctx: Ctx, { id, baseRevision, ...details }: UpdatePersonInput): Promise<Person> {
  authorizeKey(ctx, "administer");
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockPeople(tx);
    const orm = await tx.orm();
    const { name, revision } = await requirePresentPerson(orm, id);
    refuseStale(`The record of ${name}`, baseRevision, revision);
    await changePerson(ctx, tx, id, details);
    return requirePerson(orm, id);
  });
}
