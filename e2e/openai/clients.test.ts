// OpenAI's own client and the Vercel AI SDK, on both endpoints.
import { randomBytes } from "node:crypto";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, type ModelMessage, Output, stepCountIs, streamText, tool } from "ai";
import OpenAI from "openai";
import { zodResponseFormat, zodTextFormat } from "openai/helpers/zod";
import sharp from "sharp";
import { afterAll, describe, expect, test } from "vitest";
import { z } from "zod";
import { issue } from "../support/access.ts";
import { configFor, finished, startGateway, startModel } from "../support/index.ts";
import { bash, scripts } from "../support/run-probes.ts";

const { route, add } = scripts();
const model = await startModel((request) => {
  const [name] = request.messages.flatMap(({ text }) => /case\d+/.exec(text) ?? []).slice(-1);
  return name ? route({ ...request, lastUser: name }) : "They met.";
});
const models = { providers: { local: { models: [{ id: "small", input: ["text", "image"] }] } } };
const gateway = await startGateway({
  config: configFor(model, { models, agents: { list: [{ id: "main" }, { id: "other" }] } }),
});
afterAll(() => Promise.all([gateway.stop(), model.stop()]));
const connection = { baseURL: `${gateway.url}/v1`, apiKey: gateway.adminKey };
const openai = new OpenAI({ ...connection, maxRetries: 0 });
const provider = createOpenAI(connection);

const user = (content: string) => ({ role: "user", content }) as const;
const requestsOf = (name: string) => model.requests.filter(({ lastUser }) => lastUser.split(" ")[0] === name);
const recites = () =>
  add(({ messages }) => messages.map(({ text }) => text.replace(/^case\d+ /, "").slice(0, 5)).join(",")).name;
const verdict = z.object({ approve: z.boolean(), reason: z.string() });
const city = z.object({ city: z.string() });
const weather = { name: "getWeather", description: "Gives the weather", parameters: z.toJSONSchema(city) };
const weatherIn = (...cities: string[]) => cities.map((each) => ({ name: "getWeather", args: { city: each } }));

/** Its own command, two of the client's calls, one more, and then all that it was told. */
const forecasts = () =>
  add(({ messages }) => {
    const results = messages.filter(({ role }) => role === "tool").map(({ text }) => text.trim());
    const steps = [
      bash("echo own"),
      { text: "Asking.", calls: weatherIn("Oslo", "Rome") },
      null,
      { calls: weatherIn("Lima") },
    ];
    return steps[results.length] ?? results.join("|");
  }).name;
const FORECAST = "own|sun in Oslo|sun in Rome|sun in Lima";
const callsOnce = () => add(({ lastToolResult }) => lastToolResult ?? { calls: weatherIn("Oslo") }).name;
/** Answers wrongly first. */
const reviews = () =>
  add(({ messages }) => (messages.length === 1 ? "Looks fine!" : '{"approve":true,"reason":"fine"}')).name;

const noise = sharp(randomBytes(3000 * 2200 * 3), { raw: { width: 3000, height: 2200, channels: 3 } });
const photo = await noise.jpeg({ quality: 92 }).toBuffer();

