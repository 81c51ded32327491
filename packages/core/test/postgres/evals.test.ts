import { existsSync } from "node:fs";
import { join } from "node:path";
import {
  addCaseInput,
  type Checks,
  type EvalReport,
  listTasksInput,
  setFileSchema,
  startEvalInput,
} from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { parse } from "yaml";
import { obedient, order } from "../../../../e2e/support/access.ts";
import { configFor } from "../../../../e2e/support/config.ts";
import { columnsWith } from "../../../../e2e/support/find-phrase.ts";
import { startModel } from "../../../../e2e/support/model.ts";
import { gate, until } from "../../../../e2e/support/waiting.ts";
import * as core from "../../src/index.ts";
import { startCore } from "./harness.ts";

const TOKEN = `ghp_${"a1B2c3D4e5F6".repeat(3)}`;
const isJudge = ({ system }: { system: string }) => system.startsWith("You judge");
const held = gate();

/** As the agent, it echoes, after the word that its prompt gives it. As the judge, it passes what is "mended". */
const model = await startModel(async (request) => {
  const { system, lastUser } = request;
  if (isJudge(request)) {
    const { rubric, reply } = JSON.parse(lastUser);
    if (rubric === "Mumble") return "I cannot say.";
    if (rubric === "Hedge") return '{"reason": "Hm.", "pass": "false"}';
    if (rubric === "Refuse") return { status: 400, text: "refused" };
    return JSON.stringify({ reason: `It says ${reply}`, pass: reply.includes("mended") });
  }
  if (system.includes("Say lost")) return { calls: [{ name: "read", args: { path: "elsewhere" } }] };
  if (system.includes("Say long")) return { text: lastUser, usage: { input: 100, output: 2000 } };
  if (/^40\d$/.test(lastUser)) return { status: Number(lastUser), text: "refused" };
  if (lastUser.startsWith("hold")) await held.wait();
  if (lastUser === "poll")
    return request.lastToolResult === "done" ? "It is done." : { calls: [{ name: "read", args: { path: "state" } }] };
  if (lastUser.includes("\nCALL ")) return obedient(request);
  return `${/^Say (\w+ )/m.exec(system)?.[1] ?? ""}${lastUser}`;
});
afterAll(() => model.stop());
const { app, admin, newKey, newPerson, newTeam } = await startCore({
  worker: true,
  config: configFor(model, {
    agents: { list: [{ id: "main" }, { id: "team" }] },
    models: { providers: { unpriced: { baseUrl: model.url, api: "openai-completions", models: [{ id: "small" }] } } },
  }),
});
const MENDED = { files: { "AGENTS.md": "Say mended first." } };

async function say(ctx: core.Ctx, message: string, agentId = "main", incognito = false) {
  const { sessionKey } = await core.createSession(ctx, { agentId, incognito });
  const { taskId: id } = await core.sendMessage(ctx, { sessionKey, message });
  return core.waitForTask(admin, { id, timeoutSeconds: 30 });
}
const add = (ctx: core.Ctx, taskId: string, set: string, checks?: Checks) =>
  core.addCase(ctx, addCaseInput.parse({ taskId, set, expect: checks }));
const start = (ctx: core.Ctx, input: object) => core.startEval(ctx, startEvalInput.parse({ set: "file", ...input }));
const ended = (run: { id: string }) =>
  until(async () => {
    const report = await core.getEvalReport(admin, run);
    return report.run.status !== "running" && report;
  });
const evaluate = async (input: object, ctx: core.Ctx = admin) => ended(await start(ctx, input));
const trialsOf = ({ cases }: EvalReport) => cases.flatMap(({ candidate }) => candidate.trials);

