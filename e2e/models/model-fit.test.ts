// What a model cannot take is left out and said to the asker, and "What the model sees" is what is sent.
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { textOf } from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { configFor, finished, type Script, startGateway, startModel, turn, until } from "../support/index.ts";
import { flat } from "../support/pictures.ts";

let script: Script = () => "ok";
const model = await startModel((request) => script(request));
const models = [
  { id: "small", contextWindow: 16_000 },
  { id: "able", reasoning: true, input: ["text", "image"] },
];
const gateway = await startGateway({
  config: configFor(model, {
    models: { providers: { local: { models } } },
    agents: {
      list: [
        { id: "main", default: true },
        { id: "spare", model: { primary: "local/down", fallbacks: ["local/able"] } },
      ],
    },
  }),
});
afterAll(() => Promise.all([gateway.stop(), model.stop()]));

const { client } = gateway;
const png = await flat(9, 9).png().toBuffer();
const image = { mimeType: "image/png" as const, data: png.toString("base64") };
const NO_IMAGE = "An image was left out, since local/small reads only text.";
const lastSent = () => model.requests.at(-1)!;
const view = (sessionKey: string) => client.api.sessions.context.query({ sessionKey });

async function expectViewIsSent(sessionKey: string) {
  const seen = await view(sessionKey);
  script = () => "ok";
  await turn(client, sessionKey, "next");
  const sent = lastSent();
  expect(seen.model).toBe(`local/${sent.model}`);
  expect(seen.thinking).toBe(sent.body["reasoning_effort"] ?? "off");
  expect(seen.messages.map(({ content }) => textOf(content))).toEqual(
    sent.messages.slice(0, -1).map(({ text, sent: time }) => (time ? `[${time}] ${text}` : text)),
  );
  expect(JSON.stringify(seen.messages).includes('"image"')).toBe(JSON.stringify(sent.messages).includes("image_url"));
  return seen;
}

test("the asker hears once that a text-only model did not get the images, which take none of its window", async () => {
  const sessionKey = "agent:main:pictures";
  const { taskId } = await client.api.sessions.send.mutate({
    sessionKey,
    message: "look",
    images: Array(8).fill(image),
  });
  expect(await finished(client, taskId)).toMatchObject({ status: "succeeded", notices: [NO_IMAGE] });
  expect(lastSent().lastUser).toContain(NO_IMAGE);
  await expectViewIsSent(sessionKey);
  expect((await turn(client, sessionKey, "and now?")).notices).toBeUndefined();

  await turn(client, sessionKey, "/model local/able");
  expect(JSON.stringify(await expectViewIsSent(sessionKey))).toContain('"image"');
});

test("the same goes for an image that a tool returns", async () => {
  await mkdir(gateway.workspace("main"), { recursive: true });
  await writeFile(join(gateway.workspace("main"), "a.png"), png);
  script = ({ lastToolResult }) => lastToolResult ?? { calls: [{ name: "read", args: { path: "a.png" } }] };
  const task = await turn(client, "agent:main:tool", "read it");
  expect(task).toMatchObject({ result: expect.stringContaining(NO_IMAGE), notices: [NO_IMAGE] });
});

test("an image is estimated by its size", async () => {
  script = () => "ok";
  async function tokensWith(edge: number) {
    const sessionKey = `agent:main:edge-${edge}`;
    await turn(client, sessionKey, "/model local/able");
    const images = [{ ...image, data: (await flat(edge, edge).png().toBuffer()).toString("base64") }];
    await finished(client, (await client.api.sessions.send.mutate({ sessionKey, message: "look", images })).taskId);
    return (await view(sessionKey)).estimatedTokens;
  }
  const tiny = await tokensWith(9);
  expect([(await tokensWith(750)) - tiny, (await tokensWith(3000)) - tiny]).toEqual([
    750 - 256,
    expect.closeTo(1600 - 256, -2),
  ]);
});

test("a thinking level that a model lacks is replaced and said, and its thoughts stay with it", async () => {
  const sessionKey = "agent:main:thoughts";
  script = () => ({ thinking: "Private.", text: "ok" });
  await turn(client, sessionKey, "/model local/able");
  await turn(client, sessionKey, "/think xhigh");
  expect((await turn(client, sessionKey, "one")).notices).toEqual([
    'local/able has no thinking level "xhigh", so it uses "high".',
  ]);
  expect(await expectViewIsSent(sessionKey)).toMatchObject({ thinking: "high" });

  await turn(client, sessionKey, "/model local/small");
  expect((await turn(client, sessionKey, "two")).notices).toEqual([
    expect.stringContaining("answers without thinking"),
  ]);
  expect(JSON.stringify([await expectViewIsSent(sessionKey), lastSent().body])).not.toContain("Private.");
});

test("the view has the fence around another session's words, and the fallback that stands in", async () => {
  script = (request) => (request.model === "down" ? { status: 503 } : "ok");
  const sessionKey = "agent:spare:main";
  await turn(client, sessionKey, "hello");
  expect(await view(sessionKey)).toMatchObject({ model: "local/able" });

  script = ({ lastUser, lastToolResult }) =>
    lastUser === "delegate" && !lastToolResult ? { calls: [{ name: "sessions_spawn", args: { task: "work" } }] } : "ok";
  await turn(client, "agent:main:parent", "delegate");
  await until(async () => JSON.stringify(await view("agent:main:parent")).includes("session-result-"));
  await turn(client, "agent:main:parent", "done?");
  await expectViewIsSent("agent:main:parent");
});

test("the estimate follows a believable count, in both directions, and stays put between small changes", async () => {
  const sessionKey = "agent:main:scale";
  script = () => "ok";
  await turn(client, sessionKey, "hello");
  const { estimatedTokens: plain } = await view(sessionKey);
  async function scaleAfter(factor: number) {
    script = () => ({ text: "ok", usage: { input: Math.round(plain * factor), output: 1 } });
    await turn(client, sessionKey, "again");
    const last = (await view(sessionKey)).messages.at(-1);
    return last?.role === "assistant" && (last.tokenScale ?? 1);
  }
  const scale = await scaleAfter(2);
  expect(scale).toBeCloseTo(2, 0);
  // The last two are a server that counts only what it had not cached, and one that counts nonsense.
  for (const factor of [1.9, 2.05, 0.01, 50]) expect(await scaleAfter(factor)).toBe(scale);
  expect(await scaleAfter(0.5)).toBe(0.7);
});
