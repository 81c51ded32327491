import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { type Gateway, privateDatabaseUrl } from "../e2e/support/index.ts";

export const SESSIONS = 100_000;
export const MESSAGES_PER_SESSION = 10;
const VOCABULARY = 200_000;
const WORDS_PER_MESSAGE = 20;
const TABLES = ["sessions", "session_events", "search_entries", "tasks"];

/** Word `wN` is the Nth most common, by Zipf's law. A word with a digit is its own search term: nothing stems it. */
export const WORD = `'w' || floor(exp(random() * ln(${VOCABULARY})))::int`;
export const TITLE = `concat_ws(' ', ${Array.from({ length: 6 }, () => WORD).join(", ")})`;

/**
 * Of each hundred sessions: one is `small`'s; two are children of `agent:tree:main`; twenty are children of the session
 * before them; and the rest are shared among the agents `self`, `tree`, `agent`, `all` and `main`.
 */
const PLAN = `
  CREATE TEMP TABLE plan AS
  SELECT n, agent_id, CASE WHEN parent_key IS NULL THEN 'agent:' || agent_id || ':s' || n
    ELSE 'agent:' || agent_id || ':subagent:' || agent_id || ':' || md5(n::text)::uuid END AS key, parent_key
  FROM generate_series(0, ${SESSIONS - 1}) n,
    LATERAL (SELECT CASE WHEN n % 100 = 0 THEN 'small' WHEN n % 50 = 1 THEN 'tree'
      ELSE (ARRAY['self', 'tree', 'agent', 'all', 'main'])[n / 5 % 5 + 1] END AS agent_id) a,
    LATERAL (SELECT CASE WHEN n % 50 = 1 THEN 'agent:tree:main'
      WHEN n % 5 = 4 THEN 'agent:' || agent_id || ':s' || n - 1 END AS parent_key) p`;

/** A hundred sessions talk at a time. `east1` and `west1` are each in a tenth of all messages, and together in 20. */
const TEXTS = `
  CREATE TEMP TABLE texts AS
  SELECT key, agent_id, parent_key, seq, CASE WHEN seq % 2 = 1 THEN 'user' ELSE 'assistant' END AS role,
    concat_ws(' ', ${Array.from({ length: WORDS_PER_MESSAGE }, () => WORD).join(", ")},
      CASE WHEN seq = 3 THEN 'east1' END, CASE WHEN seq = 6 OR (seq = 3 AND n % 5001 = 0) THEN 'west1' END) AS text
  FROM (SELECT * FROM plan, generate_series(1, ${MESSAGES_PER_SESSION}) seq ORDER BY n / 100, seq, n) ordered`;

const ROWS = [
  `INSERT INTO sessions (key, agent_id, kind, parent_key, ancestors, title, last_seq, last_active_at)
   SELECT key, agent_id, CASE WHEN parent_key IS NULL THEN 'other' ELSE 'subagent' END, parent_key,
     array_remove(ARRAY[parent_key], NULL), ${TITLE}, ${MESSAGES_PER_SESSION}, now() - (${SESSIONS} - n) * interval '1 minute'
   FROM plan`,
  `INSERT INTO tasks (id, kind, status, delivery_status, agent_id, session_key, requester_session_key, rights, title,
     result, attempts, finished_at)
   SELECT md5(key)::uuid, CASE WHEN parent_key IS NULL THEN 'chat' ELSE 'subagent' END, 'succeeded',
     CASE WHEN parent_key IS NULL THEN 'not_applicable' ELSE 'delivered' END, agent_id, key, coalesce(parent_key, key),
     '{}', 'Task ' || n, '"Done"', 1, now()
   FROM plan`,
  `INSERT INTO session_events (session_key, seq, type, role, body, at)
   SELECT key, seq, 'message', role, format(
     '{"type":"message","taskId":null,"message":{"role":"%s","content":[{"type":"text","text":"%s"}]}}', role, text)::json, now()
   FROM texts`,
  `INSERT INTO search_entries (session_key, seq, terms)
   SELECT key, seq, to_tsvector('simple', text)
     || array_to_tsvector(array_remove(ARRAY['@' || agent_id, '=' || key, '>' || parent_key], NULL))
   FROM texts`,
];

export function seedSessions(databaseUrl: string): Promise<void> {
  return bulkLoad(databaseUrl, TABLES, [PLAN, TEXTS, ...ROWS]);
}

/** Writes rows as the gateway would have, since a million turns would take hours. */
export async function bulkLoad(databaseUrl: string, tables: string[], inserts: string[]): Promise<void> {
  const client = new pg.Client(databaseUrl);
  await client.connect();
  try {
    // The replica role skips foreign key checks, and indexes are quicker to build than to fill.
    await client.query(`SET session_replication_role = replica; SET work_mem = '256MB';
      SET maintenance_work_mem = '512MB'; SELECT setseed(0.5)`);
    const { rows: indexes } = await client.query<{ name: string; definition: string }>(
      `SELECT indexrelid::regclass::text AS name, pg_get_indexdef(indexrelid) AS definition FROM pg_index
       WHERE indrelid = ANY($1::regclass[]) AND NOT indisunique`,
      [tables],
    );
    const statements = [
      ...indexes.map(({ name }) => `DROP INDEX ${name}`),
      ...inserts,
      ...indexes.map(({ definition }) => definition),
    ];
    await client.query(statements.join(";\n"));
    await client.query(`VACUUM ANALYZE ${tables.join(", ")}`);
    await client.query("CHECKPOINT");
  } finally {
    await client.end();
  }
}

/** Waits for what a gateway does by itself as work ages: it totals the past hours, and indexes the sessions at rest. */
export async function untilIndexed(gateway: Gateway): Promise<void> {
  await gateway.restart();
  const client = new pg.Client(privateDatabaseUrl(gateway));
  await client.connect();
  try {
    const left = `SELECT FROM sessions WHERE nullif(rested_at = last_active_at, false) IS NULL
      AND last_active_at < now() - interval '10 minutes' LIMIT 1`;
    // The sessions come last.
    while ((await client.query(left)).rowCount) await sleep(500);
    await client.query("VACUUM ANALYZE sessions, task_hours");
  } finally {
    await client.end();
  }
}
