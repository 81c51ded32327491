import { sessionKeySchema } from "@muster/protocol";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import type { InboundMessage } from "../src/channels/adapter.ts";
import { admit, chooseAgent, chooseSession } from "../src/conversations/route.ts";
import type { Binding, ChannelAccount, Config } from "../src/kernel/config.ts";

const options = { seed: 7, numRuns: 500 };
const ids = fc.constantFrom(
  "1",
  "2",
  "constructor",
  "group",
  "group:1",
  "1:2",
  "1%3A2",
  "é".repeat(255),
  "x".repeat(60),
);
const kinds = fc.constantFrom("direct", "group");
const senders = fc.subarray(["1", "2", "*"]);
const rules = fc.record({ enabled: fc.boolean(), requireMention: fc.boolean(), allowFrom: fc.option(senders) });
const accounts: fc.Arbitrary<ChannelAccount> = fc
  .record({
    account: fc.constantFrom("default", "a".repeat(40)),
    dmPolicy: fc.constantFrom("pairing", "allowlist", "open", "disabled"),
    owners: fc.constant([]),
    debounceMs: fc.constant(0),
    contextVisibility: fc.constant("all"),
    commandSenders: fc.constant(null),
    allowFrom: senders,
    groups: fc.dictionary(fc.constantFrom("1", "2", "*"), rules, { noNullPrototype: true }),
  })
  .map((account) => ({ ...account, channel: "telegram", settings: {}, textLimit: null, blockStreaming: false }));
const messages: fc.Arbitrary<InboundMessage> = fc
  .tuple(kinds, ids, fc.option(ids), ids, fc.boolean())
  .map(([kind, peerId, threadId, id, mentioned]) => ({
    id: "m",
    address: { kind, peerId, threadId },
    label: null,
    sender: { id, name: null },
    groupKeys: kind === "group" ? [peerId] : [],
    mentioned,
    text: "hi",
  }));

test("a message is let in exactly when a setting says so", async () => {
  await fc.assert(
    fc.property(accounts, messages, fc.boolean(), (account, message, paired) => {
      const { dmPolicy, allowFrom, groups } = account;
      const lists = (list: string[]) => list.includes("*") || list.includes(message.sender.id);
      const byPolicy = {
        disabled: false,
        open: true,
        allowlist: lists(allowFrom),
        pairing: paired || lists(allowFrom),
      };
      const known = new Map(Object.entries(groups));
      const rule = known.get(message.address.peerId) ?? known.get("*");
      const inGroup = rule?.enabled && (message.mentioned || !rule.requireMention) && lists(rule.allowFrom ?? ["*"]);
      const isDirect = message.address.kind === "direct";
      const admission = admit(account, message, paired);
      expect(admission.verdict === "admit").toBe(isDirect ? byPolicy[dmPolicy] : Boolean(inGroup));
      expect(admission.verdict === "pair").toBe(isDirect && dmPolicy === "pairing" && !byPolicy.pairing);
      // A wildcard lets a stranger speak, but not give commands.
      const isStranger = !paired && !["1", "2"].includes(message.sender.id);
      expect(isStranger && admission.verdict === "admit" && admission.known).toBe(false);
    }),
    options,
  );
});

test("two messages share a session only if they share a sender or a room, and its key is a valid one", async () => {
  const config = { dmScope: "per-channel-peer" } as Config;
  const placeOf = ({ address, sender }: InboundMessage) =>
    JSON.stringify(address.kind === "direct" ? sender.id : address);
  await fc.assert(
    fc.property(accounts, fc.array(messages, { minLength: 30 }), (account, all) => {
      const keys = all.map((message) => chooseSession(config, "a".repeat(64), account, message).key);
      const places = all.map(placeOf);
      expect(keys.map((key) => keys.indexOf(key))).toEqual(places.map((place) => places.indexOf(place)));
      expect(keys.filter((key) => !sessionKeySchema.safeParse(key).success)).toEqual([]);
    }),
    { ...options, numRuns: 100 },
  );
});

test("the most exact binding wins in any order, and one for another place never does", async () => {
  const bind = (agentId: string, account: string | null, id?: string): Binding => ({
    agentId,
    channel: "telegram",
    account,
    peer: id ? { kind: "group", id } : null,
  });
  const ranked = [
    bind("thread here", "default", "thread"),
    bind("thread", null, "thread"),
    bind("room", null, "room"),
    bind("any group", null, "*"),
    bind("account", "default"),
    bind("channel", null),
  ];
  const elsewhere: Binding[] = [
    bind("another account", "other", "thread"),
    bind("another room", null, "other"),
    { ...bind("another channel", null, "thread"), channel: "slack" },
    { ...bind("a sender", null), peer: { kind: "direct", id: "thread" } },
  ];
  const account = { channel: "telegram", account: "default" } as ChannelAccount;
  const message = { address: { kind: "group" }, groupKeys: ["thread", "room"] } as InboundMessage;
  await fc.assert(
    fc.property(fc.shuffledSubarray([...ranked, ...elsewhere]), (bindings) => {
      expect(chooseAgent({ bindings, defaultAgentId: "main" } as Config, account, message)).toBe(
        ranked.find((each) => bindings.includes(each))?.agentId ?? "main",
      );
    }),
    options,
  );
});
