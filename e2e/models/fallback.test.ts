import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { LLMock } from "@copilotkit/aimock";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { bash } from "../support/run-probes.ts";
import {
  type Gateway,
  type Model,
  type Script,
  startGateway,
  startHosted,
  startModel,
  turn,
  until,
} from "../support/index.ts";

const APPEND = bash("echo ran >> log; echo heliotrope");
let flakyIsDown = true;

/** Each is a model, and the primary of an agent of the same name. */
const PRIMARIES: Record<string, Script> = {
  s429: () => ({ status: 429 }),
  s503: () => ({ status: 503 }),
  s529: () => ({ status: 529 }),
  hangs: () => new Promise(() => {}),
  anthropic: ({ lastToolResult }) => (lastToolResult ? { status: 503 } : { ...APPEND, thinking: "Run it." }),
  google: ({ lastToolResult }) => (lastToolResult ? { status: 503 } : APPEND),
  flaky: () => (flakyIsDown ? { status: 503 } : "primary"),
  limited: () => ({ status: 429, headers: { "retry-after": "900" } }),
  revoked: () => ({ status: 401 }),
  doomed: () => ({ status: 404 }),
  keyless: () => ({ status: 404, text: "the real cause" }),
  wobbly: ({ messages }) => (messages.length === 1 ? { status: 503 } : "primary is back"),
};
const FALLBACKS: Record<string, string[]> = {
  anthropic: ["anthropic/claude-haiku-4-5"],
  google: ["google/gemini-3.8-flash"],
  doomed: ["local/keyless"],
  keyless: ["openai/no-key"],
  wobbly: ["local/once"],
};

const other = await startHosted(
  new LLMock({ port: 0, host: "127.0.0.1" }).on({ hasToolResult: true }, { content: "carried on" }),
);
const headersOnly = createServer((_, response) =>
  response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders(),
);
let model: Model;
let gateway: Gateway;

function configWith(limits = {}) {
  const agent = (id: string, primary = `local/${id}`) => ({
    id,
    model: { primary, fallbacks: FALLBACKS[id] ?? ["local/spare"] },
  });
  return {
    models: {
      providers: {
        local: { baseUrl: model.url },
        proxy: { baseUrl: `http://127.0.0.1:${(headersOnly.address() as AddressInfo).port}` },
        anthropic: { baseUrl: other.url, apiKey: "key-for-anthropic" },
        google: { baseUrl: other.url, apiKey: "key-for-google" },
      },
    },
    agents: { list: [...Object.keys(PRIMARIES).map((id) => agent(id)), agent("stalls", "proxy/any")] },
    tools: { exec: { ask: "off" } },
    limits: { modelCooldownSeconds: 1, ...limits },
  };
}

beforeAll(async () => {
  await once(headersOnly.listen(0, "127.0.0.1"), "listening");
  model = await startModel((request) => {
    if (request.model === "once") return request.lastToolResult ? { status: 400 } : APPEND;
    return PRIMARIES[request.model]?.(request) ?? "fallback";
  });
  gateway = await startGateway({ config: configWith() });
});

afterAll(async () => {
  await gateway?.stop();
  headersOnly.close().closeAllConnections();
  await Promise.all([model?.stop(), other.stop()]);
});

const ask = (agentId: string, message = "hi") => turn(gateway.client, `agent:${agentId}:main`, message);
const callsTo = (name: string) => model.requests.filter((request) => request.model === name).length;

async function provider() {
  return (await gateway.client.api.providers.list.query()).items.find(({ id }) => id === "local")!;
}

async function coolingUntil(name: string) {
  return (await provider()).models.find((each) => each.model === name)?.coolingUntil;
}

async function recordOf(agentId: string) {
  const task = await ask(agentId);
  const { api } = gateway.client;
  const history = (await api.sessions.history.query({ sessionKey: task.sessionKey })).items;
  return { task, history, usage: (await api.usage.summary.query({ agentId })).items };
}

const fellBack = (cause: string) => ({
  task: { status: "succeeded", result: "fallback", model: "local/spare" },
  history: [
    { role: "user" },
    { stopReason: "error", error: expect.stringContaining(cause) },
    { stopReason: "stop", source: { model: "spare" } },
  ],
  usage: [{ calls: 2, failedCalls: 1 }],
});

test.concurrent.each([429, 503, 529])(
  "M1: when the primary answers %i, the fallback answers and each attempt is recorded",
  async (status) => expect(await recordOf(`s${status}`)).toMatchObject(fellBack(`answered ${status}`)),
);

test("M1: so it does when the primary hangs, or stalls after its headers", async () => {
  // For this test alone, since on a busy machine a primary that does answer can take as long.
  await gateway.applyConfig(configWith({ modelStartSeconds: 2 }));
  onTestFinished(() => gateway.applyConfig(configWith()));
  for (const record of await Promise.all(["hangs", "stalls"].map(recordOf)))
    expect(record).toMatchObject(fellBack("sent nothing for 2 s"));
});

test.each([
  ["anthropic", "/v1/messages"],
  ["google", ":streamGenerateContent"],
])("M2: a fallback in %s's format goes on from a tool's result, and the tool ran once", async (agentId, path) => {
  expect(await ask(agentId)).toMatchObject({ error: null, result: "carried on", model: FALLBACKS[agentId]?.[0] });
  expect(await readFile(join(gateway.workspace(agentId), "log"), "utf8")).toBe("ran\n");
  const request = other.requests.at(-1);
  expect(request?.path).toContain(path);
  expect(JSON.stringify(request?.body)).toMatch(/"(tool_result|functionResponse)".*heliotrope/);
});

test("M3: a model that recovers is used again after its cool-down, and the session's choice stays", async () => {
  const { api } = gateway.client;
  await ask("s503", "/model local/flaky");
  expect((await ask("s503")).result).toBe("fallback");
  flakyIsDown = false;
  await until(async () => (await coolingUntil("local/flaky")) === null);
  expect(await ask("s503")).toMatchObject({ result: "primary", model: "local/flaky" });
  expect((await api.sessions.get.query({ sessionKey: "agent:s503:main" })).model).toBe("local/flaky");
});

test("Retry-After sets the cool-down, during which the primary is left alone", async () => {
  await ask("limited");
  expect((await ask("limited")).result).toBe("fallback");
  expect(callsTo("limited")).toBe(1);
  expect(Date.parse((await coolingUntil("local/limited")) ?? "")).toBeGreaterThan(Date.now() + 600_000);
});

test("a refused key shows in the provider's health", async () => {
  expect((await ask("revoked")).result).toBe("fallback");
  expect((await provider()).credential).toBe("rejected");
});

test("a fallback that fails later in the run hands back to the primary", async () => {
  expect(await ask("wobbly")).toMatchObject({ error: null, result: "primary is back" });
});

test("when every model fails for good, so does the task", async () => {
  expect(await ask("doomed")).toMatchObject({ status: "failed", error: expect.stringMatching(/answered 404/) });
});

test("a fallback with no key does not hide the primary's error", async () => {
  expect((await ask("keyless")).error).toContain("the real cause");
});
