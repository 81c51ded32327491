import type { VisibilityScope } from "@muster/protocol";
import { sessionLimit } from "../access/rights.ts";
import type { Ctx, SessionActor } from "../kernel/context.ts";
import { allOf, raw, sql, type Sql } from "../kernel/sql.ts";

/** The two differ in one case: an admin sees that another's incognito session exists, and what it cost. */
export type Access = "content" | "existence";

export interface VisibilityRule {
  holds: Sql;
  /** Why a session is hidden when the rule does not hold. */
  otherwise: string;
  /** Where the rule can hold at all. It lets an index skip the rest, and never stands in for `holds`. */
  reach?: Reach;
}

/** These agents' sessions, these sessions, and the sessions beneath these. */
export interface Reach {
  agents?: string[];
  sessions?: string[];
  beneath?: string[];
}

/** The one predicate that says which rows of `sessions` an actor sees. Nothing is filtered after a query. */
export function visibleTo(ctx: Ctx, access: Access, alias = "s"): Sql {
  return allOf(...visibilityRules(ctx, access, alias).map((rule) => rule.holds));
}

export function visibilityRules({ app, actor }: Ctx, access: Access, alias: string): VisibilityRule[] {
  const s = raw(alias);
  switch (actor.kind) {
    case "system":
      return [];
    case "key": {
      const { grant } = actor;
      if (grant.role === "admin" && access === "existence") return [];
      return [
        {
          holds: sql`(NOT ${s}.incognito OR ${s}.created_by = ${grant.id})`,
          otherwise: "It is another key's incognito session.",
        },
        ...keyLimits(s, grant.agents, sessionLimit(grant, app.config.current.agents.keys())),
      ];
    }
    case "session":
      return [
        {
          holds: sql`(NOT ${s}.incognito OR ${s}.key = ${actor.sessionKey})`,
          otherwise: "It is incognito, and so hidden from other sessions at every scope.",
        },
        ...keyLimits(s, actor.rights.agents, actor.rights.sessions),
        scopeRule(s, actor),
      ];
    case "device":
      return [{ holds: sql`false`, otherwise: "A device sees no session." }];
    default:
      return [{ holds: sql`false`, otherwise: `Unknown actor ${JSON.stringify(actor satisfies never)}.` }];
  }
}

function keyLimits(s: Sql, agents: string[] | null, sessions: string[] | null): VisibilityRule[] {
  const rules: VisibilityRule[] = [];
  if (agents) {
    rules.push({ holds: ofAgents(s, agents), reach: { agents }, otherwise: "Its agent is not on the key." });
  }
  if (sessions) {
    const reach = { sessions, beneath: sessions };
    rules.push({ holds: inTreesOf(s, sessions), reach, otherwise: "It is not among the asker's sessions." });
  }
  return rules;
}

export const SCOPE_MEANING: Record<VisibilityScope, string> = {
  self: "only itself",
  tree: "itself and the sessions spawned beneath it",
  agent: "its agent's sessions and the sessions spawned beneath it",
  all: "every agent's sessions",
};

function scopeRule(s: Sql, { sessionKey, agentId, rights }: SessionActor): VisibilityRule {
  const scope = rights.widestScope;
  const own = [sessionKey];
  const rules: Record<VisibilityScope, Pick<VisibilityRule, "holds" | "reach">> = {
    self: { holds: sql`${s}.key = ${sessionKey}`, reach: { sessions: own } },
    tree: { holds: inTreesOf(s, own), reach: { sessions: own, beneath: own } },
    agent: {
      holds: sql`(${ofAgents(s, [agentId])} OR ${inTreesOf(s, own)})`,
      reach: { agents: [agentId], beneath: own },
    },
    all: { holds: sql`true` },
  };
  return { ...rules[scope], otherwise: `At scope "${scope}" the caller sees ${SCOPE_MEANING[scope]}.` };
}

/** Postgres reads an agent's index in order only for a plain equality. */
function ofAgents(s: Sql, agents: string[]): Sql {
  return agents.length === 1 ? sql`${s}.agent_id = ${agents[0]}` : sql`${s}.agent_id = ANY(${agents})`;
}

export function inTreesOf(s: Sql, roots: string[]): Sql {
  return sql`(${s}.key = ANY(${roots}) OR ${beneath(s, roots)})`;
}

/** Spelled as the index `sessions_by_ancestor` is. */
export function beneath(s: Sql, roots: string[] | Sql): Sql {
  return sql`nullif(${s}.ancestors, '{}') && ${roots}`;
}
