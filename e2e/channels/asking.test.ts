// Approvals and questions, as people meet them in chats, the CLI and the client.
import { afterAll, expect, test } from "vitest";
import { obedient, order } from "../support/access.ts";
import { DISCORD_TOKEN, startDiscord } from "../support/chat/discord.ts";
import { blocksOf, SLACK_TOKENS, startSlack } from "../support/chat/slack.ts";
import { startTelegram, TELEGRAM_TOKEN } from "../support/chat/telegram.ts";
import { hook, HOOK_SECRET, startReceiver } from "../support/chat/webhook.ts";
import { cliFor } from "../support/cli-process.ts";
import { configFor, finished, startGateway, startModel, until } from "../support/index.ts";

const stack = new AsyncDisposableStack();
afterAll(() => stack.disposeAsync());
const model = stack.use(await startModel(obedient));
const [slack, telegram, discord] = [
  stack.use(await startSlack()),
  stack.use(await startTelegram()),
  stack.use(await startDiscord()),
];
const receiver = stack.use(await startReceiver());
const approvals = {
  approvers: ["telegram:1", "telegram:2", "slack:U2", "discord:2", "webhook:ops:boss", "Ada@example.com"],
  rooms: ["slack:C1"],
  selfApproval: false,
};
const config = configFor(model, {
  agents: { list: [{ id: "main", tools: { exec: { ask: "always" } }, approvals }] },
  channels: {
    telegram: { apiRoot: telegram.url, botToken: TELEGRAM_TOKEN, allowFrom: [1, 3, 4], ownerAllowFrom: [1] },
    slack: { apiRoot: slack.url, ...SLACK_TOKENS, dmPolicy: "open" },
    discord: { apiRoot: discord.url, token: DISCORD_TOKEN },
    webhook: { accounts: { ops: { secret: HOOK_SECRET, url: receiver.url } } },
  },
  notifications: [{ on: ["question.asked"], url: `${receiver.url}/told`, secret: HOOK_SECRET }],
});
const gateway = stack.use(await startGateway({ config }));
const { client } = gateway;
const { api } = client;
await until(async () => (await api.channels.list.query()).items.every(({ state }) => state === "connected"), 25_000);

const STRANGER = "You are not an approver of such a request.";
const heard = (chat: number, text: string) =>
  until(() => telegram.sent.find((post) => post.chat_id === String(chat) && post.text.includes(text)), 25_000);

async function request(command: string, session = "work") {
  const { taskId } = await api.sessions.send.mutate({
    sessionKey: `agent:main:${session}`,
    message: order("bash", { command }),
  });
  const { id } = await until(async () =>
    (await api.approvals.list.query({ status: "pending" })).items.find((each) => each.taskId === taskId),
  );
  return { id, code: id.slice(-8), result: async () => (await finished(client, taskId)).result };
}

test("Telegram: the asker and a stranger cannot allow, an approver who may not chat can, and only once", async () => {
  telegram.say(1, order("bash", { command: "echo ran-$((40+2))" }));
  const [allow, deny] = (await heard(2, "ran-$((40+2))")).reply_markup!.inline_keyboard.flat();
  await heard(1, "This waits for approval of a command.");
  expect(await telegram.press(1, allow!.callback_data)).toContain("your own request");
  expect(await telegram.press(66, allow!.callback_data)).toBe(STRANGER);
  expect(await telegram.press(66, deny!.callback_data)).toBe(STRANGER);
  expect(await telegram.press(2, allow!.callback_data)).toBeNull();
  expect(await telegram.press(2, deny!.callback_data)).toBe("The approval is already allowed.");
  await heard(1, "ran-42");
  await heard(2, "was allowed by");
  const { items } = await api.audit.list.query({ action: "approval.decide" });
  expect(items).toMatchObject([{ actorKind: "sender", actorId: "sender:telegram:default:2" }]);
});

test("a person is reached through their linked sender, who decides in their name until the link ends", async () => {
  const { id: personId } = await api.people.create.mutate({ name: "Ada", email: "ada@example.com" });
  await api.people.link.mutate({ personId, channel: "telegram", senderId: "5" });
  const [first, second] = [await request("echo linked"), await request("echo unlinked", "other")];
  await heard(5, "echo linked");
  expect(await telegram.press(5, `/approve ${first.id}`)).toBeNull();
  expect(await first.result()).toContain("linked");
  const { items } = await api.approvals.list.query({ status: "allowed" });
  expect(items[0]).toMatchObject({ id: first.id, decidedBy: "Ada", decidedById: `person:${personId}` });
  await api.people.unlink.mutate({ sender: "sender:telegram:default:5" });
  expect(await telegram.press(5, `/approve ${second.id}`)).toBe(STRANGER);
  await api.approvals.decide.mutate({ id: second.id, decision: "deny" });
});

