import { deleteUnusedFiles } from "../files/store.ts";
import { removeIdleFolders } from "../folders/disk.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { logFailure } from "../kernel/failures.ts";
import { aliased, anyOf, q, sql } from "../kernel/sql.ts";
import { lockCopies } from "../leaving/copies.ts";
import { LIVE_PROCESSES, removeSessions } from "../leaving/delete-session.ts";
import { MEMORY_RENEWED_MS } from "../versions/store.ts";
import { indexOlderOutcomes } from "./index-outcomes.ts";

const EVERY_MS = 3_600_000;
const SESSIONS_AT_ONCE = 50;
const ROWS_AT_ONCE = 5000;
/** Longer than a month, since a notification's row is what keeps a monthly budget from being told of twice. */
const NOTIFICATION_DAYS = 35;
/** How long a gateway may be away and still learn which deleted sessions' folders to remove. An erasure's order stays. */
const REMOVAL_DAYS = 90;

const ONE = sql.lit(1).as("one");

/**
 * Deletes what is older than the config allows, now and every hour. By default no session or audit row is. Then it
 * goes on with what an upgrade left to do for the rows that stay.
 */
export function startRetention(app: App): void {
  const stop = new AbortController();
  async function sweep(): Promise<void> {
    for (const doSome of [deleteSessions, deleteAudit, deleteOldRecords, deleteUnusedFiles, indexOlderOutcomes]) {
      for (let more = true; more && !stop.signal.aborted;) more = await doSome(app);
    }
    await removeIdleFolders(app, stop.signal);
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

function daysAgo(days: number): string {
  return new Date(Math.max(0, Date.now() - days * 86_400_000)).toISOString();
}

/** A session goes whole, and only when nothing is owed by it or to it. Children go first, and then free their parent. */
async function deleteSessions(app: App): Promise<boolean> {
  const days = app.config.current.limits.retainSessionDays;
  if (days === Infinity) return false;
  const limit = daysAgo(days);
  const t = aliased<"tasks", "t">();
  const unsettled = t.or([
    t("t.finishedAt", "is", null),
    t("t.deliveryStatus", "in", ["pending", "failed"]),
    t("t.finishedAt", ">=", limit),
  ]);
  const unsent = q
    .selectFrom("outbox")
    .select("id")
    .where("taskId", "=", t.ref("t.id"))
    .where("status", "in", ["pending", "failed"]);
  const expired = q
    .selectFrom("sessions as s")
    .select("s.key")
    .where("s.lastActiveAt", "<", limit)
    .where("s.pinned", "=", false)
    .where("s.kind", "<>", "main")
    .where(({ and, exists, not, selectFrom }) => {
      const needs = [
        selectFrom("sessions as child").whereRef("child.parentKey", "=", "s.key").select(ONE),
        selectFrom("sessions as copy")
          .innerJoin("tasks as t", "t.sessionKey", "copy.key")
          .whereRef("copy.copyOf", "=", "s.key")
          .where("t.finishedAt", "is", null)
          .select(ONE),
        selectFrom("automations").whereRef("sessionKey", "=", "s.key").select(ONE),
        LIVE_PROCESSES.where("sessionKey", "=", aliased<"sessions", "s">().ref("s.key")).select(ONE),
        selectFrom("tasks as t")
          .whereRef("t.sessionKey", "=", "s.key")
          .where(t.or([unsettled, exists(unsent)]))
          .select(ONE),
        selectFrom("tasks as t")
          .whereRef("t.requesterSessionKey", "=", "s.key")
          .whereRef("t.requesterSessionKey", "<>", "t.sessionKey")
          .where(unsettled)
          .select(ONE),
      ];
      return and(needs.map((need) => not(exists(need))));
    });
  return app.db.transaction(SYSTEM, async (tx) => {
    const locked = await tx.query(expired.limit(SESSIONS_AT_ONCE).forUpdate().skipLocked());
    // Asked again, since a task can have been committed while the first question was being answered.
    const confirmed = await tx.query(expired.where("s.key", "=", anyOf(locked.map(({ key }) => key))));
    const keys = confirmed.map(({ key }) => key);
    if (keys.length > 0) removeSessions(tx, [...keys, ...(await lockCopies(tx, keys))], null);
    return keys.length > 0;
  });
}

async function deleteOldRecords(app: App): Promise<boolean> {
  const { retainDeadGatewayDays, retainSessionDays } = app.config.current.limits;
  await app.db.transaction(SYSTEM, async (tx) => {
    tx.write(q.deleteFrom("deadGateways").where("foundAt", "<", daysAgo(retainDeadGatewayDays)));
    tx.write(q.deleteFrom("notifications").where("createdAt", "<", daysAgo(NOTIFICATION_DAYS)));
    tx.write(q.deleteFrom("evalRuns").where("finishedAt", "<", daysAgo(retainSessionDays)));
    const unusedSince = daysAgo(retainSessionDays + MEMORY_RENEWED_MS / 86_400_000);
    tx.write(q.deleteFrom("promptParts").where("holder", "is not", null).where("storedAt", "<", unusedSince));
    const removals = q.deleteFrom("folderRemovals").where("personId", "is", null);
    tx.write(removals.where("createdAt", "<", daysAgo(REMOVAL_DAYS)));
  });
  return false;
}

async function deleteAudit(app: App): Promise<boolean> {
  const days = app.config.current.limits.retainAuditDays;
  if (days === Infinity) return false;
  const old = q
    .selectFrom("auditEntries")
    .select("id")
    .where("at", "<", daysAgo(days))
    .limit(ROWS_AT_ONCE)
    .forUpdate()
    .skipLocked();
  const deleted = await app.db.transaction(SYSTEM, (tx) =>
    tx.query(q.deleteFrom("auditEntries").where("id", "in", old).returning("id")),
  );
  return deleted.length === ROWS_AT_ONCE;
}
