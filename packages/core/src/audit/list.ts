import type { AuditEntry, AuditFilter, AuditPage, ListAuditInput } from "@muster/protocol";
import { authorize } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { everyPage, toPage, withinPageBytes } from "../kernel/paging.ts";
import { aliased, allOf, type Condition, q, sql } from "../kernel/sql.ts";
import { recordAudit } from "./record.ts";
import { ACTOR_ID, ENTRIES, toEntry } from "./view.ts";

const a = aliased<"auditEntries", "a">();
const EXACT_FILTERS = ["action", "outcome", "keyId", "target", "agentId", "sessionKey", "taskId"] as const;
const SCAN_ROWS = 20_000;
const SCAN_MS = 2000;

/** Newest first. */
export async function listAudit(ctx: Ctx, input: ListAuditInput): Promise<AuditPage> {
  authorize(ctx, "administer");
  const { db, redactor } = ctx.app;
  const { search, principal, limit } = input;
  const indexed = allOf(
    ...EXACT_FILTERS.map((field) => input[field] && a(field, "=", input[field])),
    input.since && since(new Date(input.since)),
    input.until && until(new Date(input.until)),
    input.cursor && a("a.id", "<", sql<number>`${input.cursor}`),
  );
  async function read(filter: Condition): Promise<AuditPage> {
    const newest = ENTRIES.where(filter)
      .orderBy("a.id", "desc")
      .limit(limit + 1);
    const rows = await db.list(withinPageBytes(newest, "arguments"));
    return toPage(
      rows,
      limit,
      (row) => toEntry(redactor, row),
      (row) => row.id,
    );
  }
  if (!search && !principal) return read(indexed);

  // An index for these would cost every tool call a write. So they read the trail a stretch at a time, for a bounded time.
  const scanned = allOf(
    principal && a.or([a(ACTOR_ID, "=", principal), a("a.asker", "=", principal)]),
    ...(search?.split(/\s+/).map(mentions) ?? []),
  );
  const deadline = performance.now() + SCAN_MS;
  const found: AuditEntry[] = [];
  for (let rest: Condition = indexed; ;) {
    const stretch = q.selectFrom("auditEntries as a").select(["a.id", "a.at"]).where(rest).orderBy("a.id", "desc");
    const [last] = await db.list(stretch.offset(SCAN_ROWS - 1).limit(1));
    const page = await read(allOf(rest, last && a("a.id", ">=", last.id), scanned));
    const items = [...found, ...page.items].slice(0, limit);
    const isFull = page.nextCursor !== null || found.length + page.items.length > (last ? limit - 1 : limit);
    if (isFull) return { items, nextCursor: items.at(-1)?.id ?? null };
    if (!last) return { items, nextCursor: null };
    if (performance.now() > deadline) return { items, nextCursor: String(last.id), searchedTo: last.at };
    found.push(...page.items);
    rest = allOf(indexed, a("a.id", "<", last.id));
  }
}

/** A row holds only what redaction left, and no arguments of an incognito session, so a search can confirm nothing else. */
function mentions(word: string): Condition {
  const holding = (text: string): string => `%${text.replaceAll(/[\\%_]/g, "\\$&")}%`;
  const pattern = holding(word);
  const keys = q.selectFrom("apiKeys").select("apiKeys.id").where("apiKeys.name", "ilike", pattern);
  const text = sql`concat_ws(' ', ${a.ref("a.actor")}, ${a.ref("a.asker")}, ${a.ref("a.target")}, ${a.ref("a.reason")})`;
  return a.or([
    a(text, "ilike", pattern),
    // As JSON spells it.
    a(sql`${a.ref("a.arguments")}::text`, "ilike", holding(JSON.stringify(word).slice(1, -1))),
    a("a.keyId", "in", keys),
  ]);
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
