import { MusterError } from "@muster/protocol";
import { fingerprint } from "../kernel/digest.ts";
import { q } from "../kernel/sql.ts";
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
  const [earlier] = await reader.query(
    q
      .selectFrom("tasks")
      .select(["id", "sessionKey", "requestHash"])
      .where("keyId", "=", scope.keyId)
      .where("agentId", "=", scope.agentId)
      .where("idempotencyKey", "=", key),
  );
  if (!earlier || earlier.requestHash === requestHash) return earlier;
  throw new MusterError("conflict", `The idempotency key "${key}" was already used for a different request.`);
}
