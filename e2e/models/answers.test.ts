import { afterAll, expect, test } from "vitest";
import { cliFor } from "../support/cli-process.ts";
import { hook, HOOK_SECRET, startReceiver } from "../support/chat/webhook.ts";
import {
  configFor,
  finished,
  gate,
  type Reply,
  type Script,
  startGateway,
  startModel,
  turn,
  until,
  watch,
} from "../support/index.ts";

/** By a session's first message. */
const scripts = new Map<string, Script>();
const nameOf = ({ messages }: Parameters<Script>[0]) => /case-\d+/.exec(messages[0]!.text)![0];
const model = await startModel((request) =>
  request.model === "spare" ? "from the spare" : scripts.get(nameOf(request))!(request),
);
const receiver = await startReceiver();
const gateway = await startGateway({
  config: configFor(model, {
    agents: {
      list: [
        { id: "main" },
        { id: "backed", model: { primary: "local/small", fallbacks: ["local/spare"] } },
        { id: "frugal", budget: { taskTokens: 3000 } },
      ],
    },
    channels: { webhook: { accounts: { ops: { secret: HOOK_SECRET, url: receiver.url } } } },
  }),
});
const { client } = gateway;
const { api } = client;
const { muster } = cliFor(gateway);
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  receiver.close();
});

/** The model gives these replies in turn, and the last one from then on. */
function inTurn(...replies: (Reply | string)[]) {
  const name = `case-${scripts.size}`;
  scripts.set(name, () => (replies.length > 1 ? replies.shift()! : replies[0]!));
  return {
    name,
    sessionKey: `agent:main:${name}`,
    run: (agent = "main") => turn(client, `agent:${agent}:${name}`, name),
    requests: () => model.requests.filter((request) => nameOf(request) === name),
  };
}
const cut = (text: string): Reply => ({ text, finishReason: "length" });
const GLOB = { calls: [{ name: "glob", args: { pattern: "*" } }] };

test.for<[string, (Reply | string)[], string]>([
  ["an empty reply", [""], "its reply was empty"],
  ["white space", [" \n"], "its reply was empty"],
  ["only reasoning", [{ thinking: "Hmm." }], "only reasoning"],
  ["only reasoning, in the text", ["<think>Hmm.</think>"], "only reasoning"],
  ["reasoning up to the limit", [{ thinking: "Hmm", finishReason: "length" }], "output limit"],
  ["nothing after a tool call", [{ text: "Looking.", ...GLOB }, ""], "its reply was empty"],
])("%s is asked for again, and then fails", async ([, replies, cause]) => {
  const never = inTurn(...replies);
  expect(await never.run()).toMatchObject({ status: "failed", error: expect.stringContaining(cause) });
  expect(never.requests()).toHaveLength(replies.length + 2);
  expect(
    never
      .requests()
      .map(({ messages }) => messages.at(-1)!.text.includes("held no answer"))
      .slice(-3),
  ).toEqual([false, false, true]);

  const late = inTurn(...replies, "here it is");
  expect(await late.run()).toMatchObject({ status: "succeeded", result: "here it is", partial: false });
});

test("a fallback takes over from a model that gives no answer", async () => {
  expect(await inTurn("").run("backed")).toMatchObject({ status: "succeeded", result: "from the spare" });
});

test("a whole reply with no finish reason is an answer", async () => {
  const once = inTurn({ text: "whole", finishReason: null });
  expect(await once.run()).toMatchObject({ status: "succeeded", result: "whole" });
  expect(once.requests()).toHaveLength(1);
});

test.for<[string, (Reply | string)[], string]>([
  ["inside a word", [cut('{"verdict":"appr'), 'oved"}'], '{"verdict":"approved"}'],
  ["at a space, twice", [cut("one "), cut("two"), " three"], "one two three"],
  ["with a repeat", [cut("It was a dark and stormy ni"), "dark and stormy night."], "It was a dark and stormy night."],
  ["from the start", [cut('{"verdict":"appr'), '{"verdict":"approved"}'], '{"verdict":"approved"}'],
  ["in a rule of dashes", [cut(`a ${"-".repeat(20)}`), "-".repeat(20)], `a ${"-".repeat(40)}`],
  ["in a code block", [cut("Run:\n```sh\necho a"), "```sh\nbc\n```"], "Run:\n```sh\necho abc\n```"],
  ["after new reasoning", [cut("The sum is 1"), "<think>Go on.</think>23."], "The sum is 123."],
  ["across an outage and an empty reply", [cut("before and"), { status: 503 }, "", " after"], "before and after"],
])("a cut reply is continued %s", async ([, replies, whole]) => {
  expect(await inTurn(...replies).run()).toMatchObject({ status: "succeeded", result: whole, partial: false });
  const { name, sessionKey } = inTurn(...replies);
  let streamed = "";
  for await (const event of await client.send({ sessionKey, message: name })) {
    if (event.type === "restart") streamed = "";
    else if (event.type === "text") streamed += event.text;
  }
  expect(streamed).toBe(whole);
});

