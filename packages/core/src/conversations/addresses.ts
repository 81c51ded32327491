// The conversations of addresses that the config names.
import { definitionOf, findAccount } from "../channels/registry.ts";
import type { ChatAddress } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import { anyOf, q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { conversationOf, upsertConversation } from "./records.ts";
import { peerOf, senderLapse } from "./standing.ts";

/** A conversation that exists keeps its sender, by whom it is closed once they are no longer let in. */
export async function conversationAt(
  tx: Tx,
  agentId: string,
  address: ChatAddress & { kind: "direct" | "group" },
): Promise<string> {
  const { channel, account, kind } = address;
  const [peerId = "", threadId = ""] = kind === "group" ? address.id.split(":topic:") : [address.id];
  const place = { agentId, channel, account, peerId, threadId };
  const [known] = await tx.query(conversationOf(place));
  if (known) return known.id;
  const sendersOwn = q
    .selectFrom("conversations")
    .select("sessionKey")
    .where((eb) => eb.and({ agentId, channel, account, kind, senderId: peerId }))
    .orderBy("lastActiveAt", "desc")
    .limit(1);
  const [own] = kind === "direct" && definitionOf(channel).namesDirectChats ? await tx.query(sendersOwn) : [];
  return upsertConversation(tx, { ...place, kind, label: null, sessionKey: own?.sessionKey ?? null });
}

/** The direct chat of the owner who wrote to this agent last, or else of the first owner that the config names. */
export async function ownersChat(app: App, tx: Tx, agentId: string): Promise<string | null> {
  const { channels } = app.config.current;
  const named = channels.flatMap(({ channel, account, owners }) => owners.map((id) => ({ channel, account, id })));
  const paired = q.selectFrom("senders").select("senders.senderId").where("owner", "=", true);
  const chats = await tx.query(
    q
      .selectFrom("conversations as c")
      .select(["c.id", peerOf().as("peer")])
      .where("c.agentId", "=", agentId)
      .where("c.kind", "=", "direct")
      .where((c) => c("c.senderId", "=", anyOf(named.map(({ id }) => id))).or("c.senderId", "in", paired))
      .orderBy("c.lastActiveAt", "desc"),
  );
  const latest = chats.find(({ peer }) => findAccount(channels, peer) && !senderLapse(app, peer, true));
  const [first] = named;
  return latest?.id ?? (first ? conversationAt(tx, agentId, { ...first, kind: "direct" }) : null);
}
