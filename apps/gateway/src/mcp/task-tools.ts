import { randomUUID } from "node:crypto";
import type { CallToolResult, Tool } from "@modelcontextprotocol/server";
import { cancelTask, followReply, requireAgent, submitMessage, waitForAnswer } from "@muster/core";
import {
  agentIdSchema,
  FAILED_STATUSES,
  idSchema,
  parseInput,
  sessionKeyFor,
  sendInput,
  type Task,
  textContent,
  waitForTaskInput,
} from "@muster/protocol";
import { z } from "zod";
import type { McpCall } from "./call.ts";

export interface TaskTool {
  info: Tool;
  run(call: McpCall, args: unknown): Promise<CallToolResult>;
}

// The official clients give a request up after 60 seconds.
const timeoutSeconds = waitForTaskInput.shape.timeoutSeconds
  .unwrap()
  .default(45)
  .describe("How long to wait for the task to end. The task goes on after that");

const askInput = z.strictObject({
  message: sendInput.shape.message.describe("What the agent should do"),
  agentId: agentIdSchema.optional().describe("By default, the agent of this connection"),
  sessionKey: sendInput.shape.sessionKey.optional().describe("From an earlier answer, to continue that session"),
  idempotencyKey: sendInput.shape.idempotencyKey.describe("A repeat with the same key gets the same task"),
  timeoutSeconds,
});
const taskInput = z.strictObject({ taskId: idSchema });

export const taskTools: TaskTool[] = [
  taskTool(
    {
      name: "muster_ask",
      description:
        "Ask an agent to do work, and wait for its reply. If the status is still queued or running, call muster_task_wait.",
    },
    askInput,
    ask,
  ),
  taskTool(
    {
      name: "muster_task_wait",
      description: "Wait for a task to end. When the time is up, returns the task as it stands.",
      annotations: { readOnlyHint: true },
    },
    taskInput.extend({ timeoutSeconds }),
    ({ ctx, signal }, input) => waitForAnswer(ctx, { id: input.taskId, timeoutSeconds: input.timeoutSeconds }, signal),
  ),
  taskTool(
    { name: "muster_task_get", description: "Read a task's status and result.", annotations: { readOnlyHint: true } },
    taskInput,
    ({ ctx }, { taskId }) => waitForAnswer(ctx, { id: taskId, timeoutSeconds: 0 }),
  ),
  taskTool(
    {
      name: "muster_task_cancel",
      description: "Cancel a task and all the work that it started.",
      annotations: { idempotentHint: true },
    },
    taskInput,
    ({ ctx }, { taskId }) => cancelTask(ctx, { id: taskId }),
  ),
];

async function ask({ ctx, scope, signal, progress }: McpCall, input: z.output<typeof askInput>): Promise<Task> {
  const agentId = input.agentId ?? scope.agentId;
  const named = input.sessionKey ?? scope.sessionKey;
  const name = named ?? `mcp:${randomUUID()}`;
  const receipt = await submitMessage(ctx, {
    agentId,
    sessionKey: name.startsWith("agent:") ? name : sessionKeyFor(ctx.actor.grant, requireAgent(ctx, agentId).id, name),
    throwaway: !named,
    content: textContent(input.message),
    idempotencyKey: input.idempotencyKey,
  });
  await progress(`Started task ${receipt.taskId}.\n`);
  const timeIsUp = new AbortController();
  using _timer = setTimeout(() => timeIsUp.abort(), input.timeoutSeconds * 1000);
  const stop = AbortSignal.any([signal, timeIsUp.signal]);
  let reply = "";
  for await (const event of followReply(ctx, receipt, stop)) {
    if (event.type === "text") await progress(event.text);
    else reply = event.reply;
  }
  const task = await waitForAnswer(ctx, { id: receipt.taskId, timeoutSeconds: input.timeoutSeconds }, stop);
  // An incognito task keeps no result.
  return task.finishedAt && !task.answeredBy ? { ...task, result: task.result ?? (reply || null) } : task;
}

function taskTool<Input>(
  info: Omit<Tool, "inputSchema">,
  input: z.ZodType<Input>,
  act: (call: McpCall, input: Input) => Promise<Task>,
): TaskTool {
  return {
    info: { ...info, inputSchema: z.toJSONSchema(input, { io: "input" }) as Tool["inputSchema"] },
    run: async (call, args) => toCallResult(await act(call, parseInput(input, args))),
  };
}

function toCallResult(task: Task): CallToolResult {
  const {
    id: taskId,
    status,
    waitingOn,
    waitReason,
    notices,
    result,
    partial,
    error,
    agentId,
    sessionKey,
    cost,
  } = task;
  const view = { taskId, status, waitingOn, waitReason, notices, result, partial, error, agentId, sessionKey, cost };
  return {
    content: textContent(JSON.stringify(view)),
    structuredContent: view,
    isError: FAILED_STATUSES.some((each) => each === status),
  };
}
