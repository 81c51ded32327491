import {
  idSchema,
  isFinal,
  MusterError,
  sendInput,
  sessionKeySchema,
  spawnInput,
  spokenOf,
  textContent,
} from "@muster/protocol";
import { headOf } from "@muster/sandbox";
import { z } from "zod";
import { redactAnySize } from "../../kernel/redaction/redactor.ts";
import { aliased, allOf, type Condition, sql } from "../../kernel/sql.ts";
import { cancelTask } from "../../runs/cancel.ts";
import { sendToSession, spawnChild } from "../../runs/delegate.ts";
import { anyTask, owedTo } from "../../runs/delivery.ts";
import { askedFor, type Detailed, jsonResult, reportOn, type TaskReport } from "../../runs/task-report.ts";
import type { Wait } from "../../runs/wait.ts";
import { waitForAnswer } from "../../tasks/final-answer.ts";
import { askedBy, askedInTreeOf, listTasks, taskVisibleTo } from "../../tasks/read.ts";
import { TASKS } from "../../tasks/records.ts";
import type { ToolContext, Tool } from "../tool.ts";
import { briefTask, type Scoped, scopedResult, targetKey } from "./session-replies.ts";

const t = aliased<"tasks", "t">();

const message = sendInput.shape.message;
const timeoutSeconds = z.number().min(0).max(86_400).optional();

const sendParameters = z.strictObject({
  sessionKey: sessionKeySchema,
  message,
  /** How long to wait for the reply. 0 does not wait. Default: 30. */
  timeoutSeconds: timeoutSeconds.describe("Default 30; 0 does not wait"),
});

export const sessionsSendTool: Tool<z.infer<typeof sendParameters>> = {
  name: "sessions_send",
  description: "Run a turn in another session and wait for its reply. A reply that comes late arrives as a message.",
  parameters: sendParameters,
  groups: ["sessions", "openclaw"],
  profiles: ["messaging", "coding"],
  notFor: ["incognito"],
  rehearsable: true,
  changes: () => true,
  async execute({ timeoutSeconds: seconds = 30, ...params }, call) {
    const sessionKey = targetKey(call, params.sessionKey);
    const { taskId } = await sendToSession(call.ctx, sessionKey, params.message);
    if (seconds === 0) return scopedResult(call, { taskId, status: "queued", sessionKey, reply: null });
    return call.direct ? waitHere(call, taskId, seconds) : { wait: { taskId, seconds } };
  },
};

const spawnParameters = z
  .strictObject({
    ...spawnInput.omit({ sessionKey: true, idempotencyKey: true }).shape,
    /** What the child is to do. */
    message: message.optional(),
    /** Another spelling of `message`. */
    task: message.optional(),
  })
  .refine((params) => (params.message === undefined) !== (params.task === undefined), "give either message or task");

/**
 * It returns at once. The child gets no tool, visibility or approval mode wider than its parent's, and is sandboxed if
 * its parent is.
 */
export const sessionsSpawnTool: Tool<z.infer<typeof spawnParameters>> = {
  name: "sessions_spawn",
  description:
    "Start a sub-agent on `message` (or `task`). It sees nothing else of this session. Its result arrives here as a message.",
  parameters: spawnParameters,
  groups: ["sessions", "openclaw"],
  profiles: ["messaging", "coding"],
  notFor: ["incognito"],
  rehearsable: true,
  everyday: true,
  changes: () => true,
  async execute(params, { ctx }) {
    const child = await spawnChild(ctx, { ...params, message: params.message ?? params.task ?? "" });
    return jsonResult({ status: "accepted", ...child });
  },
};

const yieldParameters = z.strictObject({ message: z.string().optional().describe("Your reply for this turn") });

export const sessionsYieldTool: Tool<z.infer<typeof yieldParameters>> = {
  name: "sessions_yield",
  description: "End your turn. Each sub-agent's result will start a new one.",
  parameters: yieldParameters,
  groups: ["sessions", "openclaw"],
  profiles: ["messaging", "coding"],
  rehearsable: true,
  everyday: true,
  changes: () => false,
  async execute(params, { ctx: { app, actor } }) {
    // A program would take "I have started them" for the answer, though nothing was started or nothing is left.
    const [started] = await app.db.query(TASKS.where("t.id", "=", actor.task?.id ?? null).where("t.kind", "=", "api"));
    if (started && !(await anyTask(app.db, owedTo(started, null))))
      throw new MusterError(
        "invalid_request",
        "No result is outstanding, so no turn would follow. Give your final answer.",
      );
    return { ...jsonResult({ status: "yielded" }), endsRunWith: spokenOf(params.message ?? "") };
  },
};

