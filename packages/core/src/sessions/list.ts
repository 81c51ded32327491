import { type ListSessionsInput, MusterError, type Page, type Session } from "@muster/protocol";
import type { Expression, SelectQueryBuilder } from "kysely";
import { authorize, seesRaw } from "../access/authorize.ts";
import { narrowerScope } from "../access/rights.ts";
import type { Ctx, SessionActor } from "../kernel/context.ts";
import { toPage } from "../kernel/paging.ts";
import {
  aliased,
  allOf,
  anyOf,
  type Condition,
  q,
  type RowOf,
  secondsFromNow,
  type Select,
  sql,
  type Tables,
} from "../kernel/sql.ts";
import { type Given, template } from "../kernel/template.ts";
import { nameHas, nameMayHave } from "./names.ts";
import { SESSION_BRIEF, SESSION_VIEW, type SessionBrief, type SessionRow } from "./records.ts";
import { inState } from "./run-states.ts";
import { type Alias, beneath, type Viewer, visibleTo, visibleToSession } from "./visibility.ts";

/** A query of `sessions as s`, or of a subquery that has its columns and stands in for it. */
type FromSessions<Row> = SelectQueryBuilder<Tables & { s: RowOf<"sessions"> }, "s", Row>;

type Filters = Omit<ListSessionsInput, "limit">;

const s = aliased<"sessions", "s">();
const NEWEST_SEARCHED = 2000;

/** Pinned sessions first, then the most recently active. `waitsBeneath` marks one with a waiting session under it. */
export async function listSessions(
  ctx: Ctx,
  input: ListSessionsInput,
): Promise<Page<Session & { waitsBeneath?: true }>> {
  authorize(ctx, "read");
  const rows = await findPage(ctx, input, 0, (page) => page.select(SESSION_VIEW));
  const parents = rows.filter((row) => row.hasChildren).map((row) => row.sessionKey);
  const above = await aboveWaiting(ctx, parents);
  return toPage(
    rows,
    input.limit,
    (row) => ({ ...rowFor(ctx, row), ...(above.has(row.sessionKey) && { waitsBeneath: true as const }) }),
    (row) => `${Number(row.pinned)} ${Date.parse(row.lastActive)} ${row.sessionKey}`,
  );
}

/** The ancestors of the waiting sessions that the caller sees beneath `parents`. */
async function aboveWaiting(ctx: Ctx, parents: string[]): Promise<Set<string>> {
  if (parents.length === 0) return new Set();
  const waiting = await ctx.app.db.list(
    q
      .selectFrom("tasks as t")
      .innerJoin("sessions as s", "s.key", "t.sessionKey")
      .select("s.ancestors")
      .distinct()
      .where((t) => t.ref("t.head"))
      .where(allOf(inState("t", "parked"), beneath("s", parents), visibleTo(ctx, "existence"))),
  );
  return new Set(waiting.flatMap(({ ancestors }) => ancestors));
}

/** The same list in brief, for the session `own`, which is the one that acts. */
export async function listSessionsFor(
  ctx: Ctx<SessionActor>,
  own: SessionRow,
  input: ListSessionsInput & { offset: number },
): Promise<{ items: SessionBrief[]; hasMore: boolean }> {
  authorize(ctx, "read");
  const { limit, offset, ...filters } = input;
  const { sessionKey, agentId, rights } = ctx.actor;
  const tree = { viewer: { sessionKey, agentId, rights }, isRoot: own.ancestors.length === 0, filters };
  const rows = await (narrowerScope(rights.widestScope, "tree") === rights.widestScope
    ? ctx.app.db.query(IN_TREE({ rows: limit + 1, offset, through: offset + limit + 1 }, tree))
    : findPage(ctx, input, offset, (page) => page.select(SESSION_BRIEF)));
  return { items: rows.slice(0, limit).map((row) => rowFor(ctx, row)), hasMore: rows.length > limit };
}

/** One plan suits every tree, and building and planning are most of what a short list costs. */
const IN_TREE = template(
  (
    { rows, offset, through }: Given<{ rows: number; offset: number; through: number }>,
    { viewer, isRoot, filters }: { viewer: Viewer; isRoot: boolean; filters: Filters },
  ) => {
    const passing = allOf(
      filterFor((alias) => visibleToSession(viewer, "existence", alias), filters),
      filters.search && nameHas(filters.search),
    );
    const found = withinTree(viewer.sessionKey, isRoot, filters.archived, passing, through);
    return onePage(found, rows, offset).select(SESSION_BRIEF);
  },
);

