import { type AuditOutcome, textContent, textOf, type ToolCall, type ToolResultMessage } from "@muster/protocol";
import { type AuditInput, writeAudit } from "../audit/record.ts";
import type { App } from "../kernel/context.ts";
import { aliased, json, q, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { appendMessage, lockedSession } from "../sessions/journal.ts";
import { closeApprovals } from "../tasks/approval-records.ts";
import { closeCalls, passCall } from "../tasks/ledger.ts";
import { asTask, type CallAhead, type TaskRow } from "../tasks/records.ts";
import { printedBy } from "./printed.ts";

export interface Answer extends Pick<ToolResultMessage, "content" | "details" | "isError" | "durationMs"> {
  outcome: AuditOutcome;
  /** The tool never ran, and the text says why. Other errors hold output, which the audit trail does not keep. */
  refused?: boolean;
  /** What a call that has no result had printed. The transcript gets it after the reason. */
  printed?: string | undefined;
  /** Whose standing approval it ran under. No other audit row ties that person to this call. */
  alwaysAllowedBy?: string | undefined;
}

export function refusal(outcome: AuditOutcome, reason: string): Answer {
  return { outcome, content: textContent(reason), isError: true, refused: true };
}

/**
 * Gives the task's first open call its result and its audit row, after which `task.openCalls` is out of date.
 *
 * A reply's calls are stored together. With the first answer, all but the next move to `later_calls`, and they come
 * back one at a time: a task's row is read and written for each answer, so it must not hold hundreds.
 */
export function answerCall(app: App, tx: Tx, task: TaskRow, answer: Answer): void {
  const [call, next, ...later] = task.openCalls ?? [];
  if (!call) throw new Error(`Task ${task.id} has no open call`);
  recordAnswer(app, tx, task, call, answer);
  if (later.length > 0) {
    const list = sql`unnest(${later.map(json)}::json[]) WITH ORDINALITY`.as<"later">(sql`later (item, place)`);
    const rows = q
      .selectFrom(list)
      .select([
        sql`${task.id}`.as("taskId"),
        sql`${task.answeredCalls + 1} + place`.as("number"),
        sql`item`.as("call"),
      ]);
    tx.write(q.insertInto("laterCalls").columns(["taskId", "number", "call"]).expression(rows));
  }
  // A call that came to its end is progress, which clears the task of having stopped its gateway.
  passCall(tx, task, next, answer.outcome !== "interrupted");
}

/** What the audit trail keeps of a tool call, whoever made it. */
export function callEntry(
  app: App,
  call: { name: string; arguments: unknown },
  answer?: Answer,
  failure = answer?.refused ? textOf(answer.content) : null,
): AuditInput {
  const allowed = answer?.alwaysAllowedBy && `Always allowed by ${answer.alwaysAllowedBy}.`;
  return {
    action: "tool.call",
    target: app.toolNames.canonical(call.name),
    arguments: call.arguments,
    ...(answer && { outcome: answer.outcome, reason: [allowed, failure].filter(Boolean).join(" ") }),
  };
}

function recordAnswer(app: App, tx: Tx, task: TaskRow, call: ToolCall, answer: Answer): void {
  if (task.kind !== "tool") {
    const { outcome: _outcome, refused: _refused, alwaysAllowedBy: _by, printed, ...result } = answer;
    if (printed) result.content = [`${textOf(result.content)} Its output until then:`, printed].flatMap(textContent);
    const message = { role: "toolResult", toolCallId: call.id, toolName: call.name, ...result } as const;
    appendMessage(app, tx, task.sessionKey, task.id, message);
  }
  auditCall(app, tx, task, call, answer);
}

function auditCall(app: App, tx: Tx, task: TaskRow, call: Pick<ToolCall, "name" | "arguments">, answer: Answer): void {
  const session = lockedSession(tx, task.sessionKey);
  writeAudit(asTask(app, task), tx, { ...callEntry(app, call, answer), session, taskId: task.id });
}

/** The calls that were started before their turn, and have not had it. */
export function callsAheadOf({ callsAhead, answeredCalls }: TaskRow): CallAhead[] {
  return callsAhead?.filter(({ number }) => number >= answeredCalls) ?? [];
}

/** These calls have run, but get no result in the transcript. The audit trail still tells of them. */
export function auditUnused(app: App, tx: Tx, task: TaskRow, calls: CallAhead[]): void {
  const answer = refusal("interrupted", "It was started before its turn, and its result was not used.");
  for (const call of calls) auditCall(app, tx, task, call, answer);
}

/** Returns whether the task had asked for an approval that was still pending. If so, its call has not run. */
export async function cancelApprovals(tx: Tx, task: TaskRow): Promise<boolean> {
  const ofTask = aliased<"approvals", "a">()("a.taskId", "=", task.id);
  return (await closeApprovals(tx, ofTask, { status: "cancelled" })).length > 0;
}

/**
 * Answers every open call without running it, so that no call is ever run twice and none is left without a result.
 * Only the first can have been in flight, unless others were started ahead of it or are with the caller.
 */
export async function abandonCalls(
  app: App,
  tx: Tx,
  task: TaskRow,
  cause: string,
  inFlight: boolean,
): Promise<TaskRow> {
  const ahead = callsAheadOf(task);
  if (!task.openCalls) {
    if (ahead.length === 0) return task;
    // The reply that held them was never stored.
    auditUnused(app, tx, task, ahead);
    closeCalls(tx, task.id, task.answeredCalls);
    return { ...task, callsAhead: null };
  }
  const later = await tx.query(q.deleteFrom("laterCalls").where("taskId", "=", task.id).returning(["number", "call"]));
  const calls = [...task.openCalls, ...later.toSorted((a, b) => a.number - b.number).map(({ call }) => call)];
  const printed = inFlight ? await printedBy(app, tx, task) : "";
  const begun = task.parked?.on === "caller" ? task.parked.until - task.answeredCalls : Number(inFlight);
  for (const [index, call] of calls.entries()) {
    const text =
      index < begun || ahead.some(({ number }) => number === task.answeredCalls + index)
        ? `Interrupted, outcome unknown: ${cause}. The call may have taken effect in whole or in part. It was not run again.`
        : `Not run: ${cause}.`;
    const answer = { ...refusal("interrupted", text), details: { interrupted: true } };
    recordAnswer(app, tx, task, call, index === 0 ? { ...answer, printed } : answer);
  }
  const answeredCalls = task.answeredCalls + calls.length;
  closeCalls(tx, task.id, answeredCalls);
  // A direct call has no transcript, so its output is its task's partial result.
  return {
    ...task,
    openCalls: null,
    callsAhead: null,
    answeredCalls,
    ...(task.kind === "tool" && printed && { result: printed }),
  };
}
