// What a channel declares about itself, and the parts from which it builds its config schema.
import { z } from "zod";
import type { Path, Warn } from "../config/config-error.ts";
import { ignored, partly, refused } from "../config/foreign-keys.ts";
import { httpUrl } from "../config/outside-schema.ts";
import type { Located } from "../config/spellings.ts";
import { isCredentialName } from "../kernel/redaction/credential-names.ts";
import type { ChannelAdapter } from "./adapter.ts";

const ID_FORM = "expected an id; put a long number in quotes";
export const id = z.union([z.string().trim().min(1), z.int(ID_FORM)], { error: ID_FORM }).transform(String);
export const senders = z.array(id).optional();
export const flag = z.boolean().optional();
export const token = z.string({ error: 'expected text, such as "${MY_TOKEN}"' }).trim().optional();
export const address = httpUrl.refine((url) => !/^[^/]*\/\/[^/?#]*@/.test(url), "cannot hold a user name or password");
const dmPolicy = z
  .enum(["pairing", "allowlist", "open", "disabled"])
  .optional()
  .describe(
    "Who may write directly. Under `pairing` a stranger gets a code for an admin to approve, and under " +
      "`allowlist` only `allowFrom` is let in. Default: `pairing`",
  );
export const groupPolicy = z
  .enum(["allowlist", "open", "disabled"])
  .optional()
  .describe("Which groups are answered: the listed ones, any, or none. Default: `allowlist`");
export const contextVisibility = z
  .enum(["all", "allowlist", "allowlist_quote"])
  .optional()
  .describe(
    "Whose quoted and earlier messages the model is shown. `allowlist` leaves out senders who are not let" +
      " in there, and `allowlist_quote` still shows the quoted message. Default: `all`",
  );

export const implicitMentions = partly(
  {
    replyToBot: flag.describe("A message in a thread that the bot began. Default: `true`"),
    threadParticipation: flag.describe("A message in a thread that the bot has been called into. Default: `true`"),
  },
  "only replyToBot and threadParticipation count",
  "What stands for a mention in Slack",
);

export function byId<Block extends z.ZodType>(block: Block): z.ZodOptional<z.ZodRecord<z.ZodString, Block>> {
  return z.record(z.string(), block).optional();
}

/** The rule for one group. */
export const rule = z.strictObject({
  enabled: flag.describe("`false` closes it. Default: `true`"),
  allow: flag.describe("Another spelling of `enabled`"),
  requireMention: flag.describe("Whether a message here must name the bot or reply to it"),
  allowFrom: senders.describe("Who may speak here"),
  users: senders.describe("Another spelling of `allowFrom`"),
  ...refused(["tools", "toolsBySender", "skills"], "use tools.group, or bind the group to an agent that has less"),
  ...refused(["roles", "groupPolicy"], "list the senders' ids in allowFrom"),
  ...refused(["agentId"], "use bindings"),
  ...ignored(["systemPrompt", "slug", "allowBots", "autoThread", "reactionNotifications", "ignoreOtherMentions"]),
  ...ignored(["ingest", "disableAudioPreflight", "errorPolicy", "errorCooldownMs", "includeThreadStarter"]),
  ...ignored(["presenceEvents", "autoThreadName", "autoArchiveDuration", "replyToMode", "botLoopProtection"]),
});
export type RuleBlock = z.output<typeof rule>;

/** The keys that say who is let in. Every channel has them. */
export const accessKeys = {
  enabled: flag.describe("`false` switches the account off. Default: `true`"),
  dmPolicy,
  allowFrom: senders.describe(
    "The ids of senders who may write directly, or `*`. A name is refused, since it can pass to someone else",
  ),
  ownerAllowFrom: senders.describe("The ids of senders who are owners. It lets nobody in, and does not take `*`"),
  groupPolicy,
  groupAllowFrom: senders.describe(
    "Who may speak in groups. On Telegram, `allowFrom` stands in for it unless `groupPolicy` is set to " +
      "`open`. Default: every member",
  ),
  requireMention: flag.describe("Whether a group's message must name the bot or reply to it. Default: `true`"),
};

/** Those, and the other keys that chat services have in common. */
export const serviceKeys = {
  ...accessKeys,
  dm: z
    .strictObject({
      enabled: flag,
      policy: dmPolicy,
      allowFrom: senders,
      ...ignored(["groupEnabled", "groupChannels", "replyToMode"]),
    })
    .optional()
    .describe("Another spelling of `dmPolicy` and `allowFrom`, as `{ enabled, policy, allowFrom }`"),
  contextVisibility,
  apiRoot: address
    .optional()
    .describe("The address of the service's API, for a proxy or a mock. Default: the service's"),
  textChunkLimit: z
    .int()
    .min(100)
    .optional()
    .describe("The longest message, from 100 characters. Default: the service's limit"),
  blockStreaming: flag.describe("Sends a long reply's pieces while the model is still writing. Default: `true`"),
  ...refused(["proxy"], "set apiRoot to a reverse proxy"),
  ...refused(["direct"], "use allowFrom, and bind a sender to an agent that has less"),
  ...ignored(["allowBots"], "ignored; bots are never answered"),
  ...ignored(["tokenFile"], "ignored; give the token as ${VAR}"),
  ...ignored(["streaming", "streamMode"], "ignored; set blockStreaming"),
  ...ignored(["errorPolicy", "dangerouslyAllowNameMatching", "userTokenReadOnly"]),
  ...ignored(["mentionPatterns", "mentionAliases", "implicitMentions", "reactionAllowlist", "dms"]),
};
/** The other keys are the channel's own. */
export type AccountBlock = z.output<z.ZodObject<typeof serviceKeys, z.core.$loose>>;

interface IdForm {
  pattern: RegExp;
  /** Shown to someone who wrote a name in its place. */
  example: string;
}

export interface ChannelDefinition<Block = Record<string, unknown>> {
  /** One account's block in the config. The channel's own block has the same keys, and `accounts`. */
  schema: z.ZodObject & z.ZodType<Block>;
  /** The keys that hold its secrets. An account that lacks one is off. The first tells one bot from another. */
  tokens: NoInfer<keyof Block & string>[];
  /** The service's API, unless an account gives its own. */
  apiRoot?: string;
  /** The longest message that the service takes; null for no limit. */
  textLimit: number | null;
  /** The largest file that a bot may send there. */
  fileBytes: number;
  /** Without this, any text is an id. */
  ids?: {
    direct: IdForm;
    group: IdForm;
    /** What may be written before an id in place of the channel's name, as in `tg:123`. */
    shortName?: string;
    /** Gives an id as the service writes it. */
    normalize?(id: string): string;
  };
  groups: {
    /** The key under which an account lists its groups. */
    key: NoInfer<keyof Block & string>;
    /** Rules inside a group's rule, for its rooms or topics. */
    parts?: {
      key: string;
      /** The part's name in `InboundMessage.groupKeys`. */
      id(group: string, part: string): string;
      /** Listing some parts closes the rest of the group. */
      closeTheRest?: boolean;
    };
    /** Where no list says who may speak in a group, an `allowFrom` that has entries does. */
    fallBackToAllowFrom?: boolean;
    /** One can get a new id, which the adapter reports. */
    canMove?: boolean;
    /** A binding can name one by `guildId`. */
    areGuilds?: boolean;
  };
  /** A direct chat has an id of its own, and what is sent to its sender's id arrives there too. */
  namesDirectChats?: boolean;
  /** The service posts to a route of the gateway, so no connection is held and accounts may share a secret. */
  callsIn?: boolean;
  /** The account's secret vouches for whoever a message says is speaking, so by default everyone is let in. */
  vouchesForSenders?: boolean;
  /** Checks an account that is on. Returns what its adapter needs beside the tokens and `apiRoot`, or null to turn it off. */
  resolve?(account: WrittenAccount<NoInfer<Block>>, warn: Warn): Record<string, string> | null;
  /** Imports the adapter, and with it the service's SDK. Nothing else may import either. */
  loadAdapter(): Promise<{ adapter: ChannelAdapter }>;
}

interface WrittenAccount<Block> {
  /** The channel's block, and then the account's own. */
  blocks: Located<Block>[];
  path: Path;
  tokens: Record<string, string>;
  /** `channels.defaults`. */
  defaults: { implicitMentions?: z.output<typeof implicitMentions> };
}

export function defineChannel<Block>(definition: ChannelDefinition<Block>): ChannelDefinition {
  // A secret is found by its key's name, also in an account that is off and in a config that does not parse.
  const plain = definition.tokens.find((key) => !isCredentialName(key));
  if (plain) throw new Error(`"${plain}" would not be masked. End its name in Token, Secret or Password.`);
  return definition as ChannelDefinition;
}
