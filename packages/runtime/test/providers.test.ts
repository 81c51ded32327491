import type { IncomingHttpHeaders } from "node:http";
import { text } from "node:stream/consumers";
import { afterEach, expect, test, vi } from "vitest";
import { startModel } from "../../../e2e/support/model.ts";
import {
  defaultModel,
  describeModel,
  type LoopRequest,
  MODEL_APIS,
  providerKeyVariables,
  referenceProblem,
} from "../src/index.ts";
import { calling, result, run, serve, user } from "./harness.ts";

afterEach(() => vi.unstubAllEnvs());

test.each([
  ["sonnet", /provider\/model/],
  ["anthropic/", /provider\/model/],
  ["nowhere/x", /Unknown provider "nowhere"/],
  ["constructor/x", /Unknown provider/],
  ["google/x", /GEMINI_API_KEY/],
  ["openrouter/google/x", /OPENROUTER_API_KEY/],
  ["openai/x", /OPENAI_BASE_URL must be a URL/],
])("%s has a problem", (ref, problem) => {
  expect(referenceProblem(ref, { providers: {}, env: { OPENAI_BASE_URL: "localhost:80" } })).toMatch(problem);
});

test("a model outside the catalog, and a local one with no key, are fine", () => {
  for (const ref of ["anthropic/claude-next", "ollama/hf.co/org/model:q4"]) {
    expect(referenceProblem(ref, { providers: {}, env: { ANTHROPIC_API_KEY: "key" } })).toBeNull();
  }
});

