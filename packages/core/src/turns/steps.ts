// What one request of a turn is answered with. It is read from the session's events, as it happens or at any time after.
import { type CallerCall, isFinal, MusterError, type Task, type Usage } from "@muster/protocol";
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
import { readInput, TASKS, toTask } from "../tasks/records.ts";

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

/** A step that is hidden, or from before its session's reset, answers as a missing one does. */
export async function readStep(ctx: Ctx, id: StepId): Promise<{ task: Task; end: StepEnd | null }> {
  authorize(ctx, "read");
  const { db } = ctx.app;
  const { taskId, seq } = id;
  const [row] = await db.query(
    TASKS.select("t.afterSeq").where("t.id", "=", taskId).where("t.kind", "<>", "tool").where(taskVisibleTo(ctx)),
  );
  const session = row && (await findSession(ctx, row.sessionKey, "content"));
  if (!row || !session) throw new MusterError("not_found", NO_SUCH_STEP);
  const { sessionKey } = row;
  const firstSeq = seq || row.afterSeq + 1;
  const [first] = await db.query(
    q.selectFrom("sessionEvents").select("body").where("sessionKey", "=", sessionKey).where("seq", "=", firstSeq),
  );
  const began = first?.body.type === "task" && first.body.task;
  if (!began || began.id !== taskId || began.waitingOn || isFinal(began.status) || firstSeq <= session.resetSeq)
    throw new MusterError("not_found", NO_SUCH_STEP);

  const hasEnded =
    isFinal(row.status) || row.parked?.on === "caller" || ((await readInput(db, taskId))?.step?.seq ?? 0) > seq;
  const receipt = { taskId, sessionKey, lastEventId: String(firstSeq - 1) };
  const end = hasEnded ? await endOf(followStep(ctx, receipt, new AbortController().signal)) : null;
  return { task: await viewFor(ctx, toTask(row)), end };
}

export async function readEndedStep(ctx: Ctx, id: StepId): Promise<StepEnd> {
  const { end } = await readStep(ctx, id);
  if (!end) throw new MusterError("conflict", "That response is still in progress.");
  return end;
}

/** Whether more has been said in the step's session since. */
export async function isOvertaken({ app }: Ctx, { task, endSeq }: StepEnd): Promise<boolean> {
  const since = MESSAGES.where("sessionKey", "=", task.sessionKey).where("seq", ">", endSeq);
  return (await app.db.query(since.clearSelect().select("seq").limit(1))).length > 0;
}