/** A common word fills its page from the newest sessions, while the index would give every match. A rare one needs the index. */
async function findPage<Row>(
  ctx: Ctx,
  input: ListSessionsInput,
  offset: number,
  select: (page: FromSessions<object>) => Select<Row>,
): Promise<Row[]> {
  const { search, limit } = input;
  const read = (found: Select<RowOf<"sessions">>): Promise<Row[]> =>
    ctx.app.db.list(select(onePage(found, limit + 1, offset)));
  const all = allPassing(filterFor((alias) => visibleTo(ctx, "existence", alias), input));
  if (!search) return read(all);
  const matching = (some: Select<RowOf<"sessions">>): Select<RowOf<"sessions">> =>
    q.selectFrom(some.as("s")).selectAll().where(nameHas(search));
  const recent = await read(matching(inOrder(all).limit(NEWEST_SEARCHED)));
  if (recent.length > limit) return recent;
  // The offset keeps Postgres from reading the sessions in order, in the hope of an early match.
  return read(matching(all.where(nameMayHave(search)).offset(s.lit(0))));
}

/** All of the input but `search`. */
function filterFor(visible: (alias: Alias) => Condition, input: Filters): Condition {
  const { agentId, label, kinds, activeMinutes, parentSessionKey, cursor } = input;
  return allOf(
    visible("s"),
    s("s.archived", "=", input.archived),
    s.and({ "s.agentId": agentId, "s.label": label }),
    !!kinds?.length && s("s.kind", "=", anyOf(kinds)),
    !!activeMinutes && s("s.lastActiveAt", ">", secondsFromNow(-activeMinutes * 60)),
    parentSessionKey === null && hasNoListedParent(visible("p"), input.archived),
    typeof parentSessionKey === "string" && s("s.parentKey", "=", parentSessionKey),
    cursor && comesAfter(cursor),
  );
}

function inOrder<Row>(query: FromSessions<Row>): FromSessions<Row> {
  return query.orderBy("s.pinned", "desc").orderBy("s.lastActiveAt", "desc").orderBy("s.key", "desc");
}

type Count = number | Expression<number>;

/** What the caller selects is worked out for these rows alone. */
function onePage(found: Select<RowOf<"sessions">>, rows: Count, offset: Count): FromSessions<object> {
  const page = inOrder(q.selectFrom(found.as("s")).selectAll())
    .limit(rows)
    .offset(offset);
  return inOrder(q.selectFrom(page.as("s")));
}

function allPassing(filter: Condition): FromSessions<RowOf<"sessions">> {
  return q.selectFrom("sessions as s").selectAll().where(filter);
}

/**
 * At least the first `count` sessions that pass `filter`, of this one and those beneath it. What is beneath a session
 * with no parent comes in order from an index, however much there is. What is beneath a sub-agent is read whole.
 * `coalesce` and the sub-selects hide values from the planner, which would otherwise plan each call anew, and badly.
 */
function withinTree(
  key: string,
  isRoot: boolean,
  archived: boolean,
  filter: Condition,
  count: Count,
): Select<RowOf<"sessions">> {
  const passing = q.$extendTables<{ passing: RowOf<"sessions"> }>().selectFrom("passing as s").selectAll();
  const root = sql<string>`${s.ref("s.ancestors")}[1]`;
  const below = isRoot
    ? inOrder(passing.where(root, "=", key).where("s.archived", "=", archived)).limit(count)
    : passing.where(beneath("s", sql`(SELECT ${[key]}::text[])`)).offset(s.lit(0));
  return q
    .with(
      (name) => name("passing").notMaterialized(),
      () => allPassing(s.fn.coalesce(filter, s.lit(false))),
    )
    .selectFrom("passing")
    .selectAll()
    .where("key", "=", key)
    .unionAll(s.parens(below));
}

/** Only what someone typed can hold a secret, and redacting every field would take longer than the query. */
function rowFor<Row extends SessionBrief & Partial<Session>>({ app, actor }: Ctx, row: Row): Row {
  const typed = [row.sessionKey, row.parentSessionKey, row.label, row.title, row.lastLine, row.ownerId, row.model];
  return seesRaw(actor) || app.redactor.view(typed) === typed ? row : app.redactor.view(row);
}

function hasNoListedParent(parentIsVisible: Condition, archived: boolean): Condition {
  const parent = s
    .selectFrom("sessions as p")
    .select("p.key")
    .whereRef("p.key", "=", "s.parentKey")
    .where("p.archived", "=", archived)
    .where(parentIsVisible);
  return s.or([s("s.parentKey", "is", null), s.not(s.exists(parent))]);
}

function comesAfter(cursor: string): Condition {
  const [, pinned, time, key] = /^([01]) (\d{1,14}) (.+)$/s.exec(cursor) ?? [];
  if (!key) throw new MusterError("invalid_request", "cursor: not a cursor that this gateway gave out");
  return s(
    s.refTuple("s.pinned", "s.lastActiveAt", "s.key"),
    "<",
    s.tuple(pinned === "1", sql<string>`${new Date(Number(time))}`, key),
  );
}
