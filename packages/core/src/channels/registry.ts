import type { Channel } from "@muster/protocol";
import type { ChannelAccount } from "../kernel/config.ts";
import type { ChannelAdapter } from "./adapter.ts";
import type { ChannelDefinition } from "./definition.ts";
import { discord } from "./discord/channel.ts";
import { slack } from "./slack/channel.ts";
import { telegram } from "./telegram/channel.ts";
import { webhook } from "./webhook/channel.ts";

/** By the name that the config, the API and the database use. */
export const CHANNELS: Record<Channel, ChannelDefinition> = {
  webhook,
  telegram,
  discord,
  slack,
};

export const CHANNEL_NAMES = Object.keys(CHANNELS);

/** For a name from the config, which has been checked against the registry. */
export function definitionOf(channel: Channel): ChannelDefinition {
  const definition = CHANNELS[channel];
  if (!definition) throw new Error(`There is no channel "${channel}"`);
  return definition;
}

/** A service's SDK is loaded only once one of its accounts is used. */
export async function adapterOf(channel: Channel): Promise<ChannelAdapter> {
  return (await definitionOf(channel).loadAdapter()).adapter;
}

export function findAccount(
  accounts: ChannelAccount[],
  name: { channel: string; account: string },
): ChannelAccount | undefined {
  return accounts.find((each) => each.channel === name.channel && each.account === name.account);
}
