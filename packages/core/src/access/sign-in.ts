import { randomBytes } from "node:crypto";
import { MusterError, type SignInLinkInput } from "@muster/protocol";
import { writeAudit } from "../audit/record.ts";
import { type App, type Ctx, type KeyActor, SYSTEM } from "../kernel/context.ts";
import { sha256 } from "../kernel/digest.ts";
import { now, q, secondsFromNow } from "../kernel/sql.ts";
import { authenticate, findByKeyHash, identify, refuseCredential } from "./credentials.ts";
import { countCall } from "./throttle.ts";

const LINK_SECONDS = 24 * 3600;
const COOKIE_MS = 14 * 24 * 3600 * 1000;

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

export async function signInWithLink(app: App, token: string, address: string): Promise<BrowserCookie> {
  const useUp = q
    .deleteFrom("signIns")
    .where("tokenHash", "=", sha256(token))
    .where("kind", "=", "link")
    .where("expiresAt", ">", now)
    .returning("keyHash");
  const [link] = await app.db.transaction(SYSTEM, (tx) => tx.query(useUp));
  const holder = link && (await findByKeyHash(app, link.keyHash));
  if (!link || !holder) return refuseCredential(app, address, "link", "This link was used already, or has expired.");
  return issueCookie(app, holder.actor, link.keyHash, { with: "link", address });
}

export async function signInWithKey(app: App, key: string, address: string): Promise<BrowserCookie> {
  const { actor } = await authenticate(app, { kind: "key", secret: key }, address);
  countCall(app, actor.grant);
  return issueCookie(app, actor, sha256(key), { with: "key", address });
}

export async function signOut(app: App, token: string): Promise<void> {
  const found = await identify(app, { kind: "cookie", secret: token });
  if (!found) return;
  await app.db.transaction(SYSTEM, async (tx) => {
    const orm = await tx.orm();
    await orm.signIn.deleteMany({ where: { tokenHash: sha256(token) } });
    writeAudit({ app, actor: found.actor }, tx, { action: "auth.sign_out", target: found.actor.grant.id });
    tx.publish({ topic: "credentials" });
  });
}

async function issueCookie(app: App, actor: KeyActor, keyHash: string, how: object): Promise<BrowserCookie> {
  const token = newToken();
  const expiresAt = new Date(Date.now() + COOKIE_MS);
  await app.db.transaction(SYSTEM, async (tx) => {
    const orm = await tx.orm();
    await orm.signIn.create({ data: { tokenHash: sha256(token), kind: "cookie", keyHash, expiresAt } });
    const signedIn: KeyActor = { ...actor, credential: "cookie" };
    writeAudit({ app, actor: signedIn }, tx, { action: "auth.sign_in", target: actor.grant.id, arguments: how });
  });
  return { token, expiresAt };
}

function newToken(): string {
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
