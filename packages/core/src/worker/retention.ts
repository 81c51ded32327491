import { type App, SYSTEM } from "../kernel/context.ts";
import { logFailure } from "../kernel/failures.ts";
import { raw, sql, type Sql } from "../kernel/sql.ts";

const EVERY_MS = 3_600_000;
const SESSIONS_AT_ONCE = 50;
const ROWS_AT_ONCE = 5000;
const OF_TASKS = ["outbox", "reply_waits", "task_attempts", "approvals"];
const OF_SESSIONS = ["tasks", "session_events", "search_entries", "artifacts", "canvases"];

/** Deletes what is older than the config allows, now and every hour. By default that is nothing. */
export function startRetention(app: App): void {
  const stop = new AbortController();
  async function sweep(): Promise<void> {
    for (const deleteSome of [deleteSessions, deleteAudit]) {
      for (let more = true; more && !stop.signal.aborted;) more = await deleteSome(app);
    }
  }
  let sweeping = Promise.resolve();
  const start = (): void => {
    sweeping = sweeping.then(sweep).catch((error: unknown) => logFailure(app, "Retention failed", error));
  };
  const timer = setInterval(start, EVERY_MS);
  start();
  app.onStop(() => {
    clearInterval(timer);
    stop.abort();
    return sweeping;
  });
}

function olderThan(column: string, days: number): Sql {
  return sql`${raw(column)} < to_timestamp(${Math.max(0, Date.now() / 1000 - days * 86_400)})`;
}

/** A session goes whole, and only when nothing is owed by it or to it. Children go first, and then free their parent. */
async function deleteSessions(app: App): Promise<boolean> {
  const days = app.config.current.limits.retainSessionDays;
  if (days === Infinity) return false;
  const unsettled = sql`(t.finished_at IS NULL OR t.delivery_status IN ('pending', 'failed')
    OR NOT ${olderThan("t.finished_at", days)})`;
  const expired = sql`${olderThan("last_active_at", days)} AND NOT pinned AND kind <> 'main'
    AND NOT EXISTS (SELECT FROM sessions child WHERE child.parent_key = s.key)
    AND NOT EXISTS (SELECT FROM automations WHERE session_key = s.key)
    AND NOT EXISTS (SELECT FROM processes WHERE session_key = s.key AND status = 'running' AND gateway_id IN (SELECT id FROM gateways))
    AND NOT EXISTS (SELECT FROM tasks t WHERE t.session_key = s.key AND (${unsettled}
      OR EXISTS (SELECT FROM outbox WHERE task_id = t.id AND status IN ('pending', 'failed'))))
    AND NOT EXISTS (SELECT FROM tasks t
      WHERE t.requester_session_key = s.key AND t.requester_session_key <> t.session_key AND ${unsettled})`;
  return app.db.transaction(SYSTEM, async (tx) => {
    const locked = await tx.query<{ key: string }>(sql`
      SELECT key FROM sessions s WHERE ${expired} LIMIT ${SESSIONS_AT_ONCE} FOR UPDATE SKIP LOCKED`);
    // Asked again, since a task can have been committed while the first question was being answered.
    const confirmed = await tx.query<{ key: string }>(sql`
      SELECT key FROM sessions s WHERE key = ANY(${locked.map(({ key }) => key)}) AND ${expired}`);
    const keys = confirmed.map(({ key }) => key);
    if (keys.length === 0) return false;
    for (const table of OF_TASKS) {
      tx.write(sql`DELETE FROM ${raw(table)} WHERE task_id IN (SELECT id FROM tasks WHERE session_key = ANY(${keys}))`);
    }
    for (const table of OF_SESSIONS) tx.write(sql`DELETE FROM ${raw(table)} WHERE session_key = ANY(${keys})`);
    tx.write(sql`DELETE FROM sessions WHERE key = ANY(${keys})`);
    return true;
  });
}

async function deleteAudit(app: App): Promise<boolean> {
  const days = app.config.current.limits.retainAuditDays;
  if (days === Infinity) return false;
  const deleted = await app.db.query(sql`
    DELETE FROM audit_entries WHERE id IN (
      SELECT id FROM audit_entries WHERE ${olderThan("at", days)} LIMIT ${ROWS_AT_ONCE} FOR UPDATE SKIP LOCKED)
    RETURNING 1`);
  return deleted.length === ROWS_AT_ONCE;
}
