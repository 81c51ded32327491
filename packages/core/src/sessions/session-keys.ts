import type { SessionKind } from "@muster/protocol";

export function mainSessionKey(agentId: string): string {
  return `agent:${agentId}:main`;
}

export function startedSessionKey(agentId: string, taskId: string): string {
  return `agent:${agentId}:task:${taskId}`;
}

/** OpenClaw's HTTP calls and tools may give a bare name, such as `main`, which means that agent's session. */
export function qualifySessionKey(key: string, agentId: string): string {
  return key.startsWith("agent:") ? key : `agent:${agentId}:${key}`;
}

/** The agent for which a key would create a session. Once a session exists, only its stored agent counts. */
export function agentNamedBy(key: string): string | undefined {
  return /^agent:([\w-]{1,64}):./.exec(key)?.[1]?.toLowerCase();
}

/** Only the gateway makes these keys. No one can create one, so a hidden one answers as a missing one does. */
export function isGeneratedKey(key: string): boolean {
  return /^agent:[^:]+:(subagent|incognito|replay):/.test(key);
}

export function kindOfNamedSession(key: string, agentId: string): SessionKind {
  return key === mainSessionKey(agentId) ? "main" : "other";
}
