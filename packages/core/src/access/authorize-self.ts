import { isSignedInPerson, MusterError } from "@muster/protocol";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { authorizeKey } from "./authorize.ts";

/**
 * For a person's keys and sign-ins: an admin, or that person at a browser. With no id, any person at a browser. One of
 * their keys will not do, since it could then widen or outlive itself.
 */
export function authorizeSelf(ctx: Ctx, personId?: string): asserts ctx is Ctx<KeyActor> {
  const grant = ctx.actor.kind === "key" ? ctx.actor.grant : null;
  if (grant?.person && grant.role !== "admin" && (personId ?? grant.person.id) === grant.person.id) {
    if (isSignedInPerson(grant)) return;
    const message = "A key cannot do this. Sign in to the dashboard as yourself, and open your account.";
    throw new MusterError("forbidden", message, { rule: "key.role" });
  }
  authorizeKey(ctx, "administer");
}