const subagentsParameters = z.strictObject({
  /**
   * `wait` parks the run until a task has a result, and `read` gives a whole result a page at a time. Default: `list`.
   */
  action: z.enum(["list", "wait", "read", "cancel"]).optional(),
  /** The task. Without it, `wait` takes whichever ends first. */
  taskId: idSchema.optional().describe("For wait, default: whichever ends first"),
  /** How long `wait` waits. Default: 600. */
  timeoutSeconds: timeoutSeconds.describe("For wait; default 600"),
  /** Where `read` starts. */
  offset: z.int().min(0).optional().describe("For read"),
});

export const subagentsTool: Tool<z.infer<typeof subagentsParameters>> = {
  name: "subagents",
  description:
    "List the tasks that this session and its sub-agents started, wait for a result, read a long one, or cancel one with all that it started.",
  parameters: subagentsParameters,
  groups: ["sessions", "openclaw"],
  profiles: ["messaging", "coding"],
  rehearsable: true,
  changes: ({ action }) => action === "cancel",
  async execute({ action = "list", taskId, timeoutSeconds: seconds = 600, offset = 0 }, call) {
    if (action === "wait") return waitForResult(call, taskId, call.ctx.actor.dryRun ? 0 : seconds);
    const { ctx } = call;
    const mine = askedInTreeOf(ctx.actor.sessionKey);
    if (action === "list") {
      const { items, nextCursor } = await listTasks(ctx, { limit: call.limits.sessionListRows }, mine);
      return scopedResult(call, { tasks: items.map(briefTask), hasMore: nextCursor !== null });
    }
    if (!taskId) throw new MusterError("invalid_request", `taskId: ${action} needs one.`);
    if (action === "read") return readResult(call, taskId, offset);
    const { items } = await listTasks(ctx, { limit: 1 }, allOf(t("t.id", "=", taskId), mine));
    if (items.length === 0) throw notOurs(taskId);
    return scopedResult(call, briefTask(await cancelTask(ctx, { id: taskId })));
  },
};

async function waitForResult(
  call: ToolContext,
  taskId: string | undefined,
  seconds: number,
): Promise<Scoped<TaskReport> | Detailed<{ taskId?: string; status: string; note: string }> | { wait: Wait }> {
  const which = allOf(ours(call), taskId ? t("t.id", "=", taskId) : t("t.deliveryStatus", "=", sql.lit("pending")));
  const [task] = await call.ctx.app.db.query(TASKS.where(which).orderBy("t.finishedAt").orderBy("t.position").limit(1));
  if (!task && taskId) throw notOurs(taskId);
  if (!task) return jsonResult({ status: "idle", note: "No result is outstanding." });
  if (call.direct) return waitHere(call, task.id, seconds);
  if (task.deliveryStatus === "pending") return { wait: { taskId: taskId ?? null, seconds } };
  return jsonResult({ taskId, status: task.status, note: `Its result is already ${task.deliveryStatus}.` });
}

/** A run is owed its results at any scope. A key that calls as the session only reads them. */
function ours({ ctx, direct }: ToolContext): Condition {
  return allOf(askedBy(ctx.actor.sessionKey), direct && taskVisibleTo(ctx));
}

async function readResult(
  call: ToolContext,
  taskId: string,
  offset: number,
): Promise<Detailed<{ taskId: string; text: string; nextOffset: number | null }>> {
  const { app, actor } = call.ctx;
  const [run] = call.direct || !actor.task ? [] : await app.db.query(TASKS.where("t.id", "=", actor.task.id));
  const [task] = await app.db.query(TASKS.where("t.id", "=", taskId).where(allOf(ours(call), run && askedFor(run))));
  if (!task) throw notOurs(taskId);
  if (!isFinal(task.status)) throw new MusterError("invalid_request", `Task ${taskId} has not ended. Wait for it.`);
  const rest = (await redactAnySize(app.redactor, "value", task.result ?? "")).slice(offset);
  const text = headOf(rest, Math.ceil(call.limits.toolOutputModelBytes * 0.8));
  const nextOffset = text.length < rest.length ? offset + text.length : null;
  const ending = nextOffset === null ? "[The reply ends here.]" : `[It goes on at offset ${nextOffset}.]`;
  return { content: textContent(`${text}\n${ending}`), details: { taskId, text, nextOffset } };
}

async function waitHere(call: ToolContext, id: string, seconds: number): Promise<Scoped<TaskReport>> {
  const { ctx, signal } = call;
  const task = await waitForAnswer(ctx, { id, timeoutSeconds: seconds }, signal);
  signal.throwIfAborted();
  return scopedResult(
    call,
    reportOn(ctx.app, task, isFinal(task.status) ? undefined : "The wait timed out. The task goes on."),
  );
}

function notOurs(taskId: string): MusterError {
  return new MusterError("not_found", `This session started no task "${taskId}" that it can see.`);
}
