import { z } from "zod";
import { byId, defineChannel, rule, serviceKeys, token } from "../definition.ts";

const ID = { pattern: /^\d+$/, example: "123456789012345678" };

export const discord = defineChannel({
  schema: z
    .looseObject({
      ...serviceKeys,
      token: token.describe("The bot's token"),
      guilds: byId(
        rule.extend({
          channels: byId(rule).describe("The server's channels by id, or `*`. Listing some closes the others"),
        }),
      ).describe("Servers by id, or `*` for all others"),
    })
    .describe("A Discord bot, with the Message Content intent"),
  tokens: ["token"],
  apiRoot: "https://discord.com/api",
  textLimit: 2000,
  fileBytes: 10 * 1024 * 1024,
  ids: { direct: ID, group: ID },
  groups: {
    key: "guilds",
    // A channel's id is unique across servers.
    parts: { key: "channels", id: (_server, channel) => channel, closeTheRest: true },
    areGuilds: true,
  },
  loadAdapter: () => import("./adapter.ts"),
});
