import { type Approval, type ListApprovalsInput, MusterError, type Page } from "@muster/protocol";
import { authorize, viewFor } from "../../access/authorize.ts";
import type { Ctx } from "../../kernel/context.ts";
import { toPage, withinPageBytes } from "../../kernel/paging.ts";
import { aliased, allOf, type Condition, q } from "../../kernel/sql.ts";
import { visibleTo } from "../../sessions/visibility.ts";
import { APPROVAL_VIEW } from "../../tasks/approval-records.ts";

const a = aliased<"approvals", "a">();
const approvals = q.selectFrom("approvals as a").select(APPROVAL_VIEW);

/** Newest first. */
export async function listApprovals(
  ctx: Ctx,
  { status, sessionKey, limit, cursor }: ListApprovalsInput,
): Promise<Page<Approval>> {
  authorize(ctx, "read");
  const filter = allOf(
    visible(ctx),
    status && a("a.status", "=", status),
    sessionKey !== undefined && a("a.sessionKey", "=", sessionKey),
    cursor && a("a.position", "<", Number(cursor)),
  );
  const newest = approvals
    .select("a.position")
    .where(filter)
    .orderBy("a.position", "desc")
    .limit(limit + 1);
  const rows = await ctx.app.db.list(withinPageBytes(newest, "subject"));
  const page = toPage(
    rows,
    limit,
    ({ position: _position, ...approval }) => approval,
    (row) => row.position,
  );
  return { ...page, items: await viewFor(ctx, page.items) };
}

export async function requireApproval(ctx: Ctx, id: string): Promise<Approval> {
  const [approval] = await ctx.app.db.query(approvals.where("a.id", "=", id).where(visible(ctx)));
  if (!approval) throw new MusterError("not_found", `There is no approval "${id}".`);
  return approval;
}

function visible(ctx: Ctx): Condition {
  const session = a.selectFrom("sessions as s").select("s.key").whereRef("s.key", "=", "a.sessionKey");
  return a.exists(session.where(allOf(visibleTo(ctx, "content"))));
}
