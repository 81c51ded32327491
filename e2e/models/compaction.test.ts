import { textOf } from "@muster/protocol";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { bash, storedEvents, transcript } from "../support/run-probes.ts";
import { configFor, type Gateway, type Model, type ModelRequest, type Script } from "../support/index.ts";
import { startGateway, startModel, turn, withoutTime } from "../support/index.ts";

const WINDOW = 24_000;
const LONG = "lorem ipsum ".repeat(1000);
let model: Model;
let gateway: Gateway;
let answer: Script;
let summarize: Script;

const isSummary = ({ system }: ModelRequest) => system.startsWith("Summarize");
/** Denser than any real tokenizer is on this text. */
const tokensIn = ({ body }: ModelRequest) => Buffer.byteLength(JSON.stringify(body)) / 3;
const say = (name: string, message: string) => turn(gateway.client, `agent:main:${name}`, message);
const events = (name: string) => storedEvents(gateway, `agent:main:${name}`);
const compactions = async (name: string) => (await events(name)).filter(({ type }) => type === "compaction");

beforeAll(async () => {
  model = await startModel((request) =>
    tokensIn(request) > WINDOW
      ? { status: 400, text: `This model's maximum context length is ${WINDOW} tokens.` }
      : (isSummary(request) ? summarize : answer)(request),
  );
  const models = [
    { id: "small", contextWindow: WINDOW, maxTokens: 1000 },
    { id: "cramped", contextWindow: 1000 },
  ];
  gateway = await startGateway({ config: configFor(model, { models: { providers: { local: { models } } } }) });
});

beforeEach(() => {
  model.requests.length = 0;
  answer = () => "ok";
  summarize = () => "THE SUMMARY";
});

afterAll(() => Promise.all([gateway?.stop(), model?.stop()]));

test("M4: after a 2 MB result and six of 60 KB, every request fits and the stored history is whole", async () => {
  const sizes = [2_000_000, ...Array.from({ length: 6 }, () => 60_000)];
  const left = [...sizes];
  answer = () => (left.length > 0 ? bash(`yes a line of output | head -c ${left.shift()}`) : "done");
  // The scripted server refuses a request in which a call and its result are apart.
  expect(await say("m4", "Audit the heliotrope logs")).toMatchObject({ error: null, result: "done" });

  expect(Math.max(...model.requests.map(tokensIn))).toBeLessThanOrEqual(WINDOW);
  expect((await compactions("m4")).length).toBeGreaterThan(1);
  for (const request of model.requests.filter((each) => !isSummary(each)))
    expect(request.messages[0]?.text).toContain("Audit the heliotrope logs");

  const { sessions } = gateway.client.api;
  const sessionKey = "agent:main:m4";
  const results = (await sessions.history.query({ sessionKey })).items.filter(({ role }) => role === "toolResult");
  const outputs = await Promise.all(results.map(({ id }) => sessions.output.query({ sessionKey, messageId: id })));
  expect(outputs.map(({ details }) => (details as { stdout: string }).stdout.length)).toEqual(sizes);
});

test("a long session's requests stay bounded, and only a compaction changes their start", async () => {
  for (let index = 0; index < 14; index++) expect((await say("long", `${index} ${LONG}`)).error).toBeNull();
  expect(await transcript(gateway.client, "agent:main:long")).toHaveLength(28);
  expect(Math.max(...model.requests.map(tokensIn))).toBeLessThanOrEqual(WINDOW);
  for (const [index, request] of model.requests.entries()) {
    const previous = model.requests[index - 1];
    if (!previous || isSummary(previous) || isSummary(request)) continue;
    expect(request.body.messages.slice(0, previous.body.messages.length)).toEqual(previous.body.messages);
  }
  expect(model.requests.findLast(isSummary)?.lastUser).toContain("THE SUMMARY");

  const view = await gateway.client.api.sessions.context.query({ sessionKey: "agent:main:long" });
  await say("long", "next");
  const sent = model.requests.at(-1)!;
  expect(sent.messages.slice(0, -1).map(({ text }) => text)).toEqual(
    view.messages.map(({ content }) => withoutTime(textOf(content))),
  );
  expect([sent.system, sent.given]).toEqual([view.systemPrompt, view.tools.map(({ name }) => name)]);
});

test("M5: a failing summarizer is tried twice, the outcome is shown, and the next message runs", async () => {
  summarize = () => ({ status: 500, text: "summaries are down" });
  await say("m5", `The password is swordfish. ${LONG}`);
  while (!model.requests.some(isSummary)) expect((await say("m5", LONG)).result).toBe("ok");
  expect(model.requests.filter(isSummary)).toHaveLength(2);
  expect(await compactions("m5")).toMatchObject([{ error: expect.stringContaining("summaries are down") }]);
  expect((await say("m5", "still there?")).result).toBe("ok");
  expect(model.requests.at(-1)?.messages[0]?.text).toContain("swordfish");
});

test("/compact summarizes on request", async () => {
  expect((await say("asked", "/compact")).result).toBe("There is nothing to compact.");
  await say("asked", "remember this");
  expect((await say("asked", "/compact")).result).toContain("Compacted 2 messages into a summary");
  await say("asked", "and now?");
  expect(model.requests.at(-1)?.messages.map(({ text }) => text)).toEqual([
    "[Summary of the conversation so far]\nTHE SUMMARY",
    "and now?",
  ]);
});

test("a model whose window is unknown has its context shrunk when the provider says that it is full", async () => {
  await say("unknown", "/model local/unlisted");
  let calls = 0;
  answer = () => (calls++ < 4 ? bash("yes a line of output | head -c 90000") : "done");
  expect(await say("unknown", "go")).toMatchObject({ error: null, result: "done" });
  expect(model.requests.some((request) => tokensIn(request) > WINDOW)).toBe(true);
});

test("a message larger than the window fails with the cause, leaves the context, and the next one runs", async () => {
  await say("huge", "hello");
  expect((await say("huge", LONG.repeat(10))).error).toContain(`context window of ${WINDOW} tokens`);
  expect(model.requests).toHaveLength(1);
  expect((await say("huge", "a shorter one")).result).toBe("ok");
  expect(model.requests.slice(1).map(({ messages }) => messages.map(({ text }) => text))).toEqual([
    ["hello", "ok", "a shorter one"],
  ]);
  expect(await transcript(gateway.client, "agent:main:huge")).toHaveLength(6);
});

test("a model with no room at all costs the session none of what was answered", async () => {
  await say("cramped", "hello");
  await say("cramped", "/model local/cramped");
  expect((await say("cramped", "and now?")).error).toContain("does not fit");
  await say("cramped", "/model local/small");
  await say("cramped", "again");
  expect(model.requests.at(-1)!.messages.map(({ text }) => text)).toEqual(["hello", "ok", "again"]);
});
