import { createAutomationInput, createKeyInput, historyInput, textContent } from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { obedient, order } from "../../../../e2e/support/access.ts";
import { configFor } from "../../../../e2e/support/config.ts";
import { columnsWith, filesWith } from "../../../../e2e/support/find-phrase.ts";
import { startModel } from "../../../../e2e/support/model.ts";
import { until } from "../../../../e2e/support/waiting.ts";
import { ownKeyHash } from "../../src/access/key-records.ts";
import * as core from "../../src/index.ts";
import { startCore } from "./harness.ts";

const model = await startModel(obedient);
afterAll(() => model.stop());
const { app, admin, asPerson, newKey, newPerson, newTeam } = await startCore({
  config: configFor(model, { agents: { list: [{ id: "main" }, { id: "guarded", tools: { ask: ["write"] } }] } }),
  worker: true,
});
const team = await newTeam("All", ["main", "guarded"]);
const WRITE = order("write", { path: "a.txt", content: "a" });

const open = async (ctx: core.Ctx, agentId = "main", incognito = false) =>
  (await core.createSession(ctx, { agentId, incognito })).sessionKey;
const idle = (sessionKey: string) =>
  until(async () => {
    const busy =
      "select from tasks where requester_session_key = $1 and (finished_at is null or delivery_status = 'pending')";
    return (await app.db.pool.query(busy, [sessionKey])).rowCount === 0;
  });
const approvalIn = (sessionKey: string) =>
  until(async () => (await core.listApprovals(admin, { sessionKey, limit: 1 })).items[0]);

function automate(ctx: core.Ctx, name: string, more = {}) {
  const schedule = { kind: "interval", everySeconds: 86_400 };
  return core.createAutomation(
    ctx,
    createAutomationInput.parse({ name, agentId: "main", message: "Go", schedule, ...more }),
  );
}

test("leaving ends a person's sign-ins, keys, work and approvals, and stops their automations", async () => {
  const [ann, bob] = [await newPerson("Ann", [team, "operator"]), await newPerson("Bob", [team, "operator"])];
  const { key } = await core.createKey(
    admin,
    createKeyInput.parse({ name: "script", role: "operator", personId: ann.id }),
  );
  await core.invitePerson(admin, ann);
  const sessionKey = await open(ann, "guarded");
  const { taskId } = await core.sendMessage(ann, { sessionKey, message: WRITE });
  await approvalIn(sessionKey);
  const made = await automate(ann, "Report");
  expect(await core.getHoldings(admin, ann)).toMatchObject({ keys: ["script"], automations: ["Report"], openTasks: 1 });

  await expect(core.leavePerson(bob, { id: ann.id })).rejects.toMatchObject({ type: "forbidden" });
  expect(await core.leavePerson(admin, { id: ann.id })).toMatchObject({ revokedKeys: ["script"], stopped: ["Report"] });
  expect(await core.findByKeyHash(app, ownKeyHash(ann.id))).toBeFalsy();
  await expect(core.authenticate(app, { kind: "key", secret: key }, "127.0.0.1")).rejects.toMatchObject({
    type: "unauthorized",
  });
  expect((await app.db.pool.query("select from sign_ins")).rowCount).toBe(0);
  await idle(sessionKey);
  expect([await core.getTask(admin, { id: taskId }), await approvalIn(sessionKey)]).toMatchObject([
    { status: "cancelled" },
    { status: "cancelled" },
  ]);
  await expect(core.runAutomation(admin, made)).rejects.toMatchObject({ type: "conflict" });

  const later = await core.leavePerson(admin, { id: ann.id, automationsTo: bob.id });
  expect(later).toMatchObject({ revokedKeys: [], handedOver: ["Report"], notes: [expect.stringContaining("paused")] });
  expect((await core.resumeAutomation(bob, made)).nextAt).not.toBeNull();
});

test("an automation is handed only to someone who could have saved it, and then runs as theirs", async () => {
  const [cy, di] = [await newPerson("Cy", [team, "operator"]), await newPerson("Di", [team, "operator"])];
  const member = await newPerson("Ed", [team, "member"]);
  const made = await automate(cy, "Digest", { sessionKey: await open(cy) });
  for (const { id: automationsTo } of [member, cy])
    await expect(core.leavePerson(admin, { id: cy.id, automationsTo })).rejects.toThrow(/^automationsTo: /);
  expect(await core.findByKeyHash(app, ownKeyHash(cy.id))).toBeTruthy();

  const { notes } = await core.leavePerson(admin, { id: cy.id, automationsTo: di.id });
  expect(notes).toEqual(['"Digest" now runs in sessions of its own.']);
  await core.erasePerson(admin, cy);
  await until(async () => (await core.listErasures(admin)).items[0]?.status === "done");
  expect(await core.getAutomation(di, made)).toMatchObject({ sessionKey: null, nextAt: made.nextAt });
  const { taskId } = await core.runAutomation(di, made);
  await expect.poll(() => core.getTask(di, { id: taskId })).toMatchObject({ status: "succeeded", keyId: di.id });
});

