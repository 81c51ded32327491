import type { Role } from "./keys.ts";

/** The roles that hold each permission. The gateway enforces this; a page reads it to show only usable controls. */
export const PERMISSIONS = {
  read: ["admin", "operator", "viewer"],
  /** Send, cancel, approve, and read transcripts unredacted. */
  operate: ["admin", "operator"],
  /** Start a task in a session of its own, and cancel a task. */
  start: ["admin", "operator", "runner"],
  /** Read, list and wait for tasks. */
  follow: ["admin", "operator", "viewer", "runner"],
  invoke: ["admin", "operator", "invoker"],
  administer: ["admin"],
} as const satisfies Record<string, readonly Role[]>;
export type Permission = keyof typeof PERMISSIONS;

/** The roles that see only the work that they started themselves. */
export const OWN_WORK_ONLY: readonly Role[] = ["runner"];

export function roleMay(role: Role, permission: Permission): boolean {
  return (PERMISSIONS[permission] as readonly Role[]).includes(role);
}
