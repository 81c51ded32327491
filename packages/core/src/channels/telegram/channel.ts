import { z } from "zod";
import { byId, defineChannel, rule, serviceKeys, token } from "../definition.ts";

export const telegram = defineChannel({
  schema: z
    .looseObject({
      ...serviceKeys,
      botToken: token.describe("The bot's token"),
      groups: byId(
        rule.extend({ topics: z.record(z.string(), rule).optional().describe("A forum's topics, by id") }),
      ).describe("Groups by id, or `*` for all others"),
    })
    .describe("A Telegram bot, by long polling"),
  tokens: ["botToken"],
  apiRoot: "https://api.telegram.org",
  textLimit: 4096,
  fileBytes: 50_000_000,
  ids: {
    direct: { pattern: /^\d+$/, example: "123456789" },
    group: { pattern: /^-\d+(?::topic:\d+)?$/, example: "-1001234567890" },
    shortName: "tg",
  },
  groups: {
    key: "groups",
    parts: { key: "topics", id: (group, topic) => `${group}:topic:${topic}` },
    fallBackToAllowFrom: true,
    canMove: true,
  },
  loadAdapter: () => import("./adapter.ts"),
});
