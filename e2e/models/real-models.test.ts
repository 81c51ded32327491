import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promptTokensOf, textOf } from "@muster/protocol";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { finished, type Gateway, startGateway, turn, watch } from "../support/index.ts";
import { HAS_MODEL_SERVERS, type ModelServer, startLlamaCpp, startOllama } from "../support/model-servers.ts";
import { flat } from "../support/pictures.ts";
import { reservePort } from "../support/ports.ts";
import { ASK, GREETING, NOTE_PATH, THOUGHT } from "../support/tiny-model.ts";

const WINDOW = 8192;
const NOTE = "The key is under the mat.";
/** The model counts a token for each byte, and Muster at first one for three. */
const filler = (bytes: number): string => "x".repeat(bytes);

describe.skipIf(!HAS_MODEL_SERVERS)("on real servers", () => {
  let gateway: Gateway, llamaCpp: ModelServer, ollama: ModelServer, port: number;
  let sessions = 0;

  beforeAll(async () => {
    port = await reservePort();
    llamaCpp = await startLlamaCpp(WINDOW, port);
    ollama = await startOllama({ tiny: "", narrow: `PARAMETER num_ctx ${WINDOW}`, bare: 'TEMPLATE "{{ .Prompt }}\n"' });
    const providers = {
      llamacpp: { baseUrl: llamaCpp.url },
      ollama: { baseUrl: `${ollama.url}/v1` },
      mistaken: { baseUrl: llamaCpp.url, models: [{ id: "tiny", input: ["text", "image"], contextWindow: 32_000 }] },
      native: { baseUrl: ollama.url, api: "ollama", models: [{ id: "tiny", contextWindow: 12_000, maxTokens: 50 }] },
      custom: { baseUrl: `${ollama.url}/v1`, api: "openai-completions" },
    };
    const model = { primary: "llamacpp/tiny" };
    const named = { "ollama/tiny": { alias: "a" }, "ollama/bare": { alias: "b" }, "custom/narrow": { alias: "c" } };
    const tools = { allow: ["read", "write", "edit", "grep", "bash"] };
    gateway = await startGateway({
      config: { models: { providers }, agents: { defaults: { model, models: named } }, tools },
    });
    await mkdir(gateway.workspace("main"), { recursive: true });
    await writeFile(join(gateway.workspace("main"), NOTE_PATH), NOTE);
  });
  afterAll(() => Promise.all([gateway, llamaCpp, ollama].map((each) => each?.[Symbol.asyncDispose]())));

  /** A new session that has had no turn. */
  async function open(model: string, thinking?: "low") {
    const { client } = gateway;
    const sessionKey = `agent:main:real-${++sessions}`;
    await turn(client, sessionKey, `/model ${model}`);
    if (thinking) await client.api.sessions.patch.mutate({ sessionKey, thinking });
    const seen = await watch(client, sessionKey);
    return {
      seen,
      say: (message: string) => turn(client, sessionKey, message),
      view: () => client.api.sessions.context.query({ sessionKey }),
      status: () => client.api.sessions.status.query({ sessionKey }),
      refusals: () => seen.messages.filter((message) => message.role === "assistant" && message.refusal?.contextFull),
      compactions: () => seen.events.filter(({ type }) => type === "compaction"),
      [Symbol.dispose]: seen.stop,
    };
  }

  test("an image that llama.cpp refuses, against what the config says, is left out from then on", async () => {
    using session = await open("mistaken/tiny");
    const { sessionKey } = await session.say("Hello");
    const images = [{ mimeType: "image/png" as const, data: (await flat(64, 64).png().toBuffer()).toString("base64") }];
    const { taskId } = await gateway.client.api.sessions.send.mutate({ sessionKey, message: "Look", images });
    const notices = [expect.stringContaining("refused an image")];
    expect(await finished(gateway.client, taskId)).toMatchObject({ status: "succeeded", error: null, notices });
    expect(await session.say("And now?")).toMatchObject({ status: "succeeded" });
    expect(session.seen.messages.filter((message) => message.role === "assistant" && message.refusal)).toHaveLength(1);
  });

  test("llama.cpp finds all of each request in its cache at the next, across steps and turns", async () => {
    using session = await open("llamacpp/tiny");
    for (const message of ["Hello", ASK.read, filler(200), ASK.read]) await session.say(message);
    const usages = (await session.view()).messages.flatMap((each) => (each.role === "assistant" && each.usage) || []);
    expect(usages).toHaveLength(6);
    const lost = usages.slice(1).map((usage, before) => promptTokensOf(usages[before]!) - usage.cacheReadTokens);
    // The template ends a request with a token that it writes otherwise once the reply is there.
    expect(Math.max(...lost)).toBeLessThanOrEqual(1);
  });

  test.each(["llamacpp/tiny", "ollama/tiny", "native/tiny", "custom/tiny"])(
    "%s reads a long message whole, calls a tool and answers, and the ledger has it all",
    async (model) => {
      using session = await open(model);
      const long = await session.say(filler(3000));
      // Well past the 4,096 tokens to which Ollama would cut it.
      expect(long.usage.inputTokens + long.usage.cacheReadTokens).toBeGreaterThan(5000);

      const task = await session.say(ASK.read);
      expect(task).toMatchObject({ status: "succeeded", result: GREETING, model, usage: { outputTokens: 7 } });
      const { messages } = await session.view();
      expect(messages.slice(-3)).toMatchObject([
        { content: [{ type: "toolCall", name: "read", arguments: { path: NOTE_PATH } }] },
        { role: "toolResult", isError: false },
        { content: [{ text: GREETING }] },
      ]);
      expect(textOf(messages.at(-2)!.content)).toContain(NOTE);
      expect(ollama.log()).not.toContain("truncating");
    },
  );

  test("the servers tell what their models can take, and the config has the last word", async () => {
    const { items } = await gateway.client.api.models.list.query();
    expect(items).toMatchObject([
      { model: "custom/narrow", server: "Ollama", contextWindow: WINDOW },
      {
        model: "llamacpp/tiny",
        server: "llama.cpp",
        contextWindow: WINDOW,
        tools: true,
        reasoning: true,
        input: ["text"],
      },
      { model: "mistaken/tiny", contextWindow: 32_000, serverWindow: WINDOW, input: ["text", "image"] },
      { model: "native/tiny", server: "Ollama", contextWindow: 12_000, maxTokens: 50 },
      { model: "ollama/bare", tools: false, reasoning: false },
      { model: "ollama/tiny", contextWindow: 32_768, maxTokens: null, tools: true, reasoning: true, input: ["text"] },
    ]);
  });

  describe.each(["llamacpp/tiny", "ollama/narrow"])("%s", (model) => {
    test("thinks only when asked to", async () => {
      for (const thinking of [undefined, "low"] as const) {
        using session = await open(model, thinking);
        expect(await session.say(ASK.think)).toMatchObject({ status: "succeeded", result: GREETING });
        const { content } = (await session.view()).messages.at(-1)!;
        const thoughts = content.flatMap((block) => (block.type === "thinking" ? block.thinking : []));
        expect(thoughts).toEqual(thinking ? [THOUGHT] : []);
      }
    });

    test("corrects the estimate, so that a long session is compacted before the server refuses it", async () => {
      using session = await open(model);
      await session.say("Hello.");
      const [{ estimatedTokens }, { context }] = [await session.view(), await session.status()];
      expect(Math.abs(estimatedTokens / context.usedTokens - 1)).toBeLessThan(0.1);
      for (let count = 0; count < 4; count++)
        expect(await session.say(filler(1500))).toMatchObject({ status: "succeeded", result: GREETING });
      await expect.poll(() => session.compactions().length).toBeGreaterThan(0);
      expect(session.refusals()).toEqual([]);
    });

    test("says that a session from another model is too long, and the task recovers", async () => {
      using session = await open("ollama/tiny");
      for (let count = 0; count < 2; count++) await session.say(filler(3500));
      await session.say(`/model ${model}`);
      expect(await session.say(ASK.read)).toMatchObject({ status: "succeeded", result: GREETING, model });
      await expect.poll(() => [session.refusals().length, session.compactions().length]).toEqual([1, 1]);
    });

    test("refuses a message that only the estimate fits, and the session goes on", async () => {
      using session = await open(model);
      const task = await session.say(filler(WINDOW));
      expect(task).toMatchObject({ status: "failed", error: expect.stringMatching(/context/) });
      await expect.poll(() => session.refusals().length).toBeGreaterThan(0);
      expect(await session.say(ASK.read)).toMatchObject({ status: "succeeded", result: GREETING });
      expect(ollama.log()).not.toContain("truncating");
    });
  });

  test("tasks that together overfill llama.cpp's shared window all succeed", async () => {
    const tasks = ["a", "b", "c", "d", "e"].map((name) =>
      turn(gateway.client, `agent:main:${name}`, name.repeat(3000)),
    );
    for (const task of await Promise.all(tasks)) expect(task).toMatchObject({ error: null, result: GREETING });
  });

  test("a reply that Ollama ends at the configured limit is continued", async () => {
    using session = await open("native/tiny");
    expect(await session.say(ASK.ramble)).toMatchObject({
      status: "succeeded",
      result: " on and".repeat(25).trim() + GREETING,
    });
  });

  test("a model that has no tools and does not think still answers, and the asker is told", async () => {
    using session = await open("ollama/bare", "low");
    expect(await session.say(ASK.read)).toMatchObject({
      status: "succeeded",
      notices: [expect.stringContaining('no thinking level "low"'), expect.stringContaining("cannot call tools")],
    });
    expect(await session.view()).toMatchObject({ tools: [], thinking: "off" });
  });

  test("a model that Ollama does not have fails at once, by name", async () => {
    using session = await open("custom/absent");
    expect(await session.say("Hello.")).toMatchObject({
      status: "failed",
      error: expect.stringMatching(/404: model 'absent' not found$/),
    });
  });

  test("a session outlives a restart of the gateway, and one of its server with a smaller window", async () => {
    using session = await open("llamacpp/tiny");
    do await session.say(filler(400));
    while ((await session.view()).estimatedTokens <= 5120 && session.compactions().length === 0);
    const before = await session.view();
    await Promise.all([gateway.restart(), llamaCpp[Symbol.asyncDispose]()]);
    expect(await session.view()).toMatchObject({ estimatedTokens: before.estimatedTokens, windowTokens: null });

    llamaCpp = await startLlamaCpp(5120, port);
    expect(before.estimatedTokens).toBeGreaterThan(5120);
    expect(await session.say(ASK.read)).toMatchObject({ status: "succeeded", result: GREETING });
    expect(await session.view()).toMatchObject({ windowTokens: 5120 });
  });
});
