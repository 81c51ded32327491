import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { listTasksInput, type ReplayInput, replayInput, startTaskInput, usageInput } from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { order } from "../../../../e2e/support/access.ts";
import { HOOK_SECRET, startReceiver } from "../../../../e2e/support/chat/webhook.ts";
import { configFor } from "../../../../e2e/support/config.ts";
import { columnsWith } from "../../../../e2e/support/find-phrase.ts";
import { startModel } from "../../../../e2e/support/model.ts";
import { until } from "../../../../e2e/support/waiting.ts";
import * as core from "../../src/index.ts";
import { everyPage } from "../../src/kernel/paging.ts";
import { startCore } from "./harness.ts";

/** It makes the calls that the message orders, or else those that its prompt does, and replies with their results. */
const model = await startModel(({ system, messages, lastUser, lastToolResult }) => {
  const results = messages.slice(messages.findLastIndex(({ role }) => role !== "tool") + 1);
  if (lastToolResult !== undefined) return results.map(({ text }) => text).join("|");
  const orders = system.includes("\nCALL ") ? system : lastUser;
  const calls = Array.from(orders.matchAll(/^CALL (.*)$/gm), ([, call = ""]) => JSON.parse(call));
  return calls.length > 0 ? { calls } : `${/^Say (\w+)$/m.exec(system)?.[1] ?? "re"}: ${lastUser}`;
});
const receiver = await startReceiver();
afterAll(() => (receiver.close(), model.stop()));
const { app, admin, newKey, newPerson, newTeam } = await startCore({
  worker: true,
  config: configFor(model, {
    agents: { list: [{ id: "main" }, { id: "team" }, { id: "edited" }, { id: "rolled" }] },
    channels: { webhook: { secret: HOOK_SECRET, url: receiver.url } },
  }),
});
const pathIn = (agentId: string, name: string) => join(app.config.current.agents.get(agentId)!.workspace, name);
const ended = (id: string) => core.waitForTask(admin, { id, timeoutSeconds: 30 });
const open = async (ctx: core.Ctx, agentId = "main", incognito = false) =>
  (await core.createSession(ctx, { agentId, incognito })).sessionKey;
const say = async (ctx: core.Ctx, sessionKey: string, message: string) =>
  ended((await core.sendMessage(ctx, { sessionKey, message })).taskId);
const replay = async (ctx: core.Ctx, id: string, more: Partial<ReplayInput> = {}) =>
  ended((await core.replayTask(ctx, replayInput.parse({ id, ...more }))).taskId);
const draft = (text: string) => ({ version: { files: { "AGENTS.md": text } } });
const lastRequest = () => model.requests.at(-1)!;

test("a replayed task that had written a file and sent a message does neither again", async () => {
  const place = { agentId: "main", channel: "webhook", account: "default", kind: "direct", peerId: "ann" } as const;
  const { conversationRef } = await core.openConversation(admin, { ...place, threadId: "" });
  const calls = [
    order("write", { path: "note.txt", content: "x" }),
    order("conversations_send", { conversationRef, message: "News" }),
    order("memory_save", { text: "A fact from a task." }),
  ];
  const task = await say(admin, await open(admin), calls.join(""));
  expect(await receiver.texts("ann")).toEqual(["News"]);
  for (const name of ["note.txt", "MEMORY.md"]) rmSync(pathIn("main", name));

  const again = await replay(admin, task.id);
  expect(again).toMatchObject({ kind: "replay", replayOf: task.id, status: "succeeded", result: task.result });
  expect(["note.txt", "MEMORY.md"].filter((name) => existsSync(pathIn("main", name)))).toEqual([]);
  expect((await app.db.pool.query("select from outbox")).rowCount).toBe(1);
  expect(receiver.tries).toHaveLength(1);
});

test("the original version gets the request that the task got, whatever has been edited since", async () => {
  const sessionKey = await open(admin, "edited");
  await say(admin, sessionKey, "earlier");
  writeFileSync(pathIn("edited", "AGENTS.md"), "Say first");
  await core.addMemory(admin, { agentId: "edited", text: "The office is in Oslo." });
  const task = await say(admin, sessionKey, "hello");
  const asked = lastRequest();
  await say(admin, sessionKey, "later");
  writeFileSync(pathIn("edited", "AGENTS.md"), "Say second");

  const { prompts, messages } = await core.getTaskPrompts(admin, task);
  expect(prompts).toMatchObject([{ fromCall: 1, version: task.version, systemPrompt: asked.system }]);
  expect([prompts[0]!.tools.map(({ name }) => name), messages.length]).toEqual([asked.given, 3]);
  expect(await replay(admin, task.id, { version: "original" })).toMatchObject({ version: task.version });
  expect([lastRequest().body.messages, lastRequest().body.tools]).toEqual([asked.body.messages, asked.body.tools]);
  expect((await replay(admin, task.id)).result).toBe("second: hello");
  expect((await replay(admin, task.id, draft("Say third"))).result).toBe("third: hello");
  expect(readFileSync(pathIn("edited", "AGENTS.md"), "utf8")).toBe("Say second");

  await core.giveFeedback(admin, { taskId: task.id, rating: "bad" });
  expect((await core.listVersions(admin, { agentId: "edited" })).items).toMatchObject([
    { draft: true, changed: ["AGENTS.md"], tasks: 0 },
    { current: true, previous: task.version, tasks: 0 },
    { id: task.version, tasks: 2, succeeded: 2, bad: 1, meanCost: expect.closeTo(0.0004) },
    { previous: null, tasks: 1 },
  ]);
  const paged = await Array.fromAsync(
    everyPage((cursor) => core.listVersions(admin, { agentId: "edited", limit: 1, cursor })),
  );
  expect(paged).toHaveLength(3);
  expect(paged.flat()).toEqual((await core.listVersions(admin, { agentId: "edited" })).items);
  expect(await core.makeCurrent(admin, { id: task.version! })).toEqual({ id: task.version, left: [] });
  expect((await say(admin, sessionKey, "again")).result).toBe("first: again");
});

