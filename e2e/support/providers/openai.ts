import { checkClaudeImages, checkClaudeTools } from "./anthropic.ts";
import { checkGeminiImages } from "./gemini.ts";
import {
  bytesOf,
  type Call,
  decode,
  eachSchema,
  lacksItems,
  type Limits,
  MB,
  outdatedIn,
  type Picture,
  Refusal,
  refusalBy,
  type Schema,
  tokensIn,
} from "./rules.ts";

interface Tool {
  name: string;
  parameters?: Schema | undefined;
}

export interface CompletionsBody {
  model: string;
  messages: {
    role: string;
    content?: string | { type: string; text?: string; image_url?: { url: string } }[] | null;
    tool_calls?: { id: string; function: { name: string } }[];
    tool_call_id?: string;
  }[];
  tools?: { function: Tool }[];
  max_tokens?: number;
  max_completion_tokens?: number;
  reasoning_effort?: string;
}

type Parts = string | { type: string; image_url?: string }[];

export interface ResponsesBody {
  model: string;
  input: {
    type?: string;
    role?: string;
    id?: string;
    call_id?: string;
    name?: string;
    content?: Parts;
    output?: Parts;
    encrypted_content?: string;
    tools?: Tool[];
  }[];
  tools?: Tool[];
  max_output_tokens?: number;
  reasoning?: { effort?: string };
}

const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const NAME = /^[\w-]{1,64}$/;
const NOT_AT_THE_TOP = ["oneOf", "anyOf", "allOf", "enum", "not"];

function refuse(message: string, param: string | null, code: string | null = null, status = 400): never {
  throw new Refusal(status, message, { error: { message, type: "invalid_request_error", param, code } });
}

/** Models: each one's window and output. A name that is not OpenAI's has no limits unless a test gives it some. */
function limitsOf({ body: { model }, limits }: Call<{ model: string }>): Limits {
  if (model.startsWith("gpt-4o")) return { window: 128_000, maxTokens: 16_384, ...limits };
  if (model.startsWith("gpt-")) return { window: 272_000, maxTokens: 128_000, ...limits };
  return { window: Infinity, maxTokens: Infinity, ...limits };
}

/** Returns the images. */
export async function checkCompletions(call: Call<CompletionsBody>): Promise<Picture[]> {
  const { model, messages, tools = [], max_tokens: old, max_completion_tokens: asked = old ?? 1 } = call.body;
  const { window, maxTokens } = limitsOf(call);
  // Chat reference: `max_tokens` does not work with reasoning models.
  if (old !== undefined && /^gpt-[5-9]/.test(model))
    refuse(
      "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
      "max_tokens",
      "unsupported_parameter",
    );
  if (asked < 1 || asked > maxTokens)
    refuse(
      `max_tokens is too large: ${asked}. This model supports at most ${maxTokens} completion tokens, whereas you provided ${asked}.`,
      "max_tokens",
      "invalid_value",
    );
  checkEffort(model, call.body.reasoning_effort, "reasoning_effort");
  checkTools(tools.map((tool) => tool.function));

  const pictures: Picture[] = [];
  const seen = new Set<string>();
  const open = new Set<string>();
  for (const [index, { role, content, tool_calls: calls, tool_call_id: answers = "" }] of messages.entries()) {
    const at = `messages[${index}]`;
    // Function calling: each call is followed by its result.
    if (role !== "tool" && open.size > 0) break;
    if (role === "tool" && !open.delete(answers))
      refuse(
        "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with 'tool_calls'.",
        `${at}.role`,
      );
    // Chat reference: content is required unless there are calls, and only a user's may hold images.
    if (!calls?.length && (Array.isArray(content) ? content.length === 0 : typeof content !== "string"))
      refuse("Invalid value for 'content': expected a string, got null.", `${at}.content`);
    for (const { image_url: image } of Array.isArray(content) ? content : []) {
      if (image && role !== "user")
        refuse(`Invalid '${at}'. Image URLs are only allowed for messages with role 'user'.`, at);
      if (image) pictures.push(pictureAt(at, image.url));
    }
    for (const {
      id,
      function: { name },
    } of calls ?? []) {
      checkCall(`${at}.tool_calls`, id, name, 40, seen);
      open.add(id);
    }
  }
  if (open.size > 0)
    refuse(
      `An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. The following tool_call_ids did not have response messages: ${[...open].join(", ")}`,
      "messages",
    );
  await checkImages(call, pictures);
  // Conversation state, "Managing the context window".
  const tokens = tokensIn(call, pictures);
  if (tokens > window)
    refuse(
      `This model's maximum context length is ${window} tokens. However, your messages resulted in ${tokens} tokens. Please reduce the length of the messages.`,
      "messages",
      "context_length_exceeded",
    );
  return pictures;
}