test("each check passes what it should, and says why it fails the rest", async () => {
  const json = '{"items":[{"size":2}]}';
  const read = order("read", { path: "a.txt" });
  const table: [message: string, passes: Checks, fails: Checks, why: string][] = [
    ["42", { equals: 42 }, { equals: 4 }, 'The reply is not "4".'],
    ["In 30 Days", { contains: ["30 days", 30] }, { contains: ["30", "weeks"] }, 'The reply lacks "weeks".'],
    ["Sorry", { notContains: "never" }, { notContains: "sorry" }, 'The reply contains "sorry".'],
    ["ab12", { matches: "^\\w+\\d$" }, { matches: "^\\d" }, "The reply does not match /^\\d/."],
    [json, { schema: { required: ["items"] } }, { schema: { required: ["total"] } }, "total"],
    [json, { fields: { "items.0.size": 2 } }, { fields: { "items.0.size": "2" } }, 'items.0.size is 2, not "2".'],
    [read, { called: "read" }, { called: "write" }, "write was not called."],
    [read, { notCalled: "write" }, { notCalled: "read" }, "read was called."],
    [read, { called: "group:fs" }, { notCalled: "re*" }, "re* was called."],
    ["cheap", { maxUsd: 0.001 }, { maxUsd: 0.0001 }, "It cost $0.0004, over $0.0001."],
    [`${"a".repeat(60)}!`, { matches: "!" }, { matches: "^(a+)+$" }, "took too long"],
  ];
  const calls = [{ tool: "read", result: "text" }];
  const cases = table.flatMap(([message, ...both]) => [0, 1].map((at) => ({ message, calls, expect: both[at] })));
  expect(trialsOf(await evaluate({ cases }))).toMatchObject(
    table.flatMap((row) => [
      { outcome: "passed", reason: null, modelJudged: false },
      { outcome: "failed", reason: expect.stringContaining(row[3]), modelJudged: false },
    ]),
  );
  expect(trialsOf(await evaluate({ cases: [{ message: read }] }))).toMatchObject([{ outcome: "diverged" }]);
  const unusable = [{ message: "a" }, { message: "b", expect: { schema: { type: "word" } } }];
  await expect(start(admin, { cases: unusable })).rejects.toThrow("cases[1].expect.schema");
});

test("a bad reply's case is judged against its note, and a draft that mends it wins by more than noise", async () => {
  const [bad, fine] = [await say(admin, "wrong"), await say(admin, "fine")];
  await core.giveFeedback(admin, { taskId: bad.id, rating: "bad", note: "It is not polite." });
  expect((await core.countLedger(admin)).badReplies).toBe(1);
  const [first, again] = await Promise.all([add(admin, bad.id, "compared"), add(admin, bad.id, "compared")]);
  expect([again, (await core.countLedger(admin)).badReplies]).toEqual([first, 0]);
  await add(admin, fine.id, "compared", { contains: "fine" });

  const report = await evaluate({ set: "compared", candidate: MENDED, baseline: "current", repeats: 4 });
  expect(report).toMatchObject({
    baseline: { passed: 4, scored: 8, modelJudged: 4, meanCost: expect.closeTo(0.0004, 8) },
    candidate: { passed: 8, scored: 8, modelJudged: 4 },
    comparison: { verdict: "better", p: expect.closeTo(2 / 70, 8) },
    cost: expect.closeTo(24 * 0.0004, 8),
    cases: [
      { name: "wrong", change: "better" },
      { name: "fine", change: "same" },
    ],
  });
  const judged = model.requests.findLast(isJudge)!;
  expect(JSON.parse(judged.lastUser).rubric).toMatch(/marked bad[^]*It is not polite\.[^]*wrong$/);
  expect([judged.system.includes("mended"), judged.tools.includes("read")]).toEqual([false, false]);
  const once = await evaluate({ set: "compared", candidate: "current", baseline: report.run.candidate });
  expect(once).toMatchObject({ comparison: { verdict: "noise" }, cases: [{ change: "worse" }, {}] });
});

test("a judge with no verdict, a spent budget or an unpaid provider leaves a trial unscored and not failed", async () => {
  const cases = ["Mumble", "Hedge", "Refuse"].map((rubric) => ({ message: "a", expect: { rubric } }));
  const mumbled = await evaluate({ cases, candidate: MENDED, baseline: "current" });
  expect(trialsOf(mumbled)).toMatchObject(cases.map(() => ({ outcome: "unscored", modelJudged: false })));
  expect(mumbled).toMatchObject({ run: { status: "finished" }, unscored: 6, comparison: null });
  const operator = await newKey();
  await core.setBudget(admin, { subject: `key:${operator.actor.grant.id}`, dailyUsd: 0.0004 });
  const halfway = { message: order("read", { path: "a" }), calls: [{ tool: "read", result: "text" }] };
  for (const each of [halfway, { message: "not begun" }]) {
    const spent = await evaluate({ cases: [each] }, operator);
    expect(trialsOf(spent)).toMatchObject([{ outcome: "unscored", reason: expect.stringContaining("budget") }]);
    expect(spent).toMatchObject({ unscored: 1, candidate: { scored: 0 } });
  }
  const refused = await evaluate({ cases: [{ message: "400" }, { message: "402" }] });
  expect(trialsOf(refused)).toMatchObject([{ outcome: "failed" }, { outcome: "unscored" }]);
});

