import { agentIdSchema, CHANNELS } from "@muster/protocol";
import { z } from "zod";
import { ignored, refused } from "./foreign-keys.ts";
import { httpUrl } from "./outside-schema.ts";

const ID_FORM = "expected an id; put a long number in quotes";
const id = z.union([z.string().trim().min(1), z.int(ID_FORM)], { error: ID_FORM }).transform(String);
const senders = z.array(id).optional();
const flag = z.boolean().optional();
const token = z.string({ error: 'expected text, such as "${MY_TOKEN}"' }).trim().optional();
const address = httpUrl.refine((url) => !/^[^/]*\/\/[^/?#]*@/.test(url), "cannot hold a user name or password");
const dmPolicy = z.enum(["pairing", "allowlist", "open", "disabled"]).optional().describe("Who may write directly");
const groupPolicy = z.enum(["allowlist", "open", "disabled"]).optional().describe("Which groups are answered");
const byId = <Block extends z.ZodType>(block: Block): z.ZodOptional<z.ZodRecord<z.ZodString, Block>> =>
  z.record(z.string(), block).optional().describe("By id, or * for all others");

const rule = {
  enabled: flag,
  allow: flag.describe("Another spelling of enabled"),
  requireMention: flag,
  allowFrom: senders.describe("Who may speak here"),
  users: senders.describe("Another spelling of allowFrom"),
  ...refused(["tools", "toolsBySender", "skills"], "use tools.group, or bind the group to an agent that has less"),
  ...refused(["roles", "groupPolicy"], "list the senders' ids in allowFrom"),
  ...refused(["agentId"], "use bindings"),
  ...ignored(["systemPrompt", "slug", "allowBots", "autoThread", "reactionNotifications", "ignoreOtherMentions"]),
  ...ignored(["ingest", "disableAudioPreflight", "errorPolicy", "errorCooldownMs", "includeThreadStarter"]),
};
const ruleSchema = z.strictObject(rule);

const access = {
  enabled: flag,
  dmPolicy,
  allowFrom: senders.describe("The ids of senders who may write directly, or *"),
  ownerAllowFrom: senders.describe("The ids of senders who are owners. It lets nobody in"),
  groupPolicy,
  groupAllowFrom: senders.describe("Who may speak in groups"),
  requireMention: flag.describe("Whether a group's message must name the bot"),
};

const service = {
  ...access,
  dm: z
    .strictObject({
      enabled: flag,
      policy: dmPolicy,
      allowFrom: senders,
      ...ignored(["groupEnabled", "groupChannels", "replyToMode"]),
    })
    .optional()
    .describe("Another spelling of dmPolicy and allowFrom"),
  apiRoot: address.optional().describe("The service's API, for a proxy or a mock"),
  textChunkLimit: z.int().min(100).optional().describe("The longest message, if below the service's own limit"),
  blockStreaming: flag.describe("Sends a long reply's pieces as they are finished"),
  ...refused(["proxy"], "set apiRoot to a reverse proxy"),
  ...refused(["direct"], "use allowFrom, and bind a sender to an agent that has less"),
  ...ignored(["allowBots"], "ignored; bots are never answered"),
  ...ignored(["tokenFile"], "ignored; give the token as ${VAR}"),
  ...ignored(["streaming", "streamMode"], "ignored; set blockStreaming"),
  ...ignored(["errorPolicy", "dangerouslyAllowNameMatching", "userTokenReadOnly"]),
};

const webhook = {
  ...access,
  secret: token.describe("Signs both ways: whsec_ and base64, or plain text"),
  url: address.optional().describe("Where replies are posted"),
  groups: byId(ruleSchema),
};
const telegram = {
  ...service,
  botToken: token,
  groups: byId(z.strictObject({ ...rule, topics: z.record(z.string(), ruleSchema).optional() })),
};
const discord = { ...service, token, guilds: byId(z.strictObject({ ...rule, channels: byId(ruleSchema) })) };
const slack = {
  ...service,
  botToken: token,
  appToken: token,
  mode: z.enum(["socket", "http"]).optional().describe("Only socket is served"),
  channels: byId(ruleSchema),
};

function withAccounts<Account extends z.ZodType>(
  account: Account,
): { accounts: z.ZodOptional<z.ZodRecord<z.ZodString, Account>>; defaultAccount: z.ZodOptional<z.ZodString> } {
  const accounts = z.record(z.string().regex(/^[\w-]{1,40}$/), account, {
    error: (issue) => (issue.code === "invalid_key" ? "a name is up to 40 letters, digits, _ or -" : undefined),
  });
  return {
    accounts: accounts.optional().describe("By name. Each takes from its channel what it leaves out, tokens apart"),
    defaultAccount: z.string().optional().describe("The account of a binding that names none"),
  };
}

export const channelsSchema = z.looseObject({
  defaults: z.looseObject({ groupPolicy }).optional(),
  // A webhook lets every sender in by default, so no key of its may be passed over.
  webhook: z.strictObject({ ...webhook, ...withAccounts(z.strictObject(webhook)) }).optional(),
  telegram: z.looseObject({ ...telegram, ...withAccounts(z.looseObject(telegram)) }).optional(),
  discord: z.looseObject({ ...discord, ...withAccounts(z.looseObject(discord)) }).optional(),
  slack: z.looseObject({ ...slack, ...withAccounts(z.looseObject(slack)) }).optional(),
  ...ignored(
    ["whatsapp", "signal", "imessage", "bluebubbles", "msteams", "googlechat", "matrix", "mattermost", "irc", "line"],
    "Muster does not have this channel; it is ignored",
  ),
});

export const bindingsSchema = z.array(
  z.strictObject({
    type: z.literal("route").optional(),
    agentId: agentIdSchema,
    comment: z.string().optional(),
    match: z.strictObject({
      channel: z.enum(CHANNELS),
      accountId: z.string().optional().describe("An account's name, or *"),
      peer: z.strictObject({ kind: z.enum(["direct", "dm", "group", "channel"]), id }).optional(),
      guildId: id.optional().describe("A Discord server"),
      ...refused(["teamId"], "a Slack account is one workspace, so match accountId"),
      ...refused(["roles"], "match a channel or a sender"),
    }),
    ...refused(["session"], "set session.dmScope for all senders"),
  }),
);

export const commandsSchema = z.looseObject({
  ownerAllowFrom: senders.describe("Owners on every account of a channel, such as telegram:123456789"),
  allowFrom: z
    .union([z.array(id), z.record(z.string(), z.array(id))])
    .optional()
    .describe("Only these may use chat commands: by channel, or * for all others"),
  restart: flag.describe("false denies gateway.restart"),
});

export const sessionSchema = z.looseObject({
  dmScope: z
    .enum(["per-channel-peer", "per-account-channel-peer", "per-peer", "main"])
    .optional()
    .describe("main lets direct messages share the agent's main session; with any other, each sender has their own"),
  ...refused(["sendPolicy"], "disable the group or the account, and deny conversations_*"),
});

export type RuleBlock = z.output<typeof ruleSchema>;
const anyAccount = z.object({ ...webhook, ...telegram, ...discord, ...slack });
export type AccountBlock = z.output<typeof anyAccount>;
