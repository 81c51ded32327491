// What chat completions and responses have in common: how a request names its agent and session, and what it may set.
import { type Ctx, fingerprint, type KeyActor, type Turn } from "@muster/core";
import {
  type AssistantMessage,
  callerToolSchema,
  type ContentBlock,
  type ImageBlock,
  type Message,
  metadataSchema,
  MusterError,
  textContent,
  textOf,
  THINKING_LEVELS,
  type ToolCall,
} from "@muster/protocol";
import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { toDotPath } from "zod/v4/core";
import { scopeOf } from "../rest/headers.ts";

export const MAX_MESSAGES = 2000;

export const imageUrl = z
  .string()
  .regex(
    /^data:image\/(?:png|jpeg|gif|webp);base64,[A-Za-z0-9+/]+=*$/,
    "send a PNG, JPEG, GIF or WebP image as a base64 data: URL",
  );

export function imageAt(url: string): ImageBlock {
  return {
    type: "image",
    mimeType: url.slice("data:".length, url.indexOf(";")),
    data: url.slice(url.indexOf(",") + 1),
  };
}

export function unusedDetail(images: { detail?: string | null }[]): string[] {
  return images.some(({ detail }) => (detail ?? "auto") !== "auto") ? ["an image's detail"] : [];
}

export const ONLY_TEXT_AND_IMAGES = "only text and images are taken. To give an agent files, use POST /v1/tasks";
export const ONLY_FUNCTIONS = "only function tools are taken. The agent has its own as well";

/** A plain union would say only "Invalid input" of a list with one bad item. */
export function textOr<Item extends z.ZodType>(item: Item, max = 1000): z.ZodType<string | z.output<Item>[]> {
  return z.union([z.string(), z.array(item).max(max)], {
    error({ errors }) {
      const [issue] = errors[1] ?? [];
      return issue?.path.length
        ? `${toDotPath(issue.path)}: ${issue.message}`
        : `give a text or a list of up to ${max}`;
    },
  });
}

const jsonSchema = z.record(z.string(), z.unknown());

export const functionFields = {
  name: callerToolSchema.shape.name,
  description: z.string().nullish(),
  parameters: jsonSchema.nullish(),
  strict: z.boolean().nullish(),
};
export const schemaFormatFields = {
  name: z.string().nullish(),
  description: z.string().nullish(),
  schema: jsonSchema.nullish(),
  strict: z.boolean().nullish(),
};
export const toolMode = z.enum(["auto", "none", "required"]);
export const effort = z.enum(["none", ...THINKING_LEVELS]);
const penalty = z.number().min(-2).max(2).nullish();

export const commonFields = {
  model: z.string().default("muster"),
  stream: z.boolean().nullish(),
  user: z.string().nullish(),
  temperature: z.number().min(0).max(2).nullish(),
  top_p: z.number().min(0).max(1).nullish(),
  presence_penalty: penalty,
  frequency_penalty: penalty,
  parallel_tool_calls: z.boolean().nullish(),
  top_logprobs: z.literal(0, "the gateway gives no log probabilities").nullish(),
  metadata: z.record(z.string(), z.unknown()).nullish(),
};
type Common = z.output<z.ZodObject<typeof commonFields>>;

/** A message in either format. System and developer messages have the role `system`. */
export type Said = Message | { role: "system"; content: ContentBlock[] };

/** What each format says in its own way. */
export interface Translated {
  said: Said[];
  previous?: Turn["previous"];
  tools: z.output<z.ZodObject<typeof functionFields>>[];
  /** `only` narrows `tools` to these names. */
  choice: { mode: z.output<typeof toolMode>; only?: string[] };
  format?: ({ type: "text" | "json_object" | "json_schema" } & z.output<z.ZodObject<typeof schemaFormatFields>>) | null;
  effort?: z.output<typeof effort> | null;
  maxTokens?: number | null;
  stop?: string[];
  seed?: number | null;
}

export function spoken(role: "system" | "developer" | "user" | "assistant", blocks: ContentBlock[]): Said {
  const content = blocks.filter((block) => block.type !== "text" || block.text.trim());
  if (role !== "user" && content.some(({ type }) => type === "image"))
    throw new MusterError("invalid_request", `A message with the role ${role} cannot hold an image.`);
  if (role === "assistant") return { role, content: content as AssistantMessage["content"], stopReason: "stop" };
  return { role: role === "user" ? role : "system", content };
}

export function called(id: string, name: string, written: string): Said {
  let args: unknown;
  try {
    args = JSON.parse(written || "{}");
  } catch {
    // Another model may have written it, earlier in the same chat.
  }
  const isObject = typeof args === "object" && args !== null && !Array.isArray(args);
  const call = { type: "toolCall", id, name, arguments: isObject ? args : { arguments: written } } as ToolCall;
  return { role: "assistant", content: [call], stopReason: "toolUse" };
}

export function resulted(toolCallId: string, content: ContentBlock[]): Said {
  return { role: "toolResult", toolCallId, toolName: "", content, isError: false };
}

