import type { AuditEntry, AuditFilter, ListAuditInput, Page } from "@muster/protocol";
import { authorize } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { everyPage, toPage, withinPageBytes } from "../kernel/paging.ts";
import { allOf, equals, sql, type Sql } from "../kernel/sql.ts";
import { recordAudit } from "./record.ts";

/** Newest first. */
export async function listAudit(ctx: Ctx, input: ListAuditInput): Promise<Page<AuditEntry>> {
  authorize(ctx, "administer");
  const filter = allOf(
    equals("action", input.action),
    equals("outcome", input.outcome),
    equals("key_id", input.keyId),
    equals("target", input.target),
    equals("agent_id", input.agentId),
    equals("session_key", input.sessionKey),
    equals("task_id", input.taskId),
    input.since && since(new Date(input.since)),
    input.until && until(new Date(input.until)),
    input.cursor && sql`a.id < ${input.cursor}`,
  );
  const newest = sql`
    SELECT id::text, at, actor_kind AS "actorKind", actor, key_id AS "keyId", action, target, outcome, reason,
      agent_id AS "agentId", session_key AS "sessionKey", task_id AS "taskId", arguments
    FROM audit_entries a WHERE ${filter} ORDER BY a.id DESC LIMIT ${input.limit + 1}`;
  const rows = await ctx.app.db.list<AuditEntry>(withinPageBytes(newest, "arguments"));
  return toPage(
    rows,
    input.limit,
    (row) => row,
    (row) => row.id,
  );
}

/** Ids follow times to within one transaction, so a row from well outside the period bounds the walk through the ids. */
const SLACK = sql`interval '1 minute'`;

function since(time: Date): Sql {
  return sql`at >= ${time} AND a.id > coalesce(
    (SELECT id FROM audit_entries WHERE at < ${time}::timestamptz - ${SLACK} ORDER BY at DESC LIMIT 1), 0)`;
}

function until(time: Date): Sql {
  return sql`at < ${time} AND a.id < coalesce(
    (SELECT id FROM audit_entries WHERE at > ${time}::timestamptz + ${SLACK} ORDER BY at LIMIT 1), ${Number.MAX_SAFE_INTEGER})`;
}

/** Every entry that matches, read a page at a time. */
export async function exportAudit(ctx: Ctx, filter: AuditFilter): Promise<AsyncIterable<AuditEntry[]>> {
  authorize(ctx, "administer");
  await recordAudit(ctx, { action: "audit.export", target: "audit", arguments: filter });
  return everyPage((cursor) => listAudit(ctx, { ...filter, limit: 1000, cursor }));
}
