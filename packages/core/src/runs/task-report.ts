import { type Task, textContent, type ToolResult } from "@muster/protocol";
import { headAndTail } from "@muster/sandbox";
import type { App } from "../kernel/context.ts";
import { aliased, type Condition } from "../kernel/sql.ts";
import type { TaskRow } from "../tasks/records.ts";

/** What a session is told of work that it asked for. */
export interface TaskReport extends Pick<Task, "status" | "sessionKey"> {
  taskId: string;
  reply: string | null;
  partial?: true;
  /** The reply was too long, and part of it is left out. */
  truncated?: true;
  error?: string;
  note?: string;
}

export const STILL_WORKING = "It has not finished. Its result will arrive in this session when it does.";
const CUT = 'Part of its long reply is left out. To read all of it, call subagents with action "read" and this taskId.';

/** The tasks, as `t`, that were asked for on behalf of the one to whom `run` answers. */
export function askedFor(run: TaskRow): Condition {
  const t = aliased<"tasks", "t">();
  return t.exists(
    t
      .selectFrom("tasks as asker")
      .select("asker.id")
      .whereRef("asker.id", "=", "t.askerTaskId")
      .where("asker.requesterSessionKey", "=", run.requesterSessionKey)
      .where("asker.conversationId", "is not distinct from", run.conversationId),
  );
}

/** The reply is another session's text, so it is redacted and bounded. */
export function reportOn(app: App, task: Task, note?: string): TaskReport {
  const { id: taskId, status, sessionKey, result, partial, error } = task;
  const maxBytes = app.config.current.limits.toolOutputModelBytes;
  const reply = result === null ? null : cutReply(app, result, maxBytes);
  const notes = [note, ...(task.notices ?? []), reply?.truncated && CUT].filter(Boolean).join(" ");
  return {
    taskId,
    status,
    sessionKey,
    reply: reply?.text ?? null,
    ...(reply?.truncated && { truncated: true }),
    ...(partial && { partial }),
    ...(error && { error: app.redactor.brief(error) }),
    ...(notes && { note: notes }),
  };
}

function cutReply({ redactor }: App, reply: string, maxBytes: number): { text: string; truncated: boolean } {
  // The end can be shown only once all before it is redacted, which for so much would hold the event loop.
  if (reply.length > 1_000_000) return { text: headAndTail(redactor.brief(reply), maxBytes).text, truncated: true };
  return headAndTail(redactor.text(reply), maxBytes);
}

export function describeReport({ taskId, status, reply, partial, error, note }: TaskReport): string {
  const heading = [`Task ${taskId} ended: ${status}.`, error, note].filter(Boolean).join(" ");
  if (!reply) return `${heading} It gave no reply.`;
  return `${heading}\n\n${partial ? "Partial text, from before it stopped:\n" : ""}${reply}`;
}

/** The client's tool types are read from these details. */
export type Detailed<Details> = Omit<ToolResult, "details"> & { details: Details };

/** A result whose text is its details. */
export function jsonResult<Details extends object>(details: Details): Detailed<Details> {
  return { content: textContent(JSON.stringify(details)), details };
}
