import { MusterError } from "@muster/protocol";
import type { App } from "./context.ts";

/** No connection to be had, and Postgres's classes for exhausted resources and for a shutdown. */
const OUTAGE_CODE = /^(ECONNREFUSED|ETIMEDOUT|EHOSTUNREACH|ENOTFOUND|EAI_AGAIN|53|57P|P10(01|02|08)$)/;
const OUTAGE_MESSAGE =
  /connection timeout|timeout exceeded when trying to connect|\.s\.PGSQL\.|the database system is|not currently accepting connections|terminating connection due to administrator/;
/** A connection that broke, which an outage can have caused, or the work that used it. */
const BROKEN_CODE = /^(ECONN|EPIPE|08|25P03|P1017$)/;
const BROKEN_MESSAGE = /Connection terminated|not queryable|Query read timeout/;
/** Prisma passes on Postgres's words, and not its code. */
const FULL_MESSAGE = /could not (extend|write|create) .*No space left on device/;

export const UNREACHABLE = "The database is not reachable.";
export const DISK_FULL = "The database's disk is full. Accepted work is kept, and goes on once there is room.";

/** A session or a task was deleted while something still pointed at it. */
export class Gone extends Error {}

function matches(error: unknown, code: RegExp, message: RegExp): boolean {
  if (!(error instanceof Error) || error instanceof MusterError) return false;
  return code.test(String((error as NodeJS.ErrnoException).code)) || message.test(error.message);
}

export function isDiskFull(error: unknown): boolean {
  return matches(error, /^53100$/, FULL_MESSAGE);
}

/** The database serves nobody, whatever was asked of it. */
export function isOutage(error: unknown): boolean {
  return matches(error, OUTAGE_CODE, OUTAGE_MESSAGE) || isDiskFull(error);
}

export function isDatabaseAway(error: unknown): boolean {
  return isOutage(error) || matches(error, BROKEN_CODE, BROKEN_MESSAGE);
}

export function logFailure(app: App, what: string, error: unknown): void {
  const detail = error instanceof Error ? (isDatabaseAway(error) ? error.message : error.stack) : String(error);
  app.log.error({ detail: app.redactor.text(detail ?? "") }, what);
}

/** What the caller may be told. The cause of an unexpected error goes to the log only. */
export function toPublicError(app: App, error: unknown): MusterError {
  if (error instanceof MusterError) return error;
  if (error instanceof Gone) return new MusterError("not_found", "The session was deleted.");
  if (isDatabaseAway(error)) {
    app.db.disk.note(error);
    return app.db.disk.full
      ? new MusterError("unavailable", DISK_FULL, { retryAfterSeconds: 10 })
      : new MusterError("unavailable", `${UNREACHABLE} Try again shortly.`, { retryAfterSeconds: 1 });
  }
  logFailure(app, "Unexpected error", error);
  return new MusterError("internal", "Something went wrong in the gateway. Its log has the cause.");
}
