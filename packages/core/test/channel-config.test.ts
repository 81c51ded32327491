import { expect, test } from "vitest";
import { z } from "zod";
import { defineChannel, token } from "../src/channels/definition.ts";
import { adapterOf, CHANNELS } from "../src/channels/registry.ts";
import { type MessageEvent, toInbound } from "../src/channels/slack/inbound.ts";
import { parseConfig } from "../src/config/parse-config.ts";
import { toolNames } from "../src/tools/names.ts";

const parse = (text: string) =>
  parseConfig(text, { env: { TOKEN: "from-the-environment" }, home: "/m", baseDir: "/c", toolNames });
const account = (channels: string) => parse(`{channels: {${channels}}}`).channels[0]!;
const hook = `secret: "a secret of some length", url: "http://127.0.0.1:1/"`;

test("a service pairs its senders and answers no group; a webhook vouches for all", () => {
  expect(account(`telegram: {botToken: "t"}`)).toMatchObject({ dmPolicy: "pairing", textLimit: 4096 });
  expect(account(`telegram: {botToken: "t"}`).groups).toEqual({});
  expect(account(`telegram: {botToken: "t", groups: {"-1": {}}}`).groups["-1"]?.requireMention).toBe(true);
  expect(account(`webhook: {accounts: {ops: {${hook}}}}`)).toMatchObject({
    dmPolicy: "open",
    textLimit: null,
    groups: { "*": { enabled: true, requireMention: false, allowFrom: null } },
  });
  expect(account(`webhook: {${hook}, allowFrom: []}`)).toMatchObject({
    dmPolicy: "allowlist",
    groups: { "*": { allowFrom: [] } },
  });
});

test("an account takes its channel's settings but not its token, and tokens are secrets", () => {
  const config = parse(`{channels: {slack: {botToken: "bot", appToken: "\${TOKEN}", allowFrom: ["<@u01>"],
    accounts: {bare: {}, two: {botToken: "bot2", appToken: "app2", dm: {enabled: false}, textChunkLimit: 9000}}}}}`);
  expect(config.channels).toMatchObject([
    { account: "default", dmPolicy: "pairing", allowFrom: ["U01"] },
    { account: "two", dmPolicy: "disabled", allowFrom: ["U01"], textLimit: 4000 },
  ]);
  expect(config.secrets).toEqual(expect.arrayContaining(["bot", "bot2", "app2", "from-the-environment"]));
  expect(config.warnings).toEqual(["channels.slack.accounts.bare.botToken: is not set, so this account is off"]);
});

test("a placeholder leaves its account off", () => {
  const config = parse(`{channels: {discord: {token: "<YOUR_TOKEN>", dm: {allowFrom: ["<YOUR_ID>"]}}}}`);
  expect(config.channels).toEqual([]);
  expect(config.warnings).toEqual(["channels.discord.token: is a placeholder, so this account is off"]);
});

test("a server's rule passes to its channels, and listing some closes the others", () => {
  const rule = { enabled: true, requireMention: false, allowFrom: ["7"] };
  const guild = `requireMention: false, users: [7]`;
  const guilds = `1: {${guild}, channels: {"*": {allow: true}, "10": {allow: false}}}, 2: {${guild}, channels: {"20": {}}}`;
  expect(account(`discord: {token: "t", guilds: {${guilds.replace(/(\d): /g, '"$1": ')}}}`).groups).toEqual({
    1: rule,
    10: { ...rule, enabled: false },
    2: { ...rule, enabled: false },
    20: rule,
  });
});

test("a binding that names no account means the default one, or all where there is none", () => {
  const { bindings } = parse(`{channels: {telegram: {botToken: "t"}, webhook: {accounts: {ops: {${hook}}}}}, bindings: [
    {agentId: "main", match: {channel: "telegram", peer: {kind: "dm", id: 42}}}, {agentId: "main", match: {channel: "webhook"}}]}`);
  expect(bindings).toMatchObject([{ account: "default", peer: { kind: "direct", id: "42" } }, { account: null }]);
});

const telegram = (settings: string) => `{channels: {telegram: {botToken: "t", ${settings}}}}`;
const binding = (match: string) =>
  `{channels: {slack: {botToken: "b", appToken: "a"}}, bindings: [{agentId: "main", match: {${match}}}]}`;

test("owners are named by channel and id, and any other entry is passed over with a warning", () => {
  const { channels, warnings } = parse(`{
    commands: {ownerAllowFrom: ["Telegram:1", "tg:2", "slack:u01", "3", "*", "webhook:*", "telegram:@ann", "whatsapp:+1"]},
    channels: {webhook: {${hook}}, telegram: {botToken: "t", ownerAllowFrom: [4]}, slack: {botToken: "b", appToken: "a"}}}`);
  expect(channels.map(({ owners }) => owners)).toEqual([[], ["4", "1", "2"], ["U01"]]);
  expect(warnings.filter((each) => each.includes("makes nobody an owner"))).toHaveLength(5);
});

