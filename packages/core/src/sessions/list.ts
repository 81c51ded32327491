import { type ListSessionsInput, MusterError, type Page, type Session } from "@muster/protocol";
import { authorize, seesRaw } from "../access/authorize.ts";
import { narrowerScope } from "../access/rights.ts";
import type { Ctx, SessionActor } from "../kernel/context.ts";
import { toPage } from "../kernel/paging.ts";
import { allOf, equals, raw, sql, type Sql } from "../kernel/sql.ts";
import { SESSION_BRIEF, SESSION_VIEW, type SessionBrief, type SessionRow } from "./records.ts";
import { beneath, visibleTo } from "./visibility.ts";

const IN_ORDER = sql`ORDER BY s.pinned DESC, s.last_active_at DESC, s.key DESC`;

/** Pinned sessions first, then the most recently active. */
export async function listSessions(ctx: Ctx, input: ListSessionsInput): Promise<Page<Session>> {
  authorize(ctx, "read");
  const rows = await ctx.app.db.list<Session>(onePage(SESSION_VIEW, allPassing(filterFor(ctx, input)), input.limit, 0));
  return toPage(
    rows,
    input.limit,
    (row) => rowFor(ctx, row),
    (row) => `${Number(row.pinned)} ${Date.parse(row.lastActive)} ${row.sessionKey}`,
  );
}

/** The same list in brief, for the session `own`, which is the one that acts. */
export async function listSessionsFor(
  ctx: Ctx<SessionActor>,
  own: SessionRow,
  input: ListSessionsInput & { offset: number },
): Promise<{ items: SessionBrief[]; hasMore: boolean }> {
  authorize(ctx, "read");
  const { archived, limit, offset } = input;
  const { widestScope } = ctx.actor.rights;
  const filter = filterFor(ctx, input);
  const onlyTree = narrowerScope(widestScope, "tree") === widestScope;
  const found = onlyTree ? withinTree(own, archived, filter, offset + limit + 1) : allPassing(filter);
  // One plan suits every tree, and planning is most of what a short list costs.
  const page = onePage(SESSION_BRIEF, found, limit, offset);
  const rows = await (onlyTree ? ctx.app.db.query<SessionBrief>(page) : ctx.app.db.list<SessionBrief>(page));
  return { items: rows.slice(0, limit).map((row) => rowFor(ctx, row)), hasMore: rows.length > limit };
}

function filterFor(ctx: Ctx, input: ListSessionsInput): Sql {
  const { kinds, activeMinutes, search, parentSessionKey, cursor } = input;
  return allOf(
    visibleTo(ctx, "existence"),
    sql`s.archived = ${input.archived}`,
    equals("s.agent_id", input.agentId),
    equals("s.label", input.label),
    !!kinds?.length && sql`s.kind = ANY(${kinds})`,
    !!activeMinutes && sql`s.last_active_at > now() - make_interval(secs => ${activeMinutes * 60})`,
    search && sql`strpos(lower(s.key COLLATE "default" || ' ' || coalesce(s.label, '')), lower(${search})) > 0`,
    parentSessionKey === null ? hasNoListedParent(ctx, input.archived) : equals("s.parent_key", parentSessionKey),
    cursor && comesAfter(cursor),
  );
}

/** With one row more than `limit`, if there is one. The view is worked out for those rows alone. */
function onePage(view: Sql, found: Sql, limit: number, offset: number): Sql {
  return sql`SELECT ${view} FROM (SELECT * FROM (${found}) s ${IN_ORDER} LIMIT ${limit + 1} OFFSET ${offset}) s ${IN_ORDER}`;
}

function allPassing(filter: Sql): Sql {
  return sql`SELECT * FROM sessions s WHERE ${filter}`;
}

/**
 * At least the first `count` sessions that pass `filter`, of this one and those beneath it. What is beneath a session
 * with no parent comes in order from an index, however much there is. What is beneath a sub-agent is read whole.
 * `coalesce` and the sub-selects hide values from the planner, which would otherwise plan each call anew, and badly.
 */
function withinTree({ key, ancestors }: SessionRow, archived: boolean, filter: Sql, count: number): Sql {
  const below =
    ancestors.length === 0
      ? sql`ancestors[1] = ${key} AND archived = ${archived} ${IN_ORDER} LIMIT ${count}`
      : sql`${beneath(raw("s"), sql`(SELECT ${[key]}::text[])`)} OFFSET 0`;
  return sql`
    WITH passing AS NOT MATERIALIZED (${allPassing(sql`coalesce(${filter}, false)`)})
    SELECT * FROM passing WHERE key = ${key} UNION ALL (SELECT * FROM passing s WHERE ${below})`;
}

/** Only what someone typed can hold a secret, and redacting every field would take longer than the query. */
function rowFor<Row extends SessionBrief & Partial<Session>>({ app, actor }: Ctx, row: Row): Row {
  const typed = [row.sessionKey, row.parentSessionKey, row.label, row.ownerId, row.model];
  return seesRaw(actor) || app.redactor.view(typed) === typed ? row : app.redactor.view(row);
}

function hasNoListedParent(ctx: Ctx, archived: boolean): Sql {
  return sql`(s.parent_key IS NULL OR NOT EXISTS (
    SELECT FROM sessions p WHERE p.key = s.parent_key AND p.archived = ${archived} AND ${visibleTo(ctx, "existence", "p")}))`;
}

function comesAfter(cursor: string): Sql {
  const [, pinned, time, key] = /^([01]) (\d{1,14}) (.+)$/s.exec(cursor) ?? [];
  if (!key) throw new MusterError("invalid_request", "cursor: not a cursor that this gateway gave out");
  return sql`(s.pinned, s.last_active_at, s.key) < (${pinned === "1"}, ${new Date(Number(time))}, ${key})`;
}