/** Without the system's and the empty ones, and with each run of the assistant's made one. */
export function conversationIn(said: Said[]): Message[] {
  const messages: Message[] = [];
  for (const each of said) {
    if (each.role === "system" || (each.content.length === 0 && each.role !== "toolResult")) continue;
    const last = messages.at(-1);
    if (each.role !== "assistant" || last?.role !== "assistant") messages.push(each);
    else {
      last.content.push(...each.content);
      if (each.stopReason === "toolUse") last.stopReason = "toolUse";
    }
  }
  return messages;
}

/** These routes take a large body for the sake of photos alone. */
export function checkTextSize({ ctx, headers, body }: FastifyRequest, said: Said[]): void {
  const limit = ctx.app.config.current.limits.requestBytes;
  const bytes = Number(headers["content-length"] ?? Buffer.byteLength(JSON.stringify(body)));
  if (bytes <= limit) return;
  const images = said.flatMap(({ content }) => content.flatMap((block) => ("data" in block ? block.data.length : [])));
  // Some encoders escape each slash, which is one character of base64 in 64.
  if (images.reduce((rest, length) => rest - length * 1.02, bytes) <= limit) return;
  const rule = "limits.requestBytes";
  throw new MusterError("too_large", `Apart from its images, the request is over ${limit} bytes (${rule}).`, { rule });
}

export function agentOfModel(model: string): string | undefined {
  const match = /^(?:muster|openclaw)(?:[/:](.+))?$|^agent:(.+)$/i.exec(model);
  if (!match) {
    const message = 'model: use "muster" or "muster/<agent>". GET /v1/models lists them.';
    throw new MusterError("invalid_request", message, { code: "model_not_found" });
  }
  const agentId = match[1] ?? match[2];
  return agentId === "default" ? undefined : agentId;
}

/** To OpenAI `user` is a person, who has many chats. To OpenClaw, whose spellings these are, it is one chat. */
function userSession({ actor }: Ctx<KeyActor>, { model, user }: Common): string | undefined {
  return user && !/^muster/i.test(model) ? `openai:${fingerprint([actor.grant.id, user]).slice(0, 32)}` : undefined;
}

export function toTurn(request: FastifyRequest, body: Common, given: Translated): Turn {
  const { ctx } = request;
  const { said, previous, format, choice } = given;
  checkTextSize(request, said);
  const { agentId, sessionKey, idempotencyKey } = scopeOf(request, { agentId: agentOfModel(body.model) });
  const tools = chosenTools(given);
  const system = said.flatMap(({ role, content }) => (role === "system" ? content : []));
  if (format?.description) system.push(...textContent(`The form of the answer: ${format.description}`));
  const sampling = {
    temperature: body.temperature ?? undefined,
    top_p: body.top_p ?? undefined,
    // Clients send a zero to mean none, and some providers refuse even that.
    presence_penalty: body.presence_penalty || undefined,
    frequency_penalty: body.frequency_penalty || undefined,
    max_tokens: given.maxTokens ?? undefined,
    stop: given.stop?.length ? given.stop : undefined,
    seed: given.seed ?? undefined,
  };
  return {
    agentId,
    session: sessionKey ?? userSession(ctx, body),
    previous,
    messages: conversationIn(said),
    // Proxies put structures of their own in it, which are no reason to refuse the request.
    metadata: body.metadata ? metadataSchema.safeParse(body.metadata).data : undefined,
    idempotencyKey,
    settings: {
      instructions: textOf(system),
      outputSchema: format && format.type !== "text" ? (format.schema ?? { type: "object" }) : undefined,
      tools: tools.length > 0 ? tools : undefined,
      mustCall: choice.mode === "required" || undefined,
      oneCallAtOnce: body.parallel_tool_calls === false || undefined,
      sampling: Object.values(sampling).some((value) => value !== undefined) ? sampling : undefined,
      thinking: given.effort === "none" ? "off" : (given.effort ?? undefined),
    },
  };
}

function chosenTools({ tools, choice: { mode, only } }: Translated): NonNullable<Turn["settings"]["tools"]> {
  const unknown = only?.find((name) => !tools.some((tool) => tool.name === name));
  if (unknown !== undefined) throw new MusterError("invalid_request", `tool_choice: "${unknown}" is not in tools.`);
  const chosen = mode === "none" ? [] : tools.filter(({ name }) => only?.includes(name) ?? true);
  if (mode === "required" && chosen.length === 0)
    throw new MusterError("invalid_request", "tool_choice: a call is required, and there is no tool to call.");
  return chosen.map(({ name, description, parameters }) => ({
    name,
    description: description ?? undefined,
    parameters: parameters ?? undefined,
  }));
}

/** Names the fields that were given and have no effect: those that `schema` lacks, and `also`. */
export function ignoredIn(
  request: FastifyRequest,
  schema: z.ZodObject,
  turn: Pick<Turn, "session" | "metadata">,
  also: string[] = [],
): string[] {
  const body = request.body as Record<string, unknown>;
  const names = Object.keys(body).filter((name) => !Object.hasOwn(schema.shape, name) && body[name] !== null);
  const all = [...names, ...also];
  if (body.user && !turn.session) all.push("user");
  if (body.metadata && !turn.metadata) all.push("metadata");
  const shown = [...new Set(all)].slice(0, 20).map((name) => name.slice(0, 64));
  return all.length > 0 ? [`These fields of the request have no effect here: ${shown.join(", ")}.`] : [];
}
