import type { ToolContext } from "../tool.ts";

/** What a program that carries out a call is told of it. All of it comes from the ledger, and none from the model. */
export interface CallOrigin {
  /** Null for a direct call that is read-only, which has no task. */
  taskId: string | null;
  sessionKey: string;
  agentId: string;
  asker: string | null;
}

export function originOf({ ctx }: ToolContext): CallOrigin {
  const { task, sessionKey, agentId, rights } = ctx.actor;
  return { taskId: task?.id ?? null, sessionKey, agentId, asker: rights.asker };
}

export function originEnv({ taskId, sessionKey, agentId, asker }: CallOrigin): Record<string, string> {
  return {
    MUSTER_TASK_ID: taskId ?? "",
    MUSTER_SESSION_KEY: sessionKey,
    MUSTER_AGENT_ID: agentId,
    MUSTER_ASKER: asker ?? "",
  };
}