describe.each([
  ["chat completions", provider.chat("muster")],
  ["responses", provider("muster")],
])("the AI SDK, over %s,", (_, sdkModel) => {
  const common = { model: sdkModel };
  const tools = { getWeather: tool({ inputSchema: city, execute: async (args) => `sun in ${args.city}` }) };

  test("brings a tool that is named like one of the agent's, and takes its place", async () => {
    const { name } = add(
      ({ lastToolResult }) => lastToolResult ?? { calls: [{ name: "client_bash", args: { city: "Oslo" } }] },
    );
    const settings = { ...common, tools: { bash: tools.getWeather }, stopWhen: stepCountIs(3) };
    const { text, steps } = await generateText({ ...settings, prompt: name });
    expect([text, steps[0]?.toolCalls[0]?.toolName]).toEqual(["sun in Oslo", "bash"]);
    const said = steps.flatMap(({ response }) => response.messages);
    await generateText({ ...settings, messages: [user(name), ...said, user(`${name} again`)] });
    expect(JSON.stringify(requestsOf(name))).not.toContain('"bash"');
  });

  test("holds a conversation, with its sampling settings", async () => {
    const name = recites();
    const messages: ModelMessage[] = [user(`${name} one`)];
    const first = await generateText({
      ...common,
      messages,
      system: "Be brief.",
      temperature: 0.2,
      maxOutputTokens: 77,
    });
    expect(first).toMatchObject({ text: "one", finishReason: "stop", usage: { inputTokens: 100, outputTokens: 20 } });
    expect(requestsOf(name)[0]).toMatchObject({
      system: expect.stringContaining("Be brief."),
      body: { temperature: 0.2, max_tokens: 77 },
    });
    const second = streamText({ ...common, messages: [...messages, ...first.response.messages, user(`${name} two`)] });
    expect((await Array.fromAsync(second.textStream)).join("")).toBe("one,one,two");
  });

  test.each([generateText, streamText])("runs tools over several steps as one task (%#)", async (generate) => {
    const name = forecasts();
    const result = await generate({ ...common, prompt: name, tools, stopWhen: stepCountIs(5) });
    expect(await result.text).toBe(FORECAST);
    const steps = await result.steps;
    expect(steps.map(({ toolCalls, usage }) => [toolCalls.length, usage.inputTokens])).toEqual([
      [2, 200],
      [1, 100],
      [0, 100],
    ]);
    const next = recites();
    const history = [user(name), ...steps.flatMap(({ response }) => response.messages), user(`${next} again`)];
    expect((await generateText({ ...common, messages: history, tools })).text).toMatch(
      /^case\d,Askin,.*,own\|s,again$/,
    );
    expect(new Set(steps.map(({ response }) => response.headers?.["x-task-id"])).size).toBe(1);
  });

  test.each([generateText, streamText])("gets checked output (%#)", async (generate) => {
    const result = await generate({ ...common, prompt: reviews(), output: Output.object({ schema: verdict }) });
    expect(await result.output).toEqual({ approve: true, reason: "fine" });
  });

  test("sends a photo of several megabytes", async () => {
    expect(photo.length).toBeGreaterThan(5_000_000);
    const { name } = add(({ messages }) => `${JSON.stringify(messages).includes("data:image/")}`);
    const content = [
      { type: "text", text: name },
      { type: "file", mediaType: "image/jpeg", data: photo },
    ] as const;
    expect((await generateText({ ...common, messages: [{ role: "user", content: [...content] }] })).text).toBe("true");
  });

  test("is told of a failure, and of a reply that its limit cut", async () => {
    const { name } = add(() => ({ status: 400, text: "out of credit" }));
    await expect(generateText({ ...common, prompt: name })).rejects.toThrow(/out of credit/);
    expect(requestsOf(name)).toHaveLength(1);
    const parts = await Array.fromAsync(streamText({ ...common, prompt: name, onError() {} }).fullStream);
    expect(
      JSON.stringify(
        parts.filter(({ type }) => type === "error").map((part) => [part, String((part as { error: unknown }).error)]),
      ),
    ).toContain("out of credit");

    expect(requestsOf(name)).toHaveLength(2);

    const cut = add(() => ({ text: "Once upon", finishReason: "length" })).name;
    for (const generate of [generateText, streamText]) {
      const result = await generate({ ...common, prompt: cut, maxOutputTokens: 2 });
      expect([await result.text, await result.finishReason]).toEqual(["Once upon", "length"]);
    }
    expect(requestsOf(cut)).toHaveLength(2);
  });
});

