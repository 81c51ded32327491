import { type Approval, type ListApprovalsInput, MusterError, type Page } from "@muster/protocol";
import { authorize, viewFor } from "../../access/authorize.ts";
import type { Ctx } from "../../kernel/context.ts";
import { toPage, withinPageBytes } from "../../kernel/paging.ts";
import { allOf, equals, sql, type Sql } from "../../kernel/sql.ts";
import { visibleTo } from "../../sessions/visibility.ts";
import { APPROVAL_VIEW } from "../../tasks/approval-records.ts";

/** Newest first. */
export async function listApprovals(
  ctx: Ctx,
  { status, sessionKey, limit, cursor }: ListApprovalsInput,
): Promise<Page<Approval>> {
  authorize(ctx, "read");
  const filter = allOf(
    visible(ctx),
    equals("a.status", status),
    equals("a.session_key", sessionKey),
    cursor && sql`a.position < ${cursor}`,
  );
  const rows = await ctx.app.db.list<Approval & { position: number }>(
    withinPageBytes(
      sql`SELECT ${APPROVAL_VIEW}, a.position FROM approvals a WHERE ${filter} ORDER BY a.position DESC LIMIT ${limit + 1}`,
      "subject",
    ),
  );
  const page = toPage(
    rows,
    limit,
    ({ position: _position, ...approval }) => approval,
    (row) => row.position,
  );
  return { ...page, items: await viewFor(ctx, page.items) };
}

export async function requireApproval(ctx: Ctx, id: string): Promise<Approval> {
  const [approval] = await ctx.app.db.query<Approval>(
    sql`SELECT ${APPROVAL_VIEW} FROM approvals a WHERE a.id = ${id} AND ${visible(ctx)}`,
  );
  if (!approval) throw new MusterError("not_found", `There is no approval "${id}".`);
  return approval;
}

function visible(ctx: Ctx): Sql {
  return sql`EXISTS (SELECT FROM sessions s WHERE s.key = a.session_key AND ${visibleTo(ctx, "content")})`;
}
