import { afterAll, beforeAll, expect, test } from "vitest";
import { issue } from "../support/access.ts";
import { bash, scripts, send, transcript } from "../support/run-probes.ts";
import {
  configFor,
  finished,
  gate,
  type Gateway,
  type Model,
  startGateway,
  startModel,
  turn,
} from "../support/index.ts";

const { route, add } = scripts();
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
let model: Model;
let gateway: Gateway;

beforeAll(async () => {
  model = await startModel((request) =>
    request.lastUser.startsWith("case") ? route(request) : `from ${request.model}`,
  );
  const models = [
    { id: "small", contextWindow: 128_000, cost: { input: 2, output: 10 } },
    { id: "big", reasoning: true, input: ["text", "image"] },
  ];
  gateway = await startGateway({
    config: configFor(model, {
      models: { providers: { local: { models } } },
      agents: {
        defaults: { models: { "local/big": { alias: "Best" } } },
        list: [{ id: "main" }, { id: "reader", tools: { deny: ["bash"] } }],
      },
    }),
  });
});

afterAll(() => Promise.all([gateway?.stop(), model?.stop()]));

const say = async (name: string, message: string) => (await turn(gateway.client, `agent:main:${name}`, message)).result;
const lastTexts = () => model.requests.at(-1)?.messages.map(({ text }) => text);

test("/model sets the session's model by name or alias, and the model sees no command", async () => {
  expect(await say("model", "/model")).toBe("Model: `local/small`.");
  expect(await say("model", "/model best")).toContain("`local/big`, for this session");
  expect(await say("model", "/model nowhere/x")).toContain('Unknown provider "nowhere"');
  expect(await say("model", "hi")).toBe("from big");
  expect(lastTexts()).toEqual(["hi"]);
  expect(await say("another", "hi")).toBe("from small");
  await say("model", " /Model@some_bot  DEFAULT\r\n");
  expect(await say("model", "hi")).toBe("from small");
});

test("/think sets the level that the provider is sent", async () => {
  await say("think", "/model best");
  expect(await say("think", "/think hard")).toContain("The levels are off, minimal");
  expect(await say("think", "/think HIGH")).toBe("Thinking: high.");
  await say("think", "hi");
  expect(model.requests.at(-1)?.body.reasoning_effort).toBe("high");
  expect(await say("think", "/think default")).toBe("Thinking: off.");
});

test("/status and /tools report on the session", async () => {
  await say("status", "hi");
  expect((await say("status", "/status"))?.split("\n")).toEqual([
    "- Agent: `main`, idle",
    "- Model: `local/small`, thinking off",
    "- Context: 120 of 128000 tokens",
    "- Used: 100 tokens in, 20 out, $0.0004",
  ]);
  const tools = async (text: string) => (await turn(gateway.client, "agent:reader:main", text)).result;
  expect(await tools("/tools")).toMatch(/^Available: .*`read`.*\n\nNot available:[^]*agents\.reader\.tools\.deny/);
  expect(await tools("/tools exec")).toMatch(/^Not available: .*agents\.reader\.tools\.deny/);
});

test("/new starts afresh, but not when it is the start of a phrase", async () => {
  await say("new", "one");
  await say("new", "/new idea");
  await say("new", "two");
  expect(lastTexts()).toEqual(["one", "from small", "two"]);
  expect(await say("new", "/new")).toBe("The session starts afresh.");
  await say("new", "three");
  expect(lastTexts()).toEqual(["three"]);
});

test.each(["/etc/hosts is missing", "/stop the deploy if it fails", "/constructor"])(
  "%j is for the model",
  async (text) => {
    expect(await say("plain", text)).toBe("from small");
  },
);

test("commands work through the OpenAI face", async () => {
  const body = { model: "muster", messages: [{ role: "user", content: "/model" }] };
  const response = await gateway.fetch("/v1/chat/completions", { body });
  expect(await response.json()).toMatchObject({ choices: [{ message: { content: "Model: `local/small`." } }] });
});

