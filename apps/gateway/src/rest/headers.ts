import { agentIdSchema, idempotencyKeySchema, MusterError, parseInput, sessionKeySchema } from "@muster/protocol";
import type { FastifyRequest } from "fastify";

export const SCOPE_HEADERS = {
  "X-Agent-Id": "The agent; also `x-openclaw-agent-id`. Default: the default agent",
  "X-Session-Key": "The session; also `x-openclaw-session-key`",
};
export const WORK_HEADERS = { ...SCOPE_HEADERS, "Idempotency-Key": "Runs the request once, and replays its answer" };

export interface Scope {
  agentId: string | undefined;
  sessionKey: string | undefined;
  idempotencyKey: string | undefined;
}

/** The one value that several spellings give. If they disagree, guessing could run the call in the wrong place. */
export function oneOf<T>(spellings: Record<string, T | null | undefined>): T | undefined {
  let first: { name: string; value: T } | undefined;
  for (const name in spellings) {
    const value = spellings[name];
    if (value === undefined || value === null || value === "") continue;
    if (first && JSON.stringify(value) !== JSON.stringify(first.value))
      throw new MusterError("invalid_request", `${first.name} and ${name} disagree. Give one of them.`);
    first ??= { name, value };
  }
  return first?.value;
}

export function scopeOf(
  { headers }: FastifyRequest,
  body: { [Name in keyof Scope]?: string | null | undefined },
): Scope {
  const read = (name: string): string | undefined => headers[name]?.toString();
  const agentId = oneOf({
    "X-Agent-Id": read("x-agent-id")?.toLowerCase(),
    "x-openclaw-agent-id": read("x-openclaw-agent-id")?.toLowerCase(),
    "the agent in the request": body.agentId?.toLowerCase(),
  });
  const sessionKey = oneOf({
    "X-Session-Key": read("x-session-key"),
    "x-openclaw-session-key": read("x-openclaw-session-key"),
    sessionKey: body.sessionKey,
  });
  const idempotencyKey = oneOf({ "Idempotency-Key": read("idempotency-key"), idempotencyKey: body.idempotencyKey });
  return {
    agentId: agentId && parseInput(agentIdSchema, agentId, ["agentId"]),
    sessionKey: sessionKey && parseInput(sessionKeySchema, sessionKey, ["sessionKey"]),
    idempotencyKey: idempotencyKey && parseInput(idempotencyKeySchema, idempotencyKey, ["idempotencyKey"]),
  };
}
