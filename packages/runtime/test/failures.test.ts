import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { type Reply, startModel } from "../../../e2e/support/model.ts";
import { reservePort } from "../../../e2e/support/ports.ts";
import { run, serve, user } from "./harness.ts";

const failed = (error: RegExp) => [{ stopReason: "error", error: expect.stringMatching(error) }];

test.each([true, "cleanly"] as const)("a stream that breaks (%s) inside arguments runs nothing", async (how) => {
  await using model = await startModel(() => ({
    text: "on it",
    calls: [{ name: "echo", args: { command: "rm -r build/tmp" } }],
    breakInArguments: how,
  }));
  const seen = await run(model.url);
  expect(seen.calls).toEqual([]);
  expect(seen.replies).toMatchObject([{ stopReason: "error", content: [{ type: "text", text: "on it" }] }]);
  expect(model.requests).toHaveLength(1);
});

const error = (message: string, more = {}) => ({ error: { message, ...more } });
const inStream = (body: object, field = "data"): Reply => ({
  rest: (response) => response.end(`${field}: ${JSON.stringify(body)}\n\ndata: [DONE]\n\n`),
});
const OVER_QUOTA = "You exceeded your current quota, please check your plan and billing details.";

async function verdictOn(reply: Reply) {
  await using model = await startModel(() => reply);
  const { replies } = await run(model.url);
  expect(model.requests).toHaveLength(1);
  const { stopReason, passing, refusal } = replies[0]!;
  const kind = stopReason !== "error" ? stopReason : refusal?.contextFull ? "overflow" : (passing ?? "lasting");
  return refusal?.retryAfterMs === undefined ? kind : `${kind} ${refusal.retryAfterMs}`;
}

test.each<[string, Reply, string]>([
  ...[408, 429, 500, 502, 503, 529].map((status): [string, Reply, string] => [`${status}`, { status }, "outage"]),
  ...[400, 401, 402, 403, 404, 501].map((status): [string, Reply, string] => [`${status}`, { status }, "lasting"]),
  ["a wait in a header", { status: 429, headers: { "retry-after": "31" } }, "outage 31000"],
  ["a wait in milliseconds", { status: 429, headers: { "retry-after": "1", "retry-after-ms": "250" } }, "outage 250"],
  [
    "a wait in words",
    { status: 429, text: "Rate limit reached. Please try again in 1m2.5s. Visit us." },
    "outage 62500",
  ],
  ["a short wait in words", { status: 429, text: "Please try again in 340ms." }, "outage 340"],
  ["a wait in whole words", { status: 429, text: "Please retry after 20 seconds." }, "outage 20000"],
  ["no wait in words", { status: 503, text: "Please try again in a moment." }, "outage"],
  [
    "Google's quota for a minute",
    { status: 429, body: [error(OVER_QUOTA, { status: "RESOURCE_EXHAUSTED", details: [{ retryDelay: "26s" }] })] },
    "outage 26000",
  ],
  ["OpenAI's empty account", { status: 429, body: error(OVER_QUOTA, { code: "insufficient_quota" }) }, "lasting"],
  ["a model that the plan lacks", { status: 429, text: "Quota exceeded, limit: 0. Please retry in 9s." }, "lasting"],
  ["a rate limit on tokens", { status: 429, text: "Too many tokens, please wait before trying again." }, "outage"],
  ["a request over a minute's tokens", { status: 429, text: "Request too large for m on tokens per min" }, "overflow"],
  ["llama.cpp's full window", { status: 500, text: "Context size has been exceeded." }, "overflow"],
  ["Ollama's", { status: 400, body: { error: "the input length exceeds the context length" } }, "overflow"],
  ["a bad request under a 500", { status: 500, text: "tools param requires --jinja flag" }, "lasting"],
  ["a call that the server cannot read", { status: 500, text: "error parsing tool call: raw='{'" }, "unusable"],
  ["an overload in a stream", inStream(error("Overloaded", { type: "overloaded_error" })), "outage"],
  ["a wait in a stream", inStream(error("Try again in 3s", { code: 429 })), "outage 3000"],
  ["an unknown error in a stream", inStream({ error: "the runner stopped" }), "outage"],
  ["an overflow in a stream", inStream(error("Too long", { code: "context_length_exceeded" })), "overflow"],
  ["no credit in a stream", inStream(error("Insufficient credits", { code: 402 })), "lasting"],
  ["a bad request in a stream", inStream(error("No", { type: "invalid_request_error" })), "lasting"],
  ["an error in a field of its own", { text: "half", ...inStream({ code: 500, message: "x" }, "error") }, "outage"],
  ["a stream that ends early", { text: "half", rest: (response) => response.end() }, "outage"],
  [
    "a stream that is reset",
    { text: "half", rest: (response) => response.write("\n", () => response.destroy()) },
    "outage",
  ],
  ["a provider's failure as the finish reason", { text: "half", finishReason: "error" }, "outage"],
  ["a lack of resources as the reason", { text: "half", finishReason: "insufficient_system_resource" }, "outage"],
  ["a content filter", { text: "half", finishReason: "content_filter" }, "lasting"],
  ["a web page", { headers: { "content-type": "text/html" }, rest: (response) => response.end("<p>") }, "lasting"],
  ["no finish reason", { text: "whole", finishReason: null }, "stop"],
  ["another word for the end", { text: "whole", finishReason: "eos_token" }, "stop"],
  ["another word for the limit", { text: "half", finishReason: "max_tokens" }, "length"],
])("what a failure comes to: %s", async (_name, reply, verdict) => expect(await verdictOn(reply)).toBe(verdict));