test("of two rollouts from one version only the first is made, and the history never has it half done", async () => {
  const agentId = "rolled";
  const history = async () => (await core.listVersions(admin, { agentId })).items;
  const save = (text: string) => core.saveDraft(admin, { agentId, files: { "AGENTS.md": text, "SOUL.md": text } });
  const [drafts, baseRevision] = [[await save("one"), await save("two")], (await history()).at(-1)!.id];
  const rollouts = Promise.allSettled(drafts.map(({ id }) => core.makeCurrent(admin, { id, baseRevision })));
  while (!(await Promise.race([rollouts, history().then(() => null)])));
  const ends = await rollouts;
  expect(ends.map(({ status }) => status).toSorted()).toEqual(["fulfilled", "rejected"]);
  const won = drafts[ends.findIndex(({ status }) => status === "fulfilled")];
  expect(await history()).toMatchObject([{ ...won, current: true, previous: baseRevision }, { draft: true }, {}]);
});

test("a rollout that fails halfway leaves the agent as it was, and can be made again", async () => {
  const agentId = "rolled";
  const history = async () => (await core.listVersions(admin, { agentId })).items.filter(({ draft }) => !draft);
  const before = await history();
  const { id } = await core.saveDraft(admin, { agentId, files: { "AGENTS.md": "new", "SOUL.md": "new" } });
  const rollOut = () => core.makeCurrent(admin, { id, baseRevision: before.find(({ current }) => current)!.id });
  await app.db.pool.query("alter table audit_entries add constraint fails check (target <> 'SOUL.md') not valid");
  await expect(rollOut()).rejects.toThrow("fails");
  await app.db.pool.query("alter table audit_entries drop constraint fails");
  const withLevel = await core.saveDraft(admin, { agentId, files: { "AGENTS.md": "new" }, thinking: "low" });
  await expect(core.makeCurrent(admin, withLevel)).rejects.toThrow("The config is the file");
  expect(await history()).toEqual(before);
  expect(await rollOut()).toEqual({ id, left: [] });
});

test("feedback comes a page at a time, each verdict once", async () => {
  const { id: taskId } = await say(admin, await open(admin), "rate me");
  for (const giver of [admin, await newKey({ role: "admin" }), await newKey({ role: "admin" })])
    await core.giveFeedback(giver, { taskId, rating: "good" });
  const pages = await Array.fromAsync(everyPage((cursor) => core.listFeedback(admin, { taskId, limit: 2, cursor })));
  expect(pages.map((page) => page.length)).toEqual([2, 1]);
  expect(pages.flat()).toEqual((await core.listFeedback(admin, { taskId })).items);
});

test("a turn stores nothing for a version that is known", async () => {
  await say(admin, await open(admin), "one");
  const stored =
    "select array_agg(xmin::text) as writes from (select xmin from agent_versions union all select xmin from prompt_parts) t";
  const before = (await app.db.pool.query(stored)).rows;
  await say(admin, await open(admin), order("glob", { pattern: "*" }));
  expect((await app.db.pool.query(stored)).rows).toEqual(before);
});

test("calls get their own answers in any order, and one that the record lacks ends the replay", async () => {
  const [count, other] = [
    order("bash", { command: "echo x >> n; wc -l < n" }),
    order("bash", { command: "echo other" }),
  ];
  const task = await say(admin, await open(admin), count + other + count);
  const [one, said, two] = task.result!.split("|");
  expect(one).not.toBe(two);
  expect((await replay(admin, task.id, draft(other + count + count))).result).toBe([said, one, two].join("|"));
  expect(await replay(admin, task.id, draft(count + order("bash", { command: "touch new" })))).toMatchObject({
    status: "failed",
    diverged: true,
    error: expect.stringMatching(/at call 2: the record lacks bash .*touch new.* There it has bash .*echo other/),
  });
  expect(existsSync(pathIn("main", "new"))).toBe(false);
  expect((await core.countLedger(admin)).failures).toBe(0);
});

