// The caller's side of its tools. A result enters the transcript in the commit that accepts it, under the task's lock, so
// it is used once, and no restart can lose it.
import {
  type AnswerCallInput,
  isFinal,
  type ListCallsInput,
  MusterError,
  type OpenCalls,
  textContent,
  type ToolResult,
} from "@muster/protocol";
import { authorizeKey } from "../../access/authorize.ts";
import { type App, type Ctx, SYSTEM } from "../../kernel/context.ts";
import type { JobPayloads } from "../../kernel/jobs.ts";
import { json, q } from "../../kernel/sql.ts";
import type { Tx } from "../../kernel/transaction.ts";
import { Wakeup } from "../../kernel/wakeup.ts";
import { resumeRun } from "../../runs/enqueue.ts";
import { stopTree } from "../../runs/finish.ts";
import { answerCall } from "../../runs/open-calls.ts";
import { lockSession } from "../../sessions/journal.ts";
import { unansweredCalls, unpackId } from "../../tasks/caller-calls.ts";
import { requireTask } from "../../tasks/read.ts";
import { lockTask, readInput, type TaskRow } from "../../tasks/records.ts";
import { maskAndBound } from "../call.ts";

export type CallerAnswer = Pick<ToolResult, "content" | "isError">;

/** Not even an admin's key: a result steers the run with the rights of whoever started it. */
async function requireOwnTask(ctx: Ctx, id: string): Promise<TaskRow> {
  authorizeKey(ctx, "start");
  const task = await requireTask(ctx, id);
  if (task.keyId === ctx.actor.grant.id) return task;
  throw new MusterError("forbidden", "Only the key that started a task has its calls.", { rule: "task.keyId" });
}

/** The calls that wait for a result, as soon as there are any, the task has ended, or the time is up. */
export async function listCalls(
  ctx: Ctx,
  { id, timeoutSeconds }: ListCallsInput,
  signal?: AbortSignal,
): Promise<OpenCalls> {
  const timeIsUp = AbortSignal.timeout(Math.ceil(timeoutSeconds * 1000));
  using wakeup = new Wakeup(signal ? AbortSignal.any([signal, timeIsUp]) : timeIsUp);
  using _changes = ctx.app.bus.on("task", id, wakeup.notify);
  using _resyncs = ctx.app.bus.on("resync", null, wakeup.notify);
  for (;;) {
    const task = await requireOwnTask(ctx, id);
    const calls = task.parked?.on === "caller" ? await unansweredCalls(ctx.app.db, task) : [];
    const ended = isFinal(task.status);
    if (calls.length > 0 || ended || timeIsUp.aborted || signal?.aborted) return { calls, ended };
    await wakeup.next();
  }
}

/** Safe to repeat. `used` is false if the call already had a result, or its task has ended. */
export async function answerCallerCall(ctx: Ctx, input: AnswerCallInput): Promise<{ used: boolean }> {
  const { id, callId, result, images = [], isError } = input;
  const { sessionKey } = await requireOwnTask(ctx, id);
  const call = unpackId("call", callId);
  const text = typeof result === "string" ? result : (JSON.stringify(result) ?? "");
  const content = [...textContent(text), ...images.map((image) => ({ type: "image", ...image }) as const)];
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    const number = call?.taskId === id ? call.number : -1;
    const [, task, [row]] = await Promise.all([
      lockSession(tx, sessionKey),
      lockTask(tx, id),
      tx.query(q.selectFrom("callerCalls").select("answer").where("taskId", "=", id).where("number", "=", number)),
    ]);
    if (!row) throw new MusterError("not_found", `Task ${id} has handed out no call "${callId}".`);
    if (row.answer || number < task.answeredCalls || task.parked?.on !== "caller") return { used: false };
    const answered = await takeAnswers(ctx.app, tx, task, new Map([[number, { content, isError }]]));
    if (answered.answeredCalls === task.parked.until) await resumeRun(tx, answered);
    return { used: true };
  });
}

/**
 * Takes results by their calls' numbers, and returns the task as it then is, still parked. The transcript has results in
 * the order of their calls, so one that comes early waits in its call's row.
 */
export async function takeAnswers(
  app: App,
  tx: Tx,
  parked: TaskRow,
  given: Map<number, CallerAnswer>,
): Promise<TaskRow> {
  const answers = new Map([...given].map(([number, answer]) => [number, bounded(app, answer)]));
  const rows = await tx.query(
    q
      .selectFrom("callerCalls")
      .select(["number", "answer"])
      .where("taskId", "=", parked.id)
      .where("number", ">=", parked.answeredCalls)
      .orderBy("number"),
  );
  let task = parked;
  for (const { number, answer: early } of rows) {
    const answer = early ?? answers.get(number);
    if (answer && number === task.answeredCalls) {
      const { content, isError = false } = answer;
      answerCall(app, tx, task, { content, isError, outcome: isError ? "error" : "ok" });
      task = await lockTask(tx, task.id);
    } else if (answer && !early) {
      const row = q.updateTable("callerCalls").where("taskId", "=", task.id).where("number", "=", number);
      tx.write(row.set({ answer: json(answer) }));
    }
  }
  return task;
}

function bounded(app: App, { content, isError }: CallerAnswer): CallerAnswer {
  return { content: maskAndBound(app, { outside: true }, { content, details: null }).content, isError };
}

/** The model is not asked what to do without the result, since nobody is left to hear its answer. */
export async function stopAwaitingCaller(
  app: App,
  { lease, ...ref }: JobPayloads["stopAwaitingCaller"],
): Promise<void> {
  await app.db.transaction(SYSTEM, async (tx) => {
    const [, task] = await Promise.all([lockSession(tx, ref.sessionKey), lockTask(tx, ref.taskId)]);
    if (task.lease !== lease) return;
    // A chat client often wants only the call, and that is no failure.
    const status = (await readInput(tx, task.id))?.step ? "cancelled" : "timed_out";
    const error = `Its caller sent no result for a tool call in ${app.config.current.limits.callerSeconds} s (limits.callerSeconds).`;
    await stopTree(app, tx, ref, { status, error }, false);
  });
}
