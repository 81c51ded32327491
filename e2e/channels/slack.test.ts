import { Client } from "pg";
import { afterAll, expect, test } from "vitest";
import { channelIn, failedMessage, imagesIn, lastGapMs, parrot, PNG, SEEING } from "../support/chat/index.ts";
import { SLACK_BOT, SLACK_TOKENS, startSlack } from "../support/chat/slack.ts";
import { configFor, startGateway, startModel, until } from "../support/index.ts";

const model = await startModel(parrot);
const slack = await startSlack();
const gateway = await startGateway({
  config: configFor(model, {
    ...SEEING,
    channels: {
      slack: {
        apiRoot: slack.url,
        ...SLACK_TOKENS,
        dmPolicy: "open",
        channels: { C1: {} },
        accounts: { revoked: { botToken: "xoxb-revoked", appToken: "xapp-revoked" } },
      },
    },
  }),
});
await channelIn(gateway, "connected");
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  slack.close();
});

test("a round trip waits out a rate limit", async () => {
  slack.refusals.push({ status: 429, headers: { "retry-after": "2" }, body: { ok: false, error: "ratelimited" } });
  slack.say("U1", "1 &lt; 2");
  expect(await slack.texts("DU1")).toEqual(["echo 1 &lt; 2"]);
  expect(model.requests[0]?.lastUser).toBe("1 < 2");
  expect(lastGapMs(slack.tries)).toBeGreaterThanOrEqual(2000);
  expect((await channelIn(gateway, "failed", "revoked")).error).toContain("invalid_auth");
});

test("a mention's two events get one answer, in its thread; bots, edits and chatter get none", async () => {
  const mention = { channel: "C1", ts: "50.1", thread_ts: "49.1" };
  slack.say("U2", "chatter", { channel: "C1", thread_ts: "49.1" });
  slack.say("U2", `<@${SLACK_BOT}> a bot`, { ...mention, ts: "50.2", bot_id: "B1" });
  slack.say(SLACK_BOT, `<@${SLACK_BOT}> itself`, { ...mention, ts: "50.3" });
  slack.say("U2", `<@${SLACK_BOT}> an edit`, { ...mention, ts: "50.4", subtype: "message_changed" });
  slack.say("U2", `<@${SLACK_BOT}> named`, mention);
  slack.say("U2", `<@${SLACK_BOT}> named`, { ...mention, type: "app_mention" });
  await slack.texts("C1");
  slack.say("U2", `<@${SLACK_BOT}> last`, { ...mention, ts: "50.5" });
  expect(await slack.texts("C1", 2)).toEqual([
    expect.stringMatching(/^echo U2: named\s*What is inside/),
    "echo U2: last",
  ]);
  expect(slack.sent.at(-1)?.thread_ts).toBe("49.1");
  await until(() => slack.unacknowledged.size === 0);
});

test("Markdown becomes mrkdwn, in which nothing pings", async () => {
  slack.say(
    "U3",
    "say **Hi** <!channel> <@U1> [all](!everyone) [site](https://example.org)\n\n- a\n- b\n\n```js\n<!here>\n```",
  );
  expect(await slack.texts("DU3")).toEqual([
    "*Hi* &lt;!channel&gt; &lt;@U1&gt; [all](!everyone) <https://example.org|site>\n\n• a\n• b\n\n```\n&lt;!here&gt;\n```",
  ]);
  expect(slack.sent.at(-1)?.link_names).toBe("false");
  slack.say("U3", `say ${">".repeat(3900)}<!here>`);
  expect((await slack.texts("DU3", 2))[1]).toMatch(/&gt; ?&lt;!here&gt;$/);
});

test("an image is fetched with the bot's token and reaches the model", async () => {
  const files = [{ mimetype: "image/png", size: 70, url_private: `${slack.url}/files/image` }];
  slack.say("U4", "look", { subtype: "file_share", files });
  await slack.texts("DU4");
  expect(imagesIn(model.requests.at(-1)!)).toEqual([`data:image/png;base64,${PNG.toString("base64")}`]);
});

test("an error inside a 200 is retried if it passes, and fails the delivery if it does not", async () => {
  slack.refusals.push(...["internal_error", "is_archived"].map((error) => ({ body: { ok: false, error } })));
  slack.say("U5", "anyone?");
  expect(await failedMessage(gateway, "echo anyone?")).toMatchObject({
    attempts: 2,
    error: "Slack answered: is_archived",
  });
});

test("a message that cannot be stored is not acknowledged, and so is not lost", async () => {
  const db = new Client(gateway.databaseUrl);
  await db.connect();
  await db.query("ALTER TABLE inbound_messages ADD CONSTRAINT full_disk CHECK (false) NOT VALID");
  slack.say("U6", "keep me");
  await channelIn(gateway, "failed");
  expect(slack.unacknowledged.size).toBe(1);
  await db.query("ALTER TABLE inbound_messages DROP CONSTRAINT full_disk");
  await db.end();
  expect(await slack.texts("DU6")).toEqual(["echo keep me"]);
  await until(() => slack.unacknowledged.size === 0);
});

test("it connects again when Slack asks, and misses nothing", async () => {
  slack.refresh();
  slack.say("U7", "in the gap");
  await until(() => slack.unacknowledged.size === 0);
  expect(await slack.texts("DU7")).toEqual(["echo in the gap"]);
});
