import { type AuditOutcome, textContent, textOf, type ToolCall, type ToolResultMessage } from "@muster/protocol";
import { writeAudit } from "../audit/record.ts";
import type { App } from "../kernel/context.ts";
import { json, sql } from "../kernel/sql.ts";
import { canonicalToolName } from "../kernel/tool-names.ts";
import type { Tx } from "../kernel/transaction.ts";
import { appendMessage, lockedSession } from "../sessions/journal.ts";
import { asTask, type TaskRow } from "../tasks/records.ts";

export interface Answer extends Pick<ToolResultMessage, "content" | "details" | "isError" | "durationMs"> {
  outcome: AuditOutcome;
  /** The tool never ran, and the text says why. Other errors hold output, which the audit trail does not keep. */
  refused?: boolean;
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
  const answered = task.answeredCalls + 1;
  if (later.length > 0) {
    tx.write(sql`
      INSERT INTO later_calls (task_id, number, call) SELECT ${task.id}, ${answered} + place, call
      FROM unnest(${later.map(json)}::json[]) WITH ORDINALITY AS later (call, place)`);
  }
  // A call that came to its end is progress, which clears the task of having stopped its gateway.
  tx.write(sql`
    WITH due AS (DELETE FROM later_calls WHERE task_id = ${task.id} AND number = ${answered} RETURNING call)
    UPDATE tasks SET open_calls = coalesce(${json(next && [next])}::json, (SELECT json_build_array(call) FROM due)),
      answered_calls = ${answered}, last_progress_at = now(),
      strikes = CASE WHEN ${answer.outcome === "interrupted"} THEN strikes ELSE 0 END
    WHERE id = ${task.id}`);
}

function recordAnswer(app: App, tx: Tx, task: TaskRow, call: ToolCall, { outcome, refused, ...result }: Answer): void {
  if (task.kind !== "tool") {
    const message = { role: "toolResult", toolCallId: call.id, toolName: call.name, ...result } as const;
    appendMessage(app, tx, task.sessionKey, task.id, message);
  }
  writeAudit(asTask(app, task), tx, {
    action: "tool.call",
    target: canonicalToolName(call.name),
    outcome,
    reason: refused ? textOf(result.content) : null,
    session: lockedSession(tx, task.sessionKey),
    taskId: task.id,
    arguments: call.arguments,
  });
}

/**
 * Answers every open call without running it, so that no call is ever run twice and none is left without a result.
 * Calls run one at a time, so only the first can have been in flight.
 */
export async function abandonCalls(
  app: App,
  tx: Tx,
  task: TaskRow,
  cause: string,
  inFlight: boolean,
): Promise<TaskRow> {
  if (!task.openCalls) return task;
  const later = await tx.query<{ call: ToolCall }>(sql`
    WITH gone AS (DELETE FROM later_calls WHERE task_id = ${task.id} RETURNING number, call)
    SELECT call FROM gone ORDER BY number`);
  const calls = [...task.openCalls, ...later.map(({ call }) => call)];
  for (const [index, call] of calls.entries()) {
    const text =
      inFlight && index === 0
        ? `Interrupted, outcome unknown: ${cause}. The call may have taken effect in whole or in part. It was not run again.`
        : `Not run: ${cause}.`;
    recordAnswer(app, tx, task, call, refusal("interrupted", text));
  }
  const answeredCalls = task.answeredCalls + calls.length;
  tx.write(sql`
    UPDATE tasks SET open_calls = NULL, answered_calls = ${answeredCalls}, last_progress_at = now() WHERE id = ${task.id}`);
  return { ...task, openCalls: null, answeredCalls };
}