test.each([
  [telegram(`ownerAllowFrom: ["*"]`), "never by *"],
  [telegram(`dmPolicy: "friends"`), "channels.telegram.dmPolicy"],
  [telegram(`alowFrom: [1]`), 'did you mean "allowFrom"'],
  [telegram(`blockedSenders: [1]`), "looks like a restriction"],
  [telegram(`enabeld: false`), 'did you mean "enabled"'],
  [telegram(`allowFrom: [123456789012345678901]`), "in quotes"],
  [telegram(`dmPolicy: "open", dm: {policy: "disabled"}`), "conflicts"],
  [telegram(`groups: {"-1": {only: [1]}}`), "unknown key"],
  [telegram(`groups: {"-1": {tools: {deny: ["bash"]}}}`), "cannot enforce"],
  [telegram(`groups: {team: {}}`), "names are not matched"],
  [telegram(`accounts: {twin: {botToken: "t"}}`), 'the token of the account "default"'],
  [`{channels: {webhook: {${hook}, only: ["ann"]}}}`, "channels.webhook.only"],
  [`{channels: {webhook: {secret: "whsec_not base64"}}}`, "base64"],
  [`{channels: {webhook: {secret: "s", url: "http://u:p@127.0.0.1/"}}}`, "password"],
  [`{bindings: [{agentId: "nobody", match: {channel: "slack"}}]}`, 'no agent "nobody"'],
  [binding(`channel: "slak"`), "match.channel"],
  [binding(`channel: "slack", accountId: "typo"`), 'no slack account "typo"'],
  [binding(`channel: "slack", guildId: "1"`), "match.guildId"],
  [binding(`channel: "discord", roles: ["1"]`), "cannot enforce"],
  [`{session: {dmScope: "shared"}}`, "session.dmScope"],
])("%s is refused", (text, message) => {
  expect(() => parse(text)).toThrow(message);
});

test.each(Object.entries(CHANNELS))(
  "%s: its tokens make an account and are secrets, and it listens unless it is called",
  async (name, { tokens, callsIn }) => {
    const block = Object.fromEntries(tokens.map((key) => [key, `the value of ${key}`]));
    const config = parse(JSON.stringify({ channels: { [name]: block } }));
    expect(config.channels).toMatchObject([{ channel: name, account: "default", settings: block }]);
    expect(config.secrets).toEqual(expect.arrayContaining(Object.values(block)));
    expect("listen" in (await adapterOf(name))).toBe(!callsIn);
  },
  60_000,
);

test("a channel cannot keep a token under a name that would not be masked", () => {
  const schema = z.looseObject({ pin: token, groups: z.unknown() });
  const loadAdapter = () => Promise.reject(new Error("not loaded"));
  expect(() =>
    defineChannel({ schema, tokens: ["pin"], textLimit: null, groups: { key: "groups" }, loadAdapter }),
  ).toThrow('"pin" would not be masked');
});

test("a service waits for its sender's next message, and a webhook only if it is named", () => {
  const waits = (inbound: string) =>
    parse(`{messages: {inbound: {${inbound}}}, channels: {telegram: {botToken: "t"}, webhook: {${hook}}}}`)
      .channels.toSorted((a, b) => a.channel.localeCompare(b.channel))
      .map(({ debounceMs }) => debounceMs);
  expect(waits("")).toEqual([300, 0]);
  expect(waits("debounceMs: 1500")).toEqual([1500, 0]);
  expect(waits("debounceMs: 1500, byChannel: {telegram: 0, webhook: 50}")).toEqual([0, 50]);
});

test("a mention in a Slack channel opens a thread, unless replyToMode is off", () => {
  const opened = (setting: string, channel: string) => {
    const event = { type: "message", user: "U1", channel, ts: "1.1", text: "<@UBOT> hi" } as MessageEvent;
    return toInbound(account(`slack: {botToken: "b", appToken: "a", ${setting}}`), "UBOT", event)?.opensThread;
  };
  expect(opened("", "C1")).toBe("1.1");
  expect(opened("", "D1")).toBeUndefined();
  expect(opened(`replyToMode: "off"`, "C1")).toBeUndefined();
});

test.each([
  ["", "", [true, true]],
  ["implicitMentions: {threadParticipation: false}", "", [true, false]],
  ["implicitMentions: {replyToBot: false}", "implicitMentions: {replyToBot: true}", [true, true]],
  ["", "implicitMentions: {replyToBot: false, threadParticipation: false}", [false, false]],
  ["", "thread: {requireExplicitMention: true}", [false, false]],
])("in a Slack thread, defaults {%s} and {%s} say what stands for a mention", (defaults, own, expected) => {
  const slack = account(`defaults: {${defaults}}, slack: {botToken: "b", appToken: "a", ${own}}`);
  const event = { type: "message", user: "U1", channel: "C1", ts: "1.2", thread_ts: "1.1", parent_user_id: "UBOT" };
  const message = toInbound(slack, "UBOT", event as MessageEvent);
  expect([message?.mentioned, message?.mayFollowUp]).toEqual(expected);
});
