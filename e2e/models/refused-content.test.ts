// No message can wedge a session: images are fitted before a model gets them, and what a provider still refuses is left out.
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { LLMock } from "@copilotkit/aimock";
import { afterAll, describe, expect, test } from "vitest";
import {
  configFor,
  finished,
  type ModelRequest,
  type Script,
  startGateway,
  startHosted,
  startModel,
  withoutTime,
} from "../support/index.ts";
import { animatedGif, flat } from "../support/pictures.ts";

const HOSTED = {
  anthropic: "anthropic/claude-haiku-4-5",
  openai: "openai/gpt-6.2-sol",
  google: "google/gemini-3.8-flash",
};
const hosted = await startHosted(
  new LLMock({ port: 0, host: "127.0.0.1" })
    .on(
      { predicate: ({ messages }) => withoutTime(String(messages.at(-1)?.content as string)) === "read" },
      {
        reasoning: "Look first.",
        toolCalls: [{ name: "read", arguments: '{"path":"page.png"}' }],
        finishReason: "stop",
      },
    )
    .on({}, { content: "ok", reasoning: "Say so." }),
);
let script: Script = () => "ok";
const model = await startModel((request) => script(request));
const eyes = (id: string) => ({ id, reasoning: true, contextWindow: 1e6, input: ["text", "image"] });
const gateway = await startGateway({
  env: {
    ...Object.fromEntries(["ANTHROPIC", "OPENAI", "GEMINI"].map((name) => [`${name}_API_KEY`, `key-for-${name}`])),
    ANTHROPIC_BASE_URL: hosted.url,
    OPENAI_BASE_URL: `${hosted.url}/v1`,
    GOOGLE_GEMINI_BASE_URL: hosted.url,
  },
  config: configFor(model, {
    models: { providers: { local: { models: [eyes("small"), eyes("other")] } } },
    agents: { defaults: { thinkingDefault: "low" } },
  }),
});
afterAll(() => Promise.all([gateway.stop(), model.stop(), hosted.stop()]));

const page = await flat(1280, 9000).png().toBuffer();
const [red, blue] = await Promise.all([flat(9, 9, "red").png().toBuffer(), flat(9, 9, "blue").png().toBuffer()]);
await mkdir(gateway.workspace("main"), { recursive: true });
await writeFile(join(gateway.workspace("main"), "page.png"), page);
await writeFile(join(gateway.workspace("main"), "page.txt"), "FORBIDDEN");

let sessions = 0;
function session(first?: string) {
  const sessionKey = `agent:main:s${++sessions}`;
  async function say(message: string, files: Buffer[] = [], chosen = first) {
    const images = files.map((file) => ({ mimeType: "image/png" as const, data: file.toString("base64") }));
    const { taskId } = await gateway.client.api.sessions.send.mutate({ sessionKey, message, images, model: chosen });
    return finished(gateway.client, taskId);
  }
  return Object.assign(say, { view: () => gateway.client.api.sessions.context.query({ sessionKey }) });
}

const OK = { status: "succeeded", error: null, result: "ok" };
const imagesIn = (value: unknown) =>
  Array.from(JSON.stringify(value).matchAll(/(?:base64,|"data":")([^"]+)/g), ([, data]) => data);
const lastImages = () => imagesIn(model.requests.at(-1)!.body);
const holds = ({ body }: ModelRequest, what: string | Buffer) =>
  JSON.stringify(body.messages).includes(what.toString("base64"));
const refusing =
  (what: string | Buffer, text: string, status = 400): Script =>
  (request) =>
    holds(request, what) ? { status, text } : "ok";

async function callsDuring(work: () => Promise<unknown>) {
  const before = model.requests.length;
  await work();
  return model.requests.length - before;
}

describe.for(Object.entries(HOSTED))("at %s", ([, ref]) => {
  test("no image is refused: too long, cut off, mislabelled, moving, or a 21st large one", async () => {
    const say = session(ref);
    const from = hosted.requests.length;
    const photo = await flat(2400, 1800).jpeg().toBuffer();
    expect(await say("look", [page, page.subarray(0, 9000), await animatedGif()])).toMatchObject({
      ...OK,
      notices: [expect.stringContaining("damaged or cut off"), expect.stringContaining("Only the first")],
    });
    expect(await say("more", Array(20).fill(photo))).toMatchObject(OK);
    const last = await say("read");
    expect([last.status, last.notices ?? []]).toEqual(["succeeded", []]);
    expect(hosted.requests.slice(from).map(({ refused }) => refused)).toEqual(Array(4).fill(undefined));

    const { body } = hosted.requests.at(-1)!;
    expect(imagesIn(body)).toHaveLength(7 + 1 + 20 + 7);
    expect(JSON.stringify(body)).toContain("left out: it is damaged or cut off");
    expect(imagesIn((await say.view()).messages)).toEqual(imagesIn(body));
  });

  test("a signature that has gone stale is refused once", async () => {
    const say = session(ref);
    expect(await say("read")).toMatchObject(OK);
    hosted.forgetSignatures();
    const from = hosted.requests.length;
    expect(await say("again")).toMatchObject({ ...OK, notices: [expect.stringContaining("earlier reasoning")] });
    expect(await say("read")).toMatchObject(OK);
    expect(hosted.requests.slice(from).map(({ refused }) => Boolean(refused))).toEqual([true, false, false, false]);
  });
});

