import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { cancelTask, sendMessage } from "../../src/index.ts";
import { SYSTEM } from "../../src/kernel/context.ts";
import { q } from "../../src/kernel/sql.ts";
import { LEASE_LOST } from "../../src/kernel/transaction.ts";
import { storeArtifact } from "../../src/sessions/artifacts.ts";
import { lockSession } from "../../src/sessions/journal.ts";
import { startTask } from "../../src/tasks/ledger.ts";
import { requireTask } from "../../src/tasks/read.ts";
import { asTask } from "../../src/tasks/records.ts";
import { insertProcess } from "../../src/tools/processes/records.ts";
import { receivedCtx } from "../../src/tools/tool.ts";
import { startCore } from "./harness.ts";

const { app, admin } = await startCore();

const WRITES = {
  artifacts: (ctx) => storeArtifact(ctx, ctx.actor.sessionKey, "image/png", Buffer.from("x")),
  processes: (ctx) => insertProcess(ctx, randomUUID(), "sleep 9"),
};

test.each(["artifacts", "processes"] as const)("a stopped task adds no %s, from any gateway", async (table) => {
  const sessionKey = `agent:main:${table}`;
  const { taskId: id } = await sendMessage(admin, { sessionKey, message: "hello" });
  const queued = await requireTask(admin, id);
  const task = await app.db.transaction(SYSTEM, async (tx) => {
    await lockSession(tx, sessionKey);
    return startTask(app, tx, queued, null);
  });
  const here = asTask(app, task);
  const elsewhere = receivedCtx(app, JSON.parse(JSON.stringify(here.actor)));
  for (const ctx of [here, elsewhere]) await WRITES[table](ctx);
  await cancelTask(admin, { id });
  for (const ctx of [here, elsewhere]) await expect(WRITES[table](ctx)).rejects.toBe(LEASE_LOST);
  expect(await app.db.query(q.selectFrom(table).select("id"))).toHaveLength(2);
});
