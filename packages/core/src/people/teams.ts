import {
  type CreateTeamInput,
  MusterError,
  type Page,
  type RecordPageInput,
  type SetMemberInput,
  type Team,
  type UpdateTeamInput,
} from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { authorizeKey } from "../access/authorize.ts";
import { teamPrincipalId } from "../access/principals.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import type { OrmReader } from "../kernel/orm.ts";
import { ormPage, toRecordPage } from "../kernel/record-pages.ts";
import { refuseStale } from "../kernel/revision.ts";
import {
  announceRights,
  lockPeople,
  requirePerson,
  requirePresentPerson,
  requireTeam,
  toTeam,
  WHOLE_TEAM,
  writeMembership,
} from "./records.ts";

export async function listTeams(ctx: Ctx, input: RecordPageInput = {}): Promise<Page<Team>> {
  authorizeKey(ctx, "administer");
  const orm = await ctx.app.db.orm();
  const rows = await orm.team.findMany({ ...ormPage(input, "name", {}), include: WHOLE_TEAM });
  return toRecordPage(rows, input, toTeam, (row) => [row.name, row.id]);
}

export async function createTeam(ctx: Ctx, { name, agents }: CreateTeamInput): Promise<Team> {
  authorizeKey(ctx, "administer");
  const id = uuid();
  const data = { name, agents: checkAgents(ctx, agents, []) };
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockPeople(tx);
    const orm = await tx.orm();
    await refuseTakenName(orm, id, name);
    await orm.team.create({ data: { id, ...data } });
    writeAudit(ctx, tx, { action: "team.create", target: id, arguments: data });
    announceRights(tx);
    return requireTeam(orm, id);
  });
}

export async function updateTeam(ctx: Ctx, { id, baseRevision, name, agents }: UpdateTeamInput): Promise<Team> {
  authorizeKey(ctx, "administer");
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockPeople(tx);
    const orm = await tx.orm();
    const before = await requireTeam(orm, id);
    refuseStale(`The team "${before.name}"`, baseRevision, before.revision);
    const data = { name: name ?? before.name, agents: checkAgents(ctx, agents ?? before.agents, before.agents) };
    await refuseTakenName(orm, id, data.name);
    await orm.team.update({ where: { id }, data });
    writeAudit(ctx, tx, { action: "team.update", target: id, arguments: data });
    announceRights(tx);
    return requireTeam(orm, id);
  });
}

/** Its members lose its agents and what was shared with it. Their sessions stay. */
export async function removeTeam(ctx: Ctx, { id }: { id: string }): Promise<void> {
  authorizeKey(ctx, "administer");
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockPeople(tx);
    const orm = await tx.orm();
    const { name } = await requireTeam(orm, id);
    await orm.sessionShare.deleteMany({ where: { grantee: teamPrincipalId(id) } });
    await orm.team.delete({ where: { id } });
    writeAudit(ctx, tx, { action: "team.remove", target: id, arguments: { name } });
    announceRights(tx);
  });
}

/** A role that an admin sets is the admin's from then on: the provider's groups no longer take it away. */
export async function setMember(ctx: Ctx, { teamId, personId, role, baseRevision }: SetMemberInput): Promise<Team> {
  authorizeKey(ctx, "administer");
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockPeople(tx);
    const orm = await tx.orm();
    const team = await requireTeam(orm, teamId);
    const person = await (role ? requirePresentPerson : requirePerson)(orm, personId);
    const held = team.members.find(({ id }) => id === personId)?.role ?? "none";
    refuseStale(`The role of ${person.name} in "${team.name}"`, baseRevision, held);
    await writeMembership(ctx, tx, { teamId, personId, role });
    return requireTeam(orm, teamId);
  });
}

/** An agent that was removed may stay on the list, so that the team has it again if it is restored. */
function checkAgents({ app }: Ctx, agents: string[], held: string[]): string[] {
  const unknown = agents.find((id) => !app.config.current.agents.has(id) && !held.includes(id));
  if (unknown) throw new MusterError("invalid_request", `agents: there is no agent "${unknown}".`);
  return [...new Set(agents)];
}

async function refuseTakenName(orm: OrmReader, id: string, name: string): Promise<void> {
  const others = await orm.team.findMany({ where: { id: { not: id } }, select: { name: true } });
  const taken = others.find((team) => team.name.toLowerCase() === name.toLowerCase());
  if (taken) throw new MusterError("conflict", `name: there is a team "${taken.name}" already.`);
}
