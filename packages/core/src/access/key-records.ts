import { randomBytes } from "node:crypto";
import { type ApiKey, type Grant, type Holder, MusterError, TEAM_ROLES } from "@muster/protocol";
import { jsonBuildObject } from "kysely/helpers/postgres";
import { sha256 } from "../kernel/digest.ts";
import type { ApiKey as KeyRow } from "../kernel/generated/client.ts";
import type { OrmReader } from "../kernel/orm.ts";
import { revisionOf } from "../kernel/revision.ts";
import { aliased, jsonListOf, now, q, sql, storable } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";

/** The key in `MUSTER_ADMIN_KEY` or the home. It is not stored, so replacing it there revokes it. */
export const ADMIN_GRANT: Grant = {
  id: "admin",
  name: "admin",
  role: "admin",
  agents: null,
  tools: null,
  sessions: null,
  hostExec: true,
  expiresAt: null,
};

/** A key holds 256 random bits, so a fast hash is enough to store it. */
export function mintKey(): { key: string; hash: string; prefix: string } {
  const key = `msk_${randomBytes(32).toString("base64url")}`;
  return { key, hash: sha256(key), prefix: key.slice(0, 10) };
}

/**
 * Each person has a key with their own id and no secret, so that sign-ins, revocation and all else that hangs on a key
 * serve people too. This stands in for its hash, and is the hash of nothing.
 */
export function ownKeyHash(personId: string): string {
  return `person:${personId}`;
}

/** What a key may do now. Null if it is a person's who has left. */
export async function presentGrant(reader: Reader, row: KeyRow): Promise<Grant | null> {
  if (!row.personId) return toGrant(row);
  const person = await findHolder(reader, row.personId);
  return person ? cutToPerson(toGrant(row), person) : null;
}

/** All that a person may do now. Null if they have left. */
export async function personGrant(reader: Reader, personId: string): Promise<Grant | null> {
  const person = await findHolder(reader, personId);
  return person ? cutToPerson({ ...ADMIN_GRANT, id: person.id, name: person.name }, person) : null;
}

async function findHolder(reader: Reader, personId: string): Promise<Holder | undefined> {
  const teams = q
    .selectFrom("teamMembers as m")
    .innerJoin("teams as t", "t.id", "m.teamId")
    .select(({ ref }) =>
      jsonBuildObject({ id: ref("t.id"), name: ref("t.name"), role: ref("m.role"), agents: ref("t.agents") }).as(
        "item",
      ),
    )
    .where("m.personId", "=", personId)
    .orderBy("t.name");
  const [person] = await reader.query(
    q
      .selectFrom("people")
      .select(["id", "name", "admin", jsonListOf(teams).as("teams")])
      .where("id", "=", personId)
      .where("leftAt", "is", null),
  );
  return person;
}

/** A shell on the host is as good as the admin key, so among people only an admin has one. */
function cutToPerson(grant: Grant, person: Holder): Grant {
  if (person.admin) return { ...grant, person };
  const held = TEAM_ROLES.filter((role) => person.teams.some((team) => team.role === role));
  // Only an operator's role holds all that a member's and a viewer's do. Each team's own role then cuts it.
  const widest = held.length > 1 ? "operator" : (held[0] ?? "member");
  const agents = [...new Set(person.teams.flatMap((team) => team.agents))];
  return {
    ...grant,
    role: grant.role === "admin" || grant.role === "operator" ? widest : grant.role,
    agents: agents.filter((id) => grant.agents?.includes(id) ?? true),
    hostExec: false,
    person,
  };
}

/** As the key was issued. */
export function toGrant(row: KeyRow): Grant {
  const { agents, tools, sessions } = row.limits as Pick<Grant, "agents" | "tools" | "sessions">;
  const { id, name, hostExec } = row;
  return { id, name, role: row.role, agents, tools, sessions, hostExec, expiresAt: iso(row.expiresAt) };
}

export function toApiKey(row: KeyRow): ApiKey {
  return {
    ...toGrant(row),
    personId: row.personId,
    prefix: row.prefix,
    revision: revisionOf({ hash: row.hash }),
    createdBy: row.createdBy,
    createdById: row.createdById,
    issuerId: row.issuerId,
    createdAt: row.createdAt.toISOString(),
    lastUsedAt: iso(row.lastUsedAt),
    revokedAt: iso(row.revokedAt),
  };
}

export async function requireKeyRow(orm: OrmReader, id: string): Promise<KeyRow> {
  if (id === ADMIN_GRANT.id) {
    throw new MusterError("invalid_request", "The first admin key is not stored. Change MUSTER_ADMIN_KEY and restart.");
  }
  const row = await orm.apiKey.findUnique({ where: { id: storable(id) } });
  if (!row) throw new MusterError("not_found", `There is no key "${id}".`);
  return row;
}

export function hasLapsed({ revokedAt, expiresAt }: KeyRow): boolean {
  return revokedAt !== null || (expiresAt !== null && expiresAt.getTime() <= Date.now());
}

const k = aliased<"apiKeys", "k">();

/** For `apiKeys as k`: what became of the key, or null while it is valid. */
export const keyLapse = k
  .case()
  .when("k.revokedAt", "is not", null)
  .then(sql.lit("was revoked" as const))
  .when("k.expiresAt", "<=", now)
  .then(sql.lit("has expired" as const))
  .end();

/** For work that has waited since its key was checked. */
export async function checkStillValid(reader: Reader, keyId: string | null): Promise<void> {
  const [key] = await reader.query(
    q
      .selectFrom("apiKeys as k")
      .select(["k.name", keyLapse.as("lapse")])
      .where("k.id", "=", keyId),
  );
  if (key?.lapse)
    throw new MusterError("forbidden", `The key "${key.name}", which asked, ${key.lapse}.`, { rule: "key" });
}

function iso(time: Date | null): string | null {
  return time?.toISOString() ?? null;
}
