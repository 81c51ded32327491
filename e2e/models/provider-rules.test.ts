// The mocks are what holds every other test to the providers' rules, so each rule is seen to refuse.
import { LLMock } from "@copilotkit/aimock";
import sharp from "sharp";
import { afterAll, describe, expect, test } from "vitest";
import { startHosted, startModel } from "../support/index.ts";
import { animatedGif, flat } from "../support/pictures.ts";

const hosted = await startHosted(new LLMock({ port: 0, host: "127.0.0.1" }).on({}, { content: "ok" }));
const scripted = await startModel(() => "ok", { record: false, limits: { window: 200_000, maxTokens: 8000 } });
afterAll(() => Promise.all([hosted.stop(), scripted.stop()]));

const base64 = (bytes: Buffer) => bytes.toString("base64");
const png = await flat(40, 30).png().toBuffer();
const PNG = base64(png);
const CUT = base64(png.subarray(0, -30));
const TALL = base64(await flat(10, 9000).png().toBuffer());
const LARGE = base64(await flat(10, 2001).png().toBuffer());
const HEAVY = base64(Buffer.concat([png], 4e6));
const GIF = base64(await flat(4, 4).gif().toBuffer());
const MOVING = base64(await animatedGif());
const TIFF = base64(await sharp(png).tiff().toBuffer());
const times = <T>(count: number, item: T) => Array.from({ length: count }, () => item);
const object = (properties: object) => ({ type: "object", properties });
const TUPLE = object({ pair: { type: "array", items: [{ type: "string" }] } });

/** Each case changes a request that is taken. */
function refuses(url: string, good: object, envelope: object, cases: [string, object, number?][]) {
  const post = (change: object) => fetch(url, { method: "POST", body: JSON.stringify({ ...good, ...change }) });
  test("takes a good request", async () => expect(await (await post({})).text()).toContain('"ok"'));
  test.for(cases)("refuses with %s", async ([words, change, status = 400]) => {
    const response = await post(change);
    const body = await response.json();
    expect(JSON.stringify(body)).toContain(words);
    expect({ status: response.status, body }).toMatchObject({ status, body: envelope });
  });
}

describe("Anthropic", () => {
  const user = (...content: object[]) => ({ role: "user", content });
  const hi = user({ type: "text", text: "hi" });
  const image = (data: string, type = "png") => ({
    type: "image",
    source: { type: "base64", media_type: `image/${type}`, data },
  });
  const shown = (...images: object[]) => ({ messages: [user(...images)] });
  const use = (id = "a") => ({ role: "assistant", content: [{ type: "tool_use", id, name: "t", input: {} }] });
  const result = (fields = {}) => user({ type: "tool_result", tool_use_id: "a", content: "x", ...fields });
  const tool = (schema: object, name = "t") => ({ tools: [{ name, input_schema: schema }] });
  const thought = { role: "assistant", content: [{ type: "thinking", thinking: "hm", signature: "old" }] };
  const good = {
    model: "claude-haiku-4-5",
    max_tokens: 2000,
    messages: [user(...times(20, image(LARGE))), use(), result()],
  };
  refuses(`${hosted.url}/v1/messages`, good, { type: "error", error: { message: expect.any(String) } }, [
    ["8000 pixels", shown(image(TALL))],
    ["many-image requests: 2000 pixels", shown(...times(21, image(LARGE)))],
    ["101 images > 100", shown(...times(101, image(PNG)))],
    ["Could not process image", shown(image(CUT))],
    ["does not match the provided media type", shown(image(PNG, "jpeg"))],
    ["media_type: Input should be", shown(image(TIFF, "tiff"))],
    ["exceeds 5 MB", { messages: [hi, use(), result({ content: [image(HEAVY)] })] }],
    ["request_too_large", shown(...times(7, image(HEAVY))), 413],
    ["must be non-empty", shown({ type: "text", text: " " })],
    ["non-empty content", shown()],
    ["cannot be empty if", { messages: [hi, use(), result({ content: "", is_error: true })] }],
    ["must be type `text` if", { messages: [hi, use(), result({ content: [image(PNG)], is_error: true })] }],
    ["without `tool_result`", { messages: [hi, use(), hi] }],
    ["unexpected `tool_use_id`", { messages: [result()] }],
    ["must be unique", { messages: [hi, use(), result(), use(), result()] }],
    ["tool_use.id: String should match", { messages: [hi, use("a|b")] }],
    ["name: String should match", tool(object({}), "a.b")],
    ["Input should be 'object'", tool({})],
    ["at the top level", tool({ type: "object", anyOf: [] })],
    ["Property keys", tool(object({ "filter[status]": {} }))],
    ["draft 2020-12", tool(TUPLE)],
    ["64001 > 64000", { max_tokens: 64_001 }],
    ["prompt is too long", { system: "x".repeat(900_000) }],
    ["Invalid `signature`", { messages: [hi, thought, hi] }],
    ["equal to 1024", { thinking: { type: "enabled", budget_tokens: 1000 } }],
    ["greater than `thinking", { thinking: { type: "enabled", budget_tokens: 2000 } }],
    ["thinking.type.adaptive", { thinking: { type: "adaptive" } }],
    ["thinking.type.disabled", { model: "claude-sonnet-5-6", thinking: { type: "disabled" } }],
    ["output_config.effort", { output_config: { effort: "minimal" } }],
    ["prefill", { model: "claude-sonnet-5-6", messages: [hi, { role: "assistant", content: "So" }] }],
  ]);
});

