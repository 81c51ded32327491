// What one request of a turn is answered with. It is read from the session's events, as it happens or at any time after.
import { type CallerCall, isFinal, MusterError, spokenOf, type Task, textOf, type Usage } from "@muster/protocol";
import { authorize, viewFor } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";
import { followReply } from "../runs/follow.ts";
import type { Receipt } from "../runs/send.ts";
import { findSession } from "../sessions/find.ts";
import { MESSAGES } from "../sessions/history.ts";
import { callsHandedAt } from "../tasks/caller-calls.ts";
import { CUT_AS_ASKED } from "../tasks/explain-failure.ts";
import { taskVisibleTo } from "../tasks/read.ts";
import { type TaskRow, TASKS, toTask } from "../tasks/records.ts";

export interface StepId {
  taskId: string;
  /** The event with which the task went on, or 0 for its first step. */
  seq: number;
}

export type StepReceipt = Receipt & StepId;

export interface StepEnd {
  type: "end";
  /** `length`: the caller's limit cut the text. `failed` stands for every other way of ending without an answer. */
  outcome: "answered" | "calls" | "length" | "failed";
  /** The last that the model said. */
  text: string;
  calls: CallerCall[];
  /** Of this step alone. */
  usage: Usage;
  task: Task;
  /** The event that ended it. */
  endSeq: number;
}

export type StepEvent = { type: "text"; text: string } | StepEnd;

/** With `checked`, only the final answer is text, since a client parses all of it as JSON. */
export async function* followStep(
  ctx: Ctx,
  receipt: Receipt,
  signal: AbortSignal,
  checked = false,
): AsyncGenerator<StepEvent> {
  for await (const event of followReply(ctx, receipt, signal)) {
    if (event.type === "text") {
      if (!checked) yield event;
      continue;
    }
    const { task, reply, usage, seq: endSeq } = event;
    const outcome = outcomeOf(task);
    const calls = outcome === "calls" ? await viewFor(ctx, await callsHandedAt(ctx.app.db, task.id, endSeq)) : [];
    const text = checked && (outcome === "calls" || outcome === "failed") ? "" : reply;
    if (checked && text) yield { type: "text", text };
    yield { type: "end", outcome, text, calls, usage, task, endSeq };
  }
}

function outcomeOf({ status, error }: Task): StepEnd["outcome"] {
  if (!isFinal(status)) return "calls";
  if (status === "succeeded") return "answered";
  return error === CUT_AS_ASKED ? "length" : "failed";
}

/** Null if the caller leaves first. */
export async function endOf(events: AsyncIterable<StepEvent>): Promise<StepEnd | null> {
  for await (const event of events) if (event.type === "end") return event;
  return null;
}

export const NO_SUCH_STEP = "There is no such response. One that was made with store: false cannot be named.";

export const NOT_COPIED = "That response is in an incognito session, which cannot be copied.";
const IN_PROGRESS = "That response is still in progress.";

interface StoredStep {
  task: TaskRow;
  incognito: boolean;
  firstSeq: number;
  /** The event with which it handed out calls, if it did. */
  handedSeq: number | undefined;
}

/** A step that is hidden, or from before its session's reset, answers as a missing one does. */
async function requireStep(ctx: Ctx, { taskId, seq }: StepId): Promise<StoredStep> {
  authorize(ctx, "read");
  const { db } = ctx.app;
  const [task] = await db.query(TASKS.select("t.afterSeq").where("t.id", "=", taskId).where(taskVisibleTo(ctx)));
  if (!task) throw new MusterError("not_found", NO_SUCH_STEP);
  const { sessionKey } = task;
  const firstSeq = seq || task.afterSeq + 1;
  const calls = q.selectFrom("callerCalls").select("seq").where("taskId", "=", taskId);
  const [session, [first], [handed]] = await Promise.all([
    findSession(ctx, sessionKey, "content"),
    db.query(
      q.selectFrom("sessionEvents").select("body").where("sessionKey", "=", sessionKey).where("seq", "=", firstSeq),
    ),
    db.query(calls.where("seq", ">", firstSeq).orderBy("number").limit(1)),
  ]);
  const began = first?.body.type === "task" && first.body.task;
  const isStep = began && began.id === taskId && !began.waitingOn && !isFinal(began.status);
  if (!session || !isStep || firstSeq <= session.resetSeq) throw new MusterError("not_found", NO_SUCH_STEP);
  return { task, incognito: session.incognito, firstSeq, handedSeq: handed?.seq };
}

export async function readStep(ctx: Ctx, id: StepId): Promise<{ task: Task; end: StepEnd | null }> {
  const { task, firstSeq, handedSeq } = await requireStep(ctx, id);
  const receipt = { taskId: task.id, sessionKey: task.sessionKey, lastEventId: String(firstSeq - 1) };
  const hasEnded = handedSeq !== undefined || isFinal(task.status);
  const end = hasEnded ? await endOf(followStep(ctx, receipt, new AbortController().signal)) : null;
  return { task: await viewFor(ctx, toTask(task)), end };
}

/** A request may name one step for each turn of a long chat, so this replays none. */
export async function textOfStep(ctx: Ctx, id: StepId): Promise<string> {
  const { task, incognito, firstSeq, handedSeq } = await requireStep(ctx, id);
  if (handedSeq === undefined && !isFinal(task.status)) throw new MusterError("conflict", IN_PROGRESS);
  if (incognito) throw new MusterError("conflict", NOT_COPIED);
  if (handedSeq === undefined) return viewFor(ctx, task.result ?? "");
  const [last] = await ctx.app.db.query(
    MESSAGES.where("sessionKey", "=", task.sessionKey)
      .where("role", "=", "assistant")
      .where((row) => row.between("seq", firstSeq, handedSeq))
      .orderBy("seq", "desc")
      .limit(1),
  );
  return viewFor(ctx, spokenOf(textOf(last?.body.message.content ?? [])));
}

export async function readEndedStep(ctx: Ctx, id: StepId): Promise<StepEnd> {
  const { end } = await readStep(ctx, id);
  if (!end) throw new MusterError("conflict", IN_PROGRESS);
  return end;
}

/** Whether more has been said in the step's session since. */
export async function isOvertaken({ app }: Ctx, { task, endSeq }: StepEnd): Promise<boolean> {
  const since = MESSAGES.where("sessionKey", "=", task.sessionKey).where("seq", ">", endSeq);
  return (await app.db.query(since.clearSelect().select("seq").limit(1))).length > 0;
}
