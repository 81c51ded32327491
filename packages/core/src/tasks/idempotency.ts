import { MusterError } from "@muster/protocol";
import { fingerprint } from "../kernel/digest.ts";
import { sql } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";

/** Scoped to an API key and an agent. */
export interface Idempotency {
  key: string;
  requestHash: string;
}

export function idempotencyOf(key: string | undefined, request: object): Idempotency | undefined {
  return key === undefined ? undefined : { key, requestHash: fingerprint(request) };
}

/** The task that an earlier request made under this key, if there was one. */
export async function findEarlierTask(
  reader: Reader,
  scope: { keyId: string | null; agentId: string },
  { key, requestHash }: Idempotency,
): Promise<{ id: string; sessionKey: string } | undefined> {
  const [earlier] = await reader.query<{ id: string; sessionKey: string; requestHash: string }>(sql`
    SELECT id, session_key AS "sessionKey", request_hash AS "requestHash" FROM tasks
    WHERE key_id = ${scope.keyId} AND agent_id = ${scope.agentId} AND idempotency_key = ${key}`);
  if (!earlier || earlier.requestHash === requestHash) return earlier;
  throw new MusterError("conflict", `The idempotency key "${key}" was already used for a different request.`);
}
