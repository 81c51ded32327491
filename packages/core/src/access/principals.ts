import { FIRST_ADMIN_ID, type Grant, type Message } from "@muster/protocol";
import type { Actor, KeyActor, Principal } from "../kernel/context.ts";

export function keyPrincipal({ id, name }: Pick<Grant, "id" | "name">): Principal {
  return { id: `key:${id}`, kind: "key", name };
}

export function personPrincipal({ id, name }: { id: string; name: string }): Principal {
  return { id: `person:${id}`, kind: "person", name };
}

/** The person's id, if this is a person's principal id. */
export function personIdOf(principalId: string | null): string | null {
  return principalId?.startsWith("person:") ? principalId.slice("person:".length) : null;
}

/** A team does not act, but is given things as a principal is. */
export function teamPrincipalId(teamId: string): string {
  return `team:${teamId}`;
}

/** Senders choose their own display names, so the address is the name. */
export function senderPrincipal(sender: { channel: string; account: string; senderId: string }): Principal {
  const name = `${sender.channel}:${sender.account}:${sender.senderId}`;
  return { id: `sender:${name}`, kind: "sender", name };
}

export function sessionPrincipal(sessionKey: string): Principal {
  return { id: `session:${sessionKey}`, kind: "session", name: sessionKey };
}

export function keyActor(grant: Grant, credential: KeyActor["credential"]): KeyActor {
  const principal = grant.person ? personPrincipal(grant.person) : keyPrincipal(grant);
  return { kind: "key", principal, grant, credential };
}

/** Gives a user's message its author. The first admin key is the gateway's own user, who needs no name. */
export function signed<M extends Message>({ grant, principal: { id, name } }: KeyActor, message: M): M {
  return message.role !== "user" || grant.id === FIRST_ADMIN_ID ? message : { ...message, author: { id, name } };
}

export function principalOf(actor: Actor): Principal {
  switch (actor.kind) {
    case "key":
      return actor.principal;
    case "session":
      return sessionPrincipal(actor.sessionKey);
    case "device":
      return { id: `device:${actor.id}`, kind: "device", name: actor.name };
    case "system":
      return { id: "system", kind: "system", name: "system" };
  }
}
