import { z } from "zod";
import { partly } from "../../config/foreign-keys.ts";
import { field } from "../../config/spellings.ts";
import { byId, defineChannel, flag, implicitMentions, rule, serviceKeys, token } from "../definition.ts";

export const slack = defineChannel({
  schema: z
    .looseObject({
      ...serviceKeys,
      botToken: token.describe("The token that installing the app gives"),
      appToken: token.describe("An app-level token with `connections:write`"),
      mode: z
        .enum(["socket", "http", "relay"])
        .optional()
        .describe("Only `socket` is served. Any other switches the account off. Default: `socket`"),
      replyToMode: z.string().optional().describe("`off` answers a mention in its channel, and not in a thread"),
      implicitMentions,
      thread: partly(
        { requireExplicitMention: flag.describe("`true` makes both of `implicitMentions` default to `false`") },
        "only requireExplicitMention counts",
        "An older spelling of `implicitMentions`",
      ),
      channels: byId(rule).describe("Channels by id, or `*` for all others"),
    })
    .describe("A Slack app, in Socket Mode"),
  tokens: ["botToken", "appToken"],
  apiRoot: "https://slack.com/api",
  textLimit: 4000,
  fileBytes: 1_000_000_000,
  ids: {
    direct: { pattern: /^[UW][A-Z\d]+$|^[uw](?=.*\d)[a-z\d]+$/, example: "U0123ABCD" },
    group: { pattern: /^[CG][A-Z\d]+$|^[cg](?=.*\d)[a-z\d]+$/, example: "C0123ABCD" },
    normalize: (id) => id.toUpperCase(),
  },
  groups: { key: "channels" },
  namesDirectChats: true,
  resolve({ blocks, path, defaults }, warn) {
    const isExplicit = field(field(blocks, "thread"), "requireExplicitMention").at(-1)?.value;
    const counts = (key: "replyToBot" | "threadParticipation"): string => {
      const own = field(field(blocks, "implicitMentions"), key).at(-1)?.value;
      return (own ?? (!isExplicit && (defaults.implicitMentions?.[key] ?? true))) ? "on" : "off";
    };
    const replyToMode = field(blocks, "replyToMode").at(-1)?.value ?? "all";
    if ((field(blocks, "mode").at(-1)?.value ?? "socket") === "socket")
      return { replyToMode, replyToBot: counts("replyToBot"), threadParticipation: counts("threadParticipation") };
    warn([...path, "mode"], "Muster reaches Slack in Socket Mode only, so this account is off");
    return null;
  },
  loadAdapter: () => import("./adapter.ts"),
});
