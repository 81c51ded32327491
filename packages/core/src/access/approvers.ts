// Whom an agent's `approvals` name, and which principals are the same person.
import { type Grant, roleMay } from "@muster/protocol";
import type { ApprovalRules } from "../kernel/config.ts";
import type { App, Ctx, Principal, Rights } from "../kernel/context.ts";
import { aliased, anyOf, now, q, sql } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import { ADMIN_GRANT } from "./key-records.ts";
import { personIdOf, principalOf } from "./principals.ts";

/** Somebody who wants to see or decide approvals. */
export interface Decider {
  principal: Principal;
  /** Null for a chat sender who is no person. */
  grant: Grant | null;
  /** Every principal id under which they can ask. */
  selves: string[];
  /** The agents that name them. */
  agents: string[];
}

const NOBODY_NAMED: ApprovalRules = { approvers: [], rooms: [], selfApproval: true };

export function approvalRules(app: App, agentId: string): ApprovalRules {
  return app.config.current.agents.get(agentId)?.approvals ?? NOBODY_NAMED;
}

/** The ban goes with the work, so that a child on another agent is no way round it. */
export function forbidsOwn(app: App, agentId: string, { through = [] }: Pick<Rights, "through">): boolean {
  return [agentId, ...through].some((id) => !approvalRules(app, id).selfApproval);
}

/** A person is also each of their keys and linked senders. */
export async function selvesOf(reader: Reader, principalId: string): Promise<string[]> {
  const linked = q.selectFrom("senderLinks").select("personId").where("sender", "=", principalId);
  const person = personIdOf(principalId) ?? linked;
  const [keys, senders] = await Promise.all([
    reader.query(q.selectFrom("apiKeys").select(["id", "personId"]).where("personId", "=", person)),
    reader.query(q.selectFrom("senderLinks").select("sender").where("personId", "=", person)),
  ]);
  const ids = keys.flatMap(({ id, personId }) => [`key:${id}`, `person:${personId}`]);
  return [...new Set([principalId, ...ids, ...senders.map(({ sender }) => sender)])];
}

/** Whether a standing approval, by who gave it, serves this work. Where one's own do not, neither do those of unknown origin. */
export async function standingServes(
  app: App,
  reader: Reader,
  agentId: string,
  rights: Pick<Rights, "asker" | "through">,
): Promise<(standing: { createdById: string | null }) => boolean> {
  if (!forbidsOwn(app, agentId, rights)) return () => true;
  const selves = rights.asker === null ? [] : await selvesOf(reader, rights.asker);
  return ({ createdById }) => createdById !== null && !selves.includes(createdById);
}

export function deciderOf({ app, actor }: Ctx): Promise<Decider> {
  return deciderFor(app, principalOf(actor), actor.kind === "key" ? actor.grant : null);
}

export async function deciderFor(app: App, principal: Principal, grant: Grant | null): Promise<Decider> {
  const agents = [...app.config.current.agents.values()];
  if (agents.every(({ approvals }) => approvals.selfApproval && approvals.approvers.length === 0))
    return { principal, grant, selves: [principal.id], agents: [] };
  const person = grant?.person;
  const [selves, [issued]] = await Promise.all([
    selvesOf(app.db, principal.id),
    app.db.query(
      q
        .selectFrom("apiKeys as k")
        .innerJoin("people as p", "p.id", "k.personId")
        .select(["k.role", "k.limits", "p.email"])
        .where("k.id", "=", grant?.id ?? ""),
    ),
  ]);
  const ownName = grant ? `key:${grant.id}` : principal.id;
  const personsNames = [
    ...selves.filter((id) => !id.startsWith("key:")),
    ...(issued?.email ? [`person:${issued.email}`] : []),
    ...(person?.teams.flatMap(({ id, name }) => [`team:${id}`, `team:${name.toLowerCase()}`]) ?? []),
  ];
  // A key that a person made for one narrow job does not approve in their name.
  const isWhole = (agentId: string): boolean =>
    grant?.id === person?.id ||
    (!!issued &&
      roleMay(issued.role, "chat") &&
      !grant?.tools &&
      !grant?.sessions &&
      (issued.limits.agents?.includes(agentId) ?? true));
  const naming = agents.filter(({ id, approvals: { approvers } }) =>
    approvers.some((name) => name === ownName || (person && isWhole(id) && personsNames.includes(name))),
  );
  return { principal, grant, selves, agents: naming.map(({ id }) => id) };
}

/** The principal ids of those who are named and still there, with the senders that are linked to those people. */
export async function findApprovers(reader: Reader, names: string[]): Promise<string[]> {
  const of = (kind: string): string[] =>
    names.filter((name) => name.startsWith(`${kind}:`)).map((name) => name.slice(kind.length + 1));
  const p = aliased<"people", "p">();
  const inTeam = q
    .selectFrom("teamMembers as m")
    .innerJoin("teams as t", "t.id", "m.teamId")
    .select("m.personId")
    .where((eb) =>
      eb("t.id", "=", anyOf(of("team"))).or(sql<string>`lower(${eb.ref("t.name")})`, "=", anyOf(of("team"))),
    );
  const [people, keys] = await Promise.all([
    reader.query(
      q
        .selectFrom("people as p")
        .leftJoin("senderLinks as l", "l.personId", "p.id")
        .select(["p.id", "l.sender"])
        .where("p.leftAt", "is", null)
        .where(
          p.or([p("p.id", "=", anyOf(of("person"))), p("p.email", "=", anyOf(of("person"))), p("p.id", "in", inTeam)]),
        ),
    ),
    reader.query(
      q
        .selectFrom("apiKeys")
        .select("id")
        .where("id", "=", anyOf(of("key")))
        .where("revokedAt", "is", null)
        .where((eb) => eb("expiresAt", "is", null).or("expiresAt", ">", now)),
    ),
  ]);
  const ids = [
    ...people.flatMap(({ id, sender }) => [`person:${id}`, ...(sender ? [sender] : [])]),
    ...keys.map(({ id }) => `key:${id}`),
    ...names.filter((name) => name.startsWith("sender:") || name === `key:${ADMIN_GRANT.id}`),
  ];
  return [...new Set(ids)];
}
