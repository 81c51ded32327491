import { FAILED_STATUSES, isFinal, TASK_STATUSES, type TaskFilter, type TaskStatus } from "@muster/protocol";
import { validate as isUuid } from "uuid";
import { allOf, equals, raw, sql, type Sql } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import { parseQuery, toTsquery } from "../sessions/search/terms.ts";

// These two are spelled as the conditions of the ledger's partial indexes are.
const HAS_ENDED = raw(`t.status NOT IN ('queued', 'running')`);
export const HAS_FAILED = raw(`t.status IN ('failed', 'timed_out', 'lost')`);
export const NEEDS_ATTENTION = sql`(${HAS_FAILED} AND t.retried_as IS NULL AND t.finished_at > now() - interval '1 day')`;

/**
 * Conditions on `tasks t` that no task meets two of, and that together are the filter. Each can be read in order from
 * one index, which their disjunction cannot.
 */
export async function filterBranches(reader: Reader, filter: TaskFilter): Promise<Sql[]> {
  const { search, treeId, only } = filter;
  const common = allOf(
    equals("t.status", filter.status),
    equals("t.kind", filter.kind),
    equals("t.delivery_status", filter.deliveryStatus),
    equals("t.agent_id", filter.agentId),
    equals("t.session_key", filter.sessionKey),
    equals("t.parent_task_id", filter.parentTaskId),
    equals("t.key_id", filter.keyId),
    equals("t.model", filter.model),
    treeId && sql`(t.id = ${treeId} OR t.root_task_id = ${treeId})`,
    search && matches(search),
    only === "attention" && NEEDS_ATTENTION,
    await acceptedBetween(reader, filter.since, filter.until),
  );
  const having = (status: TaskStatus): Sql => sql`${common} AND t.status = ${status}`;
  if (only === "failures") return FAILED_STATUSES.map(having);
  if (only || filter.status || !(search ?? filter.keyId ?? filter.model)) return [common];
  return [sql`${common} AND ${HAS_ENDED}`, ...TASK_STATUSES.filter((status) => !isFinal(status)).map(having)];
}

function matches(search: string): Sql {
  if (isUuid(search)) return sql`t.id = ${search.toLowerCase()}`;
  const query = parseQuery(search);
  return query.length > 0 ? sql`t.title_terms @@ ${toTsquery(query)}::tsquery` : sql`false`;
}

/**
 * Adds the positions that the period lies between, so that any of the ledger's indexes can start there. A task's time
 * is its transaction's start and its position comes later, so the two orders differ by up to a transaction's length,
 * for which a minute is allowed.
 */
export async function acceptedBetween(reader: Reader, since?: string, until?: string): Promise<Sql | null> {
  if (!since && !until) return null;
  const [from, to] = [since, until].map((time) => (time ? new Date(time) : null));
  const [{ above, below }] = (await reader.query(sql`
    SELECT (SELECT position FROM tasks WHERE position % 64 = 0 AND created_at < ${from}::timestamptz - interval '1 minute'
        ORDER BY created_at DESC LIMIT 1) AS above,
      (SELECT position FROM tasks WHERE position % 64 = 0 AND created_at > ${to}::timestamptz + interval '1 minute'
        ORDER BY created_at LIMIT 1) AS below`)) as [{ above: number | null; below: number | null }];
  return allOf(
    from && sql`t.created_at >= ${from}`,
    to && sql`t.created_at < ${to}`,
    above !== null && sql`t.position > ${above}`,
    below !== null && sql`t.position < ${below}`,
  );
}
