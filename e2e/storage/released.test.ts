import { cpSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { afterAll, expect, test } from "vitest";
import { MUSTER, startProgram } from "../support/cli-process.ts";
import { type Facts, FIXTURE, replyTo } from "./released/script.ts";
import { outcomes, transcript } from "../support/run-probes.ts";
import { refusalOf, trail } from "../support/access.ts";
import { hook, startReceiver } from "../support/chat/webhook.ts";
import { createDatabase } from "../support/database.ts";
import { finished, startGateway, startModel, turn, until } from "../support/index.ts";

// The home and the backup that 0.1.0 wrote, under today's code. `released/make.ts` says what is in them.
const { madeAt, tasks, keys, automationId, revisions }: Facts = JSON.parse(
  readFileSync(join(FIXTURE, "facts.json"), "utf8"),
);
const home = mkdtempSync(join(tmpdir(), "muster-"));
cpSync(join(FIXTURE, "home"), home, { recursive: true });
const databaseUrl = await createDatabase();
const restore = [MUSTER, "restore", join(FIXTURE, "muster.dump")];
const restored = await startProgram(process.execPath, restore, { MUSTER_HOME: home, MUSTER_DATABASE_URL: databaseUrl })
  .ended;
if (restored.code !== 0) throw new Error(restored.stderr);

// The one change to it: its waits are given the time that they had left, however old the fixture is.
const database = new pg.Client(databaseUrl);
await database.connect();
await database.query("UPDATE approvals SET expires_at = expires_at + (now() - $1) WHERE status = 'pending'", [madeAt]);
await database.query("UPDATE graphile_worker._private_jobs SET run_at = run_at + (now() - $1)", [madeAt]);
await database.end();

const [model, receiver] = await Promise.all([startModel((request) => replyTo(request, false)), startReceiver()]);
const adminKey = readFileSync(join(home, "admin.key"), "utf8").trim();
const env = { MUSTER_HOME: home, MUSTER_ADMIN_KEY: undefined, MUSTER_SECRET: undefined };
const gateway = await startGateway({
  databaseUrl,
  env: { ...env, MODEL_URL: model.url, HOOK_URL: receiver.url },
});
const [admin, operator] = [gateway.clientFor(adminKey), gateway.clientFor(keys.operator)];
const { api } = admin;
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  receiver.close();
  rmSync(home, { recursive: true });
});

test("finished work can be read, found and repeated, and its session goes on with its workspace", async () => {
  const sessionKey = "agent:main:done";
  expect(await operator.api.tasks.get.query({ id: tasks.done })).toMatchObject({
    status: "succeeded",
    result: "re zebra",
  });
  expect((await transcript(operator, sessionKey)).slice(-2)).toEqual(["user: zebra", "assistant: re zebra"]);
  expect(JSON.stringify(await operator.api.sessions.search.query({ query: "zebra" }))).toContain(sessionKey);
  const { items: tasksThere } = await operator.api.tasks.list.query({ sessionKey });
  const first = tasksThere.findLast(({ kind, title }) => kind !== "tool" && !title.startsWith("/"));
  expect(await operator.api.sessions.get.query({ sessionKey })).toMatchObject({ title: first!.title });
  const repeat = await operator.api.sessions.send.mutate({ sessionKey, message: "zebra", idempotencyKey: "k" });
  expect(repeat.taskId).toBe(tasks.done);
  expect((await turn(operator, sessionKey, "read note.txt")).result).toContain("from before the upgrade");
  const sent = JSON.stringify(model.requests.findLast(({ lastUser }) => lastUser === "read note.txt"));
  for (const part of ["Answer in few words", "re zebra"]) expect(sent).toContain(part);
  expect(await trail({ ...gateway, client: admin }, { action: "key.revoke" })).toHaveLength(1);
});

