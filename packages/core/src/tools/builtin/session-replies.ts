import type { Task, VisibilityScope } from "@muster/protocol";
import { type Detailed, jsonResult } from "../../runs/task-report.ts";
import { qualifySessionKey } from "../../sessions/session-keys.ts";
import type { ToolContext } from "../tool.ts";

export function targetKey({ ctx }: ToolContext, key: string | undefined): string {
  return key === undefined || key === "current" ? ctx.actor.sessionKey : qualifySessionKey(key, ctx.actor.agentId);
}

export type Scoped<Details> = Detailed<Details & { visibility: VisibilityScope }>;
type Brief =
  | "kind"
  | "status"
  | "waitingOn"
  | "deliveryStatus"
  | "sessionKey"
  | "title"
  | "error"
  | "cost"
  | "lastProgressAt";

/** States the scope that applied, so that an empty answer is not taken to mean that nothing exists. */
export function scopedResult<Details extends object>({ ctx }: ToolContext, details: Details): Scoped<Details> {
  return jsonResult({ ...details, visibility: ctx.actor.rights.widestScope });
}

/** Without its result, which reaches the requester once, by delivery. */
export function briefTask(task: Task): Pick<Task, Brief> & { taskId: string } {
  const { id: taskId, kind, status, waitingOn, deliveryStatus, sessionKey, title, error, cost, lastProgressAt } = task;
  return { taskId, kind, status, waitingOn, deliveryStatus, sessionKey, title, error, cost, lastProgressAt };
}
