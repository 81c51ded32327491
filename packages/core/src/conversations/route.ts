// Pure decisions about an inbound message: whether it is let in, which agent takes it, and in which session.
import { type Grant, ownSessionKey, type SessionKind } from "@muster/protocol";
import type { InboundMessage } from "../channels/adapter.ts";
import { definitionOf } from "../channels/registry.ts";
import type { Binding, ChannelAccount, Config, GroupRule } from "../kernel/config.ts";
import { sha256 } from "../kernel/digest.ts";
import { mainSessionKey } from "../sessions/session-keys.ts";

export type Admission =
  /** Only a sender who is known by name may use chat commands. */
  | { verdict: "admit"; known: boolean }
  | { verdict: "pair" }
  | { verdict: "ignore" }
  | { verdict: "refuse"; reason: string };

type Arrival = Pick<InboundMessage, "groupKeys" | "mentioned"> & {
  sender: { id: string };
  address: Pick<InboundMessage["address"], "kind">;
};

export function groupRule({ groups }: ChannelAccount, groupKeys: string[]): GroupRule | undefined {
  return [...groupKeys, "*"].flatMap((key) => (Object.hasOwn(groups, key) ? [groups[key]] : []))[0];
}

export function admit(account: ChannelAccount, message: Arrival, paired: boolean): Admission {
  const { sender, address, groupKeys, mentioned } = message;
  const listedIn = (ids: string[] | null): boolean => ids?.includes(sender.id) ?? false;
  const { vouchesForSenders = false } = definitionOf(account.channel);
  const named = listedIn(account.allowFrom) || listedIn(account.owners) || paired || vouchesForSenders;
  const { commandSenders } = account;
  const mayCommand = !commandSenders || commandSenders.includes("*") || listedIn(commandSenders);
  if (address.kind === "group") {
    const rule = groupRule(account, groupKeys);
    if (!mentioned && (rule?.requireMention ?? true)) return { verdict: "ignore" };
    if (!rule?.enabled) return { verdict: "refuse", reason: "This group is not allowed." };
    const allowed = !rule.allowFrom || rule.allowFrom.includes("*") || listedIn(rule.allowFrom);
    return allowed
      ? { verdict: "admit", known: mayCommand && (named || listedIn(rule.allowFrom)) }
      : { verdict: "refuse", reason: "This sender is not allowed in this group." };
  }
  const { dmPolicy, allowFrom } = account;
  if (dmPolicy === "disabled") return { verdict: "refuse", reason: "Direct messages are disabled." };
  const allowed =
    dmPolicy === "open" || allowFrom.includes("*") || listedIn(allowFrom) || (dmPolicy === "pairing" && paired);
  if (allowed) return { verdict: "admit", known: mayCommand && named };
  return dmPolicy === "pairing"
    ? { verdict: "pair" }
    : { verdict: "refuse", reason: "This sender is not in allowFrom." };
}

/** The most exact binding wins: peer, then account, then channel. Of equals, the first. */
export function chooseAgent(
  { bindings, defaultAgentId }: Config,
  account: ChannelAccount,
  message: InboundMessage,
): string {
  const peerIds = [...(message.address.kind === "group" ? message.groupKeys : [message.sender.id]), "*"];
  const exactness = ({ channel, account: name, peer }: Binding): number => {
    if (channel !== account.channel || (name !== null && name !== account.account)) return 0;
    const byAccount = name === null ? 1 : 2;
    if (!peer) return byAccount;
    const index = peer.kind === message.address.kind ? peerIds.indexOf(peer.id) : -1;
    return index < 0 ? 0 : 2 * (peerIds.length - index) + byAccount;
  };
  const [best] = bindings.filter(exactness).toSorted((a, b) => exactness(b) - exactness(a));
  return best?.agentId ?? defaultAgentId;
}

export function chooseSession(
  { dmScope }: Pick<Config, "dmScope">,
  agentId: string,
  account: Pick<ChannelAccount, "channel" | "account">,
  message: Pick<InboundMessage, "address" | "sender" | "formerId">,
  linked?: Grant,
): { key: string; kind: SessionKind } {
  const { kind, peerId, threadId } = message.address;
  // Apart from the sender's own, so that neither a link nor its end hands a context to someone else.
  if (kind === "direct" && linked) {
    const parts = [ownSessionKey(linked, agentId), account.channel, account.account, keyPart(message.sender.id)];
    return { key: parts.join(":"), kind };
  }
  if (kind === "direct" && dmScope === "main") return { key: mainSessionKey(agentId), kind: "main" };
  const peer =
    kind === "direct" ? [message.sender.id] : ["group", message.formerId ?? peerId, ...(threadId ? [threadId] : [])];
  return { key: ["agent", agentId, account.channel, account.account, ...peer.map(keyPart)].join(":"), kind };
}

/** An id cannot hold the separator, so no two addresses share a key. */
export function keyPart(id: string): string {
  const encoded = encodeURIComponent(id.toWellFormed());
  return encoded.length <= 60 ? encoded : `#${sha256(id).slice(0, 40)}`;
}
