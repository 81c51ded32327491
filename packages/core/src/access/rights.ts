import {
  agentsFor,
  ASK_MODES,
  type AskMode,
  type Grant,
  grantMay,
  ownSessionKey,
  roleMay,
  VISIBILITY_SCOPES,
  type VisibilityScope,
} from "@muster/protocol";
import { type Ctx, type KeyActor, type Rights, type SessionActor, TRUST_LEVELS } from "../kernel/context.ts";
import { listsSession, markPatterns, sessionsInBoth } from "./session-patterns.ts";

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

/** The sessions that a key is limited to, besides those of the tasks that it starts. Null if it has no such list. */
export function sessionLimit(grant: Grant, agentIds: Iterable<string>): string[] | null {
  if (grant.role === "runner") return [];
  if (grant.role !== "invoker" && grant.sessions === null) return null;
  return [
    ...markPatterns(grant.sessions ?? []),
    ...Array.from(grant.agents ?? agentIds, (id) => ownSessionKey(grant, id)),
  ];
}

/** Whether the grant uses this agent as a member does: by its own role, or by its person's in that agent's teams. */
export function isMemberOn(grant: Grant, agentId: string): boolean {
  const { role, person } = grant;
  return role === "member" || (!!person && !grantMay({ role: "operator", agents: null, person }, "operate", agentId));
}

/**
 * What the work that a key starts on this agent will carry. An operator's work cannot go on to an agent on which they
 * are only a member, since it would take an operator's rights there.
 */
export function rightsOf({ app, actor }: Ctx<KeyActor>, agentId: string): Rights {
  const { grant } = actor;
  const { person } = grant;
  const member = isMemberOn(grant, agentId);
  const sessions = sessionLimit(grant, app.config.current.agents.keys());
  const namesConversations = grant.tools?.some((pattern) => /^conversations/i.test(pattern));
  const teams = person?.teams.flatMap(({ id, role, agents }) => (roleMay(role, "chat") ? [{ id, agents }] : []));
  return {
    ...UNLIMITED,
    asker: actor.principal.id,
    trust: !member && !sessions && (grant.tools?.includes("*") ?? true) ? "owner" : "limited",
    keyId: grant.id,
    agents: agentsFor({ ...grant, role: "operator" }, member ? "chat" : "operate"),
    ...(member && { member }),
    ...(teams && { teams }),
    sessions,
    conversations: { ids: member ? [] : null, ofSessions: namesConversations ? null : sessions },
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

/** Whether a run can do nothing that the sender of some words cannot. */
export function covers(sender: Rights, run: Rights): boolean {
  const includes = (wide: string[] | null, narrow: string[] | null): boolean =>
    !wide || (narrow?.every((each) => wide.includes(each)) ?? false);
  const lists = (wide: string[] | null, narrow: string[] | null): boolean =>
    !wide || (narrow?.every((each) => listsSession(wide, each)) ?? false);
  return (
    lesserTrust(sender.trust, run.trust) === run.trust &&
    (!sender.member || run.member === true) &&
    actsAsFreely(sender, run) &&
    includes(sender.agents, run.agents) &&
    lists(sender.sessions, run.sessions) &&
    lists(sender.conversations.ofSessions, run.conversations.ofSessions) &&
    sender.narrowing.every(
      (list) => list.patterns.includes("*") || run.narrowing.some((own) => includes(list.patterns, own.patterns)),
    )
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
    ...((first.member ?? second.member) && { member: true }),
    ...((first.mixed ?? second.mixed) && { mixed: true }),
    ...(first.teams && { teams: first.teams }),
    ...(first.via && { via: first.via }),
    ...(first.firedBy && { firedBy: first.firedBy }),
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
