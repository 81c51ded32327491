import { MusterError } from "@muster/protocol";
import { type App, SYSTEM } from "../../kernel/context.ts";
import { raw, sql, type Sql, storable } from "../../kernel/sql.ts";
import { type LogSlice, ProcessLog } from "./process-log.ts";

/** Whose processes. Work that is sandboxed does not see those that its session runs on the host. */
export interface Viewer {
  sessionKey: string;
  sandboxed: boolean;
}

export interface Ending {
  status: "exited" | "killed" | "timed_out" | "lost";
  exitCode: number | null;
}

export interface ProcessInfo {
  sessionId: string;
  command: string;
  status: "running" | Ending["status"];
  exitCode: number | null;
  startedAt: string;
  endedAt: string | null;
}

export interface ProcessRow extends ProcessInfo {
  gatewayId: string;
  polled: number;
}

const STATUS =
  "CASE WHEN status = 'running' AND gateway_id NOT IN (SELECT id FROM gateways) THEN 'lost' ELSE status END";
const INFO = raw(`id AS "sessionId", command, ${STATUS} AS status, exit_code AS "exitCode",
  started_at AS "startedAt", ended_at AS "endedAt"`);

function visibleTo({ sessionKey, sandboxed }: Viewer): Sql {
  return sql`session_key = ${sessionKey} AND (sandboxed OR NOT ${sandboxed})`;
}

/** Also forgets ended processes: all after a day, and the session's oldest once it has as many as it may run. */
export async function insertProcess(
  app: App,
  starter: Viewer & { taskId: string | null },
  id: string,
  command: string,
): Promise<void> {
  const { sessionKey, sandboxed, taskId } = starter;
  const limit = app.config.current.limits.backgroundProcesses;
  await app.db.transaction(SYSTEM, async (tx) => {
    await tx.query(sql`SELECT FROM pg_advisory_xact_lock(hashtextextended(${`processes ${sessionKey}`}, 0))`);
    const inserted = await tx.query(sql`
      INSERT INTO processes (id, session_key, task_id, gateway_id, sandboxed, command)
      SELECT ${id}, ${sessionKey}, ${taskId}, ${app.gatewayId}, ${sandboxed}, ${storable(command)}
      WHERE (SELECT count(*) FROM processes WHERE session_key = ${sessionKey} AND ${raw(STATUS)} = 'running') < ${limit}
      RETURNING id`);
    if (inserted.length > 0) return;
    throw new MusterError(
      "tool_error",
      `This session already runs ${limit} background processes (limits.backgroundProcesses). Kill one first.`,
    );
  });
  await app.db.query(sql`
    DELETE FROM processes WHERE ${raw(STATUS)} <> 'running' AND (
      coalesce(ended_at, started_at) < now() - interval '1 day' OR id IN (
        SELECT id FROM processes WHERE session_key = ${sessionKey} AND ${raw(STATUS)} <> 'running'
        ORDER BY coalesce(ended_at, started_at) DESC OFFSET ${limit}))`);
}

export async function deleteProcess(app: App, id: string): Promise<void> {
  await app.db.query(sql`DELETE FROM processes WHERE id = ${id}`);
}

export async function endProcess(app: App, id: string, { status, exitCode }: Ending, log: LogSlice): Promise<void> {
  await app.db.query(sql`
    UPDATE processes SET status = ${status}, exit_code = ${exitCode}, ended_at = now(),
      log = ${Buffer.from(log.text)}, log_start = ${log.start}
    WHERE id = ${id}`);
}

export function listProcesses(app: App, viewer: Viewer): Promise<ProcessInfo[]> {
  return app.db.query(sql`SELECT ${INFO} FROM processes WHERE ${visibleTo(viewer)} ORDER BY started_at, id`);
}

/** Another session's process answers exactly as a missing one does. */
export async function findProcess(app: App, viewer: Viewer, id: string): Promise<ProcessRow> {
  const [row] = await app.db.query<ProcessRow>(sql`
    SELECT ${INFO}, gateway_id AS "gatewayId", polled::float8
    FROM processes WHERE id = ${storable(id)} AND ${visibleTo(viewer)}`);
  if (!row) throw new MusterError("tool_error", `This session has no process "${id}".`);
  return row;
}

export async function storedLog(app: App, id: string, offset: number): Promise<LogSlice> {
  const [row] = await app.db.query<{ log: Buffer; start: number }>(
    sql`SELECT log, coalesce(log_start, polled)::float8 AS start FROM processes WHERE id = ${id}`,
  );
  const log = new ProcessLog(Infinity, row?.start);
  log.push(row?.log.toString() ?? "");
  return log.from(Math.max(offset, row?.start ?? 0));
}

export async function markPolled(app: App, id: string, offset: number): Promise<void> {
  await app.db.query(sql`UPDATE processes SET polled = greatest(polled, ${offset}) WHERE id = ${id}`);
}