export async function checkResponses(call: Call<ResponsesBody>): Promise<void> {
  const { model, input, tools = [], max_output_tokens: asked = 16 } = call.body;
  const { window, maxTokens } = limitsOf(call);
  // Responses reference: at least 16.
  if (asked < 16 || asked > maxTokens)
    refuse(
      `Invalid 'max_output_tokens': expected a value from 16 to ${maxTokens}, but got ${asked} instead.`,
      "max_output_tokens",
      "invalid_value",
    );
  checkEffort(model, call.body.reasoning?.effort, "reasoning.effort");
  checkTools([...tools, ...input.flatMap((item) => item.tools ?? [])]);

  const pictures: Picture[] = [];
  const seen = new Set<string>();
  const open = new Set<string>();
  for (const [index, item] of input.entries()) {
    const { type, id, call_id: callId = "", name = "", content = item.output } = item;
    const at = `input[${index}]`;
    if (type === "function_call") {
      checkCall(at, callId, name, 64, seen);
      open.add(callId);
    }
    // Function calling: each call has an output, and each output a call.
    if (type === "function_call_output" && !open.delete(callId))
      refuse(`No tool call found for function call output with call_id ${callId}.`, "input");
    // Reported, both.
    if (type === "reasoning" && item.encrypted_content !== call.signature)
      refuse(`The encrypted content for item ${id} could not be verified.`, null, "invalid_encrypted_content");
    const next = input[index + 1];
    if (type === "reasoning" && next?.role !== "assistant" && next?.type !== "function_call" && next?.type !== type)
      refuse(`Item '${id}' of type 'reasoning' was provided without its required following item.`, "input");
    for (const { image_url: url } of Array.isArray(content) ? content : []) if (url) pictures.push(pictureAt(at, url));
  }
  for (const id of open) refuse(`No tool output found for function call ${id}.`, "input");
  await checkImages(call, pictures);
  // Responses reference, `truncation`: by default a prompt past the window fails.
  if (tokensIn(call, pictures) > window)
    refuse(
      "Your input exceeds the context window of this model. Please adjust your input and try again.",
      "input",
      "context_length_exceeded",
    );
}

/**
 * OpenRouter may hand a request to any provider, so it is held to the rules of each for tools and images.
 * Its Errors page has the body, with the provider's own inside.
 */
export async function checkRouted(call: Call<CompletionsBody>): Promise<void> {
  const refusal = await refusalBy(checkForAnyProvider(call));
  if (!refusal) return;
  const { status: code, message, body } = refusal;
  const metadata = { provider_name: "Upstream", raw: JSON.stringify(body) };
  throw new Refusal(code, message, { error: { code, message: "Provider returned error", metadata } });
}

/** A request in the chat completions format that all of OpenAI, Anthropic and Gemini would take. */
export async function checkForAnyProvider(call: Call<CompletionsBody>): Promise<void> {
  const pictures = await checkCompletions(call);
  const { messages, tools = [] } = call.body;
  checkClaudeTools(tools.map((tool) => tool.function));
  // Anthropic's and Gemini's rules, in this format.
  if (!["user", "tool"].includes(messages.at(-1)?.role ?? ""))
    refuse("The conversation must end with a user message.", "messages");
  if (bytesOf(call) > 20 * MB) refuse("Request exceeds the maximum size", null, null, 413);
  if (pictures.length > 0) await checkClaudeImages(pictures, 100).then(() => checkGeminiImages(pictures));
}

