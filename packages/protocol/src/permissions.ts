import type { Grant, Role } from "./keys.ts";

/** The roles that hold each permission. The gateway enforces this; a page reads it to show only usable controls. */
export const PERMISSIONS = {
  read: ["admin", "operator", "viewer", "member"],
  /** Create sessions, and send to, change and reset those that one may write in. */
  chat: ["admin", "operator", "member"],
  /** Approve, retry, schedule, and change work in bulk. */
  operate: ["admin", "operator"],
  /** Start a task in a session of its own, cancel a task, and read transcripts unredacted. */
  start: ["admin", "operator", "runner", "member"],
  /** Read, list and wait for tasks. */
  follow: ["admin", "operator", "viewer", "runner", "member"],
  /** See other people's work, and what belongs to a whole agent. */
  oversee: ["admin", "operator", "viewer"],
  invoke: ["admin", "operator", "invoker"],
  administer: ["admin"],
} as const satisfies Record<string, readonly Role[]>;
export type Permission = keyof typeof PERMISSIONS;

/** The roles that see only their own work, and what is shared with them. */
export const OWN_WORK_ONLY: readonly Role[] = ["runner", "member"];

export function roleMay(role: Role, permission: Permission): boolean {
  return (PERMISSIONS[permission] as readonly Role[]).includes(role);
}

type Held = Pick<Grant, "role" | "agents" | "person">;

/** The agents on which a grant holds a permission, or null for all. A person's roles count team by team. */
export function agentsFor({ role, agents, person }: Held, permission: Permission): string[] | null {
  if (!roleMay(role, permission)) return [];
  if (!person || person.admin) return agents;
  const held = new Set(person.teams.flatMap((team) => (roleMay(team.role, permission) ? team.agents : [])));
  return [...held].filter((id) => agents?.includes(id) ?? true);
}

/** Whether a grant holds a permission on this agent or, if none is named, at all. */
export function grantMay(grant: Held, permission: Permission, agentId?: string): boolean {
  if (agentId !== undefined) return agentsFor(grant, permission)?.includes(agentId) ?? true;
  const { role, person } = grant;
  if (!roleMay(role, permission)) return false;
  if (!person || person.admin) return true;
  // Someone who is in no team yet may look, and finds nothing.
  return (
    permission === "read" || permission === "follow" || person.teams.some((team) => roleMay(team.role, permission))
  );
}
