import { grantMay, MusterError, type SessionInput, type ShareInput, type Sharing } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { personGrant } from "../access/key-records.ts";
import { personIdOf, teamPrincipalId } from "../access/principals.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { q, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { announceRights, requireTeam } from "../people/records.ts";
import { findSession, requireSession } from "./find.ts";
import { lockSession } from "./journal.ts";
import type { SessionRow } from "./records.ts";

/** A sub-agent's session is shared as its root is. */
export async function getSharing(ctx: Ctx, { sessionKey }: SessionInput): Promise<Sharing> {
  authorizeKey(ctx, "read");
  const session = await requireSession(ctx, sessionKey, "content");
  const shares = await ctx.app.db.query(
    q
      .selectFrom("sessionShares as x")
      .leftJoin("people as p", (join) => join.on(({ ref }) => sql`'person:' || ${ref("p.id")} = ${ref("x.grantee")}`))
      .leftJoin("teams as t", (join) => join.on(({ ref }) => sql`'team:' || ${ref("t.id")} = ${ref("x.grantee")}`))
      .select((x) => ["x.grantee", "x.mayWrite", x.fn.coalesce("p.name", "t.name", "x.grantee").as("name")])
      .where("x.sessionKey", "=", session.ancestors[0] ?? sessionKey)
      .orderBy("name"),
  );
  const mayWrite = grantMay(ctx.actor.grant, "chat") && (await findSession(ctx, sessionKey, "chat")) !== undefined;
  return {
    mayWrite,
    mayShare: mayWrite && whyNotShared(ctx.actor, session) === null,
    items: shares.map(({ grantee, name, mayWrite }) => ({ with: grantee, name, level: mayWrite ? "write" : "read" })),
  };
}

/** Taking a share back ends the other's open streams of the session, and their work in it. */
export async function shareSession(ctx: Ctx, { sessionKey, with: grantee, level }: ShareInput): Promise<Sharing> {
  authorizeKey(ctx, "chat");
  const session = await requireSession(ctx, sessionKey, "chat");
  const refusal = whyNotShared(ctx.actor, session);
  if (refusal) throw new MusterError("forbidden", refusal, { rule: "session.share" });
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    await lockSession(tx, sessionKey);
    const mayWrite = level === "write";
    if (level) await checkGrantee(tx, session, grantee);
    tx.write(
      level
        ? q
            .insertInto("sessionShares")
            .values({ sessionKey, grantee, mayWrite })
            .onConflict((conflict) => conflict.columns(["sessionKey", "grantee"]).doUpdateSet({ mayWrite }))
        : q.deleteFrom("sessionShares").where((row) => row.and({ sessionKey, grantee })),
    );
    writeAudit(ctx, tx, { action: "session.share", target: sessionKey, session, arguments: { with: grantee, level } });
    announceRights(tx);
    // With no key, since it is news to someone who no longer sees the session.
    tx.publish({ topic: "changed", key: "sessions" });
  });
  return getSharing(ctx, { sessionKey });
}

/** Only its person or an admin shares a person's session. One that is nobody's is for its agent's operators to share. */
function whyNotShared({ grant, principal }: KeyActor, session: SessionRow): string | null {
  if (session.incognito) return "An incognito session cannot be shared.";
  if (session.kind === "replay") return "A replay cannot be shared.";
  if (session.ancestors.length > 0) return "A sub-agent's session is shared with the session that started it.";
  if (grant.sessions) return "A key that is limited to some sessions cannot share them.";
  if (grant.role === "admin" || session.starter === principal.id) return null;
  if (personIdOf(session.starter)) return "Only the person whose session it is, or an admin, can share it.";
  return grantMay(grant, "operate", session.agentId) ? null : "Only an operator of its agent can share this session.";
}

/** A share gives no agent, so one that could show nothing is refused. */
async function checkGrantee(tx: Tx, { agentId, starter }: SessionRow, grantee: string): Promise<void> {
  if (grantee === starter) throw new MusterError("invalid_request", "with: the session is theirs already.");
  const personId = personIdOf(grantee);
  const holder = personId
    ? await personGrant(tx, personId)
    : await requireTeam(await tx.orm(), grantee.slice(teamPrincipalId("").length));
  if (!holder) throw new MusterError("not_found", `with: there is no person "${personId}", or they have left.`);
  if (holder.agents?.includes(agentId) ?? true) return;
  const message = `with: ${holder.name} does not have agent "${agentId}". An admin can give it to ${personId ? "one of their teams" : "that team"}.`;
  throw new MusterError("invalid_request", message);
}
