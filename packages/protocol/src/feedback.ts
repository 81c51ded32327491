import * as z from "zod";
import { type Rating, RATINGS } from "./choices.ts";
import { idSchema, sessionKeySchema } from "./common.ts";
import { recordPageInput } from "./record-lists.ts";

export interface Feedback {
  taskId: string;
  rating: Rating;
  note: string | null;
  /** The name of whoever gave it. */
  by: string;
  /** The caller gave it. */
  own: boolean;
  at: string;
}

export const giveFeedbackInput = z.strictObject({
  taskId: idSchema,
  rating: z.enum(RATINGS).nullable().describe("Null takes the caller's feedback back"),
  note: z.string().trim().max(2000).optional(),
});
export type GiveFeedbackInput = z.output<typeof giveFeedbackInput>;

export const listFeedbackInput = z.strictObject({
  taskId: idSchema.optional(),
  sessionKey: sessionKeySchema.optional(),
  limit: z.int().min(1).max(1000).optional().describe("1,000 if it is not given"),
  cursor: recordPageInput.shape.cursor,
});
export type ListFeedbackInput = z.output<typeof listFeedbackInput>;
