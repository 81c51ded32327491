import assert from "node:assert/strict";
import { privateDatabaseUrl } from "../../e2e/support/index.ts";
import { inTurns, median, type Operation, type Scenario, spread } from "../measure.ts";
import { bulkLoad } from "../seed-sessions.ts";
import { size } from "../size.ts";
import { overHttp, sendAndWait } from "../trpc-calls.ts";

const LONG = 10_000;
const IN_CONTEXT = 20;

/** Both sessions have a summary and the same messages after it. Only the long one has any before it. */
const ROWS = [
  `INSERT INTO sessions (key, agent_id, kind, last_seq, summary, summary_seq)
   SELECT 'agent:main:s' || n, 'main', 'other', n, '"They talked."', n - ${IN_CONTEXT}
   FROM unnest(ARRAY[${IN_CONTEXT}, ${LONG}]) n`,
  `CREATE TEMP TABLE texts AS
   SELECT key, seq, CASE WHEN seq % 2 = 1 THEN 'user' ELSE 'assistant' END AS role,
     repeat(md5((last_seq - seq)::text) || ' ', 6) AS text
   FROM sessions, generate_series(1, last_seq) seq WHERE summary IS NOT NULL`,
  `INSERT INTO session_events (session_key, seq, type, role, body, at)
   SELECT key, seq, 'message', role, json_build_object('type', 'message', 'taskId', NULL, 'message', json_strip_nulls(
     json_build_object('role', role, 'content', json_build_array(json_build_object('type', 'text', 'text', text)),
       'stopReason', CASE WHEN role = 'assistant' THEN 'stop' END))), now()
   FROM texts`,
  `INSERT INTO search_entries (session_key, seq, terms)
   SELECT key, seq, to_tsvector('simple', text) || array_to_tsvector(ARRAY['@main', '=' || key]) FROM texts`,
  `INSERT INTO tasks (id, kind, status, delivery_status, agent_id, session_key, requester_session_key, rights, title,
     result, attempts, finished_at)
   SELECT md5(key || ':' || seq)::uuid, 'chat', 'succeeded', 'not_applicable', 'main', key, key, '{}', 'Task', '"Done"', 1, now()
   FROM texts WHERE role = 'user'`,
];

export const run: Scenario = async ({ start, report }) => {
  await using gateway = await start();
  await bulkLoad(privateDatabaseUrl(gateway), ["sessions", "session_events", "search_entries", "tasks"], ROWS);

  /** The model says how many messages it was sent, which shows that the two contexts stay the same size. */
  function turnIn(stored: number): Operation {
    const chat = sendAndWait(overHttp(gateway), `agent:main:s${stored}`);
    let sent = IN_CONTEXT;
    return async (id) => assert.equal(await chat(`count: ${id}`), `${id} of ${(sent += 2)}`);
  }

  const turns = [turnIn(IN_CONTEXT), turnIn(LONG)];
  await inTurns(turns, { calls: 20, seconds: 2 });
  const [short = [], long = []] = await inTurns(turns, { calls: size(80, 30), seconds: 5 });
  report("A turn with no older history", spread(short));
  report(`A turn after ${LONG.toLocaleString("en")} messages`, spread(long));
  report("The second as a multiple of the first", (median(long) / median(short)).toFixed(2));
};
