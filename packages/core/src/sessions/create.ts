import { type CreateSessionInput, grantMay, isWithin, MusterError, ownSessionKey } from "@muster/protocol";
import { authorize, authorizeKey } from "../access/authorize.ts";
import { sessionLimit } from "../access/rights.ts";
import { listsSession } from "../access/session-patterns.ts";
import { requireAgent } from "../agents/find.ts";
import { CHANNELS } from "../channels/registry.ts";
import { type App, type Ctx, type KeyActor, SYSTEM } from "../kernel/context.ts";
import { newIdFor } from "../kernel/new-id.ts";
import type { Tx } from "../kernel/transaction.ts";
import { noSuchSession, refuseSession } from "./find.ts";
import { tryLockSession } from "./journal.ts";
import { insertSession, type NewSession, type SessionRow } from "./records.ts";
import { agentNamedBy, isGeneratedKey, kindOfNamedSession, mainSessionKey } from "./session-keys.ts";
import { type Access, visibleTo } from "./visibility.ts";

/** A repeat with the same `idempotencyKey` gets the session that the first call made, as it now is. */
export async function createSession(ctx: Ctx, input: CreateSessionInput): Promise<{ sessionKey: string }> {
  authorizeKey(ctx, "chat");
  const agentId = requireAgent(ctx, input.agentId).id;
  authorize(ctx, "chat", agentId);
  const { incognito } = input;
  // Stored redacted, since a list's filter would otherwise confirm a secret in it.
  const label = ctx.app.redactor.value(input.label);
  const key = `agent:${agentId}:${incognito ? "incognito:" : ""}${newIdFor(ctx, input.idempotencyKey)}`;
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    insertSession(tx, { key, agentId, kind: "other", ...makerOf(ctx, key, agentId), label, incognito });
    if (await tryLockSession(tx, key, visibleTo(ctx, "content"))) return;
    throw new MusterError("forbidden", "The key is limited to the sessions that it lists.", { rule: "key.sessions" });
  });
  return { sessionKey: key };
}

/**
 * A new session is its maker's, unless its name says whose it is. So nobody can make another's session ahead of them
 * and then read it, and a key that is held to a list of sessions does not get past the list by making one.
 */
function makerOf({ actor }: Ctx<KeyActor>, key: string, agentId: string): Pick<NewSession, "createdBy" | "starter"> {
  const { grant, principal } = actor;
  const createdBy = grant.id;
  const list = sessionLimit(grant, [agentId]);
  if (list && !listsSession(list, key)) return { createdBy, starter: null };
  if (isWithin(key, ownSessionKey(grant, agentId))) return { createdBy, starter: principal.id };
  const [, , word = "", id] = key.split(":");
  if (word === "person" && id) return { createdBy, starter: `person:${id}` };
  const reserved = id !== undefined && (word === "key" || word === "automation" || Object.hasOwn(CHANNELS, word));
  return { createdBy, starter: reserved || key === mainSessionKey(agentId) ? null : principal.id };
}

/** Locks a session that the key can write in, and first creates it if it is new and its name is one that keys may choose. */
export async function openSession(
  ctx: Ctx<KeyActor>,
  tx: Tx,
  key: string,
  access: Access,
  isNew = false,
): Promise<SessionRow> {
  const visible = visibleTo(ctx, access);
  const existing = !isNew && (await tryLockSession(tx, key, visible));
  if (existing) return existing;
  if (isGeneratedKey(key)) return refuseSession(ctx, key, access, tx);
  const named = agentNamedBy(key);
  if (!named) throw new MusterError("invalid_request", "sessionKey: a new session's key is agent:<agent id>:<name>.");
  const agentId = requireAgent(ctx, named).id;
  insertSession(tx, { key, agentId, kind: kindOfNamedSession(key, agentId), ...makerOf(ctx, key, agentId) });
  return (await tryLockSession(tx, key, visible)) ?? refuseSession(ctx, key, access, tx);
}

/** For a session that was not found. A caller's default one is always there, as `main` is, so it is made at first sight. */
export async function openIfOwn({ app, actor }: Ctx, key: string): Promise<SessionRow> {
  const agentId = agentNamedBy(key) ?? "";
  if (actor.kind !== "key" || key !== ownSessionKey(actor.grant, agentId) || !grantMay(actor.grant, "chat", agentId))
    return noSuchSession({ app, actor }, key);
  return app.db.transaction(actor, (tx) => openSession({ app, actor }, tx, key, "chat"));
}

export async function ensureMainSessions(app: App): Promise<void> {
  await app.db.transaction(SYSTEM, async (tx) => {
    for (const agentId of app.config.current.agents.keys()) {
      insertSession(tx, { key: mainSessionKey(agentId), agentId, kind: "main", createdBy: null });
    }
  });
}