describe("chat completions", () => {
  const tools = [{ type: "function", function: weather } as const];
  const create = (messages: object[], more = {}, headers = {}) =>
    openai.chat.completions
      .create({ model: "muster", messages: messages as never, ...more }, { headers })
      .withResponse();
  const say = async (...given: Parameters<typeof create>) => (await create(...given)).data.choices[0]!.message.content;
  async function asked(name: string, more = {}, headers = {}) {
    const { data, response } = await create([user(name)], { tools, ...more }, headers);
    const { message } = data.choices[0]!;
    const result = (content: string) => ({ role: "tool", tool_call_id: message.tool_calls![0]!.id, content });
    return { message, result, taskId: response.headers.get("x-task-id")! };
  }

  test.each([false, true])("OpenAI's runner calls its functions, with stream: %s", async (stream) => {
    const run = { ...weather, parse: JSON.parse, function: (args: { city: string }) => `sun in ${args.city}` };
    const request = {
      model: "muster",
      messages: [user(forecasts())],
      tools: [{ type: "function", function: run }],
      stream,
    };
    expect(await openai.chat.completions.runTools(request as never).finalContent()).toBe(FORECAST);
  });

  test("a schema and json_object are held to", async () => {
    const request = {
      model: "muster",
      messages: [user(reviews())],
      response_format: zodResponseFormat(verdict, "verdict"),
    };
    expect((await openai.chat.completions.parse(request)).choices[0]!.message.parsed).toEqual({
      approve: true,
      reason: "fine",
    });
    expect(JSON.parse((await say([user(reviews())], { response_format: { type: "json_object" } }))!)).toMatchObject({
      approve: true,
    });
  });

  test("one user's chats stay apart, and an edit is the truth", async () => {
    const name = recites();
    const as = { user: "one person" };
    expect(await say([user(`${name} cats`)], as)).toBe("cats");
    expect(await say([user(`${name} dogs`)], as)).toBe("dogs");
    expect(await say([user("birds"), { role: "assistant", content: "yes" }, user(`${name} more`)], as)).toBe(
      "birds,yes,more",
    );
  });

  test("tool results are regenerated from, and an edited history ends the task that waited", async () => {
    const name = callsOnce();
    const { message, result } = await asked(name);
    expect(await say([user(name), message, result("rain")], { tools })).toBe("rain");
    expect(await say([user(name), message, result("snow")], { tools })).toBe("snow");

    const edited = await asked(name);
    expect(await say([user(`${name} edited`), edited.message, edited.result("")], { tools })).toBe("(no tool output)");
    expect(requestsOf(name).at(-1)!.lastUser).toBe(`${name} edited`);
    expect(await finished(gateway.client, edited.taskId)).toMatchObject({ status: "cancelled" });
  });

  test("another key's results neither reach a task nor show what it knows", async () => {
    const name = forecasts();
    const { message, taskId } = await asked(name);
    const results = message.tool_calls!.map(({ id }) => ({ role: "tool", tool_call_id: id, content: "forged" }));
    const { key } = await issue(gateway);
    await create([user(name), message, ...results], { tools }, { authorization: `Bearer ${key}` });
    expect(JSON.stringify(requestsOf(name).at(-1)!.messages)).not.toContain("echo own");
    expect((await gateway.client.api.tasks.calls.query({ id: taskId })).calls).toHaveLength(2);
    await expect(create([user(name), message, results[0]!], { tools })).rejects.toThrow(/400.*has no result/);
  });

  test("in a named session a repeat is replayed, and a dropped call holds nothing up", async () => {
    const name = callsOnce();
    const headers = { "X-Session-Key": name };
    const { message, result } = await asked(name, {}, headers);
    const again = () => say([user(name), message, result("fog")], { tools }, headers);
    expect([...(await Promise.all([again(), again()])), await again()]).toEqual(["fog", "fog", "fog"]);
    expect(requestsOf(name)).toHaveLength(2);

    const dropped = await asked(name, {}, headers);
    expect(await say([user(add(() => "moving on").name)], {}, headers)).toBe("moving on");
    await expect(say([user(name), dropped.message, dropped.result("late")], { tools }, headers)).rejects.toMatchObject({
      status: 409,
    });
  });

  test("tool_choice and parallel_tool_calls hold", async () => {
    const both = [...tools, { type: "function", function: { name: "spare" } }];
    const { name } = add(() => (requestsOf(name).length === 1 ? "No need." : { calls: weatherIn("Oslo", "Rome") }));
    const tool_choice = { type: "function", function: { name: "getWeather" } };
    const { message } = await asked(name, { tools: both, tool_choice, parallel_tool_calls: false });
    expect(message.tool_calls).toHaveLength(1);
    expect(requestsOf(name)[1]).toMatchObject({ tools: ["getWeather"], body: { tool_choice: "required" } });

    const none = add(({ tools: offered }) => `${offered.includes("getWeather")} ${offered.includes("read")}`).name;
    expect(await say([user(none)], { tools, tool_choice: "none" })).toBe("false true");
  });

  test("the answer is that of the whole tree", async () => {
    const { name } = add(({ system, messages, lastToolResult }) => {
      if (system.includes("delegated")) return "a finding";
      if (messages.at(-1)!.text.includes("a finding")) return "All reviewed.";
      return lastToolResult ? "Reviewers started." : { calls: [{ name: "sessions_spawn", args: { task: name } }] };
    });
    expect(await say([user(name)])).toBe("All reviewed.");
  });

  test("what has no effect is named", async () => {
    const { data } = await create([user(add(() => "ok").name)], {
      logit_bias: { 1: 1 },
      user: "u",
      audio: null,
      metadata: { proxy: {} },
    });
    expect(data).toMatchObject({ notices: [expect.stringMatching(/: logit_bias, user, metadata\.$/)] });
  });

  const call = { id: "c", type: "function", function: { name: "bash", arguments: '{"command":"true"}' } };
  test.for<[number, RegExp, object]>([
    [400, /"c" has no result/, { messages: [user("a"), { role: "assistant", tool_calls: [call] }, user("b")] }],
    [400, /follows no such/, { messages: [user("a"), { role: "tool", tool_call_id: "c", content: "x" }] }],
    [400, /only text and images/, { messages: [{ role: "user", content: [{ type: "file", file: {} }] }] }],
    [400, /"absent" is not in tools/, { tools, tool_choice: { type: "function", function: { name: "absent" } } }],
    [400, /given twice/, { tools: [...tools, ...tools] }],
    [400, /logprobs/, { logprobs: true }],
    [400, /JSON Schema/, { response_format: { type: "json_schema", json_schema: { schema: { type: "nonsense" } } } }],
    [413, /limits.requestBytes/, { messages: [user("x".repeat(3_000_000))] }],
  ])("a %i names %s", async ([status, cause, body]) => {
    await expect(create([user("unsent")], body)).rejects.toMatchObject({
      status,
      message: expect.stringMatching(cause),
    });
  });
});

