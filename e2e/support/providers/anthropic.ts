import {
  bytesOf,
  type Call,
  decode,
  eachSchema,
  MB,
  outdatedIn,
  type Picture,
  Refusal,
  type Schema,
  tokensIn,
} from "./rules.ts";

interface Block {
  type: string;
  text?: string;
  id?: string;
  name?: string;
  signature?: string;
  tool_use_id?: string;
  is_error?: boolean;
  content?: string | Block[];
  source?: { media_type: string; data: string };
}

export interface MessagesBody {
  model: string;
  max_tokens: number;
  messages: { role: string; content: string | Block[]; output_config?: { effort?: string } }[];
  tools?: { name: string; input_schema?: Schema }[];
  thinking?: { type: string; budget_tokens?: number; block_binding?: unknown };
  output_config?: { effort?: string };
}

const IMAGE_TYPES = ["image/jpeg", "image/png", "image/gif", "image/webp"];
const EFFORTS = ["low", "medium", "high", "xhigh", "max"];
/** Models overview: these have the smaller window and output, and think only on a budget. */
const UP_TO_4_5 = /-4-5/;
const ALWAYS_THINKS = /fable|(opus|sonnet)-5-\d/;

function refuse(message: string, status = 400, type = "invalid_request_error"): never {
  throw new Refusal(status, message, { type: "error", error: { type, message } });
}

export async function checkMessages(call: Call<MessagesBody>): Promise<void> {
  const { model, max_tokens: asked, tools = [] } = call.body;
  const own = UP_TO_4_5.test(model) ? { window: 200_000, maxTokens: 64_000 } : { window: 1e6, maxTokens: 128_000 };
  const { window, maxTokens } = { ...own, ...call.limits };
  // Errors, "Request size limits".
  if (bytesOf(call) > 32 * MB) refuse("Request exceeds the maximum size", 413, "request_too_large");
  // Messages reference: `max_tokens` is required, and each model has its own maximum.
  if (!(asked >= 1)) refuse("max_tokens: Field required");
  if (asked > maxTokens)
    refuse(`max_tokens: ${asked} > ${maxTokens}, which is the maximum allowed number of output tokens for ${model}`);
  checkThinking(call);
  checkClaudeTools(tools.map(({ name, input_schema }) => ({ name, parameters: input_schema })));
  const pictures = checkTurns(call);
  await checkClaudeImages(pictures, window > 200_000 ? 600 : 100);
  // Context windows: a prompt past the window is refused, not cut.
  const tokens = tokensIn(call, pictures);
  if (tokens > window) refuse(`prompt is too long: ${tokens} tokens > ${window} maximum`);
}

/** Errors, "Common validation errors", and Extended thinking. */
function checkThinking({ body, headers }: Call<MessagesBody>): void {
  const { model, thinking: { type, budget_tokens: budget = 0, block_binding: binding } = {} } = body;
  const unsupported =
    (type === "adaptive" && UP_TO_4_5.test(model)) ||
    (type === "enabled" && !/-4-[56]/.test(model)) ||
    (type === "disabled" && ALWAYS_THINKS.test(model));
  if (unsupported) refuse(`"thinking.type.${type}" is not supported for this model.`);
  if (type === "enabled" && budget < 1024)
    refuse("thinking.enabled.budget_tokens: Input should be greater than or equal to 1024");
  if (type === "enabled" && budget >= body.max_tokens)
    refuse("`max_tokens` must be greater than `thinking.budget_tokens`.");
  if (binding && !headers["anthropic-beta"]?.includes("thinking-binding-controls"))
    refuse("thinking.adaptive.block_binding: Extra inputs are not permitted");
  // Effort: the levels.
  for (const { output_config: { effort = "high" } = {} } of [body, ...body.messages])
    if (!EFFORTS.includes(effort)) refuse(`output_config.effort: Input should be one of ${EFFORTS.join(", ")}`);
}

export function checkClaudeTools(tools: { name: string; parameters?: Schema | undefined }[]): void {
  // Reported.
  if (new Set(tools.map(({ name }) => name)).size < tools.length) refuse("tools: Tool names must be unique.");
  for (const [index, { name, parameters = {} }] of tools.entries()) {
    const at = `tools.${index}.custom`;
    // Define tools: the pattern of a name, and a schema of type "object".
    if (!/^[\w-]{1,64}$/.test(name)) refuse(`${at}.name: String should match pattern '^[a-zA-Z0-9_-]{1,64}$'`);
    if (parameters["type"] !== "object") refuse(`${at}.input_schema.type: Input should be 'object'`);
    // Reported, all three.
    if (parameters["oneOf"] ?? parameters["allOf"] ?? parameters["anyOf"])
      refuse(`${at}.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`);
    if (Object.keys(parameters["properties"] ?? {}).some((key) => !/^[\w.-]{1,64}$/.test(key)))
      refuse(`${at}.input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'`);
    eachSchema(parameters, (node) => {
      if (outdatedIn(node) !== undefined)
        refuse(`${at}.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12`);
    });
  }
}

