import { type Grant, grantMay, MusterError, type Permission, PERMISSIONS, roleMay } from "@muster/protocol";
import type { Actor, Ctx, KeyActor } from "../kernel/context.ts";
import { redactAnySize } from "../kernel/redaction/redactor.ts";

/**
 * Checks the actor's role. A session has none: it gets here only through a tool that policy allowed, and is held to
 * what it can see. A person may hold a permission on some agents only: whatever acts on one names it here, or finds
 * its subject by `visibleTo` with that permission.
 */
export function authorize({ actor }: Ctx, permission: Permission, agentId?: string): void {
  switch (actor.kind) {
    case "system":
      return;
    case "session":
      if (["read", "follow", "chat", "operate"].includes(permission)) return;
      throw new MusterError("forbidden", "A session cannot do this.", { rule: "actor" });
    case "device":
      throw new MusterError("forbidden", "A device cannot do this.", { rule: "actor" });
    case "key": {
      const { grant } = actor;
      if (grantMay(grant, permission, grant.person && agentId)) return;
      const needs = `This needs the role ${PERMISSIONS[permission].join(" or ")}`;
      const has = roleMay(grant.role, permission)
        ? ` in a team${agentId ? ` that has agent "${agentId}"` : ""}`
        : `; ${grant.id === grant.person?.id ? "your" : "the key's"} role is ${grant.role}`;
      throw new MusterError("forbidden", `${needs}${has}.`, { rule: "key.role" });
    }
    default:
      throw new MusterError("forbidden", `Unknown actor ${JSON.stringify(actor satisfies never)}.`);
  }
}

/** For what only a key may do, never a session. */
export function authorizeKey(ctx: Ctx, permission: Permission): asserts ctx is Ctx<KeyActor> {
  if (ctx.actor.kind !== "key") throw new MusterError("forbidden", "Only a key can do this.", { rule: "actor" });
  authorize(ctx, permission);
}

/** The agents that the actor is limited to, or null for all. */
export function agentLimit(actor: Actor): string[] | null {
  if (actor.kind === "system") return null;
  if (actor.kind === "device") return [];
  return actor.kind === "key" ? actor.grant.agents : actor.rights.agents;
}

export function mayUseAgent(actor: Actor, agentId: string): boolean {
  return agentLimit(actor)?.includes(agentId) ?? true;
}

export function authorizeAgent({ actor }: Ctx, agentId: string): void {
  if (mayUseAgent(actor, agentId)) return;
  const allowed = agentLimit(actor)?.join(", ") || "no agent";
  const message =
    actor.kind === "key" && actor.grant.id === actor.grant.person?.id
      ? `None of your teams has agent "${agentId}". You have: ${allowed}.`
      : `The key is not for agent "${agentId}" (key.agents: ${allowed}).`;
  throw new MusterError("forbidden", message, { rule: "key.agents" });
}

export const HOST_EXEC_NEEDED = "needs an admin key, or a key that an admin made with hostExec: true";

/** A shell on the host can read the gateway's home, so it is as good as the admin key. */
export function authorizeHostExec(grant: Grant, action: string): void {
  if (!grant.hostExec) throw new MusterError("forbidden", `${action} ${HOST_EXEC_NEEDED}.`, { rule: "key.hostExec" });
}

/** The session that some text is from. */
type Source = { starter: string | null };

/**
 * Raw text is for those who can start the work that wrote it. Viewers and other sessions get it redacted. Someone who
 * is a viewer in one team gets raw text only where it is known to be from a session of their own.
 */
export function seesRaw(actor: Actor, source?: Source): boolean {
  if (actor.kind !== "key") return actor.kind === "system";
  const { person, role } = actor.grant;
  if (!grantMay(actor.grant, "start")) return false;
  if (!person || person.admin || source?.starter === actor.principal.id) return true;
  return role === "runner" || person.teams.every((team) => team.role !== "viewer");
}

/** Give it a whole page at once: small parts are redacted on the event loop, however many there are. */
export async function viewFor<T>({ app, actor }: Ctx, value: T, source?: Source): Promise<T> {
  return seesRaw(actor, source) ? value : redactAnySize(app.redactor, "view", value);
}