/** Reasoning: the levels differ by model, and a model that does not reason takes none. */
function checkEffort(model: string, effort: string | undefined, param: string): void {
  if (effort === undefined) return;
  if (model.startsWith("gpt-4"))
    refuse(`Unsupported parameter: '${param}' is not supported with this model.`, param, "unsupported_parameter");
  const levels = [...(model.startsWith("gpt-6.2") ? [] : ["none", "minimal"]), "low", "medium", "high", "xhigh", "max"];
  if (!levels.includes(effort))
    refuse(`Unsupported value: '${effort}' is not supported with the '${model}' model.`, param, "unsupported_value");
}

function checkTools(tools: Tool[]): void {
  // Chat reference: at most 128 functions, and the letters and length of a name.
  if (tools.length > 128)
    refuse(
      `Invalid 'tools': array too long. Expected an array with maximum length 128, but got an array with length ${tools.length} instead.`,
      "tools",
      "array_above_max_length",
    );
  for (const [index, { name, parameters = { type: "object" } }] of tools.entries()) {
    if (!NAME.test(name)) refuseName(`tools[${index}].function.name`);
    const invalid = (why: string): never =>
      refuse(
        `Invalid schema for function '${name}': ${why}.`,
        `tools[${index}].function.parameters`,
        "invalid_function_parameters",
      );
    // Structured outputs: the root is an object, and no union. Reported: the rest, and that all hold without `strict`.
    if (parameters["type"] !== "object" || NOT_AT_THE_TOP.some((key) => key in parameters))
      invalid("schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level");
    eachSchema(parameters, (node, path) => {
      if (lacksItems(node)) invalid(`In context=('${path.join("', '")}'), array schema missing items`);
      const outdated = outdatedIn(node);
      if (outdated !== undefined) invalid(`${JSON.stringify(outdated)} is not valid under any of the given schemas`);
    });
  }
}

/** Reported: an earlier call's id and name are checked too. */
function checkCall(at: string, id: string, name: string, longest: number, seen: Set<string>): void {
  if (!id || id.length > longest)
    refuse(`Invalid '${at}.id': expected a string of 1 to ${longest} characters.`, at, "string_above_max_length");
  if (seen.has(id)) refuse(`Invalid '${at}.id': duplicate value "${id}".`, at, "invalid_value");
  if (!NAME.test(name)) refuseName(`${at}.name`);
  seen.add(id);
}

function refuseName(at: string): never {
  refuse(
    `Invalid '${at}': string does not match pattern. Expected a string that matches the pattern '^[a-zA-Z0-9_-]+$'.`,
    at,
    "invalid_value",
  );
}

function pictureAt(at: string, url: string): Picture {
  const [head = "", mimeType = ""] = /^data:([^;,]*);base64,/.exec(url) ?? [];
  return { at, mimeType, data: url.slice(head.length) };
}

/** Images and vision, "Image input requirements". */
async function checkImages(call: Call<unknown>, pictures: Picture[]): Promise<void> {
  if (bytesOf(call) > 50 * MB) refuse("Request too large.", null, null, 413);
  if (pictures.length > 1500) refuse("Exceeded maximum number of images (1500) allowed in the request.", null);
  for (const picture of pictures) {
    const image = picture.data.length * 0.75 > 20 * MB ? null : await decode(picture);
    if (!image || image.animated || !IMAGE_TYPES.includes(image.mimeType) || !picture.mimeType.startsWith("image/"))
      refuse(
        "You uploaded an unsupported image. Please make sure your image is below 20 MB in size and is of one the following formats: ['png', 'jpeg', 'gif', 'webp'].",
        null,
        "invalid_image_format",
      );
    if (Math.ceil(image.width / 32) * Math.ceil(image.height / 32) > 30_000)
      refuse("The image requires more than 30000 patches.", picture.at, "invalid_value");
  }
}
