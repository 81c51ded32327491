import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { LLMock } from "@copilotkit/aimock";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { finished, type Gateway, type Hosted, startGateway, startHosted, watch } from "../support/index.ts";

const KEYS = {
  ANTHROPIC_API_KEY: "key-for-anthropic",
  OPENAI_API_KEY: "key-for-openai",
  GEMINI_API_KEY: "key-for-gemini",
  OPENROUTER_API_KEY: "key-for-openrouter",
};
const PRICED = { id: "priced", reasoning: true, cost: { input: 3, output: 6 } };

/** `cost` is for 2,000 tokens in and 200 out, at the catalog's prices or at `PRICED`'s. */
const FORMATS = [
  { agent: "anthropic", model: "anthropic/claude-haiku-4-5", path: "/v1/messages", cost: 0.003 },
  { agent: "responses", model: "openai/gpt-6.2-sol", path: "/v1/responses", cost: 0.006 },
  { agent: "completions", model: "openai/priced", path: "/v1/chat/completions", cost: 0.0072 },
  { agent: "gemini", model: "google/gemini-3.8-flash", path: ":streamGenerateContent", cost: 0.0045 },
  { agent: "routed", model: "openrouter/priced", path: "/api/v1/chat/completions", cost: 0.0072 },
];

const usage = {
  prompt_tokens: 1000,
  completion_tokens: 100,
  input_tokens: 1000,
  output_tokens: 100,
  promptTokenCount: 1000,
  candidatesTokenCount: 100,
};

const VERDICT = { verdict: "pass", notes: [{ line: null }] };

/** Each accepts its own provider's key and no other. */
function providerWith(key: string): Promise<Hosted> {
  const stop = key === KEYS.GEMINI_API_KEY && { finishReason: "stop" };
  const mock = new LLMock({ port: 0, host: "127.0.0.1", chunkSize: 5, auth: { apiKeys: [key] } })
    .on(
      { userMessage: "Judge by tool" },
      { toolCalls: [{ name: "structured_output", arguments: JSON.stringify(VERDICT) }], ...stop },
    )
    .on({ userMessage: "does not satisfy the output schema" }, { content: JSON.stringify(VERDICT) })
    .on({ userMessage: "Judge in words" }, { content: '{"verdict":"maybe"}' })
    .on({ hasToolResult: true }, { content: "The note says heliotrope.", usage })
    .on(
      { hasToolResult: false },
      {
        reasoning: "The note will tell.",
        toolCalls: [{ name: "read", arguments: JSON.stringify({ path: "note.txt" }) }],
        usage,
        ...stop,
      },
    );
  return startHosted(mock);
}

const anthropic = await providerWith(KEYS.ANTHROPIC_API_KEY);
const openai = await providerWith(KEYS.OPENAI_API_KEY);
const google = await providerWith(KEYS.GEMINI_API_KEY);
const openRouter = await providerWith(KEYS.OPENROUTER_API_KEY);
const providers = [anthropic, openai, google, openRouter];
let gateway: Gateway;

beforeAll(async () => {
  gateway = await startGateway({
    env: {
      ...KEYS,
      ANTHROPIC_BASE_URL: anthropic.url,
      OPENAI_BASE_URL: `${openai.url}/v1`,
      GOOGLE_GEMINI_BASE_URL: google.url,
    },
    config: {
      models: {
        providers: {
          openai: { models: [PRICED] },
          openrouter: { baseUrl: `${openRouter.url}/api/v1`, models: [PRICED] },
        },
      },
      agents: {
        defaults: { thinkingDefault: "low" },
        list: [{ id: "main", default: true }, ...FORMATS.map(({ agent, model }) => ({ id: agent, model }))],
      },
    },
  });
});

afterAll(async () => {
  await gateway?.stop();
  await Promise.all(providers.map((provider) => provider.stop()));
});

async function askAboutNote(agentId: string) {
  const { client } = gateway;
  await mkdir(gateway.workspace(agentId), { recursive: true });
  await writeFile(join(gateway.workspace(agentId), "note.txt"), `heliotrope for ${agentId}`);
  const { sessionKey } = await client.api.sessions.create.mutate({ agentId });
  using watcher = await watch(client, sessionKey);
  const { taskId } = await client.api.sessions.send.mutate({ sessionKey, message: "What does the note say?" });
  const task = await finished(client, taskId);
  expect(task).toMatchObject({ error: null, status: "succeeded", result: "The note says heliotrope." });
  await expect.poll(() => watcher.messages).toHaveLength(4);
  return { task, messages: watcher.messages };
}

test.each(FORMATS)("a tool round trip in the $agent format", async ({ agent, model, path, cost }) => {
  const { task, messages } = await askAboutNote(agent);

  expect(task).toMatchObject({ model, usage: { inputTokens: 2000, outputTokens: 200 }, cost: expect.closeTo(cost, 6) });
  expect(messages[1]?.content).toMatchObject([
    { type: "thinking", thinking: "The note will tell." },
    { type: "toolCall", name: "read", arguments: { path: "note.txt" } },
  ]);
  const withResult = providers
    .flatMap((provider) => provider.requests)
    .filter(({ body }) => JSON.stringify(body).includes(`heliotrope for ${agent}`));
  expect(withResult).toMatchObject([{ path: expect.stringContaining(path) }]);
});

test.each(FORMATS)("a checked output in the $agent format, by the tool and after a repair", async ({ agent }) => {
  const output = z.strictObject({
    verdict: z.enum(["pass", "fail"]),
    notes: z.array(z.object({ line: z.int().nullable() })),
  });
  for (const message of ["Judge by tool", "Judge in words"])
    expect((await gateway.client.run({ agentId: agent, message, output })).output).toEqual(VERDICT);
  expect(providers.flatMap(({ requests }) => requests.flatMap(({ refused }) => refused ?? []))).toEqual([]);
});

test("an agent with no model takes one from the first provider that has a key", async () => {
  const { task } = await askAboutNote("main");
  expect(task.model).toMatch(/^anthropic\//);
  expect(task.cost).toBeGreaterThan(0);
});
