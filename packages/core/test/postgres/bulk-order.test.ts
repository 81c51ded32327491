import { BULK_LIMIT, bulkInput } from "@muster/protocol";
import { expect, test } from "vitest";
import { retryTasks, sendMessage } from "../../src/index.ts";
import { startCore } from "./harness.ts";

const { app, admin } = await startCore({ config: {} });
const { pool } = app.db;

test("a bulk retry of more than one call takes queues a session's messages in their first order", async () => {
  const sessionKey = "agent:main:main";
  const messages = Array.from({ length: BULK_LIMIT + 20 }, (_, n) => String(n));
  for (const message of messages) await sendMessage(admin, { sessionKey, message });
  await pool.query("UPDATE tasks SET status = 'failed', head = false, finished_at = now() - interval '1 s'");

  const first = await retryTasks(admin, bulkInput.parse({ filter: { sessionKey } }));
  const second = await retryTasks(admin, bulkInput.parse({ filter: { sessionKey }, cursor: first.nextCursor }));
  expect([first.done, second.done, second.nextCursor]).toEqual([BULK_LIMIT, 20, null]);
  const { rows } = await pool.query("SELECT title FROM tasks WHERE status = 'queued' ORDER BY position");
  expect(rows.map(({ title }) => title)).toEqual(messages);
}, 120_000);
