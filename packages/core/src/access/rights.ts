import {
  ASK_MODES,
  type AskMode,
  type Grant,
  OWN_WORK_ONLY,
  VISIBILITY_SCOPES,
  type VisibilityScope,
} from "@muster/protocol";
import { type Actor, type DeviceActor, type Rights, type SessionActor, TRUST_LEVELS } from "../kernel/context.ts";
import { markPatterns, sessionsInBoth } from "./session-patterns.ts";

export const UNLIMITED: Rights = {
  asker: null,
  trust: "owner",
  keyId: null,
  agents: null,
  sessions: null,
  conversations: { ids: null, ofSessions: null },
  narrowing: [],
  widestScope: "all",
  leastAsk: "off",
  sandboxed: false,
};

/** The session in which a key that may not use the main one acts. */
export function ownSessionKey(grant: Grant, agentId: string): string {
  return `agent:${agentId}:key:${grant.id}`;
}

/** The sessions that a key is limited to, besides those of the tasks that it starts. Null for all of its agents'. */
export function sessionLimit(grant: Grant, agentIds: Iterable<string>): string[] | null {
  if (OWN_WORK_ONLY.includes(grant.role)) return [];
  if (grant.role !== "invoker" && grant.sessions === null) return null;
  return [
    ...markPatterns(grant.sessions ?? []),
    ...Array.from(grant.agents ?? agentIds, (id) => ownSessionKey(grant, id)),
  ];
}

/** What the work that this actor starts will carry. */
export function rightsOf(actor: Exclude<Actor, DeviceActor>, agentIds: Iterable<string>): Rights {
  if (actor.kind === "system") return UNLIMITED;
  if (actor.kind === "session") return passedOnBy(actor);
  const { grant } = actor;
  const sessions = sessionLimit(grant, agentIds);
  const namesConversations = grant.tools?.some((pattern) => /^conversations/i.test(pattern));
  return {
    ...UNLIMITED,
    asker: actor.principal.id,
    trust: !sessions && (grant.tools?.includes("*") ?? true) ? "owner" : "limited",
    keyId: grant.id,
    agents: grant.agents,
    sessions,
    conversations: { ids: null, ofSessions: namesConversations ? null : sessions },
    narrowing: grant.tools ? [{ layer: "key", path: "key.tools", patterns: grant.tools }] : [],
  };
}

/** What the work for a chat message will carry. A guest's stays in the session and the conversation that it came by. */
export function senderRights(
  asker: string,
  owner: boolean,
  { sessionKey, conversationId }: { sessionKey: string; conversationId: string },
): Rights {
  if (owner) return { ...UNLIMITED, asker };
  const conversations = { ids: [conversationId], ofSessions: null };
  return { ...UNLIMITED, asker, trust: "guest", sessions: [sessionKey], conversations };
}

export function passedOnBy(actor: SessionActor): Rights {
  return { ...actor.rights, narrowing: actor.narrowing(), ...throughAll(actor.rights.through, [actor.agentId]) };
}

function throughAll(first: string[] = [], second: string[] = []): Pick<Rights, "through"> {
  const through = [...new Set([...first, ...second])];
  return through.length > 0 ? { through } : {};
}

export function narrowerScope(a: VisibilityScope, b: VisibilityScope): VisibilityScope {
  return VISIBILITY_SCOPES.indexOf(a) < VISIBILITY_SCOPES.indexOf(b) ? a : b;
}

export function stricterAsk(a: AskMode, b: AskMode): AskMode {
  return ASK_MODES.indexOf(a) > ASK_MODES.indexOf(b) ? a : b;
}

/** Spread into rights. Most work asks for no tool, and then stores nothing. */
export function askingFor(...lists: (string[] | undefined)[]): Pick<Rights, "askFor"> {
  const askFor = [...new Set(lists.flatMap((list) => list ?? []))];
  return askFor.length > 0 ? { askFor } : {};
}

export function lesserTrust(a: Rights["trust"], b: Rights["trust"]): Rights["trust"] {
  return TRUST_LEVELS.indexOf(a) < TRUST_LEVELS.indexOf(b) ? a : b;
}

/** Whether the first is sandboxed, asked about and kept from other sessions no more than the second. */
export function actsAsFreely(first: Rights, second: Rights): boolean {
  return (
    (second.sandboxed || !first.sandboxed) &&
    narrowerScope(first.widestScope, second.widestScope) === second.widestScope &&
    (first.askFor ?? []).every((pattern) => second.askFor?.includes(pattern)) &&
    stricterAsk(first.leastAsk, second.leastAsk) === second.leastAsk
  );
}

/** What both allow. The work is still for the first's asker, and is counted to the second's key. */
export function combineRights(first: Rights, second: Rights): Rights {
  return {
    asker: first.asker,
    ...(first.attended && { attended: true }),
    trust: lesserTrust(first.trust, second.trust),
    keyId: second.keyId,
    agents: inBoth(first.agents, second.agents),
    sessions: sessionsInBoth(first.sessions, second.sessions),
    conversations: {
      ids: inBoth(first.conversations.ids, second.conversations.ids),
      ofSessions: sessionsInBoth(first.conversations.ofSessions, second.conversations.ofSessions),
    },
    narrowing: [...first.narrowing, ...second.narrowing],
    ...throughAll(first.through, second.through),
    widestScope: narrowerScope(first.widestScope, second.widestScope),
    leastAsk: stricterAsk(first.leastAsk, second.leastAsk),
    ...askingFor(first.askFor, second.askFor),
    sandboxed: first.sandboxed || second.sandboxed,
  };
}

function inBoth(a: string[] | null, b: string[] | null): string[] | null {
  return a && b ? a.filter((each) => b.includes(each)) : (a ?? b);
}
