// An invitation is a one-time link that stands for a person. Where there is a provider, it signs nobody in by itself:
// it says which person the provider's account is.
import { type Invitation, MusterError } from "@muster/protocol";
import { authorizeSelf } from "../access/authorize-self.ts";
import { refuseCredential } from "../access/credentials.ts";
import { ownKeyHash } from "../access/key-records.ts";
import { type Browser, type BrowserCookie, newToken, signInAs, useUp } from "../access/sign-in.ts";
import { writeAudit } from "../audit/record.ts";
import type { App, Ctx } from "../kernel/context.ts";
import { sha256 } from "../kernel/digest.ts";
import type { Person as PersonRow } from "../kernel/generated/client.ts";
import type { OrmReader } from "../kernel/orm.ts";
import { lockPeople, requirePresentPerson } from "./records.ts";

const DAY_MS = 86_400_000;
const INVITATION_MS = 7 * DAY_MS;
const OWN_LINK_MS = 15 * 60_000;
const SIGN_IN_MS = 30 * DAY_MS;
const GONE = "This invitation was used already, has expired, or was replaced. Ask an admin for a new one.";

/** It replaces the person's earlier one. Without a provider, people may invite themselves, to sign in elsewhere. */
export async function invitePerson(ctx: Ctx, { id }: { id: string }): Promise<Invitation> {
  authorizeSelf(ctx, id);
  const own = ctx.actor.grant.id === id;
  if (own && ctx.app.config.current.signIn)
    throw new MusterError("conflict", "Sign in through the identity provider, in any browser.");
  const token = newToken();
  const expiresAt = new Date(Date.now() + (own ? OWN_LINK_MS : INVITATION_MS));
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockPeople(tx);
    const orm = await tx.orm();
    await requirePresentPerson(orm, id);
    const link = { kind: "invitation", keyHash: ownKeyHash(id) } as const;
    await orm.signIn.deleteMany({ where: link });
    await orm.signIn.create({ data: { ...link, tokenHash: sha256(token), expiresAt } });
    writeAudit(ctx, tx, { action: "person.invite", target: id, arguments: { expiresAt } });
    tx.publish({ topic: "changed", key: "people" });
  });
  // A browser sends no fragment, so neither a link preview nor a proxy's log gets the token.
  return { path: `/join#${token}`, expiresAt: expiresAt.toISOString() };
}

export async function findInvited(orm: OrmReader, token: string): Promise<PersonRow | null> {
  const link = await orm.signIn.findUnique({
    where: { tokenHash: sha256(token), kind: "invitation", expiresAt: { gt: new Date() } },
  });
  return link && orm.person.findFirst({ where: { leftAt: null, keys: { some: { hash: link.keyHash } } } });
}

/** Whom it would sign in. It is not used up. */
export async function readInvitation(app: App, token: string, address: string): Promise<{ name: string }> {
  const person = await findInvited(await app.db.orm(), token);
  return person ? { name: person.name } : refuseCredential(app, address, "invitation", GONE);
}

export async function acceptInvitation(app: App, token: string, browser: Browser): Promise<BrowserCookie> {
  if (app.config.current.signIn)
    throw new MusterError("conflict", "This gateway signs people in through its identity provider. Reload the page.");
  const keyHash = await useUp(app, "invitation", token);
  const cookie = keyHash && (await signInAs(app, keyHash, "invitation", browser, SIGN_IN_MS));
  return cookie || refuseCredential(app, browser.address, "invitation", GONE);
}
