// A direct call under a task. The task is committed first, so that a repeat or a crash can never run the call twice.
import { type InvokeEvent, type InvokeOutput, isFinal, MusterError, textOf, type ToolResult } from "@muster/protocol";
import { headOf } from "@muster/sandbox";
import { v7 as uuid } from "uuid";
import { checkStillValid } from "../access/key-records.ts";
import { markRecorded } from "../access/refusals.ts";
import { rightsOf } from "../access/rights.ts";
import { recordAudit, writeAudit } from "../audit/record.ts";
import { type App, asSystem, type Ctx, type KeyActor } from "../kernel/context.ts";
import { isDatabaseAway } from "../kernel/failures.ts";
import { q } from "../kernel/sql.ts";
import { LEASE_LOST } from "../kernel/transaction.ts";
import { type Answer, callEntry } from "../runs/open-calls.ts";
import { Hold, withLease } from "../tasks/holds.ts";
import { findEarlierTask, idempotencyOf } from "../tasks/idempotency.ts";
import { type Ending, endTask, insertTask } from "../tasks/ledger.ts";
import { waitForTask } from "../tasks/read.ts";
import type { Replay, TaskRow } from "../tasks/records.ts";
import { directSite } from "./call-site.ts";
import { type AdmittedCall, type Caller, callTool, failedCall } from "./call.ts";

export type Progress = (event: Exclude<InvokeEvent, { type: "result" }>) => void;

export async function runAsTask(
  ctx: Ctx<KeyActor>,
  call: AdmittedCall,
  idempotencyKey: string | undefined,
  onProgress: Progress,
): Promise<InvokeOutput> {
  const { app } = ctx;
  const { session } = call.site;
  const { name } = call.tool;
  const args = call.request.arguments;
  const idempotency = idempotencyOf(idempotencyKey, { name, sessionKey: session.key, args });
  const taskId = uuid();
  using hold = new Hold(app, taskId);
  const task = await hold.accept(() =>
    app.db.transaction(ctx.actor, (tx) =>
      insertTask(app, tx, {
        id: taskId,
        kind: "tool",
        session,
        idempotency,
        rights: rightsOf(ctx, session.agentId),
        title: titleOf(app, call),
        work: { call: { type: "toolCall", id: taskId, name, arguments: args } },
      }),
    ),
  );
  if (!task) {
    const scope = { keyId: ctx.actor.grant.id, agentId: session.agentId };
    const earlier = idempotency && (await findEarlierTask(app.db, scope, idempotency));
    if (!earlier) throw new Error("The task was neither made nor found");
    await recordAudit(ctx, { ...callEntry(app, call.request), session, outcome: "replayed", taskId: earlier.id });
    onProgress({ type: "started", taskId: earlier.id });
    return { ...(await storedOutput(app, earlier.id)), replayed: true };
  }
  hold.take(task.lease);
  onProgress({ type: "started", taskId });
  const caller = taskCaller(ctx, call, task, { signal: hold.signal, keepsReplay: !!idempotencyKey, onProgress });
  return await hold.persist(async () => {
    const replay = await callTool(caller, call.request, call)
      // A run would be resumed. This task has a client that waits for its end.
      .catch((error: unknown) => {
        if (!isDatabaseAway(error) || hold.signal.aborted) throw error;
        return caller.store(failedCall(app, error));
      })
      .catch((error: unknown) => {
        if (error !== LEASE_LOST && !hold.signal.aborted) throw error;
      });
    return replay ? outputOf(taskId, replay) : stopped(app, hold);
  });
}

/** Waits in place, and stores the answer as the task's ending. */
function taskCaller(
  ctx: Ctx<KeyActor>,
  { request, site: { session } }: AdmittedCall,
  task: TaskRow,
  { signal, keepsReplay, onProgress }: { signal: AbortSignal; keepsReplay: boolean; onProgress: Progress },
): Caller<Replay> {
  const { app } = ctx;
  const { id: taskId, lease } = task;
  return {
    app,
    signal,
    task: { id: taskId, lease, commit: (work) => withLease(app, task, work) },
    async site() {
      await checkStillValid(app.db, ctx.actor.grant.id);
      return directSite(ctx, { sessionKey: session.key });
    },
    onOutput: (stream, text) => onProgress({ type: "output", stream, text }),
    onWaiting: ({ id: approvalId }) => onProgress({ type: "waiting", taskId, approvalId }),
    async store({ answer, failure }) {
      const replay: Replay = failure ? { error: failure.toJSON() } : { result: toResult(answer) };
      const kept = answer.printed && { result: answer.printed, partial: true };
      const ending: Ending = failure ? { status: "failed", error: failure.message, ...kept } : endingOf(answer);
      await app.db.transaction(ctx.actor, async (tx) => {
        writeAudit(ctx, tx, { ...callEntry(app, request, answer, ending.error ?? null), session, taskId });
        await endTask(app, tx, task, session.incognito, { ...ending, replay: keepsReplay ? replay : undefined });
      });
      return replay;
    },
  };
}

export function toResult({ content, details, isError }: Answer): ToolResult {
  return { content, details, ...(isError && { isError }) };
}

function titleOf(app: App, { tool, params }: AdmittedCall): string {
  // Once redacted, the parameters can be cut, so that the ledger need not read them all again for a title.
  return `${tool.name} ${tool.title?.(params) ?? headOf(JSON.stringify(app.redactor.brief(params)), 10_000)}`;
}

function endingOf({ content, details, isError }: Answer): Ending {
  const result = textOf(content);
  if (!isError) return { status: "succeeded", result };
  const { timedOut, exitCode } = (details ?? {}) as { timedOut?: boolean; exitCode?: number };
  if (timedOut) return { status: "timed_out", result, error: "The command timed out." };
  return { status: "failed", result, error: exitCode ? `Exit code ${exitCode}.` : "The tool reported an error." };
}

/** Whoever takes a task from its holder also ends it and writes its audit row. */
async function stopped(app: App, hold: Hold): Promise<InvokeOutput> {
  const { taskId, signal } = hold;
  hold[Symbol.dispose]();
  if (!signal.aborted || signal.reason === LEASE_LOST) return storedOutput(app, taskId);
  const message = "Interrupted, outcome unknown: the gateway stopped during the call.";
  throw markRecorded(new MusterError("unavailable", message, { taskId }));
}

/** Waits for a call's task to end, and gives what the call answered. */
async function storedOutput(app: App, taskId: string): Promise<InvokeOutput> {
  let task;
  do task = await waitForTask(asSystem(app), { id: taskId, timeoutSeconds: 3600 });
  while (!isFinal(task.status));
  const [row] = await app.db.query(q.selectFrom("tasks").select("replay").where("id", "=", taskId));
  const kept = task.partial ? "its output until then is that task's result" : "no result of it is kept";
  const message = `The call's task ended as ${task.status}, and ${kept}. ${task.error ?? ""}`.trim();
  return outputOf(taskId, row?.replay ?? { error: { type: "conflict", message } });
}

function outputOf(taskId: string, replay: Replay): InvokeOutput {
  if ("result" in replay) return { ok: true, result: replay.result, taskId };
  const { type, message, ...extras } = replay.error;
  throw markRecorded(new MusterError(type, message, { ...extras, taskId }));
}