test.each([false, true])("the keys that an admin made for others end with them: keepIssued %s", async (keepIssued) => {
  const boss = await asPerson((await core.createPerson(admin, { name: "Boss", admin: true, teams: [] })).id);
  await core.createKey(boss, createKeyInput.parse({ name: "CI", role: "runner" }));
  await expect(core.leavePerson(boss, { id: boss.id })).rejects.toThrow("Ask another admin");
  expect((await core.leavePerson(admin, { id: boss.id, keepIssued })).revokedKeys).toEqual(keepIssued ? [] : ["CI"]);
});

test("a member deletes their own session with its children, which ends its streams, and nobody else's", async () => {
  const [fay, gus] = [await newPerson("Fay", [team, "member"]), await newPerson("Gus", [team, "member"])];
  const sessionKey = await open(fay);
  await core.sendMessage(fay, { sessionKey, message: order("sessions_spawn", { message: "zq7deleted" }) });
  await idle(sessionKey);
  await expect(core.deleteSession(gus, { sessionKey })).rejects.toMatchObject({ type: "not_found" });
  await core.shareSession(fay, { sessionKey, with: `person:${gus.id}`, level: "write" });
  await core.sendMessage(gus, { sessionKey, message: order("write", { path: "a.txt", content: "zq7deleted" }) });
  await idle(sessionKey);
  expect(await filesWith("zq7deleted", app.homePath)).toHaveLength(1);
  for (const ctx of [gus, await newKey({ role: "viewer" })])
    await expect(core.deleteSession(ctx, { sessionKey })).rejects.toMatchObject({ type: "forbidden" });

  const stream = core.subscribeToSession(gus, { sessionKey }, new AbortController().signal);
  await stream.next();
  expect(await core.deleteSession(fay, { sessionKey })).toEqual({ deleted: 2 });
  await expect(Array.fromAsync(stream)).rejects.toThrow("deleted");
  await expect(core.deleteSession(fay, { sessionKey })).rejects.toMatchObject({ type: "not_found" });
  expect(await columnsWith("zq7deleted", app.db.pool)).toEqual(["audit_entries.arguments"]);
  await expect.poll(() => filesWith("zq7deleted", app.homePath)).toEqual([]);
});

test("a session that work or an automation needs is not deleted, and a main session starts again", async () => {
  const sessionKey = "agent:guarded:main";
  const { taskId } = await core.sendMessage(admin, { sessionKey, message: WRITE });
  await approvalIn(sessionKey);
  await expect(core.deleteSession(admin, { sessionKey })).rejects.toThrow("Stop it first");
  await core.cancelTask(admin, { id: taskId });
  const made = await automate(admin, "Nightly", { agentId: "guarded", sessionKey });
  await expect(core.deleteSession(admin, { sessionKey })).rejects.toThrow('"Nightly"');
  await core.removeAutomation(admin, made);
  await core.deleteSession(admin, { sessionKey });
  expect((await core.getHistory(admin, historyInput.parse({ sessionKey }))).items).toEqual([]);

  // The approval's time limit is still in the queue.
  await app.db.pool.query(
    "update graphile_worker._private_jobs set run_at = now() where payload ->> 'sessionKey' = $1",
    [sessionKey],
  );
  const left = "select from graphile_worker._private_jobs where payload ->> 'sessionKey' = $1";
  await until(async () => (await app.db.pool.query(left, [sessionKey])).rowCount === 0);
});

test("nobody goes on from another person's response in a copy, which would outlast their erasure", async () => {
  const [hal, ida] = [await newPerson("Hal", [team, "member"]), await newPerson("Ida", [team, "operator"])];
  const sessionKey = await open(hal);
  const { taskId } = await core.sendMessage(hal, { sessionKey, message: "My review is on Friday" });
  await idle(sessionKey);
  await core.sendMessage(hal, { sessionKey, message: "And more" });
  await idle(sessionKey);
  const messages = [{ role: "user" as const, content: textContent("Go on") }];
  const turn = { agentId: "main", previous: { taskId, seq: 0 }, messages, settings: {} };
  await expect(core.takeTurn(ida, turn)).rejects.toThrow("another person's words");
  await expect(core.takeTurn(hal, turn)).resolves.toHaveProperty("taskId");
});
