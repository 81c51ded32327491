// A run parks on its question. The answer enters the transcript in the commit that accepts it, so no restart loses it.
import { type Answers, listOptions, type QuestionItem, readAnswer } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { writeAuditAs } from "../audit/record.ts";
import { type App, type Principal, SYSTEM } from "../kernel/context.ts";
import { addJob, type JobPayloads } from "../kernel/jobs.ts";
import { json, q, secondsFromNow, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { notifyOfTask } from "../notifications/record.ts";
import { lockedSession, lockSession } from "../sessions/journal.ts";
import { markSteered, parkTask, setSteers } from "../tasks/ledger.ts";
import { announceQuestion, closeQuestion, type Closing, type QuestionRow } from "../tasks/question-records.ts";
import { lockTask, rootOf, type TaskRow } from "../tasks/records.ts";
import { resumeRun } from "./enqueue.ts";
import { answerCall } from "./open-calls.ts";
import { postText } from "./outbox.ts";
import { maySteer } from "./steer.ts";
import { jsonResult } from "./task-report.ts";

/** A pending question, with its session and its task locked. */
export interface OpenQuestion {
  question: QuestionRow;
  task: TaskRow;
}

export const PENDING_QUESTIONS = q.selectFrom("questions").where("status", "=", sql.lit("pending")).orderBy("position");

const GO_ON = "Go on with your best judgment, and say what you assumed.";

export async function parkUntilAnswer(
  app: App,
  tx: Tx,
  task: TaskRow,
  items: QuestionItem[],
  seconds: number,
): Promise<void> {
  const [, root] = await Promise.all([parkTask(tx, task, { on: "question" }), rootOf(tx, task)]);
  const { id: taskId, agentId, sessionKey } = task;
  const [question] = await tx.query(
    q
      .insertInto("questions")
      .values({
        id: uuid(),
        status: "pending",
        agentId,
        sessionKey,
        taskId,
        rootSessionKey: root.sessionKey,
        rootTaskId: root.id,
        conversationId: root.conversationId,
        asker: task.rights.asker,
        questions: json(items),
        answers: json({}),
        expiresAt: secondsFromNow(seconds),
      })
      .returningAll(),
  );
  if (!question) throw new Error("The question was not stored");
  const { id: questionId, expiresAt } = question;
  announceQuestion(tx, task);
  addJob(tx, "expireQuestion", { questionId }, seconds);
  await putToChat(app, tx, question);
  const words = { question: items.map((item) => item.question).join("\n") };
  await notifyOfTask(app, tx, task, "question.asked", { questionId, expiresAt }, words);
}

/** The place of the first item that has no answer, or -1. */
export function nextItem({ questions, answers }: QuestionRow): number {
  return questions.findIndex(({ id }) => !Object.hasOwn(answers, id));
}

/** Marks the outbox's message that holds the next item. */
export function aboutNextItem(question: QuestionRow): string {
  return `${question.id} ${nextItem(question)}`;
}

async function putToChat(app: App, tx: Tx, question: QuestionRow): Promise<void> {
  const { id, conversationId, taskId, questions } = question;
  const at = nextItem(question);
  const item = questions[at];
  if (!conversationId || !item) return;
  const count = questions.length > 1 ? `(${at + 1} of ${questions.length}) ` : "";
  const text = [count + item.question, "", ...listOptions(item)].join("\n");
  const buttons = item.multiSelect
    ? undefined
    : item.options.map(({ label }, option) => ({ label, command: `/answer ${id} ${at} ${option}` }));
  await postText(app, tx, { conversationId, taskId, isReply: false, about: aboutNextItem(question), buttons }, text);
}

/** Null if it is no longer pending. */
export async function lockQuestion(
  tx: Tx,
  { id, sessionKey, taskId }: Pick<QuestionRow, "id" | "sessionKey" | "taskId">,
): Promise<OpenQuestion | null> {
  const [, task, [question]] = await Promise.all([
    lockSession(tx, sessionKey),
    lockTask(tx, taskId),
    tx.query(PENDING_QUESTIONS.selectAll().where("id", "=", id)),
  ]);
  return question ? { question, task } : null;
}

/** The run goes on once every item has its answer. */
export async function takeAnswers(app: App, tx: Tx, open: OpenQuestion, given: Answers, by: Principal): Promise<void> {
  const answers = { ...open.question.answers, ...app.secrets.value(given) };
  const question = { ...open.question, answers };
  if (nextItem(question) < 0) return endQuestion(app, tx, open, { status: "answered", answers, by });
  tx.write(
    q
      .updateTable("questions")
      .set({ answers: json(answers) })
      .where("id", "=", question.id),
  );
  announceQuestion(tx, question);
  await putToChat(app, tx, question);
}

/** What a person wrote answers the next item. `/skip` declines the rest. */
export function takeTyped(app: App, tx: Tx, open: OpenQuestion, typed: string, by: Principal): Promise<void> {
  const item = open.question.questions[nextItem(open.question)];
  if (!item || /^\/skip$/i.test(typed.trim())) return endQuestion(app, tx, open, { status: "skipped", by });
  return takeAnswers(app, tx, open, { [item.id]: readAnswer(item, typed) }, by);
}

/** A message that its asker sends to a session that waits for them is the answer. It ends with the run, as one that steers does. */
export async function answerByMessage(app: App, tx: Tx, message: TaskRow, typed: string, by: Principal): Promise<void> {
  const [pending] = await tx.query(
    PENDING_QUESTIONS.selectAll().where("sessionKey", "=", message.sessionKey).where("asker", "=", by.id),
  );
  const open = pending && (await lockQuestion(tx, pending));
  if (!open || !(await maySteer(tx, message.rights, open.task))) return;
  setSteers(tx, message, open.task.id);
  markSteered(tx, open.task.id);
  await takeTyped(app, tx, open, typed, by);
}

export async function endQuestion(app: App, tx: Tx, { question, task }: OpenQuestion, closing: Closing): Promise<void> {
  const { status, answers = question.answers, by } = closing;
  const given = Object.keys(answers).length > 0 && { answers: { answers } };
  const why = status === "expired" ? "Nobody answered in time." : "The user chose not to answer.";
  const result =
    status === "answered" ? { status, ...given } : { status: "no_answer", ...given, note: `${why} ${GO_ON}` };
  closeQuestion(tx, task, closing);
  answerCall(app, tx, task, { ...jsonResult(result), isError: false, outcome: "ok" });
  await resumeRun(tx, task);
  if (!by) return;
  const session = lockedSession(tx, task.sessionKey);
  writeAuditAs(app, tx, by, {
    action: "question.answer",
    target: question.id,
    session,
    taskId: task.id,
    arguments: { status },
  });
}

/** Without this, the chat's next message would be written as an answer and read as a new request. */
export async function tellChatOfEnd(
  app: App,
  tx: Tx,
  { conversationId, taskId }: QuestionRow,
  text: string,
): Promise<void> {
  if (conversationId) await postText(app, tx, { conversationId, taskId, isReply: false }, text);
}

export async function expireQuestion(app: App, { questionId }: JobPayloads["expireQuestion"]): Promise<void> {
  await app.db.transaction(SYSTEM, async (tx) => {
    const [pending] = await tx.query(PENDING_QUESTIONS.selectAll().where("id", "=", questionId));
    const open = pending && (await lockQuestion(tx, pending));
    if (!open) return;
    await endQuestion(app, tx, open, { status: "expired" });
    await tellChatOfEnd(app, tx, open.question, "The question has expired, so the work goes on without an answer.");
  });
}
