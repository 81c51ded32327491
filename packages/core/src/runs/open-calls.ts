import { type AuditOutcome, textContent, textOf, type ToolResultMessage } from "@muster/protocol";
import { writeAudit } from "../audit/record.ts";
import type { App } from "../kernel/context.ts";
import type { Tx } from "../kernel/database.ts";
import { json, sql } from "../kernel/sql.ts";
import { canonicalToolName } from "../kernel/tool-names.ts";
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

/** Gives the task's first open call its result and its audit row. Returns the task as it now is. */
export function answerCall(app: App, tx: Tx, task: TaskRow, { outcome, refused, ...result }: Answer): TaskRow {
  const [call, ...rest] = task.openCalls ?? [];
  if (!call) throw new Error(`Task ${task.id} has no open call`);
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
  const openCalls = rest.length > 0 ? rest : null;
  // A call that came to its end is progress, which clears the task of having stopped its gateway.
  tx.write(sql`
    UPDATE tasks SET open_calls = ${json(openCalls)}, answered_calls = answered_calls + 1, last_progress_at = now(),
      strikes = CASE WHEN ${outcome === "interrupted"} THEN strikes ELSE 0 END
    WHERE id = ${task.id}`);
  return { ...task, openCalls, answeredCalls: task.answeredCalls + 1 };
}

/**
 * Answers every open call without running it, so that no call is ever run twice and none is left without a result.
 * Calls run one at a time, so only the first can have been in flight.
 */
export function abandonCalls(app: App, tx: Tx, task: TaskRow, cause: string, inFlight: boolean): TaskRow {
  let current = task;
  while (current.openCalls) {
    const text =
      inFlight && current === task
        ? `Interrupted, outcome unknown: ${cause}. The call may have taken effect in whole or in part. It was not run again.`
        : `Not run: ${cause}.`;
    current = answerCall(app, tx, current, refusal("interrupted", text));
  }
  return current;
}
