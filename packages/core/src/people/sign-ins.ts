import { type EndSignInInput, type ListSignInsInput, MusterError, type Page, type SignIn } from "@muster/protocol";
import { authorizeSelf } from "../access/authorize-self.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import type { SignIn as SignInRow } from "../kernel/generated/client.ts";
import type { OrmReader } from "../kernel/orm.ts";
import { listPage, newestFirst } from "../kernel/record-pages.ts";
import { revisionOf } from "../kernel/revision.ts";
import { requirePerson } from "./records.ts";

/** A person's browsers, also those that came in with a key of theirs, and their open invitation. */
async function signInsOf(orm: OrmReader, personId: string): Promise<SignInRow[]> {
  await requirePerson(orm, personId);
  const now = new Date();
  const keys = await orm.apiKey.findMany({
    where: { personId, revokedAt: null, OR: [{ expiresAt: null }, { expiresAt: { gt: now } }] },
  });
  const hashes = keys.flatMap(({ hash, previousHash, previousValidUntil }) =>
    previousHash && previousValidUntil && previousValidUntil > now ? [hash, previousHash] : [hash],
  );
  return orm.signIn.findMany({
    where: { keyHash: { in: hashes }, kind: { in: ["cookie", "invitation"] }, expiresAt: { gt: now } },
  });
}

function idOf({ tokenHash }: SignInRow): string {
  return revisionOf({ tokenHash });
}

export async function listSignIns(ctx: Ctx, { id, ...page }: ListSignInsInput): Promise<Page<SignIn>> {
  authorizeSelf(ctx, id);
  const rows = await signInsOf(await ctx.app.db.orm(), id);
  const items = rows.map((row) => ({
    id: idOf(row),
    method: row.method,
    address: row.address,
    userAgent: row.userAgent,
    current: row.tokenHash === ctx.actor.cookieHash,
    createdAt: row.createdAt.toISOString(),
    expiresAt: row.expiresAt.toISOString(),
  }));
  return listPage(page, items, (signIn) => [newestFirst(signIn.createdAt), signIn.id]);
}

/** Every gateway closes their sockets and streams at once. */
export async function endSignIns(ctx: Ctx, { personId, id }: EndSignInInput): Promise<{ ended: number }> {
  authorizeSelf(ctx, personId);
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    const orm = await tx.orm();
    const all = await signInsOf(orm, personId);
    const ending = all.filter((row) => (id ? idOf(row) === id : row.tokenHash !== ctx.actor.cookieHash));
    if (id && ending.length === 0) throw new MusterError("not_found", "This sign-in has ended already.");
    await orm.signIn.deleteMany({ where: { tokenHash: { in: ending.map((row) => row.tokenHash) } } });
    writeAudit(ctx, tx, { action: "auth.sign_out", target: personId, arguments: { ended: ending.length } });
    tx.publish({ topic: "credentials" });
    tx.publish({ topic: "changed", key: "people" });
    return { ended: ending.length };
  });
}