test("a run that was handed back ends, and so does a parent that waited for its child", async () => {
  expect(await finished(operator, tasks.running)).toMatchObject({ status: "succeeded", result: "re slow" });
  expect(await outcomes(operator, tasks.running)).toEqual(["released", "succeeded"]);
  expect((await finished(operator, tasks.parent)).result).toContain("the child's finding");
  const { children } = await api.tasks.detail.query({ id: tasks.parent });
  expect(children).toMatchObject([{ status: "succeeded", deliveryStatus: "delivered" }]);
});

test("records keep their names, and learn the ids that the audit trail holds", async () => {
  const made = { createdBy: "admin", createdById: "key:admin" };
  expect((await api.keys.list.query()).items).toMatchObject([made, made]);
  expect((await api.approvals.standing.query()).items).toMatchObject([made]);
  const decided = { decidedBy: "admin", decidedById: "key:admin" };
  expect((await api.approvals.list.query({ status: "allowed" })).items).toMatchObject([decided]);
  expect((await api.config.revisions.query({})).items[0]).toMatchObject({ author: "admin", authorId: "key:admin" });
  expect((await api.senders.list.query()).items).toMatchObject([{ approvedBy: "admin", approvedById: "key:admin" }]);
  const oldest = async (action: "key.revoke" | "tool.call") =>
    (await trail({ ...gateway, client: admin }, { action }))[0]!;
  expect(await oldest("key.revoke")).toMatchObject({ actor: "admin", actorId: "key:admin" });
  const call = await oldest("tool.call");
  expect(call.actorId).toBe(`session:${call.sessionKey}`);
});

test("a pending approval can be decided, and the run queued behind it follows", async () => {
  expect(await api.tasks.get.query({ id: tasks.behind })).toMatchObject({ status: "queued" });
  const { items } = await api.approvals.list.query({ status: "pending" });
  expect(items).toMatchObject([{ taskId: tasks.approval }]);
  await api.approvals.decide.mutate({ id: items[0]!.id, decision: "allow-once" });
  expect(await finished(admin, tasks.approval)).toMatchObject({
    status: "succeeded",
    result: expect.stringMatching(/^saw once/),
  });
  expect(await finished(admin, tasks.behind)).toMatchObject({ status: "succeeded", result: "re behind" });
});

test("a standing approval still serves the admin", async () => {
  expect((await turn(admin, "agent:ops:standing", "run echo always")).result).toMatch(/^saw always/);
});

test("keys keep their limits, and a revoked one stays revoked", async () => {
  const send = operator.api.sessions.send.mutate({ sessionKey: "agent:ops:main", message: "hello" });
  expect((await refusalOf(send)).type).toMatch(/forbidden|not_found/);
  expect((await gateway.fetch("/trpc/system.info", { key: keys.revoked })).status).toBe(401);
});

test("an approved sender gets the reply that was owed, the overdue automation's result, and new replies", async () => {
  expect((await receiver.texts("c1", 2)).toSorted()).toEqual(["re digest", "re slow chat"]);
  await hook(gateway, { conversation: "c1", sender: "s1", text: "again" });
  expect((await receiver.texts("c1", 3)).at(-1)).toBe("re again");
  await until(async () => (await api.tasks.get.query({ id: tasks.chat })).deliveryStatus === "delivered");
  expect((await api.automations.list.query({})).items).toMatchObject([{ id: automationId, state: "finished" }]);
});

test("the config's revisions can be read and gone back to", async () => {
  const [first, last] = revisions as [string, string];
  expect(await api.config.get.query()).toMatchObject({ revision: last, document: { limits: { queuedRuns: 77 } } });
  expect(JSON.stringify(await api.config.diff.query({ revision: last }))).toContain("77");
  await api.config.rollback.mutate({ revision: first, baseRevision: last });
  expect((await api.config.get.query()).document).not.toHaveProperty("limits.queuedRuns");
  expect(await turn(admin, "agent:main:main", "hello")).toMatchObject({ result: "re hello" });
  expect(gateway.output()).not.toMatch(/"level":"error"/);
});