test("a run that reads more images than a request holds goes on with the latest, and runs no call twice", async () => {
  const read = { name: "read", args: { path: "page.png" } };
  script = ({ messages }) =>
    messages.filter(({ role }) => role === "tool").length < 16 ? { calls: [read, read] } : "ok";
  const say = session();
  const notices = [expect.stringContaining("no longer sees the oldest")];
  expect(await callsDuring(async () => expect(await say("go")).toMatchObject({ ...OK, notices }))).toBe(9);
  // Seven parts each: the 15th passes 100, which leaves seven, and one more follows.
  expect(lastImages()).toHaveLength(56);
  const { messages } = await say.view();
  expect(messages.filter(({ role }) => role === "toolResult")).toHaveLength(16);
  expect(imagesIn(messages)).toEqual(lastImages());
});

test("an old image that is refused stays out after a restart, for that model alone, and the new one stays in", async () => {
  const say = session();
  script = () => "ok";
  await say("first", [red]);
  script = refusing(red, "Invalid request.");
  expect(await say("second", [blue])).toMatchObject({ ...OK, notices: [expect.stringContaining("refused an image")] });
  await gateway.restart();
  expect(await callsDuring(() => say("third"))).toBe(1);
  expect(lastImages()).toEqual([blue.toString("base64")]);
  expect(model.requests.at(-1)!.messages[0]!.text).toContain("An image was left out");
  expect(imagesIn((await say.view()).messages)).toEqual(lastImages());

  script = () => "ok";
  await say("fourth", [], "local/other");
  expect(lastImages()).toHaveLength(2);
});

test.for([400, 413, 422])("a new image that is refused with %i costs no old one", async (status) => {
  const say = session();
  script = refusing(blue, "Could not process image", status);
  await say("first", [red]);
  expect(await say("second", [blue])).toMatchObject(OK);
  expect(lastImages()).toEqual([red.toString("base64")]);
});

test.for(["The prompt was flagged by our content filter.", "Invalid request."])(
  "a message that is refused with %j fails at once, and the next does not",
  async (words) => {
    const say = session();
    script = refusing("FORBIDDEN", words);
    expect(await callsDuring(async () => expect((await say("FORBIDDEN")).error).toContain(words))).toBe(1);
    expect(await say("second")).toMatchObject({ ...OK, notices: [expect.stringContaining("an earlier message")] });
    expect(await callsDuring(() => say("third"))).toBe(1);
    expect(holds(model.requests.at(-1)!, "second")).toBe(true);
  },
);

test("a message for which a filter ends the reply fails, and costs the next nothing but itself", async () => {
  const say = session();
  script = (request) => (holds(request, "FORBIDDEN") ? { finishReason: "content_filter" } : "ok");
  await say("first", [red]);
  expect(await callsDuring(async () => expect((await say("FORBIDDEN")).error).toContain("content_filter"))).toBe(1);
  expect(await say("second")).toMatchObject({ ...OK, notices: [expect.stringContaining("an earlier message")] });
  expect(holds(model.requests.at(-1)!, "first")).toBe(true);
  expect(lastImages()).toHaveLength(1);
});

test("a 400 for a call that the model wrote badly costs no image", async () => {
  const replies = [{ status: 400, body: { error: { message: "Failed to call a function", code: "tool_use_failed" } } }];
  script = () => replies.shift() ?? "ok";
  expect(await session()("look", [red])).toMatchObject(OK);
  expect(lastImages()).toHaveLength(1);
});

test("a tool's result that is refused is left out, and the run goes on", async () => {
  const refuse = refusing("FORBIDDEN", "Content Exists Risk");
  script = (request) =>
    request.lastToolResult ? refuse(request) : { calls: [{ name: "read", args: { path: "page.txt" } }] };
  expect(await session()("go", [red])).toMatchObject({ ...OK, notices: [expect.stringContaining("a tool's result")] });
  // It was a suspect, and leaving it out did not help.
  expect(lastImages()).toHaveLength(1);
  expect(model.requests.at(-1)).toMatchObject({ lastUser: "go", lastToolResult: expect.stringContaining("Left out") });
});

test("two things that are refused are both left out", async () => {
  const say = session();
  script = refusing("FORBIDDEN", "Flagged.");
  await say("first", [red]);
  await say("FORBIDDEN");
  const [image, text] = [refusing(red, "Could not process image"), script];
  script = (request) => (holds(request, red) ? image : text)(request);
  expect((await say("third")).notices).toHaveLength(2);
  expect(await callsDuring(() => say("fourth"))).toBe(1);
  expect(holds(model.requests.at(-1)!, "first")).toBe(true);
});

test("a summary that is refused is left out too", async () => {
  const say = session();
  script = ({ system }) => (system.startsWith("Summarize") ? "FORBIDDEN" : "ok");
  await say("first");
  await say("/compact");
  script = refusing("FORBIDDEN", "messages.0: flagged");
  expect(await say("second")).toMatchObject(OK);
  expect(await callsDuring(() => say("third"))).toBe(1);
  expect(JSON.stringify((await say.view()).messages)).not.toContain("FORBIDDEN");
});

test.for([
  ["Invalid schema for function 'view_image'", 1],
  ["Your credit balance is too low", 1],
  ["Invalid request.", 2],
] as const)("a request that is bad in itself (%s) fails, and the session loses nothing", async ([text, calls]) => {
  const say = session();
  script = () => "ok";
  await say("first", [red]);
  script = () => ({ status: 400, text });
  expect(await callsDuring(async () => expect((await say("second")).error).toContain(text))).toBe(calls);
  script = () => "ok";
  await say("third");
  expect([lastImages().length, holds(model.requests.at(-1)!, "second")]).toEqual([1, true]);
});

test.for(["multi_tool_use.parallel", "x".repeat(300)])(
  "a call to a tool that no provider could name is no trouble later",
  async (name) => {
    script = ({ lastToolResult }) => (lastToolResult ? "ok" : { calls: [{ name }] });
    expect(await callsDuring(async () => expect(await session()("go")).toMatchObject(OK))).toBe(2);
  },
);
