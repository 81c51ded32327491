import assert from "node:assert/strict";
import type { AuditEntry, AuditFilter, Page } from "@muster/protocol";
import { privateDatabaseUrl } from "../../e2e/support/index.ts";
import { latency, type Scenario } from "../measure.ts";
import { bulkLoad } from "../seed-sessions.ts";
import { size } from "../size.ts";
import { overHttp } from "../trpc-calls.ts";

const ENTRIES = size(1_000_000, 200_000);
const DAYS = 30;

/** Spread evenly over the days. Each filter has common values, and one that about an entry in a thousand has. */
const ROWS = `
  INSERT INTO audit_entries (at, actor_kind, actor, key_id, action, target, outcome, agent_id, session_key, task_id, arguments)
  SELECT now() - (${ENTRIES} - n) * interval '${DAYS} days' / ${ENTRIES}, 'key', 'bench',
    CASE WHEN n % 1009 = 0 THEN 'rare' ELSE 'k' || n % 7 END,
    CASE WHEN n % 1013 = 0 THEN 'key.create' ELSE 'tool.call' END,
    CASE WHEN n % 1019 = 0 THEN 'rare' ELSE (ARRAY['bash', 'read', 'edit'])[n % 3 + 1] END,
    CASE WHEN n % 1021 = 0 THEN 'denied' WHEN n % 31 = 0 THEN 'error' ELSE 'ok' END,
    CASE WHEN n % 1000 = 0 THEN 'rare' ELSE 'a' || n % 8 END, 'agent:a' || n % 8 || ':s' || n % 2000, 't' || n / 4,
    json_build_object('command', 'echo ' || md5(n::text))
  FROM generate_series(1, ${ENTRIES}) n`;

const daysAgo = (days: number): string => new Date(Date.now() - days * 86_400_000).toISOString();

export const run: Scenario = async ({ start, report }) => {
  await using gateway = await start();
  await bulkLoad(privateDatabaseUrl(gateway), ["audit_entries"], [ROWS]);
  const trpc = overHttp(gateway);
  const filters: Record<string, AuditFilter> = {
    "no filter": {},
    action: { action: "key.create" },
    outcome: { outcome: "denied" },
    key: { keyId: "rare" },
    target: { target: "rare" },
    agent: { agentId: "rare" },
    session: { sessionKey: "agent:a1:s1" },
    task: { taskId: "t100" },
    "an old day": { since: daysAgo(DAYS - 1), until: daysAgo(DAYS - 2) },
    "until long ago": { until: daysAgo(DAYS - 2) },
    "agent and outcome": { agentId: "a3", outcome: "error" },
    "key and target": { keyId: "k2", target: "rare" },
  };

  function page(filter: AuditFilter, cursor?: string): Promise<string> {
    const { since = "0", until = "9", ...fields } = filter;
    return latency(async () => {
      const { items } = await trpc<Page<AuditEntry>>("query", "audit.list", { ...filter, cursor });
      assert.ok(items.length > 0);
      for (const entry of [items[0]!, items.at(-1)!]) {
        assert.partialDeepStrictEqual(entry, fields);
        assert.ok(entry.at >= since && entry.at < until && Number(entry.id) < Number(cursor ?? Infinity));
      }
    });
  }

  for (const [name, filter] of Object.entries(filters)) {
    report(`First page, ${name}`, await page(filter));
    report(`Deep page, ${name}`, await page(filter, String(ENTRIES / 10)));
  }
};