test("a continued reply reaches the CLI, the OpenAI API and a chat as one text", async () => {
  const parts = () => inTurn(cut('{"verdict":"not '), cut("appr"), 'oved"}').name;
  const whole = '{"verdict":"not approved"}';
  expect(await muster("agent", "--session", "cli", "-m", parts())).toMatchObject({ code: 0, stdout: `${whole}\n` });
  const ask = (stream: boolean) =>
    gateway.fetch("/v1/chat/completions", {
      body: { model: "muster", stream, messages: [{ role: "user", content: parts() }] },
    });
  expect(await (await ask(false)).json()).toMatchObject({
    choices: [{ message: { content: whole }, finish_reason: "stop" }],
  });
  const chunks = [...(await (await ask(true)).text()).matchAll(/^data: (\{.*)/gm)].map(([, json]) => JSON.parse(json!));
  expect(chunks.map(({ choices }) => choices[0].delta.content ?? "").join("")).toBe(whole);
  await hook(gateway, { conversation: "cut", sender: "cut", text: parts() });
  expect(await receiver.texts("cut")).toEqual([whole]);
});

test("a reply that is said again after a broken stream is printed once", async () => {
  const { name } = inTurn({ text: "one two", rest: (response) => response.end() }, "one two three");
  expect(await muster("agent", "--session", name, "-m", name)).toMatchObject({ code: 0, stdout: "one two three\n" });
});

test("a reply that never ends fails, the asker is told, and the session goes on", async () => {
  const endless = inTurn(cut("a"), cut("b"), cut("c"), cut("d"), "next");
  expect(await endless.run()).toMatchObject({
    status: "failed",
    result: "abcd",
    partial: true,
    error: expect.stringContaining("output limit"),
  });
  expect((await turn(client, endless.sessionKey, "again")).result).toBe("next");

  const cli = await muster("agent", "--session", "endless", "-m", inTurn(cut('{"verdict":"appr')).name);
  expect(cli).toMatchObject({ code: 1, stderr: expect.stringContaining("output limit") });
  await hook(gateway, { conversation: "mute", sender: "mute", text: inTurn("").name });
  expect(await receiver.texts("mute")).toEqual([expect.stringContaining("could not be completed")]);
});

test("calls with no reported usage are estimated, marked, and held to the budget", async () => {
  const task = await inTurn({ ...GLOB, usage: null }).run("frugal");
  expect(task).toMatchObject({
    status: "failed",
    error: expect.stringContaining("taskTokens"),
    usage: { estimated: true },
  });
  const { inputTokens, outputTokens } = task.usage;
  expect(outputTokens).toBeGreaterThan(0);
  expect(task.cost).toBeCloseTo((inputTokens * 2 + outputTokens * 10) / 1e6, 9);
  expect((await api.usage.summary.query({ agentId: "frugal" })).items).toMatchObject([{ usage: task.usage }]);
  expect((await api.sessions.get.query({ sessionKey: task.sessionKey })).usage).toEqual(task.usage);
  expect((await muster("tasks", "show", task.id)).stdout).toMatch(/cost +~\$0\.\d+/);
  expect((await inTurn("counted").run()).usage).toEqual({
    inputTokens: 100,
    outputTokens: 20,
    cacheReadTokens: 0,
    cacheWriteTokens: 0,
  });
});

test("a call that is cancelled counts, with the text that it had written", async () => {
  const { name, sessionKey } = inTurn({ text: "x".repeat(3000), hang: true });
  const { taskId: id } = await api.sessions.send.mutate({ sessionKey, message: name });
  using watcher = await watch(client, sessionKey);
  await until(() => watcher.live?.text.length === 3000);
  await api.tasks.cancel.mutate({ id });
  await expect
    .poll(async () => (await api.tasks.get.query({ id })).usage)
    .toMatchObject({ outputTokens: 1000, estimated: true });
  expect((await api.tasks.get.query({ id })).usage.inputTokens).toBeGreaterThan(1000);
});

test("a cancel during a tool call adds no model call", async () => {
  const { name, sessionKey } = inTurn(
    { calls: [{ name: "bash", args: { command: "echo started; sleep 60" } }] },
    "next",
  );
  const { taskId: id } = await api.sessions.send.mutate({ sessionKey, message: name });
  using watcher = await watch(client, sessionKey);
  await until(() => watcher.live?.output);
  await api.tasks.cancel.mutate({ id });
  await turn(client, sessionKey, "again");
  expect((await api.tasks.get.query({ id })).usage).toMatchObject({ inputTokens: 100, outputTokens: 20 });
});

test("a cut reply is completed after a crash, and the call that the crash broke off counts", async () => {
  const held = gate();
  const { name, sessionKey, requests } = inTurn("");
  scripts.set(name, async () =>
    requests().length === 1 ? cut("first ha") : requests().length === 2 ? held.wait().then(() => "") : "lf",
  );
  const { taskId } = await api.sessions.send.mutate({ sessionKey, message: name });
  await held.reached;
  await gateway.kill();
  await gateway.restart();
  expect(await finished(client, taskId)).toMatchObject({ status: "succeeded", result: "first half" });
  const { usage } = await api.tasks.get.query({ id: taskId });
  expect(usage).toMatchObject({ outputTokens: 40, estimated: true });
  expect(usage.inputTokens).toBeGreaterThan(1000);
});