describe("Gemini", () => {
  const user = (...parts: object[]) => ({ role: "user", parts });
  const hi = user({ text: "hi" });
  const image = (data: string, type = "png") => ({ inlineData: { mimeType: `image/${type}`, data } });
  const call = (thoughtSignature?: string) => ({
    role: "model",
    parts: [{ functionCall: { name: "t", args: {} }, thoughtSignature }],
  });
  const result = user({ functionResponse: { name: "t", response: {} } });
  const tool = (schema: object, name = "t") => ({
    tools: [{ functionDeclarations: [{ name, parametersJsonSchema: schema }] }],
  });
  const thinking = (thinkingConfig: object) => ({ generationConfig: { thinkingConfig } });
  const good = { contents: [hi, call(), result, user(image(TALL)), call("skip_thought_signature_validator"), result] };
  const url = `${hosted.url}/v1beta/models/gemini-3.1-pro-preview:streamGenerateContent?alt=sse`;
  refuses(url, good, { error: { code: 400, status: "INVALID_ARGUMENT" } }, [
    ["Unsupported MIME type: image/gif", { contents: [user(image(GIF, "gif"))] }],
    ["Unable to process input image", { contents: [user(image(CUT))] }],
    ["payload size exceeds", { contents: [user(...times(4, image(HEAVY)))] }],
    ["must not be empty", { contents: [user()] }],
    ["must have a text parameter", { contents: [user({ text: "" })] }],
    ["number of function response parts", { contents: [hi, call(), hi] }],
    ["immediately after a user turn", { contents: [call(), result, hi] }],
    ["missing a thought_signature", { contents: [hi, call(), result] }],
    ["Corrupted thought signature", { contents: [hi, call("b2xk"), result] }],
    ["Invalid function name", tool(object({}), "1password")],
    ["of type object", tool({})],
    ["schema is not valid", tool(TUPLE)],
    ["maxOutputTokens", { generationConfig: { maxOutputTokens: 65_537 } }],
    ["only one of", thinking({ thinkingLevel: "LOW", thinkingBudget: 128 })],
    ["MINIMAL", thinking({ thinkingLevel: "MINIMAL" })],
    ["Budget 0", thinking({ thinkingBudget: 0 })],
    ["input token count", { contents: [user({ text: "x".repeat(4_300_000) })] }],
  ]);
});

const OPENAI_ERROR = { error: { type: "invalid_request_error" } };
const hi = { role: "user", content: "hi" };

