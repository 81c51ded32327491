import { describeIssues, type Message, textOf } from "@muster/protocol";
import { z } from "zod";
import { ProgramFault } from "../program/types.ts";

const tokens = z.int32().nonnegative().default(0);
const spending = {
  usage: z
    .object({ inputTokens: tokens, outputTokens: tokens, cacheReadTokens: tokens, cacheWriteTokens: tokens })
    .optional(),
  cost: z.number().nonnegative().optional(),
};
const call = { name: z.string().min(1), arguments: z.record(z.string(), z.unknown()).default({}) };

export const deltaSchema = z.object({ channel: z.enum(["text", "thinking"]).default("text"), text: z.string() });
export const toolCallSchema = z.object({ ...call, id: z.string().min(1).optional(), ...spending });
export const resultSchema = z.object({ text: z.string().optional(), ...spending });
export const stepSchema = z.object({
  content: z.array(
    z.discriminatedUnion("type", [
      z.looseObject({ type: z.literal("text"), text: z.string() }),
      z.looseObject({ type: z.literal("thinking"), thinking: z.string() }),
      z.looseObject({ type: z.literal("toolCall"), id: z.string().min(1), ...call }),
    ]),
  ),
  stopReason: z.enum(["stop", "length", "toolUse", "error"]).optional(),
  error: z.string().optional(),
  ...spending,
});

export function parseWire<S extends z.ZodType>(schema: S, value: unknown, what: string): z.output<S> {
  const parsed = schema.safeParse(value ?? {});
  if (!parsed.success) throw new ProgramFault(`sent an invalid ${what}: ${describeIssues(parsed.error)}`);
  return parsed.data;
}

/** For an outside program: no thinking or tool details, and content that is all text as one string. */
export function plainMessage(message: Message): object {
  const blocks = message.content.filter((block) => block.type !== "thinking");
  const content = blocks.every((block) => block.type === "text") ? textOf(blocks) : blocks;
  if (message.role === "toolResult") {
    const { role, toolCallId, toolName, isError } = message;
    return { role, toolCallId, toolName, content, isError };
  }
  return {
    role: message.role,
    content,
    ...(message.role === "user" && { origin: message.origin, author: message.author, sent: message.sent }),
  };
}
