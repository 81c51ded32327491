import { afterAll, expect, test } from "vitest";
import { channelIn, failedMessage, imagesIn, lastGapMs, parrot, PNG, SEEING } from "../support/chat/index.ts";
import { startTelegram, TELEGRAM_BOT, TELEGRAM_TOKEN, telegramError } from "../support/chat/telegram.ts";
import { configFor, startGateway, startModel, until } from "../support/index.ts";

const model = await startModel((request) =>
  request.lastUser === "ramble" ? { text: "A sentence. ".repeat(500), hang: true } : parrot(request),
);
const telegram = await startTelegram();
const config = configFor(model, {
  ...SEEING,
  channels: {
    telegram: {
      apiRoot: telegram.url,
      botToken: TELEGRAM_TOKEN,
      allowFrom: [1, "tg:2", 3, 4, 5, 6, 7, 8, 9],
      groups: { "-100": {} },
      accounts: { revoked: { botToken: "701:revoked-telegram-token" } },
    },
  },
});
const gateway = await startGateway({ config });
const { api } = gateway.client;
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  telegram.close();
});

const photo = (id: string) => ({ photo: [{ file_id: id, file_size: 70 }] });

test("a round trip waits out a rate limit, and a repeated update is answered once", async () => {
  telegram.refusals.push(telegramError(429, "Too Many Requests: retry after 2", { retry_after: 2 }));
  telegram.say(1, "hello", { message_id: 5000 });
  telegram.say(1, "hello", { message_id: 5000 });
  await telegram.texts(1);
  expect(lastGapMs(telegram.tries)).toBeGreaterThanOrEqual(2000);
  telegram.say(1, "again");
  expect(await telegram.texts(1, 2)).toEqual(["echo hello", "echo again"]);
  await until(() => telegram.unconfirmed.length === 0);
});

test("an account with a bad token says so, and shows the token nowhere", async () => {
  expect((await channelIn(gateway, "failed", "revoked")).error).toBe("Telegram answered 401: Unauthorized");
  expect(gateway.output()).not.toContain("telegram-token");
});

test("an import's dry run says which accounts would connect and which stay off", async () => {
  const channels = {
    telegram: { botToken: "702:imported", apiRoot: telegram.url },
    discord: { token: "<YOUR_TOKEN>" },
  };
  const report = await api.config.import.mutate({ text: JSON.stringify({ channels }), dryRun: true });
  expect(report.took).toContain("channels.telegram");
  expect(report.left).toEqual(["channels.discord.token: is a placeholder, so this account is off"]);
  expect(report.differences.filter((line) => line.includes("connects"))).toEqual([expect.stringContaining("telegram")]);
});

test("a stranger gets a pairing code, and nothing of theirs is downloaded or shown to the model", async () => {
  telegram.say(66, undefined, { caption: "let me in", ...photo("image") });
  expect((await telegram.texts(66))[0]).toContain("pairing code");
  expect(telegram.downloads).toEqual([]);
  expect(JSON.stringify(model.requests)).not.toContain("let me in");
});

test("a listed group is answered when the bot is named or replied to, in the same topic", async () => {
  const chat = { id: -100, type: "supergroup", title: "Team" };
  const topic = { chat, is_topic_message: true, message_thread_id: 7 };
  telegram.say(2, "@muster_bot unlisted", { chat: { id: -200, type: "group" } });
  telegram.say(2, "chatter for @muster_bot_fan", { chat });
  telegram.say(2, "@muster_bot a bot", { chat, from: { id: 2, is_bot: true, first_name: "Other" } });
  telegram.say(66, "@muster_bot a stranger", { chat });
  telegram.say(2, "chatter", { ...topic, reply_to_message: { from: TELEGRAM_BOT, forum_topic_created: {} } });
  telegram.say(2, "@Muster_Bot named", topic);
  await telegram.texts(-100);
  telegram.say(2, "replied", { chat, message_thread_id: 3, reply_to_message: { from: TELEGRAM_BOT } });
  expect(await telegram.texts(-100, 2)).toEqual(['echo "User 2" (2): named', 'echo "User 2" (2): replied']);
  expect(telegram.sent.slice(-2).map((post) => post.message_thread_id)).toEqual([7, undefined]);
  expect((await api.conversations.list.query({ query: "-200" })).items).toEqual([]);
});

