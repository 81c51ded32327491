import { randomBytes } from "node:crypto";
import { existsSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { invoke, issue, obedient, order, refusalOf, trail } from "../support/access.ts";
import { DISCORD_TOKEN, startDiscord } from "../support/chat/discord.ts";
import { channelIn, failedMessage, PNG } from "../support/chat/index.ts";
import { SLACK_TOKENS, startSlack } from "../support/chat/slack.ts";
import { startTelegram, TELEGRAM_TOKEN, telegramError } from "../support/chat/telegram.ts";
import { hook, HOOK_SECRET, startReceiver } from "../support/chat/webhook.ts";
import { configFor, finished, startGateway, startModel, turn, until } from "../support/index.ts";
import { pdfOf } from "../support/pdf.ts";

const ATTACHED = /media\/inbound\/[^\]\s]+/;
/** In an order, `$FILE` is the path of the attachment. */
const model = await startModel((request) => {
  const lastUser = request.lastUser.replaceAll("$FILE", ATTACHED.exec(request.lastUser)?.[0] ?? "");
  return /^say ([^]*)/.exec(lastUser)?.[1] ?? obedient({ ...request, lastUser });
});
const [telegram, discord, slack, receiver] = await Promise.all([
  startTelegram(),
  startDiscord(),
  startSlack(),
  startReceiver(),
]);
const root = mkdtempSync(join(tmpdir(), "muster-chat-files-"));
const workspace = mkdtempSync(join(root, "workspace-"));
const BINARY = randomBytes(1_200_000);
for (const [name, data] of Object.entries({
  "report.bin": BINARY,
  "chart.png": PNG,
  "fake.png": "not a picture",
  "token.txt": `token=${TELEGRAM_TOKEN}\n`,
  "MEMORY.md": "The owner's diary",
  "empty.txt": "",
  "large.bin": Buffer.alloc(10 * 2 ** 20 + 1),
  "../outside.txt": "outside",
}))
  writeFileSync(join(workspace, name), data);
symlinkSync(join(root, "outside.txt"), join(workspace, "link.txt"));
const gateway = await startGateway({
  config: configFor(model, {
    agents: {
      list: [
        { id: "main", workspace },
        { id: "blind", workspace, tools: { deny: ["read"] } },
        { id: "careful", workspace, tools: { ask: ["read"] } },
      ],
    },
    tools: { exec: { ask: "off" } },
    limits: { chatFileBytes: 30_000_000 },
    channels: {
      telegram: { apiRoot: telegram.url, botToken: TELEGRAM_TOKEN, dmPolicy: "open", ownerAllowFrom: [1, 11] },
      discord: { apiRoot: discord.url, token: DISCORD_TOKEN, dmPolicy: "open" },
      slack: { apiRoot: slack.url, ...SLACK_TOKENS, dmPolicy: "open" },
      webhook: { accounts: { ops: { secret: HOOK_SECRET, url: receiver.url } } },
    },
  }),
});
const { api } = gateway.client;
await until(async () => (await api.channels.list.query()).items.every(({ state }) => state === "connected"), 25_000);
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  for (const service of [telegram, discord, slack, receiver]) service.close();
  rmSync(root, { recursive: true });
});

const READ = order("read", { path: "$FILE" });

function sendDocument(user: number, caption: string, name: string, data: Buffer): void {
  telegram.files[`of-${user}`] = data;
  telegram.say(user, undefined, { caption, document: { file_id: `of-${user}`, file_name: name } });
}

const filesOf = (user: number, count = 1) =>
  until(() => {
    const got = telegram.sentFiles.filter(({ to }) => to === String(user));
    return got.length >= count && got;
  }, 25_000);

test("a PDF is read by the session that it was sent to, and by no other", async () => {
  sendDocument(1, READ, "../My lease (1).pdf", pdfOf("Lease", [["The rent is 900."]]));
  expect((await telegram.texts(1))[0]).toContain("The rent is 900.");
  const [path = ""] = ATTACHED.exec(model.requests.at(-1)!.lastUser) ?? [];
  expect(path).toMatch(/\/_My_lease_1_\.pdf$/);
  expect(existsSync(join(workspace, "media"))).toBe(false);
  telegram.say(2, order("read", { path }));
  telegram.say(3, `say MEDIA:${path}`);
  expect((await telegram.texts(2))[0]).not.toContain("rent");
  expect((await telegram.texts(3))[0]).toContain("A file was not sent");
  expect(telegram.sentFiles).toEqual([]);
});

test("a command gets a real file, which for a guest is in the chat's own folder", async () => {
  sendDocument(4, order("bash", { command: "wc -c < $FILE" }), "data.bin", BINARY);
  await telegram.texts(4);
  const { system, lastUser } = model.requests.at(-1)!;
  const path = join(/is saved in (\S+),/.exec(system)![1]!, ATTACHED.exec(lastUser)![0]);
  telegram.say(4, order("bash", { command: `wc -c < ${path}` }));
  expect((await telegram.texts(4, 2))[1]).toContain("1200000");
  expect(existsSync(join(workspace, "media"))).toBe(false);
  sendDocument(11, order("bash", { command: "wc -c < $FILE" }), "data.bin", BINARY);
  expect((await telegram.texts(11))[0]).toContain("1200000");
});

