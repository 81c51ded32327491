import { agentsFor, type Grant, type Permission, roleMay, type VisibilityScope } from "@muster/protocol";
import type { Expression } from "kysely";
import { personIdOf, teamPrincipalId } from "../access/principals.ts";
import { sessionLimit } from "../access/rights.ts";
import { matchesPatterns, patternsIn } from "../access/session-patterns.ts";
import type { Ctx, KeyActor, SessionActor } from "../kernel/context.ts";
import { aliased, allOf, anyOf, type Condition, q, sql } from "../kernel/sql.ts";
import { startedSessionKey } from "./session-keys.ts";

/**
 * The first two differ in one case: an admin sees that another's incognito session exists, and what it cost. A
 * permission leaves only the sessions in which the actor holds it, since roles differ by team and a share may be
 * for reading. `start` is for what a viewer may not read, such as a file.
 */
export type Access = "content" | "existence" | Extract<Permission, "start" | "chat" | "operate" | "invoke">;

export interface VisibilityRule {
  holds: Condition;
  /** Why a session is hidden when the rule does not hold. */
  otherwise: string;
  /** Where the rule can hold at all. It lets an index skip the rest, and never stands in for `holds`. */
  reach?: Reach;
}

/** These agents' sessions, these sessions, the sessions beneath these, and the trees whose keys start with these. */
export interface Reach {
  agents?: string[];
  sessions?: string[];
  beneath?: string[];
  prefixes?: string[];
}

/** What the query calls `sessions`: `s`, or `p` for the parent of `s`. */
export type Alias = "s" | "p";

const eb = aliased<"sessions", Alias>();

/** The one predicate that says which rows of `sessions` an actor sees. Nothing is filtered after a query. */
export function visibleTo(ctx: Ctx, access: Access, alias: Alias = "s"): Condition {
  return allOf(...visibilityRules(ctx, access, alias).map((rule) => rule.holds));
}

export function visibilityRules({ app, actor }: Ctx, access: Access, s: Alias = "s"): VisibilityRule[] {
  switch (actor.kind) {
    case "system":
      return [];
    case "key": {
      const { grant } = actor;
      if (grant.role === "admin" && access === "existence") return [];
      const agentIds = grant.agents ?? [...app.config.current.agents.keys()];
      const sessions = sessionLimit(grant, agentIds);
      const [own, made] = [eb(`${s}.starter`, "=", actor.principal.id), eb(`${s}.createdBy`, "=", grant.id)];
      const agents = grant.person && !isReading(access) ? agentsFor(grant, access) : grant.agents;
      return [
        {
          holds: eb.or([eb.not(`${s}.incognito`), grant.person ? own : made]),
          otherwise: "It is another key's incognito session.",
        },
        // A person's key that has a list of sessions does not get the person's others with it.
        ...keyLimits(s, agents, sessions, { holds: grant.person ? own.and(made) : own, agentIds }),
        ...standingRules(s, actor, access),
        ...(seesOthersReplays(grant) ? [] : [{ holds: eb(`${s}.copyOf`, "is", null).or(own), otherwise: A_REPLAY }]),
      ];
    }
    case "session":
      return sessionRules(actor, access, s);
    case "device":
      return [{ holds: eb.lit(false), otherwise: "A device sees no session." }];
    default:
      return [{ holds: eb.lit(false), otherwise: `Unknown actor ${JSON.stringify(actor satisfies never)}.` }];
  }
}

/** All that the rules read of a session that acts. */
export type Viewer = Pick<SessionActor, "sessionKey" | "agentId" | "rights">;

/** `visibleTo` for a session, where only plain data is at hand. */
export function visibleToSession(viewer: Viewer, access: Access, alias: Alias): Condition {
  return allOf(...sessionRules(viewer, access, alias).map((rule) => rule.holds));
}

