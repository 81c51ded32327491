import { randomUUID } from "node:crypto";
import { type CreateSessionInput, MusterError } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { requireAgent } from "../agents/find.ts";
import { type App, type Ctx, type KeyActor, SYSTEM } from "../kernel/context.ts";
import type { Tx } from "../kernel/transaction.ts";
import { noSuchSession } from "./find.ts";
import { tryLockSession } from "./journal.ts";
import { insertSession, type SessionRow } from "./records.ts";
import { agentNamedBy, isGeneratedKey, kindOfNamedSession, mainSessionKey } from "./session-keys.ts";
import { visibleTo } from "./visibility.ts";

export async function createSession(ctx: Ctx, input: CreateSessionInput): Promise<{ sessionKey: string }> {
  authorizeKey(ctx, "operate");
  const agentId = requireAgent(ctx, input.agentId).id;
  const { incognito } = input;
  // Stored redacted, since a list's filter would otherwise confirm a secret in it.
  const label = ctx.app.redactor.value(input.label);
  const key = `agent:${agentId}:${incognito ? `incognito:${randomUUID()}` : randomUUID()}`;
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    insertSession(tx, { key, agentId, kind: "other", createdBy: ctx.actor.grant.id, label, incognito });
    if (await tryLockSession(tx, key, visibleTo(ctx, "content"))) return;
    throw new MusterError("forbidden", "The key is limited to the sessions that it lists.", { rule: "key.sessions" });
  });
  return { sessionKey: key };
}

/** Locks a session that the key can see, and first creates it if it is new and its name is one that keys may choose. */
export async function openSession(ctx: Ctx<KeyActor>, tx: Tx, key: string, isNew = false): Promise<SessionRow> {
  const visible = visibleTo(ctx, "content");
  const existing = !isNew && (await tryLockSession(tx, key, visible));
  if (existing) return existing;
  if (isGeneratedKey(key)) noSuchSession(ctx, key);
  const named = agentNamedBy(key);
  if (!named) throw new MusterError("invalid_request", "sessionKey: a new session's key is agent:<agent id>:<name>.");
  const agentId = requireAgent(ctx, named).id;
  insertSession(tx, { key, agentId, kind: kindOfNamedSession(key, agentId), createdBy: ctx.actor.grant.id });
  return (await tryLockSession(tx, key, visible)) ?? noSuchSession(ctx, key);
}

export async function ensureMainSessions(app: App): Promise<void> {
  await app.db.transaction(SYSTEM, async (tx) => {
    for (const agentId of app.config.current.agents.keys()) {
      insertSession(tx, { key: mainSessionKey(agentId), agentId, kind: "main", createdBy: null });
    }
  });
}
