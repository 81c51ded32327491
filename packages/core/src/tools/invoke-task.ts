import { isDeepStrictEqual } from "node:util";
import {
  type ApprovalSubject,
  type InvokeEvent,
  type InvokeInput,
  type InvokeOutput,
  isFinal,
  MusterError,
  textOf,
  type ToolResult,
} from "@muster/protocol";
import { headOf } from "@muster/sandbox";
import { v7 as uuid } from "uuid";
import { checkStillValid } from "../access/key-records.ts";
import { isRefusal, markRecorded } from "../access/refusals.ts";
import { rightsOf } from "../access/rights.ts";
import { type AuditInput, recordAudit, writeAudit } from "../audit/record.ts";
import { type App, asSystem, type Ctx, type KeyActor } from "../kernel/context.ts";
import { toPublicError } from "../kernel/failures.ts";
import { sql } from "../kernel/sql.ts";
import { LEASE_LOST } from "../kernel/transaction.ts";
import { withLease } from "../runs/lease.ts";
import { Hold } from "../tasks/holds.ts";
import { findEarlierTask, idempotencyOf } from "../tasks/idempotency.ts";
import { type Ending, endTask, insertTask } from "../tasks/ledger.ts";
import { waitForTask } from "../tasks/read.ts";
import type { Replay, TaskRow } from "../tasks/records.ts";
import { awaitVerdict, describeDenial, requestApproval } from "./approvals/request.ts";
import { directSite } from "./direct-site.ts";
import { type AdmittedCall, admitCall, executeCall } from "./execute.ts";
import type { Outcome } from "./session-tool.ts";

export type Progress = (event: Exclude<InvokeEvent, { type: "result" }>) => void;

/** Runs a direct call under a task that is committed first, so that a repeat or a crash can never run it twice. */
export async function runAsTask(
  ctx: Ctx<KeyActor>,
  call: AdmittedCall,
  input: InvokeInput,
  entry: AuditInput,
  onProgress: Progress,
): Promise<InvokeOutput> {
  const { app } = ctx;
  const { session } = call.site;
  const { name } = call.tool;
  const idempotency = idempotencyOf(input.idempotencyKey, { name, sessionKey: session.key, args: input.parameters });
  const taskId = uuid();
  using hold = new Hold(app, taskId);
  const task = await hold.accept(() =>
    app.db.transaction(ctx.actor, (tx) =>
      insertTask(app, tx, {
        id: taskId,
        kind: "tool",
        session,
        idempotency,
        rights: rightsOf(ctx.actor, app.config.current.agents.keys()),
        title: titleOf(app, call),
        work: { call: { type: "toolCall", id: taskId, name, arguments: input.parameters } },
      }),
    ),
  );
  if (!task) {
    const scope = { keyId: ctx.actor.grant.id, agentId: session.agentId };
    const earlier = idempotency && (await findEarlierTask(app.db, scope, idempotency));
    if (!earlier) throw new Error("The task was neither made nor found");
    await recordAudit(ctx, { ...entry, outcome: "replayed", taskId: earlier.id });
    onProgress({ type: "started", taskId: earlier.id });
    return { ...(await answerOf(app, earlier.id)), replayed: true };
  }
  hold.take(task.lease);
  onProgress({ type: "started", taskId });
  return await hold.persist(() => carryOut(ctx, { call, input, entry, onProgress }, task, hold));
}

async function carryOut(
  ctx: Ctx<KeyActor>,
  {
    call,
    input,
    entry,
    onProgress,
  }: { call: AdmittedCall; input: InvokeInput; entry: AuditInput; onProgress: Progress },
  task: TaskRow,
  hold: Hold,
): Promise<InvokeOutput> {
  const { app } = ctx;
  const { taskId } = hold;
  let replay: Replay;
  let ending: Ending;
  let audit: Pick<AuditInput, "outcome" | "reason">;
  try {
    let current = call;
    const approve = async (approval: ApprovalSubject): Promise<void> => {
      await awaitApproval(app, task, call, approval, hold.signal, onProgress);
      current = await admitAgain(ctx, current, input);
    };
    if (call.approval) await approve(call.approval);
    const onOutput = (stream: "stdout" | "stderr", text: string): void => onProgress({ type: "output", stream, text });
    const outcome = await executeCall(app, current, { signal: hold.signal, task, onOutput, approve });
    replay = { result: toResult(outcome) };
    ending = endingOf(outcome);
    audit = { outcome: ending.status === "succeeded" ? "ok" : "error", reason: ending.error ?? null };
  } catch (error) {
    if (hold.signal.aborted) return stopped(app, hold);
    const failure = toPublicError(app, error);
    replay = { error: failure.toJSON() };
    ending = { status: "failed", error: failure.message };
    audit = { outcome: isRefusal(failure) ? "denied" : "error", reason: failure.message };
  }
  try {
    await app.db.transaction(ctx.actor, async (tx) => {
      writeAudit(ctx, tx, { ...entry, ...audit, taskId });
      await endTask(tx, task, call.site.session.incognito, {
        ...ending,
        replay: input.idempotencyKey ? replay : undefined,
      });
    });
  } catch (error) {
    if (error !== LEASE_LOST && !hold.signal.aborted) throw error;
    return stopped(app, hold);
  }
  return answer(taskId, replay);
}