function sessionRules(viewer: Viewer, access: Access, s: Alias): VisibilityRule[] {
  return [
    {
      holds: eb.or([eb.not(`${s}.incognito`), eb(`${s}.key`, "=", viewer.sessionKey)]),
      otherwise: "It is incognito, and so hidden from other sessions at every scope.",
    },
    { holds: eb(`${s}.copyOf`, "is", null).or(inTreesOf(s, [viewer.sessionKey])), otherwise: A_REPLAY },
    ...keyLimits(s, viewer.rights.agents, viewer.rights.sessions),
    scopeRule(s, viewer),
    privacyRule(s, viewer, access),
  ];
}

/** What the rules for a key read of a session, apart from its key and its ancestors, which can only show more. */
export const STANDING = ["agentId", "starter", "createdBy", "incognito", "copyOf"] as const;

/** Whether the caller sees every session that has the `STANDING` of the row `alias`. */
export function seesAllLike(ctx: Ctx<KeyActor>, alias: string): Condition {
  const columns = STANDING.map((name) => sql.ref(`${alias}.${name}`).as(name));
  const nameless = q.selectNoFrom([...columns, sql`''::text`.as("key"), sql`'{}'::text[]`.as("ancestors")]);
  return eb.exists(
    q
      .selectFrom(nameless.as("p"))
      .selectAll()
      .where(visibleTo(ctx, "existence", "p")),
  );
}

/** Whether the caller may see a session and not all that are like it: by a share, or by a key's list of sessions. */
export function seesSomeByName({ actor: { grant } }: Ctx<KeyActor>): boolean {
  return !!grant.sessions || grant.person?.admin === false;
}

const A_REPLAY = "It is somebody else's replay.";

/** A replay has a copy of another session. So besides its replayer, only those see it who see all of its agent's sessions. */
export function seesOthersReplays({ role, person, sessions }: Grant): boolean {
  return roleMay(role, "oversee") && !sessions && (!person || person.admin);
}

function isReading(access: Access): access is "content" | "existence" {
  return access === "content" || access === "existence";
}

function rootOf(s: Alias): Expression<string> {
  return sql<string>`coalesce(${eb.ref(`${s}.ancestors`)}[1], ${eb.ref(`${s}.key`)})`;
}

function isNoPersons(s: Alias): Condition {
  return sql`${eb.ref(`${s}.starter`)} ^@ 'person:' IS NOT TRUE`;
}

/** A principal's own sessions, and those that are shared with them or with one of their teams as those are now. */
function ownOrShared(s: Alias, principalId: string, access: Access): Condition {
  const own = eb(`${s}.starter`, "=", principalId);
  const personId = personIdOf(principalId);
  if (!personId) return own;
  const teams = q
    .selectFrom("teamMembers as m")
    .select(({ ref }) => sql<string>`${sql.lit(teamPrincipalId(""))} || ${ref("m.teamId")}`.as("grantee"))
    .where("m.personId", "=", personId);
  const shared = q
    .selectFrom("sessionShares as x")
    .select("x.sessionKey")
    .where((x) => x("x.grantee", "=", principalId).or("x.grantee", "in", teams))
    .$if(!isReading(access) && access !== "start", (all) => all.where("x.mayWrite", "=", true));
  return eb.or([own, eb(rootOf(s), "in", shared)]);
}

/**
 * A member has their own sessions and those shared with them. An operator or a viewer of a team also has, on that
 * team's agents, its people's sessions and those that are no person's. So teams that share an agent stay apart.
 */
function standingRules(s: Alias, { grant: { role, person }, principal }: KeyActor, access: Access): VisibilityRule[] {
  if (role !== "member" && (!person || person.admin)) return [];
  const overseen = (role === "member" ? [] : (person?.teams ?? []))
    .filter((team) => roleMay(team.role, "oversee") && (isReading(access) || roleMay(team.role, access)))
    .map((team) => {
      const people = q
        .selectFrom("teamMembers as m")
        .select(({ ref }) => sql<string>`'person:' || ${ref("m.personId")}`.as("id"))
        .where("m.teamId", "=", team.id);
      return eb(`${s}.agentId`, "=", anyOf(team.agents)).and(eb.or([isNoPersons(s), eb(`${s}.starter`, "in", people)]));
    });
  const holds = eb.or([ownOrShared(s, principal.id, access), ...overseen]);
  return [{ holds, otherwise: "It is somebody else's, and is not shared." }];
}

