// Who may reach an account, from any of the spellings of its sender lists and group rules.
import { type Channel, CHANNELS } from "@muster/protocol";
import type { ChannelAccount, GroupRule } from "../kernel/channels.ts";
import type { AccountBlock, RuleBlock } from "./channels-schema.ts";
import { configError, type Path, type Warn } from "./config-error.ts";
import { agreed, field, type Located, within } from "./spellings.ts";

/** The channel's block, and then the account's own. */
export type AccountBlocks = Located<AccountBlock>[];

const IDS: Record<Exclude<Channel, "webhook">, Record<"direct" | "group", [form: RegExp, example: string]>> = {
  telegram: { direct: [/^\d+$/, "123456789"], group: [/^-\d+(?::topic:\d+)?$/, "-1001234567890"] },
  discord: { direct: [/^\d+$/, "123456789012345678"], group: [/^\d+$/, "123456789012345678"] },
  slack: {
    direct: [/^[UW][A-Z\d]+$|^[uw](?=.*\d)[a-z\d]+$/, "U0123ABCD"],
    group: [/^[CG][A-Z\d]+$|^[cg](?=.*\d)[a-z\d]+$/, "C0123ABCD"],
  },
};

function idIn(channel: Channel, kind: "direct" | "group", written: string): string | null {
  if (channel === "webhook" || written === "*") return written;
  const [form] = IDS[channel][kind];
  const id = written.replace(/^(?:tg|telegram|discord|slack|user|channel):/i, "").replace(/^<[@#]!?(\w+)>$/, "$1");
  if (!form.test(id)) return null;
  return channel === "slack" ? id.toUpperCase() : id;
}

/** Names are refused, since they can be changed and then taken by someone else. */
export function serviceId(channel: Channel, kind: "direct" | "group", written: string, path: Path): string {
  const id = idIn(channel, kind, written);
  if (id !== null || channel === "webhook") return id ?? written;
  const [, example] = IDS[channel][kind];
  throw configError(path, `"${written}" is not a ${channel} id, such as "${example}"; names are not matched`);
}

function senderIds(channel: Channel, lists: Located<string[]>[]): string[] | undefined {
  const list = lists.at(-1);
  return list?.value.map((each, index) => serviceId(channel, "direct", each, [...list.path, index]));
}

/** `commands.ownerAllowFrom`. OpenClaw takes more forms than these, and each of those is passed over with a warning. */
export function resolveSharedOwners(written: string[], warn: Warn): { channel: Channel; id: string }[] {
  return written.flatMap((entry, index) => {
    const [, prefix = "", rest = ""] = /^(\w+):(.+)$/.exec(entry) ?? [];
    const channel = CHANNELS.find((each) => each === prefix.toLowerCase().replace(/^tg$/, "telegram"));
    const id = channel && rest !== "*" && idIn(channel, "direct", rest);
    if (id) return { channel, id };
    warn(
      ["commands", "ownerAllowFrom", index],
      'makes nobody an owner; write a channel and an id, as in "telegram:123456789"',
    );
    return [];
  });
}

/** `commands.allowFrom`. One list can serve several channels, so an entry that is no id here is passed over. */
export function resolveCommandSenders(
  channel: Channel,
  lists: string[] | Record<string, string[]> | undefined,
): string[] | null {
  if (!lists) return null;
  const written = Array.isArray(lists) ? lists : (lists[channel] ?? lists["*"] ?? []);
  return written.map((each) => idIn(channel, "direct", each) ?? each);
}

export function resolveOwners(channel: Channel, blocks: AccountBlocks): string[] {
  const lists = field(blocks, "ownerAllowFrom");
  const owners = senderIds(channel, lists) ?? [];
  if (owners.includes("*")) throw configError(lists.at(-1)?.path ?? [], "an owner is named by id, never by *");
  return owners;
}

function entriesOf<Block>(records: Located<Record<string, Block>>[]): [string, Located<Block>][] {
  const { path = [], value = {} } = records.at(-1) ?? {};
  return Object.entries<Block>(value).map(([key, block]) => [key, { path: [...path, key], value: block }]);
}

export function resolveSenders(
  channel: Channel,
  blocks: AccountBlocks,
  sharedGroupPolicy: AccountBlock["groupPolicy"],
): Pick<ChannelAccount, "dmPolicy" | "allowFrom" | "groups"> {
  const lists = blocks.flatMap((block) =>
    agreed([...field([block], "allowFrom"), ...field(field([block], "dm"), "allowFrom")]),
  );
  const allowFrom = senderIds(channel, lists);
  const policy = blocks
    .flatMap((block) =>
      block.value.dm?.enabled === false
        ? within([block], ["dm", "enabled"], (): ChannelAccount["dmPolicy"] => "disabled")
        : agreed([...field([block], "dmPolicy"), ...field(field([block], "dm"), "policy")]),
    )
    .at(-1);
  if (policy?.value === "open" && allowFrom?.length && !allowFrom.includes("*")) {
    throw configError(policy.path, '"open" lets in senders whom allowFrom leaves out; use "allowlist", or add "*"');
  }
  const hookPolicy = allowFrom ? "allowlist" : "open";
  return {
    dmPolicy: policy?.value ?? (channel === "webhook" ? hookPolicy : "pairing"),
    allowFrom: allowFrom ?? [],
    groups: resolveGroups(channel, blocks, sharedGroupPolicy, allowFrom),
  };
}

function resolveGroups(
  channel: Channel,
  blocks: AccountBlocks,
  sharedPolicy: AccountBlock["groupPolicy"],
  dmSenders: string[] | undefined,
): Record<string, GroupRule> {
  const isHook = channel === "webhook";
  const listed: Located<
    Record<string, RuleBlock & Partial<Record<"topics" | "channels", Record<string, RuleBlock> | undefined>>>
  >[] = field(blocks, channel === "discord" ? "guilds" : channel === "slack" ? "channels" : "groups");
  const writtenPolicy = field(blocks, "groupPolicy").at(-1)?.value ?? sharedPolicy;
  const policy = writtenPolicy ?? (isHook && listed.length === 0 ? "open" : "allowlist");
  if (policy === "disabled") return {};

  const sharesDmList = writtenPolicy !== "open" && (isHook || (channel === "telegram" && dmSenders?.length));
  const base: GroupRule = {
    enabled: true,
    requireMention: field(blocks, "requireMention").at(-1)?.value ?? !isHook,
    allowFrom: senderIds(channel, field(blocks, "groupAllowFrom")) ?? (sharesDmList ? dmSenders : null) ?? null,
  };
  const refine = (outer: GroupRule, block: Located<RuleBlock>): GroupRule => ({
    enabled: outer.enabled && (agreed([...field([block], "enabled"), ...field([block], "allow")])[0]?.value ?? true),
    requireMention: block.value.requireMention ?? outer.requireMention,
    allowFrom:
      senderIds(channel, agreed([...field([block], "allowFrom"), ...field([block], "users")])) ?? outer.allowFrom,
  });

  const groups = entriesOf(listed);
  const wildcard = groups.find(([key]) => key === "*")?.[1];
  // A listed group takes from `*` what it leaves out, except being switched off.
  const inherited = wildcard ? { ...refine(base, wildcard), enabled: true } : base;
  const rules = new Map<string, GroupRule>(policy === "open" ? [["*", base]] : []);
  for (const [written, block] of groups) {
    const id = serviceId(channel, "group", written, block.path);
    const rule = refine(inherited, block);
    const rooms = entriesOf(field([block], "channels"));
    rules.set(id, rooms.length > 0 ? { ...rule, enabled: false } : rule);
    for (const [room, inner] of rooms) {
      rules.set(room === "*" ? id : serviceId(channel, "group", room, inner.path), refine(rule, inner));
    }
    for (const [topic, inner] of entriesOf(field([block], "topics"))) {
      const key = topic === "*" ? id : serviceId(channel, "group", `${id}:topic:${topic}`, inner.path);
      rules.set(key, refine(rule, inner));
    }
  }
  return Object.fromEntries(rules);
}
