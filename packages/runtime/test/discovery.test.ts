// llama.cpp and Ollama themselves are in e2e/models/real-models.test.ts. These are the other servers, and the faults.
import { text } from "node:stream/consumers";
import { afterEach, expect, test, vi } from "vitest";
import { describeModel, type ModelConfig } from "../src/index.ts";
import { calling, result, run, serve, user } from "./harness.ts";

afterEach(() => vi.restoreAllMocks());

/** Answers from `routes`: a number is a status, a string is sent as it is, and any other path gets 404. */
async function server(routes: Record<string, unknown>, own: Partial<ModelConfig> = {}) {
  const requests: { path: string; body: string }[] = [];
  const url = await serve((request, response) => {
    void text(request).then(async (body) => {
      const path = new URL(request.url!, url).pathname;
      requests.push({ path, body });
      const answer = await Promise.resolve(routes[path] ?? 404);
      if (typeof answer === "number") return response.writeHead(answer).end();
      return response.end(typeof answer === "string" ? answer : JSON.stringify(answer));
    });
  });
  // A port is used again, and its key tells one test's server from the last one's.
  const local = { baseUrl: `${url}/v1`, apiKey: crypto.randomUUID(), models: [{ id: "small", ...own }] };
  const sources = { providers: { local }, env: {} };
  return { requests, sources, describe: () => describeModel("local/small", sources) };
}

const list = (fields: object) => ({
  data: [
    { id: "other", context_length: 1 },
    { id: "small", ...fields },
  ],
});
const vllm = (window: number) => list({ owned_by: "vllm", max_model_len: window });
const openRouter = list({
  context_length: 200_000,
  architecture: { input_modalities: ["text", "image"] },
  supported_parameters: ["reasoning"],
  top_provider: { max_completion_tokens: 64_000 },
});
const ollama = (shown: object) => ({
  "/v1/models": list({ owned_by: "library" }),
  "/": "Ollama is running",
  "/api/show": { details: {}, model_info: { "general.architecture": "a", "a.context_length": 262_144 }, ...shown },
});
const UNKNOWN = { server: null, contextWindow: null, maxTokens: null, input: ["text"], tools: true, reasoning: false };

function letTimePass(ms: number): void {
  const now = performance.now();
  vi.spyOn(performance, "now").mockReturnValue(now + ms);
}

test.each([
  ["vLLM", { "/v1/models": vllm(8192) }, { ...UNKNOWN, server: "vLLM", contextWindow: 8192 }],
  [
    "a list like OpenRouter's",
    { "/v1/models": openRouter },
    { contextWindow: 200_000, maxTokens: 64_000, input: ["text", "image"], tools: false, reasoning: true },
  ],
  [
    "LM Studio",
    {
      "/v1/models": list({}),
      "/api/v0/models": list({ type: "vlm", loaded_context_length: 4096, max_context_length: 99_999 }),
    },
    { server: "LM Studio", contextWindow: 4096, input: ["text", "image"], tools: true },
  ],
  [
    "a model in Ollama's cloud",
    ollama({ remote_host: "cloud", details: { family: "gptoss" }, capabilities: ["thinking", "vision"] }),
    { contextWindow: 262_144, thinkingLevels: ["low", "medium", "high"], input: ["text", "image"] },
  ],
  ["a server with no list", {}, UNKNOWN],
  ["a server that refuses the key", { "/v1/models": 401 }, UNKNOWN],
  ["a page of HTML", { "/v1/models": "<html>", "/": "<html>", "/api/v0/models": "null" }, UNKNOWN],
  [
    "odd fields",
    { "/v1/models": list({ max_model_len: -1, context_length: 500, architecture: "x" }) },
    { contextWindow: 500 },
  ],
])("learns from %s", async (_, routes, learned) => {
  expect(await (await server(routes)).describe()).toMatchObject(learned);
});

test("the config overrides what a server tells", async () => {
  const own = { contextWindow: 300_000, maxTokens: 9, input: ["text" as const], reasoning: false };
  const { describe } = await server({ "/v1/models": openRouter }, { ...own, compat: { supportsTools: true } });
  expect(await describe()).toMatchObject({ ...own, tools: true, serverWindow: 200_000 });
});

test("a server is asked once for many callers, keeps its answer while it is down, and is believed when it is back", async () => {
  const routes: Record<string, unknown> = { "/v1/models": vllm(8192) };
  const { describe, requests } = await server(routes);
  letTimePass(0);
  await Promise.all(Array.from({ length: 20 }, describe));
  await describe();
  expect(requests).toHaveLength(1);
  letTimePass(6000);
  routes["/v1/models"] = 503;
  expect(await describe()).toMatchObject({ contextWindow: 8192 });
  routes["/v1/models"] = vllm(4096);
  await expect.poll(describe).toMatchObject({ contextWindow: 4096 });
});

test("a proxy that fails on the paths that were only guessed is not asked again each turn", async () => {
  const { describe, requests } = await server({ "/v1/models": list({}), "/": 502, "/api/v0/models": 500 });
  await describe();
  await describe();
  expect(requests).toHaveLength(3);
});

test("a caller does not wait for a server that has stopped answering, and its late answer counts", async () => {
  const routes: Record<string, unknown> = { "/v1/models": vllm(8192) };
  const { describe } = await server(routes);
  await describe();
  letTimePass(6000);
  const late = Promise.withResolvers();
  routes["/v1/models"] = late.promise;
  expect(await describe()).toMatchObject({ contextWindow: 8192 });
  late.resolve(vllm(4096));
  await expect.poll(describe).toMatchObject({ contextWindow: 4096 });
});

const lines = (...chunks: object[]): string => chunks.map((chunk) => `${JSON.stringify(chunk)}\n`).join("");

test("Ollama gets images, calls and results in its own format, and a level that the model has", async () => {
  const shown = { details: { family: "gptoss" }, capabilities: ["thinking", "vision", "tools"] };
  const reply = lines({ message: { content: "ok" }, done: true, prompt_eval_count: 1e6, eval_count: 1 });
  const { sources, requests } = await server({ ...ollama(shown), "/api/chat": reply }, { cost: { input: 2 } });
  const image = { type: "image" as const, data: "AAAA", mimeType: "image/png" };
  const messages = [{ role: "user" as const, content: [image] }, calling("c1"), result("c1", "done"), user("and?")];
  expect((await run("", { sources, messages })).replies).toMatchObject([{ stopReason: "stop", cost: 2 }]);
  const { options, ...sent } = JSON.parse(requests.at(-1)!.body);
  expect(options).toEqual({ num_ctx: 32_768 });
  expect(sent).toMatchObject({
    think: "low",
    messages: [
      { role: "system", content: "Be brief." },
      { role: "user", images: ["AAAA"] },
      { role: "assistant", tool_calls: [{ id: "c1", function: { name: "echo", arguments: { index: 0 } } }] },
      { role: "tool", tool_name: "echo", tool_call_id: "c1", content: "done" },
      { role: "user", content: "and?" },
    ],
  });
});

test.each([
  [lines({ error: "the runner has stopped" }), /the runner has stopped/],
  ["", /ended early/],
  ['{"message":{"cont', /JSON/],
])("a stream from Ollama that ends in %j is a failure, and its call does not run", async (ending, error) => {
  const start = lines({ message: { content: "So", tool_calls: [{ function: { name: "echo" } }] } });
  const { sources } = await server({ ...ollama({}), "/api/chat": start + ending });
  const { replies, calls } = await run("", { sources });
  expect(replies).toMatchObject([{ stopReason: "error", error: expect.stringMatching(error) }]);
  expect(calls).toEqual([]);
});
