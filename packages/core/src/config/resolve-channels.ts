import type { Channel } from "@muster/protocol";
import type { AccountBlock, ChannelDefinition } from "../channels/definition.ts";
import { CHANNELS, definitionOf } from "../channels/registry.ts";
import type { Binding, ChannelAccount, Config } from "../kernel/config.ts";
import { configError, type Warn } from "./config-error.ts";
import type { ConfigFile } from "./config-schema.ts";
import { deniedPlugins } from "./resolve-policy.ts";
import {
  type AccountBlocks,
  resolveCommandSenders,
  resolveOwners,
  resolveSenders,
  resolveSharedOwners,
  serviceId,
} from "./resolve-senders.ts";
import { field } from "./spellings.ts";

/** A channel's block. Its channel's schema has checked the keys that are not named here. */
type ChannelBlock = AccountBlock & { accounts?: Record<string, AccountBlock>; defaultAccount?: string };

const DEBOUNCE_MS = 300;
const PLACEHOLDER = /^[^<]*<.*>|(?:^|-)(?:YOUR|REPLACE)[_-]|\.\.\.$|^_*REDACTED_*$/i;

export function resolveChannels(
  file: ConfigFile,
  agents: Config["agents"],
  warn: Warn,
): Pick<Config, "channels" | "bindings" | "dmScope"> {
  const channels: ChannelAccount[] = [];
  const inbound = file.messages?.inbound;
  const sharedOwners = resolveSharedOwners(file.commands?.ownerAllowFrom ?? [], warn);
  for (const [channel, definition] of Object.entries(CHANNELS)) {
    if (blockOf(file, channel) && deniedPlugins(file).includes(channel)) {
      warn(["channels", channel], "is off, since plugins switches it off");
      continue;
    }
    const {
      tokens: [token = "token"],
      textLimit,
      callsIn,
    } = definition;
    for (const [account, blocks] of accountBlocks(file, channel)) {
      const settings = settingsOf(definition, blocks, file, warn);
      if (!settings) continue;
      const twin = channels.find((other) => other.channel === channel && other.settings[token] === settings[token]);
      if (twin && !callsIn) {
        throw configError(["channels", channel, "accounts", account], `has the token of the account "${twin.account}"`);
      }
      channels.push({
        channel,
        account,
        settings,
        textLimit: textLimit && Math.min(textLimit, field(blocks, "textChunkLimit").at(-1)?.value ?? textLimit),
        blockStreaming: field(blocks, "blockStreaming").at(-1)?.value ?? textLimit !== null,
        // A program that posts twice expects two tasks.
        debounceMs: inbound?.byChannel?.[channel] ?? (callsIn ? 0 : (inbound?.debounceMs ?? DEBOUNCE_MS)),
        contextVisibility:
          field(blocks, "contextVisibility").at(-1)?.value ?? file.channels?.defaults?.contextVisibility ?? "all",
        ...resolveSenders(channel, blocks, file.channels?.defaults?.groupPolicy, warn),
        commandSenders: resolveCommandSenders(channel, file.commands?.allowFrom),
        owners: [
          ...resolveOwners(channel, blocks, warn),
          ...sharedOwners.filter((each) => each.channel === channel).map(({ id }) => id),
        ],
      });
    }
  }
  const dmScope = file.session?.dmScope;
  if (dmScope === "per-peer") warn(["session", "dmScope"], "a sender has a separate session on each account");
  return {
    channels,
    bindings: resolveBindings(file, agents),
    dmScope: dmScope === "main" ? "main" : "per-channel-peer",
  };
}

function blockOf(file: ConfigFile, channel: Channel): ChannelBlock | undefined {
  return file.channels?.[channel] as ChannelBlock | undefined;
}

/** Includes the accounts that are off. A channel's own block is the account `default` if it has a token, or lists no other. */
function accountBlocks(file: ConfigFile, channel: Channel): Map<string, AccountBlocks> {
  const value = blockOf(file, channel);
  if (!value) return new Map();
  const top = { path: ["channels", channel], value };
  const listed = Object.entries(value.accounts ?? {}).map(([name, own]): [string, AccountBlocks] => [
    name,
    [top, { path: [...top.path, "accounts", name], value: own }],
  ]);
  const isAccount = listed.length === 0 || definitionOf(channel).tokens.some((token) => token in value);
  return new Map(isAccount ? [["default", [top]], ...listed] : listed);
}

/** Null if the account is off. */
function settingsOf(
  definition: ChannelDefinition,
  blocks: AccountBlocks,
  file: ConfigFile,
  warn: Warn,
): Record<string, string> | null {
  if (field(blocks, "enabled").some(({ value }) => !value)) return null;
  const path = blocks.at(-1)?.path ?? [];
  const tokens: Record<string, string> = {};
  for (const token of definition.tokens) {
    const value = field(path.at(-1) === "default" ? blocks : blocks.slice(-1), token).at(-1)?.value;
    if (typeof value === "string" && value && !PLACEHOLDER.test(value)) tokens[token] = value;
    else {
      warn([...path, token], `${value ? "is a placeholder" : "is not set"}, so this account is off`);
      return null;
    }
  }
  const defaults = file.channels?.defaults ?? {};
  const own = definition.resolve ? definition.resolve({ blocks, path, tokens, defaults }, warn) : {};
  const apiRoot = (field(blocks, "apiRoot").at(-1)?.value ?? definition.apiRoot)?.replace(/(?<!\/)\/+$/, "");
  return own && { ...tokens, ...(apiRoot && { apiRoot }), ...own };
}

/** A binding that could never match is an error: its messages would go to an agent that may be allowed more. */
function resolveBindings(file: ConfigFile, agents: Config["agents"]): Binding[] {
  return (file.bindings ?? []).map(({ agentId, match: { channel, accountId, peer, guildId } }, index): Binding => {
    const path = ["bindings", index, "match"];
    if (!agents.has(agentId)) throw configError(["bindings", index, "agentId"], `there is no agent "${agentId}"`);
    const accounts = accountBlocks(file, channel);
    const name = accountId ?? blockOf(file, channel)?.defaultAccount ?? (accounts.has("default") ? "default" : "*");
    if (name !== "*" && accounts.size > 0 && !accounts.has(name)) {
      throw configError([...path, "accountId"], `there is no ${channel} account "${name}"`);
    }
    const kind = peer?.kind === "direct" || peer?.kind === "dm" ? "direct" : "group";
    if (guildId && (!definitionOf(channel).groups.areGuilds || kind === "direct")) {
      throw configError([...path, "guildId"], "only a message in a Discord server has one");
    }
    // A Discord channel's id is unique across servers, so it says all that the server's would.
    const [written, at] = guildId && (peer?.id ?? "*") === "*" ? [guildId, ["guildId"]] : [peer?.id, ["peer", "id"]];
    const id = written && !PLACEHOLDER.test(written) ? serviceId(channel, kind, written, [...path, ...at]) : written;
    return { agentId, channel, account: name === "*" ? null : name, peer: id ? { kind, id } : null };
  });
}
