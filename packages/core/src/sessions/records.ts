import type { Session, SessionKind, Usage } from "@muster/protocol";
import type { AliasedExpression, Expression, InferResult, RawBuilder } from "kysely";
import { jsonBuildObject } from "kysely/helpers/postgres";
import { aliased, q, sql, type Sql } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";

const s = aliased<"sessions", "s">();

export const sessionRows = q
  .selectFrom("sessions as s")
  .select(["s.key", "s.agentId", "s.kind", "s.ancestors", "s.incognito", "s.sandboxed", "s.guest"])
  .select(["s.model", "s.thinking", "s.lastSeq", "s.resetSeq", "s.resetPending", "s.contextTokens"]);

export type SessionRow = InferResult<typeof sessionRows>[number];

type TokenCount = "inputTokens" | "outputTokens" | "cacheReadTokens" | "cacheWriteTokens";

/** The tables that count usage, in columns of the same names. */
const counting = aliased<"sessions" | "tasks" | "usageHours", "s" | "t" | "u">();

/** Selects `usage` from one row of `sessions as s` or `tasks as t`. */
export function usageIn(alias: "s" | "t"): AliasedExpression<Usage, "usage"> {
  const tokens = (count: TokenCount): Expression<number> => counting.ref(`${alias}.${count}`);
  return usageObject(tokens, counting.ref(`${alias}.usageEstimated`)).as("usage");
}

/** Selects `usage` as the sum over a group of rows of `tasks as t` or `usageHours as u`. */
export function totalUsageIn(alias: "t" | "u"): AliasedExpression<Usage, "usage"> {
  const tokens = (count: TokenCount): Expression<number> => counting.fn.sum<number>(`${alias}.${count}`);
  return usageObject(tokens, counting.fn.agg<boolean>("bool_or", [`${alias}.usageEstimated`])).as("usage");
}

function usageObject(
  tokens: (count: TokenCount) => Expression<number>,
  estimated: Expression<boolean>,
): RawBuilder<Usage> {
  return sql`json_strip_nulls(${jsonBuildObject({
    inputTokens: tokens("inputTokens"),
    outputTokens: tokens("outputTokens"),
    cacheReadTokens: tokens("cacheReadTokens"),
    cacheWriteTokens: tokens("cacheWriteTokens"),
    estimated: sql`nullif(${estimated}, false)`,
  })})`;
}

/** For `set`, in an update of `sessions` or `tasks`. */
export function plusUsage(
  usage: Usage,
  cost: number,
): Record<TokenCount | "cost", Expression<number>> & { usageEstimated: Expression<boolean> } {
  return {
    inputTokens: counting("inputTokens", "+", usage.inputTokens),
    outputTokens: counting("outputTokens", "+", usage.outputTokens),
    cacheReadTokens: counting("cacheReadTokens", "+", usage.cacheReadTokens),
    cacheWriteTokens: counting("cacheWriteTokens", "+", usage.cacheWriteTokens),
    cost: counting("cost", "+", cost),
    usageEstimated: sql`${counting.ref("usageEstimated")} OR ${usage.estimated ?? false}`,
  };
}

/** @deprecated Untyped SQL. */
export function usageOf(alias: string): string {
  return `json_strip_nulls(json_build_object('inputTokens', ${alias}.input_tokens, 'outputTokens', ${alias}.output_tokens,
    'cacheReadTokens', ${alias}.cache_read_tokens, 'cacheWriteTokens', ${alias}.cache_write_tokens,
    'estimated', nullif(${alias}.usage_estimated, false))) AS usage, ${alias}.cost`;
}

/** @deprecated Untyped SQL. */
export function addUsage(usage: Usage | undefined, cost: number | undefined): Sql {
  return sql`input_tokens = input_tokens + ${usage?.inputTokens ?? 0},
    output_tokens = output_tokens + ${usage?.outputTokens ?? 0},
    cache_read_tokens = cache_read_tokens + ${usage?.cacheReadTokens ?? 0},
    cache_write_tokens = cache_write_tokens + ${usage?.cacheWriteTokens ?? 0}, cost = cost + ${cost ?? 0},
    usage_estimated = usage_estimated OR ${usage?.estimated ?? false}`;
}

export type SessionBrief = Pick<
  Session,
  "sessionKey" | "agentId" | "kind" | "label" | "parentSessionKey" | "pinned" | "ownerId" | "state" | "lastActive"
>;

const stateOfHeadRun = s
  .selectFrom("tasks as h")
  .select((h) =>
    h
      .case()
      .when("h.parked", "is", null)
      .then(sql.lit("running" as const))
      .else(sql.lit("waiting" as const))
      .end()
      .as("state"),
  )
  .whereRef("h.sessionKey", "=", "s.key")
  .where((h) => h.ref("h.head"));

/** Selects a `SessionBrief` from `sessions as s`. */
export const SESSION_BRIEF = [
  "s.key as sessionKey",
  "s.agentId",
  "s.kind",
  "s.label",
  "s.parentKey as parentSessionKey",
  "s.pinned",
  "s.ownerId",
  "s.lastActiveAt as lastActive",
  s.fn.coalesce(stateOfHeadRun, sql.lit("idle" as const)).as("state"),
] as const;

/** Not `EXISTS`, which Postgres may answer by reading the parent of every session. */
const trueIfParent = s
  .selectFrom("sessions as c")
  .select(s.lit<boolean>(true).as("found"))
  .whereRef("c.parentKey", "=", "s.key")
  .limit(s.lit(1));

/** Selects a `Session` from `sessions as s`. */
export const SESSION_VIEW = [
  ...SESSION_BRIEF,
  s.fn<number>("cardinality", ["s.ancestors"]).as("depth"),
  s.fn.coalesce(trueIfParent, s.lit(false)).as("hasChildren"),
  "s.incognito",
  "s.archived",
  "s.model",
  "s.thinking",
  usageIn("s"),
  "s.cost",
  "s.createdAt",
] as const;

const sessionViews = q.selectFrom("sessions as s").select(SESSION_VIEW);

/** For a session that the caller has already been found to see. */
export async function readSessionView(reader: Reader, key: string): Promise<Session> {
  const [session] = await reader.query(sessionViews.where("s.key", "=", key));
  if (!session) throw new Error(`Session ${key} is gone`);
  return session;
}

export interface NewSession {
  key: string;
  agentId: string;
  kind: SessionKind;
  createdBy: string | null;
  parent?: Pick<SessionRow, "key" | "ancestors" | "guest">;
  label?: string | undefined;
  model?: string | null;
  incognito?: boolean;
  sandboxed?: boolean;
}

/** Does nothing if the session exists. */
export function insertSession(tx: Tx, session: NewSession): void {
  const { key, agentId, kind, createdBy, parent } = session;
  const { label = null, model = null, incognito = false, sandboxed = false } = session;
  const fromParent = {
    parentKey: parent?.key ?? null,
    ancestors: parent ? [...parent.ancestors, parent.key] : [],
    guest: parent?.guest ?? false,
  };
  tx.write(
    q
      .insertInto("sessions")
      .values({ key, agentId, kind, createdBy, label, model, incognito, sandboxed, ...fromParent })
      .onConflict((conflict) => conflict.doNothing()),
  );
  tx.publish({ topic: "changed", key: "sessions", sessionKey: key });
}