test("the judge sees the turns before the request, of a task's case and of a written one", async () => {
  const { sessionKey } = await say(admin, "My order is 1042.");
  const { taskId } = await core.sendMessage(admin, { sessionKey, message: "Where is it?" });
  await core.waitForTask(admin, { id: taskId, timeoutSeconds: 30 });
  await add(admin, taskId, "turns");
  const history = ["user", "assistant"].map((role) => ({ role, text: "My order is 1042." }));
  for (const input of [
    { set: "turns" },
    { cases: [{ history, message: "Where is it?", expect: { rubric: "Any" } }] },
  ]) {
    await evaluate(input);
    const judged = JSON.parse(model.requests.findLast(isJudge)!.lastUser);
    expect(judged).toMatchObject({ earlier: history, request: "Where is it?" });
  }
});

test("cost is held against noise too, and a replay that was cut short or has no price does not count as cheap", async () => {
  const [cases, baseline] = [[{ message: "a" }], "current"];
  const saying = (word: string) => ({
    cases,
    baseline,
    repeats: 4,
    candidate: { files: { "AGENTS.md": `Say ${word}` } },
  });
  expect((await evaluate(saying("long"))).comparison).toMatchObject({
    verdict: "noise",
    cost: { verdict: "worse", p: expect.closeTo(2 / 70, 8) },
  });
  expect(await evaluate(saying("lost"))).toMatchObject({
    candidate: { scored: 4, meanCost: null, medianMs: null },
    comparison: { verdict: "worse", cost: null, time: null },
  });
  const unpriced = await evaluate({ cases, baseline, repeats: 4, candidate: { model: "unpriced/small" } });
  expect(unpriced).toMatchObject({ candidate: { passed: 4 }, comparison: { cost: null } });
});

test("a written case's answers come in turn, and its model may search for a tool", async () => {
  const states = ["queued", "running", "done"].map((result) => ({ tool: "read", result }));
  const cases = [
    { message: "poll", calls: states, expect: { equals: "It is done." } },
    { message: order("tool_search", { query: "automations" }), expect: { contains: '"id":"automations"' } },
  ];
  expect(trialsOf(await evaluate({ cases }))).toMatchObject(cases.map(() => ({ reason: null, outcome: "passed" })));
});

test("a written case runs with live tools in a folder of its own", async () => {
  const cases = [
    {
      message: order("bash", { command: "ls; echo made | tee left.txt" }),
      expect: { contains: "made", notContains: "left" },
    },
  ];
  expect((await evaluate({ cases, tools: "live", repeats: 2 })).candidate).toMatchObject({ passed: 2 });
  expect(existsSync(join(app.config.current.agents.get("main")!.workspace, "left.txt"))).toBe(false);
});

test("a run is started once, keeps its cases, and stops when it is cancelled or its key is revoked", async () => {
  const cases = Array.from({ length: 12 }, (_, at) => ({ message: `hold ${at}` }));
  const operator = await newKey();
  await core.importSet(admin, { set: "held", cases });
  const input = { set: "held", idempotencyKey: "once" };
  const [run, repeat] = await Promise.all([start(admin, input), start(admin, input)]);
  expect(repeat).toEqual(run);
  await expect(start(admin, { ...input, repeats: 2 })).rejects.toThrow("already used");
  const revoked = await start(operator, { set: "held" });
  expect(await core.removeSet(admin, { set: "held" })).toEqual({ cases: 12 });
  await expect(start(admin, { set: "held" })).rejects.toThrow('has no set "held"');
  // Each of the two runs has eight trials at work.
  await until(() => model.requests.filter(({ lastUser }) => lastUser.startsWith("hold")).length === 16);

  await core.cancelEval(admin, run);
  await core.revokeKey(admin, { id: operator.actor.grant.id });
  held.open();
  expect(await ended(run)).toMatchObject({ run: { status: "stopped" }, unscored: 12, comparison: null });
  expect((await ended(revoked)).run).toMatchObject({ trials: 12, error: expect.stringContaining("no longer valid") });
  const started = await core.listTasks(admin, listTasksInput.parse({ metadata: { evaluation: run.id } }));
  expect(started.items.map(({ status }) => status)).toEqual(Array(8).fill("cancelled"));
});

