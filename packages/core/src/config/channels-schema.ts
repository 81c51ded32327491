// The config's blocks for channels. What one account's block holds is its channel's to say.
import { agentIdSchema } from "@muster/protocol";
import { z } from "zod";
import {
  type ChannelDefinition,
  contextVisibility,
  flag,
  groupPolicy,
  id,
  implicitMentions,
  senders,
} from "../channels/definition.ts";
import { CHANNEL_NAMES, CHANNELS } from "../channels/registry.ts";
import { ignored, NO_CHANNEL, partly, refused } from "./foreign-keys.ts";

const OPENCLAW_CHANNELS = [
  "whatsapp",
  "signal",
  "imessage",
  "bluebubbles",
  "msteams",
  "googlechat",
  "matrix",
  "mattermost",
  "irc",
  "line",
];

function channelBlock({ schema }: ChannelDefinition): z.ZodOptional {
  const accounts = z.record(z.string().regex(/^[\w-]{1,40}$/), schema, {
    error: (issue) => (issue.code === "invalid_key" ? "a name is up to 40 letters, digits, _ or -" : undefined),
  });
  return schema
    .extend({
      accounts: accounts
        .optional()
        .describe(
          "More accounts by name, with the same keys as their channel. Each takes from it what it leaves out, " +
            "tokens apart",
        ),
      defaultAccount: z.string().optional().describe("The account of a binding that names none. Default: `default`"),
    })
    .optional()
    .describe(schema.description ?? "");
}

export const channelsSchema = z.looseObject({
  defaults: z.looseObject({ groupPolicy, contextVisibility, implicitMentions }).optional(),
  ...Object.fromEntries(Object.entries(CHANNELS).map(([name, definition]) => [name, channelBlock(definition)])),
  ...ignored(
    OPENCLAW_CHANNELS.filter((name) => !CHANNEL_NAMES.includes(name)),
    NO_CHANNEL,
  ),
});

export const bindingsSchema = z.array(
  z.strictObject({
    type: z.enum(["route", "acp"]).optional().describe("Either value routes to the agent"),
    agentId: agentIdSchema.describe("The agent that answers"),
    comment: z.string().optional().describe("A note for people"),
    match: z
      .strictObject({
        channel: z.enum(CHANNEL_NAMES).describe("The channel that the message came from"),
        accountId: z
          .string()
          .optional()
          .describe("An account's name, or `*`. Default: the channel's default account, or all if it has none"),
        peer: z
          .strictObject({
            kind: z
              .enum(["direct", "dm", "group", "channel"])
              .describe("A sender (`direct` or `dm`) or a room (`group` or `channel`)"),
            id: id.describe("The sender's or the room's id, or `*`"),
          })
          .optional(),
        guildId: id.optional().describe("A Discord server's id"),
        ...refused(["teamId"], "a Slack account is one workspace, so match accountId"),
        ...refused(["roles"], "match a channel or a sender"),
      })
      .describe("The messages that it takes"),
    ...ignored(["acp"], "ignored; the agent's runtime says what runs"),
    ...refused(["session"], "set session.dmScope for all senders"),
  }),
);

export const commandsSchema = z.looseObject({
  ownerAllowFrom: senders.describe(
    "Owners on every account of a channel, such as `telegram:123456789`. It lets nobody in, and does not take `*`",
  ),
  allowFrom: z
    .union([z.array(id), z.record(z.string(), z.array(id))])
    .optional()
    .describe("Only these senders may use chat commands. A map goes by channel, with `*` for all others"),
  restart: flag.describe("`false` denies `gateway.restart`"),
});

const debounceMs = z.int().min(0).max(60_000);

export const messagesSchema = partly(
  {
    inbound: z
      .object({
        debounceMs: debounceMs
          .optional()
          .describe(
            "How long a turn waits for its sender's next message. 0 joins only albums, and texts that Telegram " +
              "cut. Default: 300",
          ),
        byChannel: z
          .record(z.string(), debounceMs)
          .optional()
          .describe("The same, by channel. A webhook's messages are joined only if it is named here"),
      })
      .optional(),
  },
  "only inbound counts",
  "How long a turn waits for more messages from a chat",
);

export const sessionSchema = z.looseObject({
  dmScope: z
    .enum(["per-channel-peer", "per-account-channel-peer", "per-peer", "main"])
    .optional()
    .describe(
      "With `main`, all direct messages share the agent's main session. With any other value, each sender " +
        "has their own. Default: each has their own",
    ),
  ...refused(["sendPolicy"], "disable the group or the account, and deny conversations_*"),
});
