// Finds or makes the person for whom the identity provider has vouched, and gives them what their groups give.
import type { SignInFailure } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { ownKeyHash } from "../access/key-records.ts";
import { writeAudit } from "../audit/record.ts";
import type { SignInConfig } from "../kernel/config.ts";
import { type App, asSystem, type Ctx, SYSTEM } from "../kernel/context.ts";
import type { Person as PersonRow } from "../kernel/generated/client.ts";
import type { Tx } from "../kernel/transaction.ts";
import { type Claims, type Given, givenTo, groupsIn, nameIn, verifiedEmail } from "./claims.ts";
import { findInvited } from "./invitations.ts";
import { changePerson, insertPerson, lockPeople, requirePerson, writeMembership } from "./records.ts";

/** Someone who is refused still loses what their groups gave before, and so do their keys. */
export function admit(
  app: App,
  settings: SignInConfig,
  claims: Claims,
  invitation: string | undefined,
): Promise<{ personId: string } | { refused: SignInFailure }> {
  const ctx = asSystem(app);
  const account = { issuer: claims.iss, subject: claims.sub };
  const given = givenTo(groupsIn(claims, settings.groupsClaim) ?? [], settings.groups);
  const mayEnter = ({ admin, teams }: Given): boolean => admin || teams.length > 0 || settings.unmapped === "admit";
  const name = nameIn(claims);
  const email = verifiedEmail(claims);

  return app.db.transaction(SYSTEM, async (tx) => {
    lockPeople(tx);
    const orm = await tx.orm();
    const known = await orm.person.findUnique({ where: { issuer_subject: account } });
    const invited = invitation === undefined ? null : await findInvited(orm, invitation);
    if (invitation !== undefined && !invited) return { refused: "invitation" };
    if (known && invited && known.id !== invited.id) return { refused: "taken" };
    const addressee = email ? await orm.person.findUnique({ where: { email } }) : null;
    // An address may pass to somebody else, so it finds only a record that no account has claimed.
    const found = known ?? invited ?? (addressee?.issuer === null ? addressee : null);
    if (found?.leftAt) return { refused: "left" };
    if (!found && !mayEnter(given)) return { refused: "unmapped" };

    const details = { name, ...account, ...(email && !addressee && { email }) };
    const personId = found?.id ?? (await insertPerson(ctx, tx, details));
    if (found) await changePerson(ctx, tx, personId, details);
    // From now on they come in through this account only.
    const ending = { keyHash: ownKeyHash(personId), ...(known && { kind: "invitation" as const }) };
    await orm.signIn.deleteMany({ where: ending });
    await followAdmin(ctx, tx, await orm.person.findUniqueOrThrow({ where: { id: personId } }), given.admin);
    await followTeams(ctx, tx, personId, given.teams);
    return mayEnter(await requirePerson(orm, personId)) ? { personId } : { refused: "unmapped" };
  });
}

/** The groups take away only what they gave. */
async function followAdmin(ctx: Ctx, tx: Tx, person: PersonRow, admin: boolean): Promise<void> {
  if (admin ? person.admin : !person.adminFromProvider) return;
  await changePerson(ctx, tx, person.id, { admin });
  await (await tx.orm()).person.update({ where: { id: person.id }, data: { adminFromProvider: admin } });
}

/** A role that an admin set stays as it is. */
async function followTeams(ctx: Ctx, tx: Tx, personId: string, given: Given["teams"]): Promise<void> {
  const orm = await tx.orm();
  const teams = await orm.team.findMany({ include: { members: { where: { personId } } } });
  const wanted = new Map(given.map((team) => [team.name.toLowerCase(), team]));
  for (const { id: teamId, name, members } of teams) {
    const role = wanted.get(name.toLowerCase())?.role ?? null;
    wanted.delete(name.toLowerCase());
    if (members[0] ? members[0].fromProvider : role)
      await writeMembership(ctx, tx, { teamId, personId, role, fromProvider: true });
  }
  for (const { name, role } of wanted.values()) {
    const { id: teamId } = await orm.team.create({ data: { id: uuid(), name } });
    writeAudit(ctx, tx, { action: "team.create", target: teamId, arguments: { name, agents: [] } });
    await writeMembership(ctx, tx, { teamId, personId, role, fromProvider: true });
  }
}