/**
 * An agent's tools find a person's session only for that person, or for someone with whom it is shared. Not for an
 * admin or an operator: what a model reads, it may repeat to anyone who reads its session later.
 */
function privacyRule(s: Alias, { sessionKey, rights }: Viewer, access: Access): VisibilityRule {
  const ways = [
    !rights.member && isNoPersons(s),
    inTreesOf(s, [sessionKey]),
    !rights.mixed && rights.asker && ownOrShared(s, rights.asker, access),
  ];
  return { holds: eb.or(ways.filter((way) => !!way)), otherwise: "It is somebody else's, and is not shared." };
}

/** A key sees the sessions of the tasks that it started. One of those tasks does not see the others. */
function keyLimits(
  s: Alias,
  agents: string[] | null,
  sessions: string[] | null,
  starter?: { holds: Condition; agentIds: string[] },
): VisibilityRule[] {
  const rules: VisibilityRule[] = [];
  if (agents) {
    rules.push({
      holds: eb(`${s}.agentId`, "=", anyAgent(agents)),
      reach: { agents },
      otherwise: "Its agent is not on the key.",
    });
  }
  if (sessions) {
    const ways = [
      (sessions.length > 0 || !starter) && inTreesOf(s, sessions),
      matchesPatterns(rootOf(s), sessions),
      starter?.holds,
    ];
    const prefixes = [
      ...patternsIn(sessions).map((pattern) => pattern.slice(0, pattern.indexOf("*"))),
      ...(starter?.agentIds.map((id) => startedSessionKey(id, "")) ?? []),
    ];
    const reach = { sessions, beneath: sessions, prefixes };
    const holds = eb.or(ways.filter((way) => !!way));
    rules.push({ holds, reach, otherwise: "It is not among the asker's sessions." });
  }
  return rules;
}

export const SCOPE_MEANING: Record<VisibilityScope, string> = {
  self: "only itself",
  tree: "itself and the sessions spawned beneath it",
  agent: "its agent's sessions and the sessions spawned beneath it",
  all: "every agent's sessions",
};

function scopeRule(s: Alias, { sessionKey, agentId, rights }: Viewer): VisibilityRule {
  const scope = rights.widestScope;
  const own = [sessionKey];
  const rules: Record<VisibilityScope, Pick<VisibilityRule, "holds" | "reach">> = {
    self: { holds: eb(`${s}.key`, "=", sessionKey), reach: { sessions: own } },
    tree: { holds: inTreesOf(s, own), reach: { sessions: own, beneath: own } },
    agent: {
      holds: eb.or([eb(`${s}.agentId`, "=", agentId), inTreesOf(s, own)]),
      reach: { agents: [agentId], beneath: own },
    },
    all: { holds: eb.lit(true) },
  };
  return { ...rules[scope], otherwise: `At scope "${scope}" the caller sees ${SCOPE_MEANING[scope]}.` };
}

/** The right side of `agentId = ...`. Postgres reads an agent's index in order only for a plain equality. */
export function anyAgent(agents: string[]): string | Expression<string> {
  const [only, ...others] = agents;
  return only !== undefined && others.length === 0 ? only : anyOf(agents);
}

export function inTreesOf(s: Alias, roots: string[]): Condition {
  return eb.or([eb(`${s}.key`, "=", anyOf(roots)), beneath(s, roots)]);
}

/** Spelled as the index `sessions_by_ancestor` is. */
export function beneath(s: Alias, roots: string[] | Expression<string[]>): Condition {
  return sql`nullif(${eb.ref(`${s}.ancestors`)}, '{}') && ${roots}`;
}
