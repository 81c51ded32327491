// What a gateway needs of a database that somebody else runs, said in words that its admin can act on.
import { MusterError } from "@muster/protocol";
import type pg from "pg";

/** The second is what Postgres says to a role that may use no schema at all. */
const DENIED = ["42501", "3F000"];

const MISSING = `
  WITH own AS (SELECT coalesce(current_schema(), 'public') AS schema)
  SELECT format('GRANT CREATE ON DATABASE %I TO %I;', current_database(), current_user) AS remedy
    WHERE NOT has_database_privilege(current_database(), 'CREATE')
  UNION ALL SELECT format('GRANT USAGE, CREATE ON SCHEMA %I TO %I;', schema, current_user) FROM own
    WHERE NOT (has_schema_privilege(schema, 'USAGE') AND has_schema_privilege(schema, 'CREATE'))
  UNION ALL SELECT format('GRANT %I TO %I;', tableowner, current_user) FROM pg_tables, own
    WHERE schemaname = schema AND tablename = 'muster_migrations' AND NOT pg_has_role(tableowner, 'USAGE')`;

/** Throws the error again, or for a missing privilege, one that gives the statements which grant it. */
export async function explainDenial(pool: pg.Pool, error: unknown): Promise<never> {
  const { code = "", message } = error as pg.DatabaseError;
  const found = DENIED.includes(code) && (await pool.query<{ remedy: string }>(MISSING).catch(() => null));
  if (!found || found.rows.length === 0) throw error;
  const remedy = found.rows.map((row) => row.remedy).join(" ");
  const problem = `The database's user lacks a privilege (${message}).`;
  throw new MusterError("forbidden", `${problem} As an admin of that database, run: ${remedy}`);
}

/** A pooler in transaction mode would seem to work at first, and then lose notifications and prepared statements. */
export async function refuseSharedSessions(pool: pg.Pool): Promise<void> {
  const backendOf = async (client: pg.PoolClient): Promise<unknown> =>
    (await client.query<{ pid: number }>("SELECT pg_backend_pid() AS pid")).rows[0]?.pid;
  using stack = new DisposableStack();
  const first = stack.adopt(await pool.connect(), (client) => client.release());
  const second = stack.adopt(await pool.connect(), (client) => client.release());
  const [one, other, again] = [await backendOf(first), await backendOf(second), await backendOf(first)];
  if (one !== other && one === again) return;
  const remedy = "Set its pool_mode to session, or connect to Postgres directly.";
  throw new MusterError("conflict", `The database's pooler shares connections between transactions. ${remedy}`);
}
