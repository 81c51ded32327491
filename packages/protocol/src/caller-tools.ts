// Tools that run in the process of whoever started a task.
import * as z from "zod";
import { idSchema } from "./common.ts";
import { sendInput } from "./sessions.ts";

export const callerToolSchema = z.strictObject({
  name: z.string().regex(/^[\w-]{1,64}$/, "a tool's name is 1 to 64 letters, digits, - or _"),
  description: z.string().optional(),
  parameters: z.record(z.string(), z.unknown()).optional().describe("A JSON Schema of an object"),
});
export type CallerTool = z.output<typeof callerToolSchema>;

export const MAX_CALLER_TOOLS = 128;

export interface CallerCall {
  /** No other call of any task has it. */
  id: string;
  name: string;
  /** They satisfy the tool's schema. */
  arguments: Record<string, unknown>;
}

export const listCallsInput = z.strictObject({
  id: idSchema,
  timeoutSeconds: z.number().min(0).max(3600).default(0).describe("How long to wait, if no call is open"),
});
export type ListCallsInput = z.output<typeof listCallsInput>;

export interface OpenCalls {
  calls: CallerCall[];
  /** The task is final, so no more will come. */
  ended: boolean;
}

export const callAnswerSchema = z.strictObject({
  result: z.unknown().describe("A string goes to the model as it is, and any other value as JSON").optional(),
  images: sendInput.shape.images,
  isError: z.boolean().optional().describe("The tool failed, and `result` says why"),
});

export const answerCallInput = callAnswerSchema.extend({ id: idSchema, callId: idSchema });
export type AnswerCallInput = z.output<typeof answerCallInput>;
