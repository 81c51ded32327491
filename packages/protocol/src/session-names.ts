// Which session a caller means. The gateway, the CLI and the dashboard all ask here.
import type { Grant } from "./keys.ts";

/** The id of the key in `MUSTER_ADMIN_KEY` or the home. */
export const FIRST_ADMIN_ID = "admin";

type Caller = Pick<Grant, "id" | "role" | "person">;

export function ownSessionKey({ id, person }: Caller, agentId: string): string {
  return `agent:${agentId}:${id === person?.id ? "person" : "key"}:${id}`;
}

export function isWithin(key: string, prefix: string): boolean {
  return key === prefix || key.startsWith(`${prefix}:`);
}

/**
 * With no name, the caller's own session, which for the first admin key is `main`. A bare name of a person's or a
 * member's is theirs alone, so two who both say `notes` do not meet. `main` and a whole key mean the same to everyone.
 */
export function sessionKeyFor(caller: Caller, agentId: string, name?: string): string {
  if (name?.startsWith("agent:")) return name;
  if (!name) return caller.id === FIRST_ADMIN_ID ? `agent:${agentId}:main` : ownSessionKey(caller, agentId);
  const isPrivate = name !== "main" && (caller.person !== undefined || caller.role === "member");
  return `${isPrivate ? ownSessionKey(caller, agentId) : `agent:${agentId}`}:${name}`;
}
