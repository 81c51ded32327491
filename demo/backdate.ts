import type pg from "pg";

const HISTORY = [
  "sessions",
  "session_events",
  "tasks",
  "task_attempts",
  "audit_entries",
  "automation_firings",
  "agent_versions",
];

/** Makes all that has happened so far older by whole hours. Only the demo's throwaway database is treated so. */
export async function backdate(database: pg.Client, hours: number): Promise<void> {
  const { rows } = await database.query<{ statement: string }>(
    `SELECT format('UPDATE %I SET %s', table_name,
       string_agg(format('%1$I = %1$I - make_interval(hours => %2$s)', column_name, $2::int), ', ')) AS statement
     FROM information_schema.columns WHERE table_name = ANY($1) AND udt_name = 'timestamptz' GROUP BY table_name`,
    [HISTORY, hours],
  );
  // One transaction a table, so that this holds no lock while it waits for one of the gateway's.
  for (const { statement } of rows) await database.query(statement);
  // The hour is part of the key, so the rows step clear of each other first.
  await database.query(`UPDATE usage_hours SET hour = hour - interval '100000 hours';
    UPDATE usage_hours SET hour = hour + make_interval(hours => ${100_000 - hours});
    UPDATE automation_firings SET manual = false`);
}