test("Slack: a button in a room serves only an approver, and a long request still has its buttons", async () => {
  const { id, code, result } = await request(`echo slack # ${"<".repeat(1000)}`);
  const post = await until(() => slack.sent.find((each) => each.channel === "C1" && each.blocks?.includes(id)), 25_000);
  const [allow] = blocksOf(post).at(-1)!.elements!;
  await slack.press("U66", allow!.value);
  await expect.poll(() => slack.ephemeral, { timeout: 25_000 }).toMatchObject([{ user: "U66", text: STRANGER }]);
  await slack.press("U2", allow!.value);
  expect(await result()).toContain("slack");
  expect(await slack.command("U2", "/muster", `deny ${code}`)).toBe("The approval is already allowed.");
});

test("Discord: what the chat could not show whole can only be denied there", async () => {
  const { id, result } = await request(`echo ${"x".repeat(2000)}`);
  const post = await until(() => discord.sent.find((each) => JSON.stringify(each).includes(id)), 25_000);
  const buttons = post.components![0]!.components;
  expect(buttons.map(({ label }) => label)).toEqual(["Deny"]);
  expect(await discord.press("2", `/approve ${id}`)).toContain("only on the dashboard");
  expect(await discord.press("66", buttons[0]!.custom_id)).toBe(STRANGER);
  expect(await discord.press("2", buttons[0]!.custom_id)).toBeNull();
  expect(await result()).toContain("Denied by discord:default:2");
});

test("a typed decision needs its code, reaches no model, and carries its reason", async () => {
  const { code, result } = await request("echo typed");
  const say = (sender: string, text: string) => hook(gateway, { conversation: sender, sender, text });
  await say("boss", "/approve");
  await say("guest", `/approve ${code}`);
  expect(await receiver.texts("guest")).toEqual([STRANGER]);
  expect(await receiver.texts("boss")).toContain(`Name the request by its code: /approve ${code}`);
  await say("boss", `/Deny ${code.toUpperCase()} not on a Friday`);
  expect(await result()).toContain("not on a Friday");
  expect(model.requests.filter(({ lastUser }) => /^\/(approve|deny)/i.test(lastUser))).toEqual([]);
});

const where = {
  id: "where",
  header: "Where",
  question: "Where to?",
  options: [{ label: "Staging" }, { label: "Production" }],
};
const parts = {
  id: "parts",
  header: "Parts",
  question: "Which parts?",
  options: [{ label: "API" }, { label: "Web" }],
  multiSelect: true,
};
const ask = (...questions: object[]) => order("ask_user", { questions });
const answered = (answers: object) => JSON.stringify({ status: "answered", answers: { answers } });

test("a program is asked only if it can answer, and one that fails leaves no run waiting", async () => {
  const message = ask(where);
  expect((await client.run({ message })).result).toContain("whose asker is there to answer");
  expect(model.requests.at(-1)!.tools).not.toContain("ask_user");
  await (await client.send({ sessionKey: "agent:main:program", message })).wait();
  expect(model.requests.at(-1)!.tools).not.toContain("ask_user");

  const { result } = await client.run({ message, onQuestion: ({ questions: [first] }) => ({ [first!.id]: ["Mars"] }) });
  expect(result).toBe(answered({ where: ["Mars"] }));
  const run = await client.send({
    sessionKey: "agent:main:program",
    message,
    onQuestion: () => Promise.reject(new Error("no idea")),
  });
  await expect(run.wait()).rejects.toThrow("no idea");
  expect((await finished(client, run.taskId)).result).toContain("no_answer");
  await until(
    () => receiver.received.find((each) => each.path === "/told" && JSON.stringify(each).includes("question.asked")),
    25_000,
  );
});

test("the CLI asks at a terminal, and answers by id", async () => {
  const cli = cliFor(gateway);
  using terminal = cli.onTerminal("agent", "--session", "terminal", "-m", ask(where));
  await until(() => terminal.seen.stdout.includes("2. Production"), 25_000);
  terminal.child.stdin.write("2\n");
  expect(await terminal.ended).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(answered({ where: ["Production"] })),
  });

  const { taskId } = await api.tasks.start.mutate({ message: ask(where, parts), interactive: true });
  const { items } = await api.questions.list.query({ taskId, timeoutSeconds: 25 });
  expect((await cli.muster("questions", "answer", items[0]!.id, "staging", "1,2")).stdout).toContain("answered");
  expect((await finished(client, taskId)).result).toBe(answered({ where: ["Staging"], parts: ["API", "Web"] }));
});

test("a chat answers one question at a time, by button or in words, across a crash", async () => {
  telegram.say(3, ask(where, parts));
  const [, production] = (await heard(3, "(1 of 2) Where to?")).reply_markup!.inline_keyboard.flat();
  expect(await telegram.press(4, production!.callback_data)).toBe("This question is not for you.");
  expect(await telegram.press(3, production!.callback_data)).toBe("You chose: Production");
  expect(await telegram.press(3, production!.callback_data)).toBe("This question is already answered.");
  await heard(3, "(2 of 2) Which parts?");
  await until(async () => (await api.outbox.list.query({ status: "pending" })).items.length === 0);
  await gateway.kill();
  await gateway.restart();
  telegram.say(3, "web, 1");
  await heard(3, answered({ where: ["Production"], parts: ["Web", "API"] }));
});
