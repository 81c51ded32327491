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

interface Part {
  text?: string;
  thoughtSignature?: string;
  inlineData?: { mimeType: string; data: string };
  functionCall?: { name: string };
  functionResponse?: { name: string; parts?: Part[] };
}

export interface GeminiBody {
  contents: { role: string; parts: Part[] }[];
  tools?: { functionDeclarations: { name: string; parametersJsonSchema?: Schema }[] }[];
  generationConfig?: { maxOutputTokens?: number; thinkingConfig?: { thinkingLevel?: string; thinkingBudget?: number } };
}

const IMAGE_TYPES = ["image/png", "image/jpeg", "image/webp", "image/heic", "image/heif"];
/** Thought signatures, FAQ: what stands in for the signature of a call that Gemini did not make. */
const STAND_INS = ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"].flatMap((text) => [
  text,
  btoa(text),
]);

function refuse(message: string): never {
  throw new Refusal(400, message, { error: { code: 400, message, status: "INVALID_ARGUMENT" } });
}

export async function checkGemini(call: Call<GeminiBody>, model: string): Promise<void> {
  const { contents, tools = [], generationConfig: { maxOutputTokens = 1, thinkingConfig = {} } = {} } = call.body;
  const { window = 1_048_576, maxTokens = 65_536 } = call.limits ?? {};
  const isThree = !/^gemini-[12]/.test(model);
  // Image understanding: a request with inline data is at most 20 MB.
  if (bytesOf(call) > 20 * MB) refuse(`Request payload size exceeds the limit: ${20 * MB} bytes.`);
  // Models: the output token limit.
  if (maxOutputTokens < 1 || maxOutputTokens > maxTokens)
    refuse(
      `Unable to submit request because it has a maxOutputTokens value of ${maxOutputTokens} but the supported range is from 1 (inclusive) to ${maxTokens + 1} (exclusive).`,
    );

  // Thinking: a level or a budget, levels from Gemini 3 on, and a Pro model always thinks.
  const { thinkingLevel: level, thinkingBudget: budget } = thinkingConfig;
  if (level && budget !== undefined) refuse("You can only set only one of thinking budget and thinking level.");
  if (level && !isThree) refuse("Thinking level is not supported for this model.");
  if (level === "MINIMAL" && /pro|3\.8/.test(model)) refuse("Thinking level MINIMAL is not supported for this model.");
  if (budget === 0 && model.includes("pro")) refuse("Budget 0 is invalid. This model only works in thinking mode.");

  for (const [index, tool] of tools.flatMap((each) => each.functionDeclarations).entries()) {
    const at = `* GenerateContentRequest.tools[0].function_declarations[${index}]`;
    // FunctionDeclaration reference: the name, and a schema that describes an object.
    if (!/^[a-z_][\w.:-]{0,63}$/i.test(tool.name))
      refuse(`${at}.name: Invalid function name. Must start with a letter or an underscore.`);
    const { parametersJsonSchema: schema = { type: "object" } } = tool;
    if (schema["type"] !== "object") refuse(`${at}.parameters_json_schema: schema must be of type object.`);
    eachSchema(schema, (node) => {
      if (outdatedIn(node) !== undefined) refuse(`${at}.parameters_json_schema: schema is not valid.`);
    });
  }

  checkTurns(call, isThree);
  const pictures = contents
    .flatMap(({ parts }) => parts.flatMap((part) => part.functionResponse?.parts ?? [part]))
    .flatMap(({ inlineData }) => (inlineData ? [{ at: "", ...inlineData }] : []));
  await checkGeminiImages(pictures);
  // Models: the input token limit.
  const tokens = tokensIn(call, pictures);
  if (tokens > window)
    refuse(`The input token count (${tokens}) exceeds the maximum number of tokens allowed (${window}).`);
}

function checkTurns({ body: { contents }, signature }: Call<GeminiBody>, isThree: boolean): void {
  // Thought signatures: only the current turn is checked, which began with the user's last words.
  const turnStart = contents.findLastIndex(
    ({ role, parts }) => role === "user" && parts.some((part) => !part.functionResponse),
  );
  let open = 0;
  for (const [index, { parts }] of contents.entries()) {
    const at = `* GenerateContentRequest.contents[${index}].parts`;
    // Reported, all four.
    if (parts.length === 0) refuse(`${at}: contents.parts must not be empty.`);
    if (parts.some((part) => part.text === "" && !part.thoughtSignature))
      refuse("Unable to submit request because it must have a text parameter.");
    if (parts.some(({ functionResponse }) => functionResponse?.name === ""))
      refuse(`${at}[0].function_response.name: Name cannot be empty.`);
    if (parts.filter((part) => part.functionResponse).length !== open)
      refuse(
        "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.",
      );
    const calls = parts.filter((part) => part.functionCall);
    open = calls.length;
    // Reported, both.
    if (open > 0 && contents[index - 1]?.role !== "user")
      refuse(
        "Please ensure that function call turn comes immediately after a user turn or after a function response turn.",
      );
    if (parts.some(({ thoughtSignature: given }) => given && given !== signature && !STAND_INS.includes(given)))
      refuse("Corrupted thought signature.");
    // Thought signatures: the first call of each step has one.
    if (isThree && index > turnStart && calls[0] && !calls[0].thoughtSignature)
      refuse(
        "Function call is missing a thought_signature in functionCall parts. This is required for tools to work correctly.",
      );
  }
  // Reported.
  if (contents.at(-1)?.role !== "user")
    refuse("Please ensure that multiturn requests end with a user role or a function response.");
}

/** Image understanding, "Supported image formats" and "File limit". */
export async function checkGeminiImages(pictures: Picture[]): Promise<void> {
  if (pictures.length > 3600) refuse("Unable to submit request because it has more than 3600 images.");
  for (const picture of pictures) {
    if (!IMAGE_TYPES.includes(picture.mimeType)) refuse(`Unsupported MIME type: ${picture.mimeType}`);
    // Reported.
    if (!(await decode(picture)))
      refuse("Unable to process input image. Please retry or report in the troubleshooting guide.");
  }
}
