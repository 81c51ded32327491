import { MusterError, type Session, type SessionInput } from "@muster/protocol";
import { LRUCache } from "lru-cache";
import { authorize, viewFor } from "../access/authorize.ts";
import { type Ctx, type KeyActor, perApp } from "../kernel/context.ts";
import type { Reader } from "../kernel/transaction.ts";
import { readSessionView, type SessionRow, sessionRows } from "./records.ts";
import { type Access, visibleTo } from "./visibility.ts";

export async function findSession(
  ctx: Ctx,
  key: string,
  access: Access,
  reader: Reader = ctx.app.db,
): Promise<SessionRow | undefined> {
  const [session] = await reader.query(sessionRows.where("s.key", "=", key).where(visibleTo(ctx, access)));
  return session;
}

/** A change empties a session's entry at once. The time limit bounds the damage if another gateway's word of one is lost. */
const recentOf = perApp(({ bus }) => {
  const recent = new LRUCache<string, Map<string, SessionRow>>({ max: 1000, ttl: 1000, ttlResolution: 0 });
  bus.on("changed", "sessions", ({ sessionKey }) => (sessionKey ? recent.delete(sessionKey) : recent.clear()));
  bus.on("credentials", null, () => recent.clear());
  bus.on("resync", null, () => recent.clear());
  return recent;
});

/** As `findSession`, for a key that calls as one session again and again. */
export async function recallSession(ctx: Ctx<KeyActor>, key: string, access: Access): Promise<SessionRow | undefined> {
  const recent = recentOf(ctx.app);
  const id = `${ctx.actor.grant.id} ${access}`;
  let byKey = recent.get(key);
  // Made before the read, so that a change during the read takes its answer out too.
  if (!byKey) recent.set(key, (byKey = new Map()));
  const session = byKey.get(id) ?? (await findSession(ctx, key, access));
  if (session) byKey.set(id, session);
  return session;
}

export async function requireSession(ctx: Ctx, key: string, access: Access): Promise<SessionRow> {
  return (await findSession(ctx, key, access)) ?? refuseSession(ctx, key, access);
}

export const READ_ONLY = new MusterError("forbidden", "You may read this session, but not act in it.", {
  rule: "session.readOnly",
});

/** For a session that was not found with this access. One that the actor can read is not said to be missing. */
export async function refuseSession(ctx: Ctx, key: string, access: Access, reader?: Reader): Promise<never> {
  if (access !== "content" && access !== "existence" && (await findSession(ctx, key, "content", reader)))
    throw READ_ONLY;
  return noSuchSession(ctx, key);
}

/** The one answer for a session that is missing or hidden. */
export function noSuchSession({ actor }: Ctx, key: string): never {
  const scope = actor.kind === "session" ? ` at visibility scope "${actor.rights.widestScope}"` : "";
  throw new MusterError("not_found", `There is no session "${key}"${scope}.`);
}

export async function getSession(ctx: Ctx, { sessionKey }: SessionInput): Promise<Session> {
  authorize(ctx, "read");
  await requireSession(ctx, sessionKey, "existence");
  return viewFor(ctx, await readSessionView(ctx.app.db, sessionKey));
}
