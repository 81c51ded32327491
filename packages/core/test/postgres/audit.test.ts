import { listAuditInput } from "@muster/protocol";
import { expect, onTestFinished, test, vi } from "vitest";
import { recordAnonymous, recordAudit } from "../../src/audit/record.ts";
import { cancelTask, listAudit, revokeKey, sendMessage } from "../../src/index.ts";
import { asTask } from "../../src/tasks/records.ts";
import { requireTask } from "../../src/tasks/read.ts";
import { startCore } from "./harness.ts";

const { app, admin, newKey } = await startCore();
const list = (input) => listAudit(admin, listAuditInput.parse(input));
const summaries = async (input) => (await list(input)).items.map((entry) => entry.summary);
const call = (ctx, target: string, args: object, more = {}) =>
  recordAudit(ctx, { action: "tool.call", target, arguments: args, ...more });

test("a row says what was done, by whom and for whom, by name", async () => {
  const ci = await newKey({ name: "Nightly CI" });
  const sessionKey = "agent:main:names";
  const { taskId } = await sendMessage(ci, { sessionKey, message: "Tidy the logs" });
  const run = asTask(app, await requireTask(admin, taskId));
  await call(run, "bash", { command: "rm  -r\nlogs" }, { taskId, session: { key: sessionKey, agentId: "main" } });
  await cancelTask(admin, { id: taskId });
  await revokeKey(admin, { id: ci.actor.grant.id });
  expect((await list({})).items).toMatchObject([
    { action: "key.revoke", summary: "Nightly CI", actorName: "admin", keyName: "admin" },
    { action: "task.cancel", summary: "Tidy the logs" },
    { summary: "bash rm -r logs", actorName: "main", askerName: "Nightly CI" },
    { action: "key.create", summary: "Nightly CI" },
  ]);
  expect(await summaries({ principal: ci.actor.principal.id })).toEqual(["bash rm -r logs"]);
  expect(await summaries({ principal: `session:${sessionKey}` })).toEqual(["bash rm -r logs"]);
  expect(await summaries({ search: "nightly logs" })).toEqual(["bash rm -r logs"]);
  expect(await summaries({ principal: "key:admin", action: "task.cancel" })).toEqual(["Tidy the logs"]);
});

test("a sender's own name is shown with the address, and cannot hide it", async () => {
  await app.db.pool.query(
    "INSERT INTO senders (id, channel, account, sender_id, name, code) VALUES ('s', 'slack', 'ops', 'U:1', $1, 'c')",
    ["admin\u202E"],
  );
  for (const id of ["sender:slack:ops:U:1", "sender:telegram:default:42"])
    await recordAnonymous(app, { id, kind: "sender", name: id }, { action: "sender.refused", target: "x" });
  expect((await list({ action: "sender.refused" })).items.map((entry) => entry.actorName)).toEqual([
    "42 on telegram",
    "admin (U:1 on slack ops)",
  ]);
});

test("a search takes its words as they are typed, and confirms nothing that the trail hides", async () => {
  const token = `ghp_${"a1B2c3D4e5".repeat(4).slice(0, 36)}`;
  const command = String.raw`grep "100%" C:\Temp /etc/ssh_config 数据库`;
  await call(admin, "bash", { command });
  await call(admin, "bash", { command: `deploy ${token}`, env: { DB_PASSWORD: "hunter22" } });
  await call(admin, "write", { path: "diary.md" }, { session: { key: "k", agentId: "main", incognito: true } });
  for (const search of ['"100%"', String.raw`c:\temp`, "/etc/ssh GREP", "数据"])
    expect(await summaries({ search }), search).toEqual([`bash ${command}`]);
  expect(await summaries({ search: "deploy" })).toHaveLength(1);
  for (const search of [token, token.slice(8, 24), "hunter22", "diary", "gr_p", "g%p", "grep deploy", "\\\\\\", "\0"])
    expect(await summaries({ search }), search).toEqual([]);
});

test("a search that runs out of time says how far it came, and its pages miss and repeat nothing", async () => {
  await app.db.pool.query(`INSERT INTO audit_entries (actor_kind, actor, action, target, outcome)
    SELECT 'system', 'system', 'tool.call', CASE WHEN n % 10000 <= 1 THEN 'needle' || n ELSE 'hay' END, 'ok'
    FROM generate_series(1, 45000) n`);
  const needles = [40001, 40000, 30001, 30000, 20001, 20000, 10001, 10000, 1].map((n) => `needle${n}`);
  const pages = async (limit: number) => {
    const all = [await list({ search: "needle", limit })];
    while (all.at(-1).nextCursor) all.push(await list({ search: "needle", limit, cursor: all.at(-1).nextCursor }));
    expect(all.flatMap((page) => page.items.map((entry) => entry.target))).toEqual(needles);
    return all;
  };
  for (const limit of [4, 5]) await pages(limit);
  let clock = performance.now();
  const slow = vi.spyOn(performance, "now").mockImplementation(() => (clock += 5000));
  onTestFinished(() => slow.mockRestore());
  expect((await pages(50)).map((page) => [page.items.length, "searchedTo" in page])).toEqual([
    [4, true],
    [4, true],
    [1, false],
  ]);
});
