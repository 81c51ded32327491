// Which of Muster's sessions an imported turn belongs in. OpenClaw lets all senders share the main session, so each turn
// goes by who wrote it. Where that is not known, it goes to a session that nobody's chat continues, with a guest's rights.
import type { Channel, Grant, SessionKind } from "@muster/protocol";
import { keyActor, senderPrincipal } from "../access/principals.ts";
import { CHANNEL_NAMES, findAccount } from "../channels/registry.ts";
import { idIn } from "../config/resolve-senders.ts";
import { chooseSession, keyPart } from "../conversations/route.ts";
import type { Config } from "../kernel/config.ts";
import { mainSessionKey } from "../sessions/session-keys.ts";
import type { Turn } from "./read-turns.ts";

export interface ChatSender {
  channel: Channel;
  account: string;
  senderId: string;
}

export interface Place {
  key: string;
  kind: SessionKind;
  guest: boolean;
  starter: string | null;
}

export interface People {
  config: Config;
  /** The principal ids of the senders who were paired as owners. */
  owners: Set<string>;
  /** The rights of each linked sender's person, by the sender's principal id. */
  links: Map<string, Grant>;
}

export type Origin = Pick<Turn, "session" | "route" | "sender" | "isOwner">;

const GROUP = /^([\w-]+):(?:([\w-]+):)?(?:group|channel|room):(.+?)(?::(?:topic|thread):([^:]+))?$/;
const DIRECT = /^(?:([\w-]+):)?(?:([\w-]+):)?(?:direct|dm):(.+?)(?::(?:topic|thread):.+)?$/;

/** The sessions of work that nobody asked for in a chat. */
export function isBackground(session: string): boolean {
  return /^(?:cron|subagent|hook|acp|node|dreaming|incognito)[:-]|(?:^|:)heartbeat$/.test(session);
}

/** Null on a channel that Muster lacks. OpenClaw keeps an account's name in lower case. */
export function addressOf(
  { channels }: Config,
  kind: "direct" | "group",
  written: { channel?: string | undefined; account?: string | undefined; id: string },
): ChatSender | null {
  const channel = CHANNEL_NAMES.find((name) => name === written.channel && name !== "webhook");
  const senderId = channel && written.id !== "*" && idIn(channel, kind, written.id);
  if (!senderId) return null;
  const name = written.account ?? "default";
  const known = channels.find((each) => each.channel === channel && each.account.toLowerCase() === name.toLowerCase());
  return { channel, account: known?.account ?? name, senderId };
}

/** Who wrote it. Earlier releases recorded that only in a direct chat's key. */
export function writerOf({ session, route, sender, isOwner }: Origin): Turn["sender"] {
  if (sender) return { ...sender, account: sender.account ?? route.account };
  const [, channel = route.channel, account = route.account, id] = (!isOwner && DIRECT.exec(session)) || [];
  return channel && id ? { channel, account, id, name: null } : undefined;
}

/** Undefined unless the session is a group's. `address` is null on a channel that Muster lacks. */
export function groupOf(
  config: Config,
  turn: Origin,
): { address: ChatSender | null; threadId: string | null } | undefined {
  const [, channel, account = writerOf(turn)?.account ?? turn.route.account, id, threadId = null] =
    GROUP.exec(turn.session) ?? [];
  return id ? { address: addressOf(config, "group", { channel, account, id }), threadId } : undefined;
}

export function isOwnerHere({ config, owners }: People, sender: ChatSender): boolean {
  const account = findAccount(config.channels, sender);
  return owners.has(senderPrincipal(sender).id) || (account?.owners.includes(sender.senderId) ?? false);
}

export function placeTurn(people: People, agentId: string, turn: Origin): Place {
  const { session, isOwner = false } = turn;
  const { config } = people;
  const main: Place = { key: mainSessionKey(agentId), kind: "main", guest: false, starter: null };
  const apart = (guest: boolean, ...name: string[]): Place => {
    const key = [
      "agent",
      agentId,
      "openclaw",
      ...(guest ? ["guest"] : []),
      keyPart(name.join("-").replaceAll(":", "-")),
    ];
    return { key: key.join(":"), kind: "other", guest, starter: null };
  };
  const writer = writerOf(turn);
  // An operator can write in any session from OpenClaw's own pages, and that chat's members do not see it.
  if (!writer && isOwner) return session === "main" ? main : apart(false, session);

  const group = groupOf(config, turn);
  if (group) {
    const { address, threadId } = group;
    if (!address) return apart(true, session);
    const { senderId: id } = address;
    const message = { address: { kind: "group", peerId: id, threadId }, sender: { id, name: null } } as const;
    return { ...chooseSession(config, agentId, address, message), guest: true, starter: null };
  }

  if (!writer) return apart(true, session);
  const sender = addressOf(config, "direct", writer);
  if (!sender) return isOwner && session === "main" ? main : apart(!isOwner, writer.channel, writer.id);
  const linked = people.links.get(senderPrincipal(sender).id);
  const message = {
    address: { kind: "direct", peerId: sender.senderId, threadId: null },
    sender: { id: sender.senderId, name: null },
  } as const;
  // What was kept apart stays so, even if the config now lets senders share the main session.
  const dmScope = session === "main" ? config.dmScope : "per-channel-peer";
  const { key, kind } = chooseSession({ dmScope }, agentId, sender, message, linked);
  if (kind === "main") return main;
  const starter = linked ? keyActor(linked, "key").principal.id : null;
  return { key, kind, guest: !linked && !isOwnerHere(people, sender), starter };
}
