import type { VisibilityScope } from "@muster/protocol";
import type { Expression } from "kysely";
import { sessionLimit } from "../access/rights.ts";
import { matchesPatterns, patternsIn } from "../access/session-patterns.ts";
import type { Ctx, SessionActor } from "../kernel/context.ts";
import { aliased, allOf, anyOf, type Condition, sql } from "../kernel/sql.ts";
import { startedSessionKey } from "./session-keys.ts";

/** The two differ in one case: an admin sees that another's incognito session exists, and what it cost. */
export type Access = "content" | "existence";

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
type Alias = "s" | "p";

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
      return [
        {
          holds: eb.or([eb.not(`${s}.incognito`), eb(`${s}.createdBy`, "=", grant.id)]),
          otherwise: "It is another key's incognito session.",
        },
        ...keyLimits(s, grant.agents, sessionLimit(grant, agentIds), { id: actor.principal.id, agentIds }),
      ];
    }
    case "session":
      return [
        {
          holds: eb.or([eb.not(`${s}.incognito`), eb(`${s}.key`, "=", actor.sessionKey)]),
          otherwise: "It is incognito, and so hidden from other sessions at every scope.",
        },
        ...keyLimits(s, actor.rights.agents, actor.rights.sessions),
        scopeRule(s, actor),
      ];
    case "device":
      return [{ holds: eb.lit(false), otherwise: "A device sees no session." }];
    default:
      return [{ holds: eb.lit(false), otherwise: `Unknown actor ${JSON.stringify(actor satisfies never)}.` }];
  }
}

/** A key sees the sessions of the tasks that it started. One of those tasks does not see the others. */
function keyLimits(
  s: Alias,
  agents: string[] | null,
  sessions: string[] | null,
  starter?: { id: string; agentIds: string[] },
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
    const root = sql<string>`coalesce(${eb.ref(`${s}.ancestors`)}[1], ${eb.ref(`${s}.key`)})`;
    const ways = [
      (sessions.length > 0 || !starter) && inTreesOf(s, sessions),
      matchesPatterns(root, sessions),
      starter && eb(`${s}.starter`, "=", starter.id),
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

function scopeRule(s: Alias, { sessionKey, agentId, rights }: SessionActor): VisibilityRule {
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