test("an exported set is redacted, needs none of its tasks, and gives the same outcomes", async () => {
  const task = await say(admin, order("bash", { command: "echo recorded" }));
  const leaky = await say(admin, `my token is ${TOKEN}`);
  await add(admin, task.id, "kept", { contains: "recorded", called: "bash" });
  await add(admin, leaky.id, "kept", { equals: "other" });
  const stored = await evaluate({ set: "kept" });
  const { text, notices } = await core.exportSet(admin, { set: "kept" });
  expect([text.includes(TOKEN.slice(8)), notices]).toEqual([false, [expect.stringContaining("secrets masked")]]);
  const { cases } = setFileSchema.parse(parse(text));
  await expect(core.importSet(admin, { set: "kept", cases })).rejects.toThrow("has cases from tasks");
  expect((await core.listCases(admin, { set: "kept" })).items).toHaveLength(2);

  for (const { sessionKey } of [task, leaky]) await core.deleteSession(admin, { sessionKey });
  expect((await core.listCases(admin, { set: "kept" })).items).toEqual([]);
  await core.importSet(admin, { set: "kept", cases });
  for (const report of [stored, await evaluate({ set: "kept" })])
    expect(trialsOf(report)).toMatchObject([{ outcome: "passed" }, { outcome: "failed" }]);
});

test("a case is for those who may replay its task, and erasure takes it with its trials and verdicts", async () => {
  const [team, other] = [await newTeam("Team", ["team"]), await newTeam("Other", ["team"])];
  const [ann, olga] = [await newPerson("Ann", [team, "member"]), await newPerson("Olga", [team, "operator"])];
  const [stranger, elsewhere] = [await newPerson("Sam", [other, "operator"]), await newKey({ agents: ["main"] })];
  const key = { agentId: "team", set: "private" };
  await expect(add(admin, (await say(admin, "hush", "team", true)).id, key.set)).rejects.toThrow("incognito");
  const [hers, his] = [await say(ann, "zq8-said", "team"), await say(olga, "plain", "team")];
  await core.shareSession(olga, { sessionKey: his.sessionKey, with: `person:${ann.id}`, level: "write" });
  await core.giveFeedback(ann, { taskId: his.id, rating: "bad", note: "zq8-noted" });
  const made = await add(olga, hers.id, key.set);
  await add(olga, his.id, key.set);
  const { run, cases } = await evaluate(key, olga);
  expect(await columnsWith("zq8-said", app.db.pool)).toContain("eval_trials.reason");
  expect(model.requests.some(({ lastUser }) => lastUser.includes("zq8-noted"))).toBe(true);

  await expect(core.listSets(ann)).rejects.toMatchObject({ type: "forbidden" });
  expect((await core.listCases(stranger, key)).items).toEqual([]);
  for (const outsider of [stranger, elsewhere]) {
    expect((await core.listSets(outsider)).items).not.toContainEqual(expect.objectContaining(key));
    expect((await core.listEvalRuns(outsider, key)).items).toEqual([]);
  }
  for (const attempt of [
    () => add(stranger, hers.id, "mine"),
    () => core.updateCase(stranger, { ...made, set: "mine" }),
    () => core.removeCase(stranger, made),
    () => core.removeSet(stranger, key),
    () => core.exportSet(stranger, key),
    () => start(stranger, key),
    () => core.getEvalReport(stranger, run),
    () => core.cancelEval(stranger, run),
    () => core.getTask(stranger, { id: cases[0]!.candidate.trials[0]!.taskId! }),
  ])
    await expect(attempt(), String(attempt)).rejects.toMatchObject({ type: "not_found" });

  await core.leavePerson(admin, { id: ann.id });
  await until(async () => (await core.erasePerson(admin, ann)).status === "done", 60_000);
  expect(await columnsWith("zq8-", app.db.pool)).toEqual([]);
  expect((await core.listCases(olga, key)).items).toMatchObject([{ taskId: his.id }]);
});
