import pg from "pg";
import { expect, test } from "vitest";
import { Fleet } from "../support/session-fleet.ts";
import { turn } from "../support/index.ts";

const fleet = new Fleet({ tools: { sessions: { visibility: "tree" } } });

test.each([0, 60, 250])("with %i children, a session and its sub-agent each list their own tree", async (children) => {
  const root = `agent:main:root${children}`;
  const middle = `${root}-middle`;
  await turn(fleet.client, root, "hello");
  const database = new pg.Client(fleet.gateway.databaseUrl);
  await database.connect();
  // Every third child is the sub-agent's, which is older than them all.
  await database.query(
    `INSERT INTO sessions (key, agent_id, kind, parent_key, ancestors, last_active_at)
     SELECT $2, 'main', 'subagent', $1, ARRAY[$1], now() - interval '1 year'
     UNION ALL
     SELECT $1 || '-' || n, 'main', 'subagent', CASE WHEN n % 3 = 0 THEN $2 ELSE $1 END,
       CASE WHEN n % 3 = 0 THEN ARRAY[$1, $2] ELSE ARRAY[$1] END, now() - n * interval '1 hour'
     FROM generate_series(1, $3) n`,
    [root, middle, children],
  );
  await database.end();

  async function listAs(caller: string) {
    const listed: string[] = [];
    for (let hasMore = true; hasMore;) {
      const page = await fleet.tool(caller, "sessions_list", { limit: 60, offset: listed.length });
      listed.push(...page.sessions.map(({ key }: { key: string }) => key));
      hasMore = page.hasMore;
    }
    return listed;
  }
  const all = Array.from({ length: children }, (_, n) => `${root}-${n + 1}`);
  expect(await listAs(root)).toEqual([root, ...all, middle]);
  expect(await listAs(middle)).toEqual([...all.filter((_, n) => n % 3 === 2), middle]);
});