async function replyTo(
  api: "anthropic-messages" | "google-generative-ai",
  events: { type?: string; [field: string]: unknown }[],
) {
  const baseUrl = await serve((request, response) => {
    if (request.method === "GET") return response.writeHead(404).end();
    response.writeHead(200, { "content-type": "text/event-stream" });
    const lines = events.map((each) => `${each.type ? `event: ${each.type}\n` : ""}data: ${JSON.stringify(each)}`);
    response.end(`${lines.join("\n\n")}\n\n`);
  });
  return (await run(baseUrl, { sources: { providers: { local: { baseUrl, api, models: [] } }, env: {} } })).replies[0];
}

test.each([
  ["model_context_window_exceeded", "length", 0],
  [null, "stop", 7],
])("Anthropic's stop reason %s is %s", async (reason, stopReason, outputTokens) => {
  const reply = await replyTo("anthropic-messages", [
    { type: "message_start", message: { id: "m", content: [], usage: { input_tokens: 9, output_tokens: 1 } } },
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "So far" } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: reason }, usage: { output_tokens: 7 } },
    { type: "message_stop" },
  ]);
  expect(reply).toMatchObject({ stopReason, content: [{ text: "So far" }], usage: { outputTokens } });
});

test("a prompt that Google blocks is a refusal, and no outage", async () => {
  const reply = await replyTo("google-generative-ai", [{ promptFeedback: { blockReason: "PROHIBITED_CONTENT" } }]);
  expect(reply).toMatchObject({ error: expect.stringContaining("PROHIBITED_CONTENT"), refusal: { status: 400 } });
  expect(reply).not.toHaveProperty("passing");
});

test("the cause that OpenRouter passes on is named", async () => {
  const raw = JSON.stringify(error("image too large"));
  await using model = await startModel(() => ({
    status: 400,
    body: error("Provider returned error", { metadata: { raw } }),
  }));
  expect((await run(model.url)).replies).toMatchObject(failed(/400: Provider returned error: image too large$/));
});

/** Writes `text` for as long as the client listens, and at most 400 MB. */
function flood(text: string, everyMs = 0): Reply["rest"] {
  return async (response) => {
    for (let bytes = 0; !response.destroyed && bytes < 400e6; bytes += text.length) {
      await new Promise((resolve) => response.write(text, resolve));
      if (everyMs) await sleep(everyMs);
    }
    response.end();
  };
}
const delta = (fields: object) => `data: ${JSON.stringify({ choices: [{ index: 0, delta: fields }] })}\n\n`;

test.each([
  ["text", delta({ content: "word ".repeat(2000) })],
  ["thinking", delta({ reasoning_content: "word ".repeat(2000) })],
  ["arguments", delta({ tool_calls: [{ index: 0, function: { name: "echo", arguments: " ".repeat(10_000) } }] })],
  ["one line", "x".repeat(100_000)],
])("endless %s is cut off, and little of it is kept", async (_name, text) => {
  await using model = await startModel(() => ({ rest: flood(text) }));
  const { replies } = await run(model.url, { silenceMs: 25_000 });
  expect(replies).toMatchObject(failed(/sent a reply over the limit of 4194304 characters/));
  expect(replies[0]).not.toHaveProperty("passing");
  expect(JSON.stringify(replies).length).toBeLessThan(25_000);
});

test("keep-alives and empty pieces do not end a silence", async () => {
  const fillers = [": keep-alive\n\n", delta({}), delta({ content: "" })];
  await using model = await startModel(({ lastUser }) => ({ rest: flood(lastUser, 50) }));
  const runs = await Promise.all(fillers.map((text) => run(model.url, { silenceMs: 4000, messages: [user(text)] })));
  for (const { replies } of runs)
    expect(replies).toMatchObject([{ passing: "doubtful", error: expect.stringMatching(/sent nothing for 4 s/) }]);
});

test("the key that a refusal echoes is cut out", async () => {
  await using model = await startModel(({ headers }) => ({ status: 401, text: `bad key: ${headers.authorization}` }));
  const providers = { local: { baseUrl: model.url, apiKey: "very-secret-key", models: [] } };
  const { replies } = await run(model.url, { sources: { providers, env: {} } });
  expect(replies).toMatchObject(failed(/answered 401: bad key: Bearer \[redacted\]/));
  expect(model.requests).toHaveLength(1);
});

test("a server that is down is named, with the cause", async () => {
  const url = `http://127.0.0.1:${await reservePort()}/v1`;
  expect((await run(url)).replies).toMatchObject(failed(/local\/small at 127.0.0.1:\d+ .*ECONNREFUSED/));
});

test("silence is an error, before the reply and in the middle of it", async () => {
  await using mute = await startModel(() => new Promise(() => {}));
  await using stalled = await startModel(() => ({ text: "half", hang: true }));
  // The limit must outlast a busy machine's delay in sending the request.
  const runs = await Promise.all([mute, stalled].map(({ url }) => run(url, { silenceMs: 5000 })));
  for (const { replies } of runs) expect(replies).toMatchObject(failed(/sent nothing for 5 s/));
  expect(runs.map(({ text }) => text)).toEqual(["", "half"]);
  expect([mute.requests.length, stalled.requests.length]).toEqual([1, 1]);
});

test("a redirect is not followed", async () => {
  await using other = await startModel(() => "done");
  await using model = await startModel(() => ({ status: 307, headers: { location: `${other.url}/chat/completions` } }));
  expect((await run(model.url)).replies).toMatchObject(failed(/307, a redirect/));
  expect(other.requests).toEqual([]);
});

test("a model that cannot be used is a failed reply", async () => {
  expect((await run("", { model: "anthropic/any" })).replies).toMatchObject(failed(/ANTHROPIC_API_KEY/));
});
