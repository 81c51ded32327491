import * as z from "zod";
import { callerToolSchema, MAX_CALLER_TOOLS } from "./caller-tools.ts";
import { agentIdSchema, idempotencyKeySchema } from "./common.ts";
import { gitSourceSchema, inputFilesSchema } from "./files.ts";
import { sendInput } from "./sessions.ts";
import { budgetSchema, metadataSchema } from "./tasks.ts";

/** Strict, because a misspelt deadline, budget or schema would otherwise be a limit that does not hold. */
export const startTaskInput = z.strictObject({
  /** What to do. It is never read as a chat command. */
  message: sendInput.shape.message,
  /** Default: the key's only agent, or the default one. */
  agentId: agentIdSchema.optional(),
  images: sendInput.shape.images,
  files: inputFilesSchema.optional().describe("Put in the task's folder, over the checkout if there is one"),
  git: gitSourceSchema.optional().describe("Checked out in the task's folder"),
  instructions: z.string().min(1).optional().describe("Added to the system prompt"),
  model: sendInput.shape.model.describe("In place of the agent's own"),
  /**
   * A JSON Schema, of draft 2020-12 or 7 and up to 100,000 characters, that `output` will satisfy. A `$ref` must point
   * into the schema itself.
   */
  outputSchema: z.record(z.string(), z.unknown()).optional().describe("A JSON Schema that `output` will satisfy"),
  tools: z.array(callerToolSchema).max(MAX_CALLER_TOOLS).optional().describe("They run in the caller's process"),
  interactive: z.boolean().optional().describe("Somebody will answer its questions, so the model gets ask_user"),
  /** A deadline for all of its work, counted from now. It runs while the task is queued or waiting, too. */
  timeoutSeconds: z
    .number()
    .positive()
    .max(2_592_000)
    .optional()
    .describe("A deadline for all of its work, counted from now"),
  /** For the task and all the work beneath it. The config's budgets still apply. */
  budget: budgetSchema.optional(),
  /**
   * Up to 32 labels to filter by. A name is up to 64 letters, digits or `_ . : / -`, and a text up to 512 characters.
   * The model does not see them, and sub-agents do not inherit them.
   */
  metadata: metadataSchema.optional(),
  callbackUrl: z
    .url({ protocol: /^https?$/, error: "a callback is an http:// or https:// URL" })
    .max(2000)
    .optional()
    .describe("Gets a signed POST when the task ends, however it ends"),
  /** A repeat gets the first task. Another request under the same key gets `conflict`. */
  idempotencyKey: idempotencyKeySchema.optional(),
});
export type StartTaskInput = z.output<typeof startTaskInput>;

export interface Started {
  taskId: string;
  sessionKey: string;
}
