// A request as the Open Responses specification has it.
import { type Ctx, NO_SUCH_STEP, openSummary, type StepId, textOfStep, unpackId } from "@muster/core";
import { type ContentBlock, MAX_CALLER_TOOLS, MusterError, textContent } from "@muster/protocol";
import { z } from "zod";
import * as shared from "./request.ts";

const content = shared.textOr(
  z.discriminatedUnion(
    "type",
    [
      z.object({ type: z.enum(["input_text", "output_text"]), text: z.string() }),
      z.object({ type: z.literal("refusal"), refusal: z.string() }),
      z.object({ type: z.literal("input_image"), image_url: shared.imageUrl, detail: z.string().nullish() }),
    ],
    shared.ONLY_TEXT_AND_IMAGES,
  ),
);

const item = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("message").optional(),
    role: z.enum(["system", "developer", "user", "assistant"]),
    content,
  }),
  z.object({ type: z.literal("function_call"), call_id: z.string().min(1), name: z.string(), arguments: z.string() }),
  z.object({ type: z.literal("function_call_output"), call_id: z.string(), output: content }),
  z.object({ type: z.literal("item_reference"), id: z.string() }),
  z.object({ type: z.literal("compaction"), encrypted_content: z.string() }),
  z.object({ type: z.literal("reasoning") }),
]);

const namedTool = z.object({ type: z.literal("function"), name: z.string() });

export const compactRequest = z.object({
  model: z.string(),
  input: shared.textOr(item, shared.MAX_MESSAGES).nullish(),
  instructions: z.string().nullish(),
  previous_response_id: z.string().nullish(),
});

export const responseRequest = compactRequest.extend({
  ...shared.commonFields,
  tools: z
    .array(z.object({ type: z.literal("function", shared.ONLY_FUNCTIONS), ...shared.functionFields }))
    .max(MAX_CALLER_TOOLS)
    .nullish(),
  tool_choice: z
    .union([
      shared.toolMode,
      namedTool,
      z.object({ type: z.literal("allowed_tools"), mode: shared.toolMode.default("auto"), tools: z.array(namedTool) }),
    ])
    .nullish(),
  text: z
    .object({
      format: z
        .object({ type: z.enum(["text", "json_object", "json_schema"]), ...shared.schemaFormatFields })
        .nullish(),
      verbosity: z.string().nullish(),
    })
    .nullish(),
  reasoning: z.object({ effort: shared.effort.nullish(), summary: z.string().nullish() }).nullish(),
  max_output_tokens: z.int().positive().nullish(),
  store: z.boolean().nullish(),
  background: z.literal(false, "to start work and not wait for it, use POST /v1/tasks").nullish(),
  conversation: z.null("name a session with X-Session-Key, or use previous_response_id").optional(),
  prompt: z.null("the gateway stores no prompts").optional(),
});
export type ResponseRequest = z.output<typeof responseRequest>;

export function stepOf(prefix: "resp" | "msg", id: string): StepId {
  const unpacked = unpackId(prefix, id);
  if (!unpacked) throw new MusterError("not_found", NO_SUCH_STEP);
  return { taskId: unpacked.taskId, seq: unpacked.number };
}

export async function saidIn(
  ctx: Ctx,
  { input, instructions }: z.output<typeof compactRequest>,
): Promise<shared.Said[]> {
  const said = [shared.spoken("system", textContent(instructions ?? ""))];
  const items = typeof input === "string" ? [{ role: "user", content: input } as const] : (input ?? []);
  for (const each of items as z.output<typeof item>[]) {
    if (each.type === "function_call") said.push(shared.called(each.call_id, each.name, each.arguments));
    else if (each.type === "function_call_output") said.push(shared.resulted(each.call_id, blocksOf(each.output)));
    else if (each.type === "compaction") said.push(openSummary(ctx, each.encrypted_content));
    else if (each.type === "item_reference") said.push(await referredTo(ctx, each.id));
    else if (each.type !== "reasoning") said.push(shared.spoken(each.role, blocksOf(each.content)));
  }
  return said;
}

/** The Vercel AI SDK sends an earlier reply as its id alone. */
async function referredTo(ctx: Ctx, id: string): Promise<shared.Said> {
  try {
    return shared.spoken("assistant", textContent(await textOfStep(ctx, stepOf("msg", id))));
  } catch (error) {
    if (!(error instanceof MusterError) || error.type !== "not_found") throw error;
    throw new MusterError("not_found", `input: there is no stored message "${id.slice(0, 100)}". Send the item whole.`);
  }
}

function blocksOf(given: z.output<typeof content>): ContentBlock[] {
  if (typeof given === "string") return textContent(given);
  return given.flatMap((part): ContentBlock[] => {
    if (part.type === "input_image") return [shared.imageAt(part.image_url)];
    return textContent(part.type === "refusal" ? part.refusal : part.text);
  });
}

export function translate(body: ResponseRequest, said: shared.Said[]): shared.Translated {
  const { tool_choice: choice, previous_response_id: previous } = body;
  return {
    said,
    previous: previous ? stepOf("resp", previous) : undefined,
    tools: body.tools ?? [],
    choice: choiceOf(choice ?? "auto"),
    format: body.text?.format,
    effort: body.reasoning?.effort,
    maxTokens: body.max_output_tokens,
  };
}

function choiceOf(choice: NonNullable<ResponseRequest["tool_choice"]>): shared.Translated["choice"] {
  if (typeof choice === "string") return { mode: choice };
  if (choice.type === "function") return { mode: "required", only: [choice.name] };
  return { mode: choice.mode, only: choice.tools.map(({ name }) => name) };
}

/** The parts of known fields that have no effect. */
export function unusedIn({ text, reasoning, input }: ResponseRequest): string[] {
  const items = Array.isArray(input) ? input : [];
  const parts = items.flatMap((each) => ("content" in each && Array.isArray(each.content) ? each.content : []));
  return [
    ...(text?.verbosity ? ["text.verbosity"] : []),
    ...(reasoning?.summary ? ["reasoning.summary"] : []),
    ...(items.some(({ type }) => type === "reasoning") ? ["reasoning items"] : []),
    ...shared.unusedDetail(parts.filter((part) => part.type === "input_image")),
  ];
}
