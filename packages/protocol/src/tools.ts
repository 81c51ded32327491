import * as z from "zod";
import { agentIdSchema, idempotencyKeySchema, idSchema, sessionKeySchema } from "./common.ts";

export const toolInfoSchema = z.object({
  name: z.string(),
  description: z.string(),
  parameters: z.record(z.string(), z.unknown()).describe("JSON Schema"),
});
export type ToolInfo = z.infer<typeof toolInfoSchema>;

export const toolResultSchema = z.object({
  content: z.array(
    z.discriminatedUnion("type", [
      z.object({ type: z.literal("text"), text: z.string() }),
      z.object({ type: z.literal("image"), data: z.string(), mimeType: z.string() }),
    ]),
  ),
  details: z.unknown().describe("The structured result"),
  isError: z.boolean().optional().describe("True if the tool ran and reports a failure, such as a non-zero exit"),
});
export type ToolResult = z.infer<typeof toolResultSchema>;

export interface ToolDecision {
  tool: string;
  allowed: boolean;
  /** The layer that removed the tool or, if none did, the one that let it in. */
  layer: string;
  /** Where that is written, such as `agents.research.tools.deny`. */
  rule: string;
  /** The same, as a sentence. */
  reason: string;
}

const toolNameSchema = z.string().min(1).max(100);

export const toolScopeInput = z.object({
  agentId: agentIdSchema.optional(),
  sessionKey: sessionKeySchema.optional(),
});
export type ToolScopeInput = z.output<typeof toolScopeInput>;

export const explainToolsInput = toolScopeInput.extend({
  /** Every tool, if absent. */
  tool: toolNameSchema.optional(),
  /** Answer for this key in place of the caller's. For admins. */
  keyId: idSchema.optional(),
  /** Answer for a direct call, or for the model in a run that the key starts. */
  via: z.enum(["direct", "model"]).default("direct"),
});
export type ExplainToolsInput = z.output<typeof explainToolsInput>;

// Strict, because a misspelled `dryRun` must not run the call.
export const invokeInput = z.strictObject({
  ...toolScopeInput.shape,
  tool: toolNameSchema,
  parameters: z.record(z.string(), z.unknown()).default({}),
  action: z.string().optional().describe("Added to the parameters of a tool that takes one; otherwise ignored"),
  /** A repeat replays the first result. */
  idempotencyKey: idempotencyKeySchema.optional(),
  /** Checks and explains, and runs nothing. */
  dryRun: z.boolean().default(false),
});
export type InvokeInput = z.output<typeof invokeInput>;

/** A client repeats a subscription when it reconnects, so the key is required: the tool still runs once. */
export const streamToolInput = invokeInput.extend({ idempotencyKey: idempotencyKeySchema });

export const invokeOutputSchema = z.object({
  ok: z.literal(true),
  result: toolResultSchema,
  taskId: z.string().optional(),
  dryRun: z.literal(true).optional(),
  replayed: z.literal(true).optional(),
});
export type InvokeOutput = z.infer<typeof invokeOutputSchema>;

export type InvokeEvent =
  | { type: "started"; taskId: string }
  | { type: "waiting"; taskId: string; approvalId: string }
  | { type: "output"; stream: "stdout" | "stderr"; text: string }
  | ({ type: "result" } & InvokeOutput);
