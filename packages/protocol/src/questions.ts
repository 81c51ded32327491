import * as z from "zod";
import type { ListedApproval } from "./approvals.ts";
import { idSchema, pageInput, sessionKeySchema } from "./common.ts";

export const QUESTION_STATUSES = ["pending", "answered", "skipped", "expired", "cancelled"] as const;
export type QuestionStatus = (typeof QUESTION_STATUSES)[number];

export interface QuestionItem {
  /** The key of its answer. */
  id: string;
  /** Up to 12 characters. */
  header: string;
  question: string;
  options: { label: string; description?: string | undefined }[];
  multiSelect?: boolean | undefined;
}

/** By each item's `id`: the labels that were chosen, or the person's own words. */
export type Answers = Record<string, string[]>;

/** One call of `ask_user`. */
export interface Question {
  id: string;
  status: QuestionStatus;
  agentId: string;
  sessionKey: string;
  taskId: string;
  /** The session that the asker wrote to. It differs from `sessionKey` if a child asks. */
  rootSessionKey: string;
  /** The principal for whom the work is done, and who is asked. */
  asker: string | null;
  askerName: string | null;
  /** It is put to whoever reads this. */
  yours: boolean;
  questions: QuestionItem[];
  /** A chat answers one item at a time, so a pending question may have some. */
  answers: Answers;
  answeredBy: string | null;
  createdAt: string;
  expiresAt: string;
  closedAt: string | null;
}

/** What waits for one person. */
export interface Waiting {
  approvals: ListedApproval[];
  questions: Question[];
}

/** What a button in a chat says, and the command that pressing it sends. Telegram takes 64 bytes of the latter. */
export interface ChatButton {
  label: string;
  command: string;
}

export const listQuestionsInput = z.object({
  status: z.enum(QUESTION_STATUSES).optional(),
  sessionKey: sessionKeySchema.optional().describe("Asked in this session, or by work that began there"),
  taskId: idSchema.optional().describe("Asked by this task, or in the tree of which it is the root"),
  yours: z.boolean().optional().describe("Only those that are put to the caller"),
  timeoutSeconds: z.number().min(0).max(3600).default(0).describe("How long to wait for one, if there is none"),
  ...pageInput,
});
export type ListQuestionsInput = z.output<typeof listQuestionsInput>;

export const MAX_ANSWER_CHARS = 10_000;

export const answerQuestionInput = z.strictObject({
  id: idSchema,
  answers: z
    .record(z.string(), z.array(z.string().trim().min(1).max(MAX_ANSWER_CHARS)).min(1).max(5))
    .nullable()
    .describe("By each question's id. Null declines to answer"),
});
export type AnswerQuestionInput = z.output<typeof answerQuestionInput>;