test("a file from Slack or Discord is read, and goes back whole", async () => {
  const orders = order("message", { action: "send", media: "$FILE" }) + READ;
  slack.files.notes = discord.files.notes = Buffer.from("port 443");
  slack.say("U1", orders, { thread_ts: "1.1", files: [{ name: "a.txt", url_private: `${slack.url}/files/notes` }] });
  discord.say("1", orders, { attachments: [{ filename: "a.txt", url: `${discord.url}/attachments/notes` }] });
  expect((await slack.texts("DU1"))[0]).toContain("port 443");
  expect((await discord.texts("11", 2))[1]).toContain("port 443");
  expect(slack.sentFiles).toEqual([{ to: "DU1", thread: "1.1", name: "a.txt", data: slack.files.notes }]);
  expect(discord.sentFiles).toEqual([{ to: "11", name: "a.txt", data: discord.files.notes }]);
});

test("message sends its text and then its files, with Muster's secrets masked", async () => {
  const attachments = ["chart.png", "fake.png", "token.txt"].map((media) => ({ media }));
  telegram.say(5, order("message", { action: "send", caption: "Here", filePath: "report.bin", attachments }));
  const [report, chart, fake, token] = await filesOf(5, 4);
  expect((await telegram.texts(5))[0]).toBe("Here");
  expect(report!.data.equals(BINARY)).toBe(true);
  expect([report, chart, fake].map((file) => file!.method)).toEqual(["sendDocument", "sendPhoto", "sendDocument"]);
  expect(token!.data.toString()).toMatch(/^token=\[secret:\w+\]\n$/);
});

test("a MEDIA line attaches a file and leaves the text, also in a reply that goes out in pieces", async () => {
  const long = "A sentence. ".repeat(400);
  telegram.say(6, `say MEDIA: "chart.png"\n${long}\n\`\`\`\nMEDIA:token.txt\n\`\`\`\nMEDIA:report.bin`);
  expect((await filesOf(6, 2)).map(({ name }) => name)).toEqual(["chart.png", "report.bin"]);
  expect((await telegram.texts(6, 2)).join().match(/MEDIA:[\w.]*/g)).toEqual(["MEDIA:token.txt"]);
  const sessionKey = "agent:main:telegram:default:6";
  await until(async () => (await api.tasks.list.query({ sessionKey })).items[0]?.deliveryStatus === "delivered");
  expect((await trail(gateway, { sessionKey })).filter(({ target }) => target === "message")).toHaveLength(2);

  await hook(gateway, { conversation: "w", sender: "w", text: "say MEDIA:chart.png" });
  await receiver.texts("w");
  expect(receiver.received).toMatchObject([{ file: { name: "chart.png", data: PNG.toString("base64") } }]);
});

test("what the run may not read, or the service would not take, is not sent, and the chat is told", async () => {
  const paths = [
    "../outside.txt",
    "link.txt",
    "MEMORY.md",
    "empty.txt",
    "large.bin",
    `${discord.url}/attachments/image`,
  ];
  discord.say("2", `say Done.\n${paths.map((path) => `MEDIA:${path}`).join("\n")}`);
  const reasons = ["outside", "outside", "MEMORY.md", "is empty", "over 10485760 bytes", "is an address"];
  expect(await discord.texts("12", 7)).toEqual([...reasons.map((each) => expect.stringContaining(each)), "Done."]);
  expect(discord.sentFiles.filter(({ to }) => to === "12")).toEqual([]);
});

test("a rule for read holds for sending too", async () => {
  const call = await invoke(gateway, { tool: "message", agentId: "blind", parameters: { media: "chart.png" } });
  expect(call.error?.message).toContain("message needs read");
  for (const [agent, why] of Object.entries({ blind: "needs read", careful: "needs approval" })) {
    const task = await turn(gateway.client, `agent:${agent}:main`, "say MEDIA:chart.png");
    expect(task).toMatchObject({ files: [], notices: [expect.stringContaining(why)] });
  }
});

test("a key sends an upload and downloads what comes back, and another member can do neither", async () => {
  const [ann, bob] = await Promise.all([issue(gateway, { role: "member" }), issue(gateway, { role: "member" })]);
  const { fileId } = await ann.client.upload(BINARY);
  const message = { message: order("message", { media: "$FILE" }), files: [{ fileId, name: "mine.bin" }] };
  const { taskId } = await ann.client.api.sessions.send.mutate({ sessionKey: "agent:main:ann", ...message });
  const [file] = (await finished(ann.client, taskId)).files;
  expect(file).toMatchObject({ path: "mine.bin", bytes: BINARY.length });
  expect(BINARY.equals(await (await ann.client.download(file!)).bytes())).toBe(true);
  expect((await gateway.fetch(file!.url, { key: bob.key })).status).toBe(404);
  const stolen = bob.client.api.sessions.send.mutate({ sessionKey: "agent:main:bob", ...message });
  expect(await refusalOf(stolen)).toMatchObject({ type: "not_found" });
});

test("a file that the service refuses is told of, and can be redelivered", async () => {
  telegram.refusals.push(telegramError(400, "Bad Request: not enough rights to send documents to the chat"));
  telegram.say(7, "say MEDIA:report.bin");
  expect((await telegram.texts(7))[0]).toContain("The file report.bin could not be sent");
  await api.outbox.redeliver.mutate({ id: (await failedMessage(gateway, "report.bin")).id });
  await filesOf(7);
});

test("a file that waits in the outbox outlives the gateway, and its original", async () => {
  writeFileSync(join(workspace, "brief.txt"), "The brief");
  telegram.refusals.push(...Array.from({ length: 50 }, () => telegramError(502, "Bad Gateway")));
  telegram.say(8, "say MEDIA:brief.txt");
  await until(() => telegram.refusals.length < 50);
  await gateway.kill();
  rmSync(join(workspace, "brief.txt"));
  telegram.refusals.length = 0;
  await gateway.restart();
  await channelIn(gateway, "connected");
  expect((await filesOf(8))[0]!.data.toString()).toBe("The brief");
});