describe("OpenAI's Responses", () => {
  const call = { type: "function_call", call_id: "a", name: "t", arguments: "{}" };
  const output = { type: "function_call_output", call_id: "a", output: "x" };
  const cut = [{ type: "input_image", image_url: `data:image/png;base64,${CUT}` }];
  refuses(`${hosted.url}/v1/responses`, { model: "gpt-6.2-sol", input: [hi, call, output] }, OPENAI_ERROR, [
    ["unsupported image", { input: [hi, call, { ...output, output: cut }] }],
    ["No tool output found", { input: [hi, call] }],
    ["No tool call found", { input: [hi, output] }],
    ["could not be verified", { input: [hi, { type: "reasoning", encrypted_content: "old" }, call, output] }],
    ["missing items", { tools: [{ name: "t", parameters: object({ list: { type: "array" } }) }] }],
    ["max_output_tokens", { max_output_tokens: 15 }],
    ["unsupported_value", { reasoning: { effort: "none" } }],
    ["context_length_exceeded", { instructions: "x".repeat(1_100_000) }],
  ]);
});

describe("chat completions", () => {
  const shown = (data: string, type = "png", count = 1) => ({
    messages: [
      {
        role: "user",
        content: times(count, { type: "image_url", image_url: { url: `data:image/${type};base64,${data}` } }),
      },
    ],
  });
  const call = (id = "a", name = "t") => ({
    role: "assistant",
    tool_calls: [{ id, type: "function", function: { name, arguments: "{}" } }],
  });
  const result = { role: "tool", tool_call_id: "a", content: "x" };
  const tool = (parameters: object, name = "t") => ({ tools: [{ type: "function", function: { name, parameters } }] });
  const good = { model: "gpt-4o", messages: [hi, call(), result] };
  const openAi: [string, object][] = [
    ["unsupported image", shown(CUT)],
    ["unsupported image", shown(MOVING, "gif")],
    ["unsupported image", shown(TIFF)],
    ["did not have response messages: a", { messages: [hi, call(), hi] }],
    ["must be a response to", { messages: [hi, result] }],
    ["duplicate value", { messages: [hi, call(), result, call(), result] }],
    ["1 to 40 characters", { messages: [hi, call("a".repeat(41))] }],
    ["does not match pattern", { messages: [hi, call("a", "multi_tool_use.parallel"), result] }],
    ["got null", { messages: [hi, { role: "assistant", content: null }, hi] }],
    ["does not match pattern", tool(object({}), "a.b")],
    ["at the top level", tool({})],
    ["at the top level", tool({ type: "object", oneOf: [] })],
    ["missing items", tool(object({ a: { anyOf: [{ type: "array" }] } }))],
    ["is not valid under", tool(TUPLE)],
    ["array too long", { tools: times(129, tool(object({})).tools[0]) }],
    ["max_tokens is too large", { max_tokens: 16_385 }],
    ["Use 'max_completion_tokens'", { model: "gpt-5", max_tokens: 100 }],
    ["reasoning_effort", { reasoning_effort: "low" }],
    ["context_length_exceeded", { messages: [{ role: "user", content: "x".repeat(900_000) }] }],
  ];
  const others: [string, object, number?][] = [
    ["8000 pixels", shown(TALL)],
    ["2000 pixels", shown(LARGE, "png", 21)],
    ["does not match the provided media type", shown(PNG, "jpeg")],
    ["Unsupported MIME type", shown(GIF, "gif")],
    ["maximum size", shown(HEAVY, "png", 4), 413],
    ["Property keys", tool(object({ "filter[status]": {} }))],
    ["must end with a user message", { messages: [hi, { role: "assistant", content: "So" }] }],
  ];
  const routed = { error: { message: "Provider returned error", metadata: { raw: expect.any(String) } } };
  describe("at OpenAI", () => refuses(`${hosted.url}/v1/chat/completions`, good, OPENAI_ERROR, openAi));
  describe("at OpenRouter", () => refuses(`${hosted.url}/api/v1/chat/completions`, good, routed, others));
  describe("at the scripted model", () =>
    refuses(`${scripted.url}/chat/completions`, good, {}, [...openAi, ...others]));
});
