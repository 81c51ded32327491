// Whether someone who was let in once still is. The rules are those for an inbound message.
import type { Channel } from "@muster/protocol";
import type { Expression, RawBuilder } from "kysely";
import { jsonBuildObject } from "kysely/helpers/postgres";
import { findAccount } from "../channels/registry.ts";
import type { App } from "../kernel/context.ts";
import { aliased } from "../kernel/sql.ts";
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

const c = aliased<"conversations", "c">();

/** Selects the `Peer` of `conversations as c`: whoever wrote last, or the given sender. */
export function peerOf(senderId: Expression<string | null> = c.ref("c.senderId")): RawBuilder<Peer> {
  return jsonBuildObject({
    channel: c.ref("c.channel"),
    account: c.ref("c.account"),
    kind: c.ref("c.kind"),
    senderId,
    groupKeys: c.ref("c.groupKeys"),
    pairedAsOwner: c
      .selectFrom("senders as p")
      .select("p.owner")
      .whereRef("p.channel", "=", "c.channel")
      .whereRef("p.account", "=", "c.account")
      .where("p.senderId", "=", senderId)
      .where("p.approvedBy", "is not", null)
      .$asScalar(),
  });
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