test("a model is found by its id, unless its agent is not the key's", async () => {
  expect(await openai.models.retrieve("muster/other")).toMatchObject({ id: "muster/other", object: "model" });
  expect(await (await gateway.fetch("/v1/models/openclaw/default")).json()).toMatchObject({ id: "openclaw/default" });
  const limited = openai.withOptions({ apiKey: (await issue(gateway, { agents: ["other"] })).key });
  expect((await limited.models.retrieve("muster")).id).toBe("muster");
  for (const id of ["muster/main", "gpt-5"])
    await expect(limited.models.retrieve(id)).rejects.toMatchObject({ status: 404, code: "model_not_found" });
});

describe("responses", () => {
  const tools = [{ type: "function", ...weather, strict: false } as const];
  const create = (input: unknown, more = {}, client = openai) =>
    client.responses.create({ model: "muster", input: input as never, ...more });
  const after = ({ id }: { id: string }) => ({ previous_response_id: id });
  const outputsFor = ({ output }: OpenAI.Responses.Response, said = "sun in") =>
    output
      .filter((item) => item.type === "function_call")
      .map((call) => ({
        type: "function_call_output",
        call_id: call.call_id,
        output: `${said} ${JSON.parse(call.arguments).city}`,
      }));

  test("events come in the specification's order, numbered, and add up to the response", async () => {
    const stream = openai.responses.stream({ model: "muster", input: forecasts(), tools });
    const events = await Array.fromAsync(stream);
    expect(events.map((event) => event.sequence_number)).toEqual(events.map((_, index) => index));
    const call = [
      "output_item.added",
      "function_call_arguments.delta",
      "function_call_arguments.done",
      "output_item.done",
    ];
    const text = [
      "output_item.added",
      "content_part.added",
      "output_text.delta",
      "output_text.done",
      "content_part.done",
      "output_item.done",
    ];
    const types = events
      .map(({ type }) => type.replace("response.", ""))
      .filter((type, at, all) => type !== all[at - 1]);
    expect(types).toEqual(["created", "in_progress", ...text, ...call, ...call, "completed"]);
    const response = await stream.finalResponse();
    const done = events.flatMap((event) => (event.type === "response.output_item.done" ? event.item : []));
    expect(response.output).toMatchObject(done);
    expect((await openai.responses.retrieve(response.id)).output).toEqual(done);
  });

  test("previous_response_id goes on in one session, and branches from any earlier point", async () => {
    const name = recites();
    const first = await create(`${name} a`, { instructions: "Only once." }).withResponse();
    const second = await create(`${name} b`, after(first.data)).withResponse();
    expect(second.data.output_text).toBe("a,a,b");
    expect(second.response.headers.get("x-session-key")).toBe(first.response.headers.get("x-session-key"));
    expect(requestsOf(name)[1]!.system).not.toContain("Only once.");
    expect((await create(`${name} c`, after(first.data))).output_text).toBe("a,a,c");
    const racing = await Promise.all(["d", "e", "f"].map((each) => create(`${name} ${each}`, after(second.data))));
    expect(racing.map((each) => each.output_text)).toEqual(["d", "e", "f"].map((each) => `a,a,b,a,a,b,${each}`));
  });

  test("a repeat under an idempotency key is the same response, though it would now branch", async () => {
    const name = recites();
    const first = await create(`${name} a`);
    const once = openai.withOptions({ defaultHeaders: { "Idempotency-Key": name } });
    const second = await create(`${name} b`, after(first), once);
    expect(await create(`${name} b`, after(first), once)).toMatchObject({ id: second.id, output_text: "a,a,b" });
    expect(requestsOf(name)).toHaveLength(2);
  });

  test("results alone go on from a previous response, and other results branch from it", async () => {
    const first = await create(forecasts(), { tools });
    await expect(create("never mind", after(first))).rejects.toThrow(/400.*has no result/);
    const second = await create(outputsFor(first), { tools, ...after(first) });
    expect((await create(outputsFor(second), { tools, ...after(second) })).output_text).toBe(FORECAST);
    const branch = await create(outputsFor(second, "hail in"), { tools, ...after(second) });
    expect(branch.output_text).toBe(FORECAST.replace("sun in Lima", "hail in Lima"));
  });

  test("a response that is hidden, reset or not stored answers as a missing one does", async () => {
    const name = recites();
    const [hidden, unstored, reset] = await Promise.all([
      create(name),
      create(name, { store: false }),
      create(name).withResponse(),
    ]);
    await gateway.client.api.sessions.reset.mutate({ sessionKey: reset.response.headers.get("x-session-key")! });
    const stranger = openai.withOptions({ apiKey: (await issue(gateway, { agents: ["other"] })).key });
    const forged = { id: hidden.id.replace(/_0$/, "_99") };
    for (const [response, client] of [
      [hidden, stranger],
      [unstored, openai],
      [reset.data, openai],
      [forged, openai],
    ] as const) {
      await expect(create(name, after(response), client)).rejects.toMatchObject({
        status: 400,
        code: "previous_response_not_found",
      });
      await expect(client.responses.retrieve(response.id)).rejects.toMatchObject({ status: 404 });
    }
    const reference = { type: "item_reference", id: hidden.output[0]!.id };
    await expect(create([reference, user(name)], {}, stranger)).rejects.toMatchObject({ status: 404 });
  });

  test("with store: false, tools still work from the history", async () => {
    const input = [user(callsOnce())];
    const first = await create(input, { tools, store: false });
    expect((await create([...input, ...first.output, ...outputsFor(first)], { tools, store: false })).output_text).toBe(
      "sun in Oslo",
    );
  });

  test("the AI SDK's previousResponseId, tools and output work together, across a killed gateway", async () => {
    const { name } = add(({ messages, lastToolResult }) => {
      if (messages.length === 1) return "Ready.";
      return lastToolResult ? JSON.stringify({ approve: true, reason: lastToolResult }) : { calls: weatherIn("Oslo") };
    });
    const getWeather = tool({
      inputSchema: city,
      execute: async () => (await gateway.kill(), await gateway.restart(), "sun"),
    });
    const { output, steps } = await generateText({
      model: provider("muster"),
      prompt: name,
      providerOptions: { openai: { previousResponseId: (await create(name)).id } },
      tools: { getWeather },
      output: Output.object({ schema: verdict }),
      stopWhen: stepCountIs(3),
    });
    expect(output).toEqual({ approve: true, reason: "sun" });
    expect(new Set(steps.map(({ response }) => response.headers?.["x-task-id"])).size).toBe(1);
  });

  test("text.format is held to", async () => {
    const text = { format: zodTextFormat(verdict, "verdict") };
    expect((await openai.responses.parse({ model: "muster", input: reviews(), text })).output_parsed).toEqual({
      approve: true,
      reason: "fine",
    });
  });

  test("a compacted conversation stands in for the whole", async () => {
    const input = [
      { role: "system", content: "Speak Latin." } as const,
      user("We met."),
      { role: "assistant", content: "Yes." } as const,
    ];
    const compacted = await openai.responses.compact({ model: "muster", input });
    expect(compacted).toMatchObject({ object: "response.compaction", usage: { input_tokens: 100 } });
    expect(JSON.stringify(compacted)).not.toContain("They met");
    const { name } = add(({ system, messages }) => `${system.includes("Speak Latin.")} ${messages[0]!.text}`);
    expect((await create([...compacted.output, user(name)])).output_text).toMatch(/^true .*\nThey met\./);
    await expect(create([{ type: "compaction", encrypted_content: "v1.a.b.c" }, user(name)])).rejects.toThrow(
      /400.*altered/,
    );
    expect((await gateway.fetch("/v1/responses/compact", { body: { input: "x" } })).status).toBe(400);
  });
});