export function toResult(outcome: Outcome): ToolResult {
  if ("wait" in outcome) throw new Error("A direct call has no run to park");
  return { content: outcome.content, details: outcome.details, ...(outcome.isError && { isError: true }) };
}

function titleOf(app: App, { tool, params, site }: AdmittedCall): string {
  const command = tool.command?.(params, site.agent).command;
  // Once redacted, the parameters can be cut, so that the ledger need not read them all again for a title.
  return `${tool.name} ${command ?? headOf(JSON.stringify(app.redactor.brief(params)), 10_000)}`;
}

function endingOf(outcome: Outcome): Ending {
  const { content, details } = toResult(outcome);
  const result = textOf(content);
  if (!("isError" in outcome && outcome.isError)) return { status: "succeeded", result };
  const { timedOut, exitCode } = (details ?? {}) as { timedOut?: boolean; exitCode?: number };
  if (timedOut) return { status: "timed_out", result, error: "The command timed out." };
  return { status: "failed", result, error: exitCode ? `Exit code ${exitCode}.` : "The tool reported an error." };
}

async function awaitApproval(
  app: App,
  task: TaskRow,
  call: AdmittedCall,
  subject: ApprovalSubject,
  signal: AbortSignal,
  onProgress: Progress,
): Promise<void> {
  const asked = await withLease(app, task, (tx, held) => requestApproval(app, tx, held, call, subject));
  if (!asked) return;
  onProgress({ type: "waiting", taskId: task.id, approvalId: asked.id });
  const approval = await awaitVerdict(app, asked.id, signal);
  if (approval.status !== "allowed")
    throw new MusterError("forbidden", describeDenial(approval), { rule: "tools.exec.ask" });
}

/** An approval can take a long time to come, and it revives neither a key nor a tool that was taken away meanwhile. */
async function admitAgain(ctx: Ctx<KeyActor>, approved: AdmittedCall, input: InvokeInput): Promise<AdmittedCall> {
  await checkStillValid(ctx.app.db, ctx.actor.grant.id);
  const site = await directSite(ctx, { sessionKey: approved.site.session.key });
  const call = admitCall(site, input.tool, input.parameters);
  const subject = call.tool.command?.(call.params, site.agent) ?? call.tool.input?.(call.params, site.agent);
  if (isDeepStrictEqual(subject ?? null, approved.approval)) return call;
  const message = "The config changed while the call waited, so it is no longer what was approved. It was not run.";
  throw new MusterError("forbidden", message, { rule: "tools.exec.ask" });
}

/** Whoever takes a task from its holder also ends it and writes its audit row. */
async function stopped(app: App, hold: Hold): Promise<InvokeOutput> {
  const { taskId, signal } = hold;
  hold[Symbol.dispose]();
  if (!signal.aborted || signal.reason === LEASE_LOST) return answerOf(app, taskId);
  const message = "Interrupted, outcome unknown: the gateway stopped during the call.";
  throw markRecorded(new MusterError("unavailable", message, { taskId }));
}

/** What a call answered, once it has. */
async function answerOf(app: App, taskId: string): Promise<InvokeOutput> {
  let task;
  do task = await waitForTask(asSystem(app), { id: taskId, timeoutSeconds: 3600 });
  while (!isFinal(task.status));
  const [row] = await app.db.query<{ replay: Replay | null }>(sql`SELECT replay FROM tasks WHERE id = ${taskId}`);
  const message = `The call's task ended as ${task.status}, and no result of it is kept. ${task.error ?? ""}`.trim();
  return answer(taskId, row?.replay ?? { error: { type: "conflict", message } });
}

function answer(taskId: string, replay: Replay): InvokeOutput {
  if ("result" in replay) return { ok: true, result: replay.result, taskId };
  const { type, message, ...extras } = replay.error;
  throw markRecorded(new MusterError(type, message, { ...extras, taskId }));
}
