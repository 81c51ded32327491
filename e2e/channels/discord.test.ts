import { afterAll, expect, test } from "vitest";
import { DISCORD_BOT, DISCORD_TOKEN, startDiscord } from "../support/chat/discord.ts";
import { channelIn, failedMessage, imagesIn, lastGapMs, parrot, PNG, SEEING } from "../support/chat/index.ts";
import { serve } from "../support/chat/server.ts";
import { configFor, startGateway, startModel, until } from "../support/index.ts";

const model = await startModel(parrot);
const discord = await startDiscord({ 31: "30", 41: "40" });
const gateway = await startGateway({
  config: configFor(model, {
    ...SEEING,
    agents: { list: [{ id: "main" }, { id: "server" }] },
    channels: {
      discord: {
        apiRoot: discord.url,
        token: DISCORD_TOKEN,
        dm: { policy: "allowlist", allowFrom: ["1", "2", "3", "4", "5", "6", "7"] },
        guilds: { 20: { channels: { 30: { allow: true } } } },
        accounts: { revoked: { token: "revoked-discord-token" } },
      },
    },
    bindings: [{ agentId: "server", match: { channel: "discord", guildId: "20" } }],
  }),
});
const { api } = gateway.client;
await channelIn(gateway, "connected");
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  discord.close();
});

test("a round trip waits out a rate limit, and the reply can ping nobody", async () => {
  const body = { message: "You are being rate limited.", retry_after: 2, global: false };
  discord.refusals.push({ status: 429, headers: { "retry-after": "2", "x-ratelimit-scope": "user" }, body });
  discord.say("66", "a stranger");
  discord.say("1", "say @everyone <@1>");
  expect(await discord.texts("11")).toEqual(["@everyone <@1>"]);
  expect(lastGapMs(discord.tries)).toBeGreaterThanOrEqual(2000);
  expect(discord.sent).toHaveLength(1);
  expect(discord.sent[0]?.allowed_mentions).toEqual({ parse: [] });
  expect((await channelIn(gateway, "failed", "revoked")).error).toContain("401");
});

test("a message that was posted though its answer was lost is not posted twice", async () => {
  discord.refusals.push({ status: 502, posted: true });
  discord.say("2", "once");
  await until(() => discord.tries.filter(({ channelId }) => channelId === "12").length === 2);
  expect(await discord.texts("12")).toEqual(["echo once"]);
});

test("a listed channel is answered when mentioned, a thread in the thread, and bots never", async () => {
  const named = { guild_id: "20", channel_id: "30", mentions: [DISCORD_BOT] };
  discord.say("66", "chatter", { ...named, mentions: [] });
  discord.say("66", "<@900> a bot", { ...named, author: { id: "67", username: "other", bot: true } });
  discord.say("66", "<@900> itself", { ...named, author: DISCORD_BOT });
  discord.say("66", "<@900> an unlisted channel's thread", { ...named, channel_id: "41" });
  discord.say("66", "<@900> named", named);
  discord.say("66", "replied", {
    guild_id: "20",
    channel_id: "31",
    type: 19,
    referenced_message: { author: DISCORD_BOT, content: "", attachments: [] },
  });
  expect(await discord.texts("30")).toEqual(['echo "user66" (66): named']);
  expect(await discord.texts("31")).toEqual(['echo "user66" (66): replied']);
  expect((await api.conversations.list.query({ agentId: "server" })).items).toMatchObject([
    { peerId: "30", threadId: "31" },
    { peerId: "30", threadId: null },
  ]);
});

test("an image reaches the model, but only from Discord's own host", async () => {
  let fetched = 0;
  using elsewhere = await serve(() => ({ body: ++fetched }));
  const attachments = [discord, elsewhere].map(({ url }) => ({
    filename: "image.png",
    content_type: "image/png",
    size: 70,
    url: `${url}/attachments/image`,
  }));
  discord.say("3", "", { attachments });
  // The notice, and then the model's echo of its own note.
  expect(await discord.texts("13", 2)).toEqual(Array(2).fill(expect.stringContaining("could not be downloaded")));
  expect(imagesIn(model.requests.at(-1)!)).toEqual([`data:image/png;base64,${PNG.toString("base64")}`]);
  expect(fetched).toBe(0);
});

test("when a piece of a long reply is refused, the rest waits and is redelivered with it, in order", async () => {
  const paragraphs = ["a", "b", "c"].map((letter) => letter.repeat(1500));
  discord.refusals.push({ status: 403, body: { code: 50_013, message: "Missing Permissions" } });
  discord.say("4", `say ${paragraphs.join("\n\n")}`);
  const { id, error } = await failedMessage(gateway, paragraphs[0]!);
  expect(error).toContain("Missing Permissions");
  await failedMessage(gateway, paragraphs[2]!);
  await api.outbox.redeliver.mutate({ id });
  expect(await discord.texts("14", 3)).toEqual(paragraphs);
});

test("an agent can write first to a user", async () => {
  const place = { agentId: "main", channel: "discord", kind: "direct", peerId: "5" } as const;
  const { conversationRef } = await api.conversations.open.mutate(place);
  const body = { tool: "conversations_send", parameters: { conversationRef, message: "Hello" } };
  await gateway.fetch("/v1/tools/invoke", { body });
  expect(await discord.texts("15")).toEqual(["Hello"]);
});

test("what was said while the connection or the gateway was away arrives when the session is resumed", async () => {
  discord.hangUp(4000);
  discord.say("6", "in the gap");
  await discord.texts("16");
  await gateway.kill("SIGTERM");
  discord.say("6", "while it was stopped");
  await gateway.restart();
  expect(await discord.texts("16", 2)).toEqual(["echo in the gap", "echo while it was stopped"]);
  expect(discord.handshakes).toEqual(["identify", "resume", "resume"]);
});

test("a missing intent is reported with its remedy, and is tried again when an admin asks", async () => {
  await channelIn(gateway, "connected");
  discord.intent.allowed = false;
  discord.hangUp(4000);
  expect((await channelIn(gateway, "failed")).error).toContain("Message Content intent");
  await until(() => gateway.output().includes("intent. (next try in 600 s)"));
  expect(discord.intent.refusals).toBe(1);
  discord.intent.allowed = true;
  await api.channels.reconnect.mutate({ channel: "discord", account: "default" });
  await channelIn(gateway, "connected");
  discord.say("7", "back");
  expect(await discord.texts("17")).toEqual(["echo back"]);
});
