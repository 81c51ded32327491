import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { type LoopRequest, type ModelApi, unusedSampling } from "../src/index.ts";
import { run, serve } from "./harness.ts";

const sampling = { temperature: 0, top_p: 0.5, stop: ["END"], seed: 7, presence_penalty: 1, max_tokens: 2000 };

async function sent(api: ModelApi, overrides: Partial<LoopRequest> = {}, reasoning = false) {
  let body: unknown;
  const baseUrl = await serve((request, response) => {
    void text(request).then((given) => {
      if (given.includes("hello")) body = JSON.parse(given);
      return response.writeHead(400).end("{}");
    });
  });
  const sources = { providers: { own: { baseUrl, api, apiKey: "key", models: [{ id: "m", reasoning }] } }, env: {} };
  const request = { model: "own/m", sources, sampling, mustCall: true, thinking: "off", ...overrides } as const;
  await run("", request);
  return { body, unused: await unusedSampling("own/m", sources, request.thinking, request.sampling!) };
}

const { max_tokens: _, ...asOpenAi } = sampling;

test.for<[ModelApi, object, string[]]>([
  ["openai-completions", { ...sampling, tool_choice: "required" }, []],
  ["ollama", { options: { ...asOpenAi, num_predict: 2000 } }, []],
  [
    "openai-responses",
    { temperature: 0, top_p: 0.5, max_output_tokens: 2000, tool_choice: "required" },
    ["stop", "seed", "presence_penalty"],
  ],
  [
    "anthropic-messages",
    { temperature: 0, stop_sequences: ["END"], max_tokens: 2000, tool_choice: { type: "any" } },
    ["top_p", "seed", "presence_penalty"],
  ],
  [
    "google-generative-ai",
    {
      generationConfig: { temperature: 0, topP: 0.5, stopSequences: ["END"], seed: 7, maxOutputTokens: 2000 },
      toolConfig: { functionCallingConfig: { mode: "ANY" } },
    },
    ["presence_penalty"],
  ],
])("over %s each setting is sent or named as unused", async ([api, expected, unused]) => {
  const seen = await sent(api);
  expect(seen).toMatchObject({ body: expected, unused });
  for (const setting of unused) expect(seen.body).not.toHaveProperty(setting);
});

test("a model that reasons is sent nothing that it would refuse", async () => {
  const claude = await sent("anthropic-messages", { thinking: "low" }, true);
  for (const field of ["temperature", "top_p", "tool_choice"]) expect(claude.body).not.toHaveProperty(field);
  expect(claude.unused).toEqual(expect.arrayContaining(["temperature", "top_p"]));
  const openAi = await sent("openai-responses", { thinking: "low" }, true);
  expect(openAi.body).not.toHaveProperty("temperature");
  expect(openAi.unused).toContain("temperature");
});
