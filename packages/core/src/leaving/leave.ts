import { type Departure, grantMay, type Holdings, issuedBy, type LeaveInput, MusterError } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { hasLapsed, personGrant } from "../access/key-records.ts";
import { endKeys, lockKeys } from "../access/keys.ts";
import { keyActor } from "../access/principals.ts";
import { rightsOf } from "../access/rights.ts";
import { writeAudit } from "../audit/record.ts";
import { announceChange, type AutomationRow, AUTOMATIONS, writeAutomation } from "../automations/records.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import type { ApiKey as KeyRow } from "../kernel/generated/client.ts";
import type { OrmReader } from "../kernel/orm.ts";
import { anyOf, json, now, q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { announceRights, lockPeople, requirePerson, writeMembership } from "../people/records.ts";
import { findSession } from "../sessions/find.ts";
import { askedBy, readSubject, type Subject, theirDirectChats } from "./subject.ts";

const STOPPED = "The person who saved it has left. Save it to run it with your rights.";

/** Their own keys, with the row that stands for them, and the keys that any of those made for someone else. */
async function keysOf(orm: OrmReader, id: string, callerId: string): Promise<{ own: KeyRow[]; issued: KeyRow[] }> {
  const all = await orm.apiKey.findMany();
  const own = all.filter(({ personId }) => personId === id);
  const issued = new Set(own.flatMap((key) => issuedBy(all, key.id, callerId)));
  return { own, issued: [...issued].filter(({ personId }) => personId !== id) };
}

const namesOf = (keys: KeyRow[]): string[] =>
  keys.flatMap((key) => (key.id === key.personId || hasLapsed(key) ? [] : key.name));

function automationsOf(keys: KeyRow[]): typeof AUTOMATIONS {
  return AUTOMATIONS.where("a.keyId", "=", anyOf(keys.map(({ id }) => id))).orderBy("a.position");
}

export async function getHoldings(ctx: Ctx, { id }: { id: string }): Promise<Holdings> {
  authorizeKey(ctx, "administer");
  const { db } = ctx.app;
  const orm = await db.orm();
  await requirePerson(orm, id);
  const [subject, { own, issued }] = await Promise.all([readSubject(db, id), keysOf(orm, id, ctx.actor.grant.id)]);
  const [automations, [open]] = await Promise.all([
    db.query(automationsOf([...own, ...issued])),
    db.query(
      q
        .selectFrom("tasks as t")
        .select(({ fn }) => fn.countAll<number>().as("count"))
        .where("t.status", "in", ["queued", "running"])
        .where(askedBy(subject)),
    ),
  ]);
  return {
    keys: namesOf(own),
    issuedKeys: namesOf(issued),
    automations: automations.map(({ name }) => name),
    openTasks: open?.count ?? 0,
  };
}

/**
 * Ends all of a person's access in one commit. Their open work, with its approvals, questions and background commands,
 * is then stopped as any revoked key's is. A repeat can still hand over the automations that the first call stopped.
 */
export async function leavePerson(ctx: Ctx, { id, automationsTo, keepIssued }: LeaveInput): Promise<Departure> {
  authorizeKey(ctx, "administer");
  const { grant } = ctx.actor;
  if (grant.person?.id === id) throw new MusterError("conflict", "You cannot end your own access. Ask another admin.");
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockPeople(tx);
    lockKeys(tx);
    const orm = await tx.orm();
    const person = await requirePerson(orm, id);
    const subject = await readSubject(tx, id);
    const { own, issued } = await keysOf(orm, id, grant.id);
    const keys = keepIssued ? own : [...own, ...issued];
    const revokedKeys = namesOf(keys);
    const ending = keys.filter(({ revokedAt }) => !revokedAt);
    await endKeys(ctx, tx, ending, () => ({ with: id }));
    await orm.apiKey.updateMany({
      where: { issuerId: { in: subject.keyIds }, revokedAt: null },
      data: { issuerId: grant.id },
    });
    const hashes = own.flatMap(({ hash, previousHash }) => [hash, previousHash ?? hash]);
    tx.write(q.deleteFrom("signIns").where("keyHash", "=", anyOf(hashes)));
    tx.write(q.deleteFrom("standingApprovals").where("asker", "=", anyOf(subject.principals)));
    tx.write(q.deleteFrom("sessionShares").where("grantee", "=", anyOf(subject.principals)));
    tx.write(q.deleteFrom("budgets").where("subject", "=", anyOf(subject.principals)));
    for (const team of person.teams) await writeMembership(ctx, tx, { teamId: team.id, personId: id, role: null });
    if (!person.leftAt) {
      tx.write(q.updateTable("people").set({ leftAt: now, admin: false }).where("id", "=", id));
      writeAudit(ctx, tx, { action: "person.leave", target: id, arguments: { automationsTo, keepIssued } });
    }
    announceRights(tx);

    const heir = automationsTo === undefined ? null : await requireHeir(ctx, tx, automationsTo);
    const automations = await tx.query(automationsOf(keys).forUpdate("a"));
    const notes = [];
    for (const automation of automations) {
      // What they asked an agent for, such as a reminder, is of no use to an heir.
      if (automation.origin === "chat") tx.write(q.deleteFrom("automations").where("id", "=", automation.id));
      else if (heir) notes.push(...(await handOver(ctx, tx, heir, subject, automation)));
      else writeAutomation(tx, automation.id, { nextAt: null, stoppedReason: STOPPED, updatedAt: now });
      announceChange(tx, automation);
    }
    const names = automations.flatMap(({ name, origin }) => (origin === "chat" ? [] : name));
    return { revokedKeys, handedOver: heir ? names : [], stopped: heir ? [] : names, notes };
  });
}

async function requireHeir({ app }: Ctx, tx: Tx, id: string): Promise<Ctx<KeyActor>> {
  const grant = await personGrant(tx, id);
  if (!grant) throw new MusterError("invalid_request", "automationsTo: choose another person, who has not left.");
  return { app, actor: keyActor(grant, "key") };
}

/** It gets the heir's rights, as if they had saved it. Returns what else had to change. */
async function handOver(
  ctx: Ctx,
  tx: Tx,
  heir: Ctx<KeyActor>,
  leaver: Subject,
  { id, name, agentId, sessionKey, conversationRef, stoppedReason, task }: AutomationRow,
): Promise<string[]> {
  const { grant } = heir.actor;
  if (!grantMay(grant, "operate", agentId)) {
    const why = `${grant.name} is not an operator of agent "${agentId}", which runs "${name}"`;
    throw new MusterError("invalid_request", `automationsTo: ${why}.`);
  }
  const session = sessionKey && (await findSession(heir, sessionKey, "operate", tx));
  const losesSession = sessionKey && (!session || leaver.principals.includes(session.starter ?? ""));
  const [losesChat] = await tx.query(theirDirectChats(leaver).where("id", "=", conversationRef));
  writeAutomation(tx, id, {
    keyId: grant.id,
    rights: json(rightsOf(heir, agentId)),
    task: json(task && { ...task, byAdmin: grant.role === "admin" }),
    updatedAt: now,
    ...(losesSession && { sessionKey: null }),
    ...(losesChat && { conversationId: null }),
    ...(stoppedReason && { stoppedReason: null, paused: true }),
  });
  writeAudit(ctx, tx, { action: "automation.save", target: id, agentId, arguments: { handedTo: grant.id } });
  return [
    losesSession && `"${name}" now runs in sessions of its own.`,
    losesChat && `"${name}" no longer sends its results to their chat.`,
    stoppedReason && `"${name}" had stopped, and is paused until it is resumed.`,
  ].filter((note) => typeof note === "string");
}