test("live tools run in a folder of their own, which has what the task was given", async () => {
  const message = order("read", { path: "in.txt" }) + order("write", { path: "outputs/out.txt", content: "made" });
  const started = await core.startTask(
    admin,
    startTaskInput.parse({ message, files: [{ path: "in.txt", text: "given" }] }),
  );
  await ended(started.taskId);
  expect(await replay(admin, started.taskId, { tools: "live" })).toMatchObject({
    result: expect.stringContaining("given"),
    files: [{ path: "outputs/out.txt" }],
  });
  expect(existsSync(pathIn("main", "outputs"))).toBe(false);
});

test("a replay counts against its replayer's budget, and not in the production figures", async () => {
  const task = await say(admin, await open(admin), "hello");
  const operator = await newKey();
  const { id } = operator.actor.grant;
  await core.setBudget(admin, { subject: `key:${id}`, dailyUsd: 0.0004 });
  const series = { since: new Date(Date.now() - 3_600_000).toISOString(), stepSeconds: 7200, points: 1 };
  const before = await core.getSeries(admin, series);
  expect((await replay(operator, task.id)).status).toBe("succeeded");
  expect((await replay(operator, task.id)).error).toContain("budget");
  expect((await core.getSeries(admin, series)).items).toEqual(
    before.items.map((each) => ({ ...each, cost: expect.closeTo(each.cost, 8) })),
  );
  const used = async (replays: boolean) =>
    (await core.getUsage(admin, usageInput.parse({ by: "key", replays }))).items.filter(({ name }) => name === id);
  const listed = async (work: string) => (await core.listTasks(admin, listTasksInput.parse({ keyId: id, work }))).items;
  expect([(await listed("real")).length, (await listed("replays")).length]).toEqual([0, 2]);
  expect([await used(false), await used(true)]).toMatchObject([[], [{ calls: 1 }]]);
});

test("what is incognito, hidden or from before a reset is not replayed, and a replay goes with its session", async () => {
  const [operator, elsewhere] = [await newKey(), await newKey({ agents: ["team"] })];
  const secret = await say(admin, await open(admin, "main", true), "hush");
  await expect(replay(admin, secret.id)).rejects.toThrow("incognito");
  expect((await core.getTaskPrompts(admin, secret)).prompts).toEqual([]);
  const sessionKey = await open(admin);
  const task = await say(admin, sessionKey, "zq8-deleted");
  await expect(replay(elsewhere, task.id)).rejects.toMatchObject({ type: "not_found" });
  const copy = await replay(operator, task.id);
  await expect(say(operator, copy.sessionKey, "more")).rejects.toThrow("takes no message");
  await expect(core.forkSession(operator, { sessionKey: copy.sessionKey, messageId: "3" })).rejects.toThrow("copied");
  await core.resetSession(admin, { sessionKey });
  await expect(replay(operator, task.id)).rejects.toThrow("for admins only");
  expect((await replay(admin, task.id)).result).toBe("re: zq8-deleted");
  await core.deleteSession(admin, { sessionKey });
  expect(await columnsWith("zq8-deleted", app.db.pool)).toEqual([]);
});

test("a member's memory shows to nobody else, and their erasure takes the replays of their work", async () => {
  const [team, other] = [await newTeam("Team", ["team"]), await newTeam("Other", ["team"])];
  const [ann, olga] = [await newPerson("Ann", [team, "member"]), await newPerson("Olga", [team, "operator"])];
  const stranger = await newPerson("Sam", [other, "operator"]);
  await core.addMemory(ann, { agentId: "team", text: "zq8-private" });
  const task = await say(ann, await open(ann, "team"), "zq8-said");
  expect(lastRequest().system).toContain("zq8-private");
  await core.giveFeedback(ann, { taskId: task.id, rating: "bad", note: "zq8-noted" });
  await expect(core.giveFeedback(stranger, { taskId: task.id, rating: "good" })).rejects.toThrow("no task");
  for (const reader of [olga, admin]) {
    const shown = [await core.getTaskPrompts(reader, task), await core.getVersion(reader, { id: task.version! })];
    expect(shown[0]).toMatchObject({ prompts: [{ memoryLeftOut: "private" }] });
    expect(JSON.stringify(shown)).not.toContain("zq8-private");
  }
  const copy = await replay(olga, task.id, { version: "original" });
  expect([lastRequest().system.includes("zq8-private"), copy.notices]).toEqual([
    false,
    [expect.stringContaining("memory")],
  ]);
  // A key's session is no person's, and so would be seen by every team that has the agent.
  const byKey = await replay(admin, task.id);
  const bad = async (ctx: core.Ctx) =>
    (await core.listTasks(ctx, listTasksInput.parse({ agentId: "team", feedback: "bad" }))).items;
  expect([await bad(olga), await bad(stranger), (await core.listFeedback(stranger, {})).items]).toMatchObject([
    [{ id: task.id }],
    [],
    [],
  ]);
  for (const outsider of [ann, stranger])
    for (const each of [copy, byKey])
      await expect(core.getTask(outsider, each)).rejects.toMatchObject({ type: "not_found" });

  await core.leavePerson(admin, { id: ann.id });
  await until(async () => (await core.erasePerson(admin, ann)).status === "done", 60_000);
  expect(await columnsWith("zq8-", app.db.pool)).toEqual([]);
});
