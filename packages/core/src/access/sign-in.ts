import { randomBytes } from "node:crypto";
import { MusterError, type SignInLinkInput } from "@muster/protocol";
import { writeAudit } from "../audit/record.ts";
import { type App, type Ctx, type KeyActor, SYSTEM } from "../kernel/context.ts";
import { sha256 } from "../kernel/digest.ts";
import type { SignInKind, SignInMethod } from "../kernel/generated/client.ts";
import { now, q, secondsFromNow } from "../kernel/sql.ts";
import { authenticate, findByKeyHash, identify, refuseCredential } from "./credentials.ts";
import { countCall } from "./throttle.ts";

const LINK_SECONDS = 24 * 3600;
const COOKIE_MS = 14 * 24 * 3600 * 1000;

export interface Browser {
  address: string;
  userAgent?: string | undefined;
}

export interface BrowserCookie {
  token: string;
  expiresAt: Date;
}

/** A token that signs one browser in, once, as the key with this hash. */
export async function issueLinkToken(app: App, keyHash: string): Promise<string> {
  const token = newToken();
  // Every start makes a link, and must not load Prisma.
  await app.db.transaction(SYSTEM, async (tx) => {
    tx.write(q.deleteFrom("signIns").where("expiresAt", "<", now));
    const expiresAt = secondsFromNow(LINK_SECONDS);
    tx.write(q.insertInto("signIns").values({ tokenHash: sha256(token), kind: "link", keyHash, expiresAt }));
  });
  return token;
}

/** Spends a one-time token, and returns the hash of the key that it stood for. */
export async function useUp(app: App, kind: Exclude<SignInKind, "cookie">, token: string): Promise<string | undefined> {
  const spend = q
    .deleteFrom("signIns")
    .where("tokenHash", "=", sha256(token))
    .where("kind", "=", kind)
    .where("expiresAt", ">", now)
    .returning("keyHash");
  const [spent] = await app.db.transaction(SYSTEM, (tx) => tx.query(spend));
  return spent?.keyHash;
}

export async function signInWithLink(app: App, token: string, browser: Browser): Promise<BrowserCookie> {
  const keyHash = await useUp(app, "link", token);
  const cookie = keyHash && (await signInAs(app, keyHash, "link", browser));
  return cookie || refuseCredential(app, browser.address, "link", "This link was used already, or has expired.");
}

export async function signInWithKey(app: App, key: string, browser: Browser): Promise<BrowserCookie> {
  const { actor } = await authenticate(app, { kind: "key", secret: key }, browser.address);
  countCall(app, actor.grant);
  const cookie = await signInAs(app, sha256(key), "key", browser);
  return cookie ?? refuseCredential(app, browser.address, actor.grant.id, "This key ended just now.");
}

export async function signOut(app: App, token: string): Promise<void> {
  const found = await identify(app, { kind: "cookie", secret: token });
  if (!found) return;
  await app.db.transaction(SYSTEM, async (tx) => {
    const orm = await tx.orm();
    await orm.signIn.deleteMany({ where: { tokenHash: sha256(token) } });
    writeAudit({ app, actor: found.actor }, tx, { action: "auth.sign_out", target: found.actor.grant.id });
    tx.publish({ topic: "credentials" });
    if (found.actor.grant.person) tx.publish({ topic: "changed", key: "people" });
  });
}

/** For a browser that has proved its right to the key with this hash. Null if that key has lapsed. */
export async function signInAs(
  app: App,
  keyHash: string,
  method: SignInMethod,
  { address, userAgent }: Browser,
  lifeMs = COOKIE_MS,
): Promise<BrowserCookie | null> {
  const holder = await findByKeyHash(app, keyHash);
  if (!holder) return null;
  const actor: KeyActor = { ...holder.actor, credential: "cookie" };
  const token = newToken();
  const expiresAt = new Date(Date.now() + lifeMs);
  const origin = { method, address, userAgent: userAgent?.slice(0, 300) ?? null };
  await app.db.transaction(SYSTEM, async (tx) => {
    const orm = await tx.orm();
    await orm.signIn.deleteMany({ where: { keyHash, expiresAt: { lt: new Date() } } });
    await orm.signIn.create({ data: { tokenHash: sha256(token), kind: "cookie", keyHash, expiresAt, ...origin } });
    const how = { with: method, address };
    writeAudit({ app, actor }, tx, { action: "auth.sign_in", target: actor.grant.id, arguments: how });
    if (actor.grant.person) tx.publish({ topic: "changed", key: "people" });
  });
  return { token, expiresAt };
}

export function newToken(): string {
  return randomBytes(32).toString("base64url");
}

/**
 * The link is bound to the key's text and not to its id. Otherwise a key that is being rotated out could sign in as its
 * successor, and a cookie could renew itself for ever.
 */
export async function createSignInLink(
  { app, actor }: Ctx<KeyActor>,
  { key }: SignInLinkInput,
): Promise<{ token: string }> {
  const hash = sha256(key);
  const holder = await findByKeyHash(app, hash);
  if (holder?.actor.grant.id !== actor.grant.id)
    throw new MusterError("not_found", "key: this is not the caller's own key.");
  return { token: await issueLinkToken(app, hash) };
}