/** Returns the images. */
function checkTurns({ body, signature }: Call<MessagesBody>): Picture[] {
  const pictures: Picture[] = [];
  const seen = new Set<string>();
  const open = new Set<string>();

  function checkBlock(block: Block, at: string): void {
    const { type, id = "", source, content = [] } = block;
    // Messages reference: `text` has a least length of 1. Reported: white space does not count.
    if (type === "text" && !block.text?.trim()) refuse("messages: text content blocks must be non-empty");
    if (type === "image" && source)
      pictures.push({ at: `${at}.image.source.base64`, mimeType: source.media_type, data: source.data });
    // Preserved thinking: a signature is verified.
    if (type === "thinking" && block.signature !== signature)
      refuse(`${at}: Invalid \`signature\` in \`thinking\` block`);
    if (type === "tool_use") {
      // Messages reference: the pattern of an id, and the length of a name. Reported: ids are unique.
      if (!/^[\w-]+$/.test(id)) refuse(`${at}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'`);
      if (!/^.{1,200}$/s.test(block.name ?? "")) refuse(`${at}.tool_use.name: String should have 1 to 200 characters`);
      if (seen.has(id)) refuse(`${at}: \`tool_use\` ids must be unique`);
      seen.add(id);
      open.add(id);
    }
    if (type !== "tool_result") return;
    // Reported, both.
    if (block.is_error && content.length === 0)
      refuse(`${at}.tool_result: content cannot be empty if \`is_error\` is true`);
    for (const [index, inner] of (typeof content === "string" ? [] : content).entries()) {
      if (block.is_error && inner.type !== "text")
        refuse(`${at}.tool_result: all content must be type \`text\` if \`is_error\` is true`);
      checkBlock(inner, `${at}.tool_result.content.${index}`);
    }
  }

  for (const [index, { role, content }] of body.messages.entries()) {
    if (role === "system") continue;
    // Reported.
    if (content.length === 0) refuse(`messages.${index}: all messages must have non-empty content`);
    const blocks: Block[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
    for (const [place, block] of blocks.entries()) {
      const at = `messages.${index}.content.${place}`;
      // Handle tool calls: the results come first in the very next message.
      if (block.type === "tool_result") {
        if (!open.delete(block.tool_use_id ?? ""))
          refuse(`${at}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${block.tool_use_id}`);
      } else if (open.size > 0 && (role === "user" || place === 0)) unanswered(open);
      checkBlock(block, at);
    }
    if (role === "user" && open.size > 0) unanswered(open);
  }
  if (open.size > 0) unanswered(open);
  // Errors, "Common validation errors".
  if (body.messages.findLast(({ role }) => role !== "system")?.role !== "user" && !UP_TO_4_5.test(body.model))
    refuse("This model does not support assistant message prefill. The conversation must end with a user message.");
  return pictures;
}

function unanswered(ids: Set<string>): never {
  refuse(`\`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${[...ids].join(", ")}`);
}

/** Vision, "General limits" and the FAQ. */
export async function checkClaudeImages(pictures: Picture[], most: number): Promise<void> {
  if (pictures.length > most) refuse(`Too much media: 0 document pages + ${pictures.length} images > ${most}`);
  const [edge, which] = pictures.length > 20 ? [2000, " for many-image requests"] : [8000, ""];
  for (const picture of pictures) {
    const { at, mimeType, data } = picture;
    if (!IMAGE_TYPES.includes(mimeType))
      refuse(`${at}.media_type: Input should be 'image/jpeg', 'image/png', 'image/gif' or 'image/webp'`);
    if (data.length > 5 * MB) refuse(`${at}: image exceeds 5 MB maximum: ${data.length} bytes > ${5 * MB} bytes`);
    const image = await decode(picture);
    // Reported, both.
    if (!image) refuse("Could not process image");
    if (image.mimeType !== mimeType) refuse(`${at}.data: Image does not match the provided media type ${mimeType}`);
    if (Math.max(image.width, image.height) > edge)
      refuse(`${at}.data: At least one of the image dimensions exceed max allowed size${which}: ${edge} pixels`);
  }
}
