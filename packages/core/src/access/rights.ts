import { ASK_MODES, type AskMode, type Grant, VISIBILITY_SCOPES, type VisibilityScope } from "@muster/protocol";
import type { Actor, DeviceActor, Rights, SessionActor } from "../kernel/context.ts";

export const UNLIMITED: Rights = {
  keyId: null,
  agents: null,
  sessions: null,
  narrowing: [],
  widestScope: "all",
  leastAsk: "off",
  sandboxed: false,
};

/** The session in which a key that may not use the main one acts. */
export function ownSessionKey(grant: Grant, agentId: string): string {
  return `agent:${agentId}:key:${grant.id}`;
}

/** The sessions that a key is limited to, or null for all of its agents'. */
export function sessionLimit(grant: Grant, agentIds: Iterable<string>): string[] | null {
  if (grant.role !== "invoker" && grant.sessions === null) return null;
  return [...(grant.sessions ?? []), ...Array.from(grant.agents ?? agentIds, (id) => ownSessionKey(grant, id))];
}

/** What the work that this actor starts will carry. */
export function rightsOf(actor: Exclude<Actor, DeviceActor>, agentIds: Iterable<string>): Rights {
  if (actor.kind === "system") return UNLIMITED;
  if (actor.kind === "session") return passedOnBy(actor);
  const { grant } = actor;
  return {
    ...UNLIMITED,
    keyId: grant.id,
    agents: grant.agents,
    sessions: sessionLimit(grant, agentIds),
    narrowing: grant.tools ? [{ layer: "key", path: "key.tools", patterns: grant.tools }] : [],
  };
}

export function passedOnBy(actor: SessionActor): Rights {
  return { ...actor.rights, narrowing: actor.narrowing() };
}

export function narrowerScope(a: VisibilityScope, b: VisibilityScope): VisibilityScope {
  return VISIBILITY_SCOPES.indexOf(a) < VISIBILITY_SCOPES.indexOf(b) ? a : b;
}

export function stricterAsk(a: AskMode, b: AskMode): AskMode {
  return ASK_MODES.indexOf(a) > ASK_MODES.indexOf(b) ? a : b;
}

/** What both allow. The work is then counted as the second's. */
export function combineRights(first: Rights, second: Rights): Rights {
  return {
    keyId: second.keyId,
    agents: inBoth(first.agents, second.agents),
    sessions: inBoth(first.sessions, second.sessions),
    narrowing: [...first.narrowing, ...second.narrowing],
    widestScope: narrowerScope(first.widestScope, second.widestScope),
    leastAsk: stricterAsk(first.leastAsk, second.leastAsk),
    sandboxed: first.sandboxed || second.sandboxed,
  };
}

function inBoth(a: string[] | null, b: string[] | null): string[] | null {
  return a && b ? a.filter((each) => b.includes(each)) : (a ?? b);
}