test("during a run, /status answers at once and /stop ends the run and its queue", async () => {
  const { client } = gateway;
  const held = gate();
  const { name, sessionKey } = add(() => held.wait().then(() => "late"));
  const ids = [await send(client, sessionKey, name), await send(client, sessionKey, "queued")];
  await held.reached;
  expect(await say(name, "/status")).toContain("running, 1 queued");
  expect(await say(name, "/stop")).toBe("Stopped 2 tasks.");
  for (const id of ids) expect((await finished(client, id)).status).toBe("cancelled");
  expect(await say(name, "/stop")).toBe("Nothing is running.");
  expect(await say(name, "next")).toBe("from small");
  expect(lastTexts()).toEqual([name, expect.stringContaining("this turn was stopped"), "next"]);
});

/** Sends a second message while the run's first reply is held, and returns what each task answered. */
async function interject(starter: Gateway["client"], sender: Gateway["client"], mode: "steer" | "queue", call = true) {
  const held = gate();
  const { name, sessionKey } = add(async ({ lastUser, lastToolResult }) => {
    if (lastUser.endsWith("left")) return "went left";
    if (lastToolResult) return "went straight";
    await held.wait();
    return call ? bash("echo step") : "went straight";
  });
  const first = await send(starter, sessionKey, name);
  await held.reached;
  const { taskId } = await sender.api.sessions.send.mutate({ sessionKey, message: `${name} left`, mode });
  held.open();
  const tasks = await Promise.all([first, taskId].map((id) => finished(gateway.client, id)));
  const roles = (await transcript(gateway.client, sessionKey)).map((line) => line.split(":")[0]);
  return { results: tasks.map(({ result }) => result), roles };
}

const STEERED = ["went left", "went left"];
const QUEUED = ["went straight", "went left"];

test("a steering message joins the run after its tool calls, and a queued one waits for its end", async () => {
  const { client } = gateway;
  expect(await interject(client, client, "steer")).toEqual({
    results: STEERED,
    roles: ["user", "assistant", "toolResult", "user", "assistant"],
  });
  expect((await interject(client, client, "queue")).results).toEqual(QUEUED);
});

test("a steering message that comes too late runs in its own turn", async () => {
  expect((await interject(gateway.client, gateway.client, "steer", false)).results).toEqual(QUEUED);
});

test.each([
  [{}, { tools: ["read"] }, QUEUED],
  [{}, { agents: ["main"] }, QUEUED],
  [{ tools: ["bash", "write"] }, { tools: ["bash"] }, QUEUED],
  [{ tools: ["bash"] }, { tools: ["bash", "write"] }, STEERED],
  [{ agents: ["main"] }, {}, STEERED],
])("a run limited to %j, steered by a key limited to %j, gives %j", async (run, sender, results) => {
  const [starter, steerer] = await Promise.all([issue(gateway, run), issue(gateway, sender)]);
  expect((await interject(starter.client, steerer.client, "steer")).results).toEqual(results);
});

test("an image reaches a model that sees, and one that does not is told of it", async () => {
  const { client } = gateway;
  await say("image", "/model best");
  const images = [{ mimeType: "image/png" as const, data: PIXEL }];
  const { taskId } = await client.api.sessions.send.mutate({ sessionKey: "agent:main:image", message: "look", images });
  await finished(client, taskId);
  expect(model.requests.at(-1)?.messages[0]?.content).toMatchObject([
    { text: expect.stringMatching(/^\[.+\] look$/) },
    { image_url: { url: `data:image/png;base64,${PIXEL}` } },
  ]);
  await say("image", "/model default");
  expect(await say("image", "again")).toBe("from small");
  expect(lastTexts()?.[0]).toMatch(/look.*image/s);
  expect(JSON.stringify(model.requests.at(-1)?.body)).not.toContain(PIXEL);
});
