import { bulkLoad, TITLE } from "./seed-sessions.ts";
import { size } from "./size.ts";

export const TASKS = size(1_000_000, 200_000);
export const DAYS = 30;
const SESSIONS = 20_000;

const AGENT = `CASE WHEN n % 1000 = 0 THEN 'rare' ELSE 'a' || n % 8 END`;
const idOf = (n: string): string => `md5((${n})::text)::uuid::text`;

/**
 * Spread evenly over the days. One task in a thousand is agent `rare`'s, about as many have the key or the model
 * `rare`, 3% failed, and a fifth are children of the task before them.
 */
export function seedTasks(databaseUrl: string): Promise<void> {
  return bulkLoad(
    databaseUrl,
    ["sessions", "tasks"],
    [
      `INSERT INTO sessions (key, agent_id, kind, title, last_active_at)
       SELECT 'agent:' || ${AGENT} || ':s' || n, ${AGENT}, 'other', ${TITLE},
         now() - (${SESSIONS} - n) * interval '${DAYS} days' / ${TASKS}
       FROM generate_series(0, ${SESSIONS - 1}) n`,
      `INSERT INTO tasks (id, kind, status, delivery_status, agent_id, session_key, requester_session_key, parent_task_id,
         root_task_id, key_id, model, rights, title, title_terms, result, attempts, cost, created_at, started_at, finished_at)
       SELECT ${idOf("n")}, CASE WHEN parent IS NOT NULL THEN 'subagent' WHEN n % 97 = 0 THEN 'automation' ELSE 'chat' END,
         CASE WHEN n % 33 = 0 THEN 'failed' WHEN n % 9001 = 0 THEN 'lost' ELSE 'succeeded' END,
         CASE WHEN n % 4999 = 0 THEN 'failed' WHEN parent IS NULL THEN 'not_applicable' ELSE 'delivered' END,
         agent, session, session, parent, parent, CASE WHEN n % 1009 = 0 THEN 'rare' ELSE 'k' || n % 7 END,
         CASE WHEN n % 1013 = 0 THEN 'local/rare' ELSE 'local/m' || n % 3 END, '{}', title, to_tsvector('simple', title),
         '"Done"', 1, random() / 100, at, at, at + random() * interval '2 s'
       FROM (SELECT n, ${AGENT} AS agent, 'agent:' || ${AGENT} || ':s' || n % ${SESSIONS} AS session,
           CASE WHEN n % 5 = 4 THEN ${idOf("n - 1")} END AS parent,
           ${TITLE} AS title,
           now() - (${TASKS} - n) * interval '${DAYS} days' / ${TASKS} AS at
         FROM generate_series(1, ${TASKS}) n) plan`,
    ],
  );
}
