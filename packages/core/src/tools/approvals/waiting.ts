import { listQuestionsInput, type Waiting } from "@muster/protocol";
import type { Ctx } from "../../kernel/context.ts";
import { listQuestions } from "../../runs/answer-question.ts";
import { listApprovals } from "./list.ts";

const MOST = 200;

/** The approvals that the caller can allow, and the questions that are put to them. Newest first. */
export async function listWaiting(ctx: Ctx): Promise<Waiting> {
  const pending = { status: "pending", limit: MOST } as const;
  const approvals = await listApprovals(ctx, pending);
  const questions = await listQuestions(ctx, listQuestionsInput.parse({ ...pending, yours: true }));
  return { approvals: approvals.items.filter(({ you }) => you.cannotAllow === null), questions: questions.items };
}
