import { grantMay, type ListApprovalsInput, type ListedApproval, MusterError, type Page } from "@muster/protocol";
import { type Decider, deciderOf } from "../../access/approvers.ts";
import { authorize, viewFor } from "../../access/authorize.ts";
import { keyActor } from "../../access/principals.ts";
import type { App, Ctx } from "../../kernel/context.ts";
import { toPage, withinPageBytes } from "../../kernel/paging.ts";
import { aliased, allOf, anyOf, type Condition, q, sql } from "../../kernel/sql.ts";
import { type Access, visibleTo } from "../../sessions/visibility.ts";
import { APPROVAL_VIEW } from "../../tasks/approval-records.ts";
import { type FoundApproval, whyNot } from "./who-decides.ts";

const a = aliased<"approvals", "a">();

/** Newest first. A named approver finds the agent's requests, whether or not they see the session that made one. */
export async function findApprovals(
  app: App,
  { grant, agents }: Decider,
  filter: Condition,
  { limit }: { limit: number },
): Promise<Page<FoundApproval>> {
  const session = a.selectFrom("sessions as s").select("s.key").whereRef("s.key", "=", "a.sessionKey");
  const holds = (access: Access): Condition =>
    grant ? a.exists(session.where(visibleTo({ app, actor: keyActor(grant, "key") }, access))) : a.lit(false);
  const seesSession = holds("content");
  const isNamed = allOf(a("a.agentId", "=", anyOf(agents)), a.exists(session.where("s.incognito", "=", false)));
  const newest = q
    .selectFrom("approvals as a")
    .select(APPROVAL_VIEW)
    .select([
      "a.position",
      sql<boolean>`${seesSession}`.as("seesSession"),
      sql<boolean>`${holds("operate")}`.as("operates"),
    ])
    .select(
      a
        .selectFrom("tasks as t")
        .select("t.rights")
        .whereRef("t.id", "=", "a.taskId")
        .$asScalar()
        .$notNull()
        .as("rights"),
    )
    .where(agents.length > 0 ? a.or([seesSession, isNamed]) : seesSession)
    .where(filter)
    .orderBy("a.position", "desc")
    .limit(limit + 1);
  return toPage(
    await app.db.list(withinPageBytes(newest, "subject")),
    limit,
    ({ position: _position, rights, seesSession: sees, operates, ...approval }) => ({
      approval,
      rights,
      seesSession: sees,
      operates,
    }),
    (row) => row.position,
  );
}

export async function listApprovals(
  ctx: Ctx,
  { status, sessionKey, limit, cursor }: ListApprovalsInput,
): Promise<Page<ListedApproval>> {
  const decider = await deciderOf(ctx);
  if (decider.agents.length === 0) authorize(ctx, "read");
  const filter = allOf(
    status && a("a.status", "=", status),
    sessionKey !== undefined && a("a.sessionKey", "=", sessionKey),
    cursor && a("a.position", "<", Number(cursor)),
  );
  const page = await findApprovals(ctx.app, decider, filter, { limit });
  const { grant } = decider;
  const raw = page.items.map((found) => ({
    ...found.approval,
    you: {
      cannotAllow: whyNot(ctx.app, decider, found, "allow")?.message ?? null,
      mayDeny: !whyNot(ctx.app, decider, found, "deny"),
      mayRemember: !!grant && !grant.sessions && grantMay(grant, "operate", found.approval.agentId),
      seesSession: found.seesSession,
    },
  }));
  const view = await viewFor(ctx, raw);
  // Nobody can approve a command of which a part is masked.
  return { ...page, items: raw.map((each, at) => (decider.agents.includes(each.agentId) ? each : view[at]!)) };
}

export async function requireApproval(app: App, decider: Decider, id: string): Promise<FoundApproval> {
  const [found] = (await findApprovals(app, decider, a("a.id", "=", id), { limit: 1 })).items;
  if (!found) throw new MusterError("not_found", `There is no approval "${id}".`);
  return found;
}
