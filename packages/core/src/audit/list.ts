import type { AuditEntry, AuditFilter, ListAuditInput, Page } from "@muster/protocol";
import { authorize } from "../access/authorize.ts";
import { keyPrincipal, principalOf, sessionPrincipal } from "../access/principals.ts";
import { type Ctx, SYSTEM } from "../kernel/context.ts";
import { everyPage, toPage, withinPageBytes } from "../kernel/paging.ts";
import { aliased, allOf, type Condition, q, type RowOf, sql } from "../kernel/sql.ts";
import { recordAudit } from "./record.ts";

const a = aliased<"auditEntries", "a">();
const EXACT_FILTERS = ["action", "outcome", "keyId", "target", "agentId", "sessionKey", "taskId"] as const;

/** Newest first. */
export async function listAudit(ctx: Ctx, input: ListAuditInput): Promise<Page<AuditEntry>> {
  authorize(ctx, "administer");
  const filter = allOf(
    ...EXACT_FILTERS.map((field) => input[field] && a(field, "=", input[field])),
    input.since && since(new Date(input.since)),
    input.until && until(new Date(input.until)),
    input.cursor && a("a.id", "<", sql<number>`${input.cursor}`),
  );
  const newest = q
    .selectFrom("auditEntries as a")
    .selectAll()
    .where(filter)
    .orderBy("a.id", "desc")
    .limit(input.limit + 1);
  const rows = await ctx.app.db.list(withinPageBytes(newest, "arguments"));
  return toPage(rows, input.limit, toEntry, (row) => row.id);
}

function toEntry(row: RowOf<"auditEntries">): AuditEntry {
  return { ...row, id: String(row.id), actorId: row.actorId ?? olderActorId(row) };
}

/** The rows of 0.1.0 have no `actorId`. Most of them say enough to give it. */
function olderActorId({ actorKind, actor, keyId }: RowOf<"auditEntries">): string | null {
  if (actorKind === "key" || actorKind === "person") return keyId && keyPrincipal({ id: keyId, name: actor }).id;
  if (actorKind === "session") return sessionPrincipal(actor).id;
  return actorKind === "system" ? principalOf(SYSTEM).id : null;
}

/** Ids follow times to within one transaction, so a row from well outside the period bounds the walk through the ids. */
const SLACK_MS = 60_000;
const IDS = q.selectFrom("auditEntries").select("id").limit(1);

function since(time: Date): Condition {
  const earlier = IDS.where("at", "<", sql<string>`${new Date(time.getTime() - SLACK_MS)}`).orderBy("at", "desc");
  return allOf(a("a.at", ">=", sql<string>`${time}`), a("a.id", ">", a.fn.coalesce(earlier, a.lit(0))));
}

function until(time: Date): Condition {
  const later = IDS.where("at", ">", sql<string>`${new Date(time.getTime() + SLACK_MS)}`).orderBy("at");
  return allOf(
    a("a.at", "<", sql<string>`${time}`),
    a("a.id", "<", a.fn.coalesce(later, a.lit(Number.MAX_SAFE_INTEGER))),
  );
}

/** Every entry that matches, read a page at a time. */
export async function exportAudit(ctx: Ctx, filter: AuditFilter): Promise<AsyncIterable<AuditEntry[]>> {
  authorize(ctx, "administer");
  await recordAudit(ctx, { action: "audit.export", target: "audit", arguments: filter });
  return everyPage((cursor) => listAudit(ctx, { ...filter, limit: 1000, cursor }));
}
