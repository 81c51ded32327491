import { type Grant, MusterError } from "@muster/protocol";
import { LRUCache } from "lru-cache";
import { recordAnonymous } from "../audit/record.ts";
import { type App, type Ctx, type KeyActor, perApp, SYSTEM } from "../kernel/context.ts";
import { sha256 } from "../kernel/digest.ts";
import { logFailure } from "../kernel/failures.ts";
import { ADMIN_GRANT, hasLapsed, presentGrant, requireKeyRow } from "./key-records.ts";
import { keyActor } from "./principals.ts";
import { countFailure } from "./throttle.ts";

export interface Credential {
  kind: KeyActor["credential"];
  secret: string;
}

export interface Identity {
  actor: KeyActor;
  /** When the credential lapses, in epoch milliseconds. */
  validUntil: number;
}

/** Changes empty the cache at once. This limit applies if another gateway's notice of a change is lost. */
const CACHE_MS = 5000;
const LAST_USE_STEP_MS = 60_000;

const cacheOf = perApp((app) => {
  const cache = new LRUCache<string, Promise<Identity | null>>({
    max: 10_000,
    ttl: CACHE_MS,
    ttlResolution: 0,
    ttlAutopurge: true,
  });
  app.bus.on("credentials", null, () => cache.clear());
  app.bus.on("resync", null, () => cache.clear());
  return cache;
});

/** Who holds this credential now, or null if it is unknown, revoked or expired. */
export async function identify(app: App, { kind, secret }: Credential): Promise<Identity | null> {
  const cache = cacheOf(app);
  // A Map compares two strings only once their seeded hashes agree, so its timing tells nothing of a secret.
  const name = `${kind} ${secret}`;
  let lookup = cache.get(name);
  if (!lookup) cache.set(name, (lookup = (kind === "key" ? findByKeyHash : findByCookieHash)(app, sha256(secret))));
  let found: Identity | null = null;
  try {
    found = await lookup;
  } finally {
    // Wrong guesses must not push valid keys out of the cache.
    if (!found) cache.delete(name);
  }
  return found && found.validUntil > Date.now() ? found : null;
}

export async function findByKeyHash(app: App, hash: string): Promise<Identity | null> {
  if (hash === app.adminKeyHash) return identity(ADMIN_GRANT, Infinity);
  const orm = await app.db.orm();
  const row = await orm.apiKey.findFirst({ where: { OR: [{ hash }, { previousHash: hash }], revokedAt: null } });
  if (!row) return null;
  const graceEnd = row.hash === hash ? Infinity : (row.previousValidUntil?.getTime() ?? 0);
  const validUntil = Math.min(row.expiresAt?.getTime() ?? Infinity, graceEnd);
  if (validUntil <= Date.now()) return null;
  if (Date.now() - (row.lastUsedAt?.getTime() ?? 0) > LAST_USE_STEP_MS) {
    await app.db
      .transaction(SYSTEM, async (tx) => {
        await (await tx.orm()).apiKey.update({ where: { id: row.id }, data: { lastUsedAt: new Date() } });
        tx.publish({ topic: "changed", key: "keys" });
      })
      .catch((error: unknown) => logFailure(app, "Could not record a key's use", error));
  }
  const grant = await presentGrant(app.db, row);
  return grant && identity(grant, validUntil);
}

async function findByCookieHash(app: App, tokenHash: string): Promise<Identity | null> {
  const orm = await app.db.orm();
  const signIn = await orm.signIn.findUnique({ where: { tokenHash, kind: "cookie" } });
  const holder = signIn && (await findByKeyHash(app, signIn.keyHash));
  if (!signIn || !holder) return null;
  const found = identity(holder.actor.grant, Math.min(holder.validUntil, signIn.expiresAt.getTime()), "cookie");
  return { ...found, actor: { ...found.actor, cookieHash: tokenHash } };
}

/** For work that goes on starting tasks in a key's name: what that key may do now. */
export async function actorOfKey(app: App, id: string): Promise<KeyActor> {
  if (id === ADMIN_GRANT.id) return keyActor(ADMIN_GRANT, "key");
  const row = await requireKeyRow(await app.db.orm(), id);
  const grant = !hasLapsed(row) && (await presentGrant(app.db, row));
  if (!grant) throw new MusterError("forbidden", "The key that started it is no longer valid.", { rule: "key" });
  return keyActor(grant, "key");
}

function identity(grant: Grant, validUntil: number, credential: Credential["kind"] = "key"): Identity {
  return { actor: keyActor(grant, credential), validUntil };
}

/** `lapsed`: revoked, rotated out, signed out or expired. The others are changes to its person's teams or roles. */
export type GrantChange = "lapsed" | "narrowed" | "widened";

function hasAllOf({ person: one }: Grant, { person: other }: Grant): boolean {
  if (!one || !other) return true;
  return (
    (one.admin || !other.admin) &&
    other.teams.every(({ id, role, agents }) =>
      one.teams.some((team) => team.id === id && team.role === role && agents.every((a) => team.agents.includes(a))),
    )
  );
}

/** Calls `onChange` when the credential no longer gives `grant`, under which something is still being served. */
export function watchCredential(
  app: App,
  credential: Credential,
  grant: Grant,
  onChange: (change: GrantChange) => void,
): Disposable {
  // The cache must hear of a change before this watcher does.
  cacheOf(app);
  const stack = new DisposableStack();
  let timer: NodeJS.Timeout | undefined;
  const checkIn = (ms: number): void => {
    clearTimeout(timer);
    if (!stack.disposed) timer = setTimeout(check, ms).unref();
  };
  function check(): void {
    identify(app, credential).then(
      (found) => {
        if (stack.disposed) return;
        if (!found) return onChange("lapsed");
        checkIn(Math.min(found.validUntil - Date.now(), 60_000));
        if (!hasAllOf(found.actor.grant, grant)) onChange("narrowed");
        else if (!hasAllOf(grant, found.actor.grant)) onChange("widened");
      },
      () => checkIn(1000),
    );
  }
  stack.use(app.bus.on("credentials", null, check));
  stack.use(app.bus.on("resync", null, check));
  stack.defer(() => clearTimeout(timer));
  check();
  return stack;
}

export async function authenticate(app: App, credential: Credential | null, address: string): Promise<Ctx<KeyActor>> {
  if (!credential) throw new MusterError("unauthorized", "Send a key as `Authorization: Bearer <key>`, or sign in.");
  const found = await identify(app, credential);
  if (found) return { app, actor: found.actor };
  if (credential.kind === "cookie") throw new MusterError("unauthorized", "This sign-in has ended. Sign in again.");
  // The trail says which key is still in use after its end. The caller is not told that it ever existed.
  const hash = sha256(credential.secret);
  const orm = await app.db.orm();
  const lapsed = await orm.apiKey.findFirst({
    where: { OR: [{ hash }, { previousHash: hash }] },
    select: { id: true },
  });
  return refuseCredential(app, address, lapsed?.id ?? "key", "This key is unknown, expired or revoked.");
}

export async function refuseCredential(app: App, address: string, what: string, reason: string): Promise<never> {
  countFailure(app, address);
  await recordAnonymous(app, address, { action: "auth.failed", target: what, outcome: "denied", reason });
  throw new MusterError("unauthorized", reason);
}