test("each default model is in its provider's catalog", async () => {
  for (const variable of ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"]) {
    const env = { [variable]: "key" };
    expect((await describeModel(defaultModel(env)!, { providers: {}, env }))?.contextWindow).toBeGreaterThan(100_000);
  }
  expect(defaultModel({ OPENAI_API_KEY: "key", ANTHROPIC_API_KEY: "key" })).toMatch(/^anthropic\//);
  expect(defaultModel({ OPENAI_API_KEY: " " })).toBeNull();
});

test("a plain server gets a plain request, and a small window leaves room to answer", async () => {
  await using model = await startModel(() => "done");
  const providers = {
    ollama: { baseUrl: new URL(model.url).origin, models: [{ id: "a/b", contextWindow: 4096, maxTokens: 8000 }] },
  };
  await run("", { model: "ollama/a/b", sources: { providers, env: {} } });
  const { body, headers } = model.requests[0]!;
  expect(Object.keys(body).toSorted()).toEqual([
    "max_tokens",
    "messages",
    "model",
    "stream",
    "stream_options",
    "tools",
  ]);
  expect(body).toMatchObject({ model: "a/b", messages: [{ role: "system" }, { content: "hello" }] });
  expect(body.max_tokens).toSatisfy((tokens: number) => tokens > 3000 && tokens < 4096);
  expect(headers.authorization).toBeUndefined();
});

test.each(MODEL_APIS)("over %s a provider gets its own credentials and no others", async (api) => {
  for (const name of [...providerKeyVariables, "ANTHROPIC_AUTH_TOKEN", "OPENAI_ORG_ID"]) vi.stubEnv(name, "foreign");
  for (const name of ["OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"]) vi.stubEnv(name, "x-proxy-key: foreign");
  const seen: IncomingHttpHeaders[] = [];
  const baseUrl = await serve((request, response) => {
    seen.push({ ...request.headers, url: request.url });
    response.writeHead(400).end("{}");
  });
  for (const apiKey of [undefined, "own-key"]) {
    const providers = { local: { baseUrl, api, apiKey, headers: { "X-Team": "ops" }, models: [] } };
    await run("", { sources: { providers, env: process.env } });
  }
  for (const headers of seen) expect(headers).toMatchObject({ "user-agent": "muster", "x-team": "ops" });
  expect(JSON.stringify(seen)).not.toMatch(/foreign|placeholder|\bpi\b/);
  expect(JSON.stringify(seen[0])).not.toContain("own-key");
  expect(JSON.stringify(seen.at(-1))).toContain("own-key");
});

async function anthropicServer(closesCall: boolean) {
  const bodies: string[] = [];
  const events = [
    { type: "message_start", message: { id: "m", model: "claude-haiku-4-5", usage: { input_tokens: 1 } } },
    { type: "content_block_start", index: 0, content_block: { type: "thinking", thinking: "hm", signature: "SIGNED" } },
    { type: "content_block_stop", index: 0 },
    { type: "content_block_start", index: 1, content_block: { type: "tool_use", id: "toolu_1", name: "echo" } },
    {
      type: "content_block_delta",
      index: 1,
      delta: { type: "input_json_delta", partial_json: closesCall ? "{}" : '{"n":1' },
    },
    ...(closesCall ? [{ type: "content_block_stop", index: 1 }] : []),
    { type: "message_delta", delta: { stop_reason: "tool_use" } },
    { type: "message_stop" },
  ];
  const url = await serve((request, response) => {
    if (request.method === "GET") return void response.writeHead(404).end();
    void text(request).then((body) => {
      bodies.push(body);
      return response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
    });
  });
  const sources = { providers: {}, env: { ANTHROPIC_BASE_URL: url } };
  return { bodies, request: { model: "anthropic/claude-haiku-4-5", sources, callTool: async () => "stop" as const } };
}

test("a signature is sent back after storage", async () => {
  const { bodies, request } = await anthropicServer(true);
  const { replies } = await run("", request);
  await run("", { ...request, messages: [user("hello"), replies[0]!, result("toolu_1", "ok")] });
  expect(JSON.parse(bodies[1]!).messages[1].content[0]).toEqual({
    type: "thinking",
    thinking: "hm",
    signature: "SIGNED",
  });
});

test("a call that the provider never closed is dropped", async () => {
  const { request } = await anthropicServer(false);
  expect((await run("", request)).replies).toMatchObject([{ stopReason: "error", content: [{ type: "thinking" }] }]);
});

/** The body of the request that a model of a built-in provider gets. */
async function sentTo(model: string, overrides: Partial<LoopRequest> = {}): Promise<string> {
  let sent = "";
  const baseUrl = await serve((request, response) => {
    void text(request).then((body) => {
      sent = body;
      return response.writeHead(404).end("{}");
    });
  });
  await run("", {
    model,
    sources: { providers: { [model.split("/")[0]!]: { baseUrl, models: [] } }, env: {} },
    ...overrides,
  });
  return sent;
}

test.each([
  ["anthropic/claude-sonnet-5-6", /"effort":"low"/],
  ["anthropic/claude-haiku-4-5", /"thinking":\{"type":"disabled"\}/],
  ["openai/gpt-6.2-sol", /"effort":"low"/],
  ["google/gemini-3.8-flash", /"thinkingLevel":"(MINIMAL|LOW)"/],
  ["google/gemini-2.5-pro", /"thinkingBudget":128/],
])("thinking off is the lowest level that %s has", async (model, lowest) => {
  const sent = await sentTo(model);
  expect(sent).toMatch(lowest);
  expect(sent).not.toMatch(/"high"/i);
});

test("a model with no stated output limit is sent none, unless its format needs one", async () => {
  for (const model of ["local/x", "openai/x", "google/x"]) {
    const sent = await sentTo(model);
    expect(sent).toContain("hello");
    expect(sent).not.toMatch(/max\w*tokens/i);
  }
  expect(JSON.parse(await sentTo("anthropic/x")).max_tokens).toBe(32_000);
});

test("from version 3, Gemini gets a stand-in signature on the first of another model's calls", async () => {
  const messages = [user("hello"), calling("a", "b"), result("a", "1"), result("b", "2")];
  const signatures = async (model: string) =>
    JSON.parse(await sentTo(model, { messages })).contents[1].parts.map((part: never) => part["thoughtSignature"]);
  expect(await signatures("google/gemini-3.8-flash")).toEqual(["skip_thought_signature_validator", undefined]);
  expect(await signatures("google/gemini-2.5-pro")).toEqual([undefined, undefined]);
});
