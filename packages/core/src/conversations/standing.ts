// Whether someone who was let in once still is. The rules are those for an inbound message.
import type { Channel } from "@muster/protocol";
import { findAccount } from "../kernel/channels.ts";
import type { App } from "../kernel/context.ts";
import { sql, type Sql } from "../kernel/sql.ts";
import { admit, groupRule } from "./route.ts";

export interface Peer {
  channel: Channel;
  account: string;
  kind: "direct" | "group";
  /** Null where nobody has written: an admin chose that address. */
  senderId: string | null;
  groupKeys: string[] | null;
  /** Null if the sender is not paired. */
  pairedAsOwner: boolean | null;
}

/** Selects the `Peer` of `conversations c`: whoever wrote last, or the given sender. */
export function peerOf(sender: Sql = sql`c.sender_id`): Sql {
  return sql`json_build_object('channel', c.channel, 'account', c.account, 'kind', c.kind, 'senderId', ${sender},
    'groupKeys', c.group_keys, 'pairedAsOwner', (SELECT owner FROM senders p
      WHERE p.channel = c.channel AND p.account = c.account AND p.sender_id = ${sender} AND p.approved_by IS NOT NULL))`;
}

/** Why the sender may no longer ask, or not as an owner. An account that has left the config takes nothing from anyone. */
export function senderLapse(app: App, peer: Peer, asOwner = false): string | null {
  const { kind, senderId, groupKeys, pairedAsOwner } = peer;
  const account = findAccount(app.config.current.channels, peer);
  if (!account || senderId === null || (kind === "group" && !groupKeys)) return null;
  const pairs = account.dmPolicy === "pairing";
  const message = { sender: { id: senderId }, address: { kind }, groupKeys: groupKeys ?? [], mentioned: true };
  const who = `The ${peer.channel} sender ${senderId}`;
  if (admit(account, message, pairs && pairedAsOwner !== null).verdict !== "admit")
    return `${who} is no longer let in.`;
  const isOwner = (pairs && pairedAsOwner) || account.owners.includes(senderId);
  return asOwner && !isOwner ? `${who} is no longer an owner.` : null;
}

/** Why nothing may be sent to a conversation. A group does not close because one of its members may not speak. */
export function closure(app: App, peer: Peer): string | null {
  if (peer.kind === "direct") return senderLapse(app, peer);
  const account = findAccount(app.config.current.channels, peer);
  if (!account || !peer.groupKeys || groupRule(account, peer.groupKeys)?.enabled) return null;
  return `The ${peer.channel} group is no longer allowed.`;
}