test("an image reaches the model, and what is too large or no image becomes a note", async () => {
  telegram.say(3, undefined, { caption: "look", ...photo("image") });
  await telegram.texts(3);
  expect(imagesIn(model.requests.at(-1)!)).toEqual([`data:image/png;base64,${PNG.toString("base64")}`]);
  telegram.say(3, undefined, photo("page"));
  await telegram.texts(3, 3);
  telegram.say(3, undefined, photo("huge"));
  await telegram.texts(3, 5);
  telegram.say(3, undefined, { voice: { file_id: "gone", mime_type: "audio/ogg" } });
  const texts = await telegram.texts(3, 7);
  const reasons = /not a PNG.*over 20000000 bytes.*voice.ogg could not be downloaded/s;
  // The sender is told, and the model, which repeats what it reads, was told too.
  expect(texts.filter((text) => text.startsWith("An attachment")).join()).toMatch(reasons);
  expect(texts.filter((text) => text.includes("[An attachment")).join()).toMatch(reasons);
});

test("Markdown becomes Telegram's HTML, in which nothing pings; refused markup is sent as plain text", async () => {
  telegram.say(4, "say **Hi** @boss <b>& [you](tg://user?id=1) `@kept` a@example.org [site](https://example.org/?a&b)");
  expect(await telegram.texts(4)).toEqual([
    "<b>Hi</b> ＠boss &lt;b&gt;&amp; [you](tg://user?id=1) <code>@kept</code> " +
      'a@example.org <a href="https://example.org/?a&amp;b">site</a>',
  ]);
  telegram.refusals.push(telegramError(400, "Bad Request: can't parse entities"));
  telegram.say(4, "say *odd* `@boss`");
  expect((await telegram.texts(4, 2))[1]).toBe("*odd* `＠boss`");
  expect(telegram.sent.at(-1)?.parse_mode).toBeUndefined();
  telegram.say(4, "say \\@boss @**boss**");
  expect((await telegram.texts(4, 3))[2]).toBe("＠boss ＠<b>boss</b>");
});

test("markup drops no sign and no word", async () => {
  telegram.say(4, 'say ## 2**10 is **big**\n\n2*3*4 __init__ [a](https://example.org "title")\n\n```js a.js\nx\n```');
  expect((await telegram.texts(4, 4))[3]).toBe(
    '<b>2**10 is big</b>\n\n2*3*4 __init__ <a href="https://example.org">a</a> (title)\n\n' +
      'js a.js\n<pre><code class="language-js">x</code></pre>',
  );
});

test("a long code block arrives in pieces that are each a code block", async () => {
  const lines = Array.from({ length: 600 }, (_, index) => `let line${index} = 1;`);
  telegram.say(5, `say \`\`\`js\n${lines.join("\n")}\n\`\`\``);
  const pieces = await telegram.texts(5, 3);
  const code = pieces.map((piece) => /^<pre><code class="language-js">([^<]*)<\/code><\/pre>$/.exec(piece)?.[1]);
  expect(code.join("\n")).toBe(lines.join("\n"));
});

test("the first piece of a long reply goes out while the model is still writing", async () => {
  telegram.say(6, "ramble");
  expect((await telegram.texts(6))[0]).toMatch(/^A sentence\..* sentence\.$/);
  const [task] = (await api.tasks.list.query({ status: "running" })).items;
  expect(task).toMatchObject({ sessionKey: "agent:main:telegram:default:6", deliveryStatus: "pending" });
  telegram.say(6, "/stop@muster_bot");
  await until(async () => (await api.tasks.get.query({ id: task!.id })).status === "cancelled");
  await telegram.texts(6, 2);
});

test("a user who has blocked the bot fails the delivery at once", async () => {
  telegram.refusals.push(telegramError(403, "Forbidden: bot was blocked by the user"));
  telegram.say(7, "bye");
  expect(await failedMessage(gateway, "echo bye")).toMatchObject({
    attempts: 1,
    error: expect.stringContaining("blocked"),
  });
});

test("one gateway of two holds the account, and the other takes it over when that one dies", async () => {
  const { gatewayId } = await channelIn(gateway, "connected");
  await using second = await startGateway({ config, databaseUrl: gateway.databaseUrl! });
  telegram.say(8, "before");
  await telegram.texts(8);
  expect(await channelIn(second, "connected")).toMatchObject({ gatewayId });
  await until(async () => (await api.outbox.list.query({ status: "pending" })).items.length === 0);
  await gateway.kill();
  telegram.say(8, "meanwhile");
  expect(await telegram.texts(8, 2)).toEqual(["echo before", "echo meanwhile"]);
  expect((await channelIn(second, "connected")).gatewayId).not.toBe(gatewayId);
  expect(telegram.polls.most).toBe(1);
});
