import {
  FAILED_STATUSES,
  isFinal,
  type Metadata,
  type Rating,
  TASK_STATUSES,
  type TaskFilter,
  type TaskStatus,
} from "@muster/protocol";
import { validate as isUuid } from "uuid";
import { aliased, allOf, type Condition, json, q, sql } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import { inState } from "../sessions/run-states.ts";
import { parseQuery, toTsquery } from "../sessions/search/terms.ts";

const t = aliased<"tasks", "t">();

/** Spelled as the condition of the index `tasks_unretried` is. */
export const HAS_FAILED = t(
  "t.status",
  "in",
  FAILED_STATUSES.map((status) => sql.lit(status)),
);
export const NEEDS_ATTENTION = t.and([
  HAS_FAILED,
  t("t.retriedAs", "is", null),
  t("t.failureDismissedBy", "is", null),
  t.not("t.inReplay"),
  t("t.finishedAt", ">", sql<string>`now() - interval '1 day'`),
]);

const RATED = q.selectFrom("feedback as f").select("f.taskId");

export function hasFeedback(rating: Rating): Condition {
  return t("t.id", "in", RATED.where("f.rating", "=", rating));
}

export const BAD_LATELY = t.and([
  t("t.id", "in", RATED.where("f.rating", "=", "bad").where("f.at", ">", sql<string>`now() - interval '7 days'`)),
  t.not(
    t.exists(q.selectFrom("evalCases").select("id").where("taskId", "=", t.ref("t.id")).where("runId", "is", null)),
  ),
  t.not("t.inReplay"),
]);

/** Every 64th task. The index `tasks_milestones` holds these by their time. */
const MILESTONES = q
  .selectFrom("tasks as t")
  .select("t.position")
  .where(t("t.position", "%", t.lit(64)), "=", t.lit(0))
  .limit(t.lit(1));

/**
 * Splits the filter into conditions on `tasks as t` that do not overlap. Postgres can read each in order from one index,
 * which it cannot do once they are joined with OR.
 */
export async function filterBranches(reader: Reader, filter: TaskFilter): Promise<Condition[]> {
  const { search, treeId, only } = filter;
  const common = allOf(
    t.and({
      "t.status": filter.status,
      "t.kind": filter.kind,
      "t.deliveryStatus": filter.deliveryStatus,
      "t.agentId": filter.agentId,
      "t.sessionKey": filter.sessionKey,
      "t.parentTaskId": filter.parentTaskId,
      "t.keyId": filter.keyId,
      "t.model": filter.model,
      "t.version": filter.version,
      "t.inReplay": filter.work && filter.work === "replays",
    }),
    filter.feedback && hasFeedback(filter.feedback),
    only === "badReplies" && BAD_LATELY,
    treeId && t.or([t("t.id", "=", treeId), t("t.rootTaskId", "=", treeId)]),
    search && matches(search),
    ...Object.entries(filter.metadata ?? {}).map(([name, value]) => hasMetadata(name, value)),
    only === "attention" && NEEDS_ATTENTION,
    only === "unapproved" && t("t.unapproved", "is not", null),
    await acceptedBetween(reader, filter.since, filter.until),
  );
  const having = (status: TaskStatus): Condition => allOf(common, t("t.status", "=", status));
  if (only === "failures") return FAILED_STATUSES.map(having);
  if (only || filter.status || !(search ?? filter.keyId ?? filter.model ?? filter.version)) return [common];
  // The indexes of titles, keys, models and versions hold only tasks that have ended.
  return [allOf(common, inState("t", "ended")), ...TASK_STATUSES.filter((status) => !isFinal(status)).map(having)];
}

/** A query or a command line has only text, so `42` and `"42"` find each other. */
function hasMetadata(name: string, value: Metadata[string]): Condition {
  const text = String(value);
  const spellings = [text, Number(text), true, false].filter((each) => JSON.stringify(each) === text || each === text);
  return t.or(spellings.map((each) => sql<boolean>`${t.ref("t.metadata")} @> ${json({ [name]: each })}::jsonb`));
}

function matches(search: string): Condition {
  if (isUuid(search)) return t("t.id", "=", search.toLowerCase());
  const query = parseQuery(search);
  return query.length > 0 ? t("t.titleTerms", "@@", sql<string>`${toTsquery(query)}::tsquery`) : t.lit(false);
}

/**
 * Adds the positions that the period lies between, so that any of the ledger's indexes can start there. A task's time
 * is its transaction's start and its position comes later, so the two orders differ by up to a transaction's length,
 * for which a minute is allowed.
 */
export async function acceptedBetween(reader: Reader, since?: string, until?: string): Promise<Condition | null> {
  if (!since && !until) return null;
  const from = sql<string>`${since ? new Date(since) : null}::timestamptz`;
  const to = sql<string>`${until ? new Date(until) : null}::timestamptz`;
  const [bounds] = await reader.query(
    q.selectNoFrom([
      MILESTONES.where("t.createdAt", "<", sql<string>`${from} - interval '1 minute'`)
        .orderBy("t.createdAt", "desc")
        .as("above"),
      MILESTONES.where("t.createdAt", ">", sql<string>`${to} + interval '1 minute'`)
        .orderBy("t.createdAt")
        .as("below"),
    ]),
  );
  const { above = null, below = null } = bounds ?? {};
  return allOf(
    since && t("t.createdAt", ">=", from),
    until && t("t.createdAt", "<", to),
    above !== null && t("t.position", ">", above),
    below !== null && t("t.position", "<", below),
  );
}
