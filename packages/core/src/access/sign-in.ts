import { randomBytes } from "node:crypto";
import { writeAudit } from "../audit/record.ts";
import { type App, type KeyActor, SYSTEM } from "../kernel/context.ts";
import { sha256 } from "../kernel/digest.ts";
import { sql } from "../kernel/sql.ts";
import { authenticate, refuseCredential } from "./authenticate.ts";
import { findByKeyHash, identify } from "./credentials.ts";
import { countCall } from "./throttle.ts";

const LINK_HOURS = 24;
const COOKIE_MS = 14 * 24 * 3600 * 1000;

export interface BrowserCookie {
  token: string;
  expiresAt: Date;
}

/** A token that signs one browser in, once, as the key with this hash. */
export async function issueLinkToken(app: App, keyHash: string): Promise<string> {
  const token = newToken();
  // SQL, so that starting a gateway does not load Prisma.
  await app.db.query(sql`
    WITH expired AS (DELETE FROM sign_ins WHERE expires_at < now())
    INSERT INTO sign_ins VALUES (${sha256(token)}, 'link', ${keyHash}, now() + make_interval(hours => ${LINK_HOURS}))`);
  return token;
}

export async function signInWithLink(app: App, token: string, address: string): Promise<BrowserCookie> {
  const [link] = await app.db.query<{ keyHash: string }>(sql`
    DELETE FROM sign_ins WHERE token_hash = ${sha256(token)} AND kind = 'link' AND expires_at > now()
    RETURNING key_hash AS "keyHash"`);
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
    const person = { ...actor, person: true };
    writeAudit({ app, actor: person }, tx, { action: "auth.sign_in", target: actor.grant.id, arguments: how });
  });
  return { token, expiresAt };
}

function newToken(): string {
  return randomBytes(32).toString("base64url");
}
