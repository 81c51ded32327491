import { rm } from "node:fs/promises";
import { deleteUnusedFiles } from "../files/store.ts";
import { removeIdleFolders } from "../folders/disk.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { logFailure } from "../kernel/failures.ts";
import { aliased, anyOf, q, sql } from "../kernel/sql.ts";
import { guestFolderOf } from "../tools/guest-folder.ts";
import { indexOlderOutcomes } from "./index-outcomes.ts";

const EVERY_MS = 3_600_000;
const SESSIONS_AT_ONCE = 50;
const ROWS_AT_ONCE = 5000;
/** Longer than a month, since a notification's row is what keeps a monthly budget from being told of twice. */
const NOTIFICATION_DAYS = 35;
const OF_TASKS = ["outbox", "replyWaits", "taskAttempts", "approvals"] as const;
const OF_SESSIONS = ["tasks", "sessionEvents", "searchEntries", "artifacts", "canvases"] as const;

const ONE = sql.lit(1).as("one");

/**
 * Deletes what is older than the config allows, now and every hour. By default no session or audit row is. Then it
 * goes on with what an upgrade left to do for the rows that stay.
 */
export function startRetention(app: App): void {
  const stop = new AbortController();
  async function sweep(): Promise<void> {
    for (const doSome of [
      deleteDeadGateways,
      deleteSessions,
      deleteAudit,
      deleteNotifications,
      deleteUnusedFiles,
      indexOlderOutcomes,
    ]) {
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
        selectFrom("automations").whereRef("sessionKey", "=", "s.key").select(ONE),
        selectFrom("processes")
          .whereRef("sessionKey", "=", "s.key")
          .where("status", "=", "running")
          .where("gatewayId", "in", q.selectFrom("gateways").select("id"))
          .select(ONE),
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
  const deleted = await app.db.transaction(SYSTEM, async (tx) => {
    const locked = await tx.query(expired.limit(SESSIONS_AT_ONCE).forUpdate().skipLocked());
    // Asked again, since a task can have been committed while the first question was being answered.
    const confirmed = await tx.query(expired.where("s.key", "=", anyOf(locked.map(({ key }) => key))));
    const keys = confirmed.map(({ key }) => key);
    if (keys.length === 0) return keys;
    const tasks = q.selectFrom("tasks").select("id").where("sessionKey", "=", anyOf(keys));
    for (const table of OF_TASKS) tx.write(q.deleteFrom(table).where("taskId", "in", tasks));
    for (const table of OF_SESSIONS) tx.write(q.deleteFrom(table).where("sessionKey", "=", anyOf(keys)));
    tx.write(q.deleteFrom("sessions").where("key", "=", anyOf(keys)));
    return keys;
  });
  // A guest's files are part of the chat. Left behind, they would also pass to the next session with its key.
  for (const agent of app.config.current.agents.values())
    for (const key of deleted) await rm(guestFolderOf(agent, key), { recursive: true, force: true });
  return deleted.length > 0;
}

async function deleteDeadGateways(app: App): Promise<boolean> {
  const limit = daysAgo(app.config.current.limits.retainDeadGatewayDays);
  await app.db.transaction(SYSTEM, async (tx) => tx.write(q.deleteFrom("deadGateways").where("foundAt", "<", limit)));
  return false;
}

async function deleteNotifications(app: App): Promise<boolean> {
  const old = q.deleteFrom("notifications").where("createdAt", "<", daysAgo(NOTIFICATION_DAYS));
  await app.db.transaction(SYSTEM, async (tx) => tx.write(old));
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
