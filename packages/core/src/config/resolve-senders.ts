// Who may reach an account, from any of the spellings of its sender lists and group rules.
import type { Channel } from "@muster/protocol";
import type { AccountBlock, RuleBlock } from "../channels/definition.ts";
import { CHANNEL_NAMES, CHANNELS, definitionOf } from "../channels/registry.ts";
import type { ChannelAccount, GroupRule } from "../kernel/config.ts";
import { configError, type Path, type Warn } from "./config-error.ts";
import { agreed, field, type Located, within } from "./spellings.ts";

/** The channel's block, and then the account's own. */
export type AccountBlocks = Located<AccountBlock>[];

const SERVICE_NAMES = Object.entries(CHANNELS).flatMap(([name, { ids }]) => (ids ? [name, ids.shortName ?? name] : []));
const ID_PREFIX = new RegExp(`^(?:${SERVICE_NAMES.join("|")}|user|channel):`, "i");

/** Null if it is no id on this channel. An id may be written after a prefix, or as a mention. */
export function idIn(channel: Channel, kind: "direct" | "group", written: string): string | null {
  const { ids } = definitionOf(channel);
  if (!ids || written === "*") return written;
  const id = written.replace(ID_PREFIX, "").replace(/^<[@#]!?(\w+)>$/, "$1");
  return ids[kind].pattern.test(id) ? (ids.normalize?.(id) ?? id) : null;
}

/** Names are refused, since they can be changed and then taken by someone else. */
export function serviceId(channel: Channel, kind: "direct" | "group", written: string, path: Path): string {
  const id = idIn(channel, kind, written);
  if (id !== null) return id;
  throw configError(path, notAnId(channel, kind, written));
}

function notAnId(channel: Channel, kind: "direct" | "group", written: string): string {
  const example = definitionOf(channel).ids?.[kind].example;
  return `"${written}" is not a ${channel} id, such as "${example}"; names are not matched`;
}

/** A name stays in the list, where it matches nobody. Without it the list could be empty, which sets no limit. */
function senderIds(channel: Channel, lists: Located<string[]>[], warn: Warn): string[] | undefined {
  const list = lists.at(-1);
  return list?.value.map((each, index) => {
    const id = idIn(channel, "direct", each);
    if (id === null) warn([...list.path, index], `lets nobody in; ${notAnId(channel, "direct", each)}`);
    return id ?? each;
  });
}

/** `commands.ownerAllowFrom`. OpenClaw takes more forms than these, and each of those is passed over with a warning. */
export function resolveSharedOwners(written: string[], warn: Warn): { channel: Channel; id: string }[] {
  return written.flatMap((entry, index) => {
    const [, prefix = "", rest = ""] = /^(\w+):(.+)$/.exec(entry) ?? [];
    const channel = CHANNEL_NAMES.find((name) =>
      [name, definitionOf(name).ids?.shortName].includes(prefix.toLowerCase()),
    );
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

export function resolveOwners(channel: Channel, blocks: AccountBlocks, warn: Warn): string[] {
  const lists = field(blocks, "ownerAllowFrom");
  const owners = senderIds(channel, lists, warn) ?? [];
  if (owners.includes("*")) throw configError(lists.at(-1)?.path ?? [], "an owner is named by id, never by *");
  return owners;
}

/** The group rules under `key`, from the last block that has any. The channel's schema has checked their form. */
function rulesUnder(blocks: Located<Record<string, unknown>>[], key: string): [string, Located<RuleBlock>][] {
  const { path = [], value = {} } = field(blocks, key).at(-1) ?? {};
  return Object.entries(value as Record<string, RuleBlock>).map(([id, rule]) => [
    id,
    { path: [...path, id], value: rule },
  ]);
}

export function resolveSenders(
  channel: Channel,
  blocks: AccountBlocks,
  sharedGroupPolicy: AccountBlock["groupPolicy"],
  warn: Warn,
): Pick<ChannelAccount, "dmPolicy" | "allowFrom" | "groups"> {
  const lists = blocks.flatMap((block) =>
    agreed([...field([block], "allowFrom"), ...field(field([block], "dm"), "allowFrom")]),
  );
  const allowFrom = senderIds(channel, lists, warn);
  const policy = blocks
    .flatMap((block) =>
      block.value.dm?.enabled === false
        ? within([block], ["dm", "enabled"], (): ChannelAccount["dmPolicy"] => "disabled")
        : agreed([...field([block], "dmPolicy"), ...field(field([block], "dm"), "policy")]),
    )
    .at(-1);
  const isNarrowed = policy?.value === "open" && allowFrom?.length && !allowFrom.includes("*");
  if (isNarrowed) warn(policy.path, 'only the senders in allowFrom are let in; add "*" there to let in all');
  const vouchedPolicy = allowFrom ? "allowlist" : "open";
  return {
    dmPolicy: isNarrowed
      ? "allowlist"
      : (policy?.value ?? (definitionOf(channel).vouchesForSenders ? vouchedPolicy : "pairing")),
    allowFrom: allowFrom ?? [],
    groups: resolveGroups(channel, blocks, sharedGroupPolicy, allowFrom, warn),
  };
}

function resolveGroups(
  channel: Channel,
  blocks: AccountBlocks,
  sharedPolicy: AccountBlock["groupPolicy"],
  dmSenders: string[] | undefined,
  warn: Warn,
): Record<string, GroupRule> {
  const {
    vouchesForSenders,
    groups: { key, parts, fallBackToAllowFrom },
  } = definitionOf(channel);
  const writtenPolicy = field(blocks, "groupPolicy").at(-1)?.value ?? sharedPolicy;
  const policy = writtenPolicy ?? (vouchesForSenders && field(blocks, key).length === 0 ? "open" : "allowlist");
  if (policy === "disabled") return {};

  const sharesDmList = writtenPolicy !== "open" && (vouchesForSenders || (fallBackToAllowFrom && dmSenders?.length));
  const base: GroupRule = {
    enabled: true,
    requireMention: field(blocks, "requireMention").at(-1)?.value ?? !vouchesForSenders,
    allowFrom: senderIds(channel, field(blocks, "groupAllowFrom"), warn) ?? (sharesDmList ? dmSenders : null) ?? null,
  };
  const refine = (outer: GroupRule, block: Located<RuleBlock>): GroupRule => ({
    enabled: outer.enabled && (agreed([...field([block], "enabled"), ...field([block], "allow")])[0]?.value ?? true),
    requireMention: block.value.requireMention ?? outer.requireMention,
    allowFrom:
      senderIds(channel, agreed([...field([block], "allowFrom"), ...field([block], "users")]), warn) ?? outer.allowFrom,
  });

  const groups = rulesUnder(blocks, key);
  const wildcard = groups.find(([id]) => id === "*")?.[1];
  // A listed group takes from `*` what it leaves out, except being switched off.
  const inherited = wildcard ? { ...refine(base, wildcard), enabled: true } : base;
  const rules = new Map<string, GroupRule>(policy === "open" ? [["*", base]] : []);
  for (const [written, block] of groups) {
    const id = serviceId(channel, "group", written, block.path);
    const rule = refine(inherited, block);
    const listedParts = parts ? rulesUnder([block], parts.key) : [];
    rules.set(id, parts?.closeTheRest && listedParts.length > 0 ? { ...rule, enabled: false } : rule);
    for (const [part, inner] of listedParts) {
      const partId = parts && part !== "*" ? serviceId(channel, "group", parts.id(id, part), inner.path) : id;
      rules.set(partId, refine(rule, inner));
    }
  }
  return Object.fromEntries(rules);
}
