// Who may allow and who may answer.
import { historyInput, listApprovalsInput, listQuestionsInput } from "@muster/protocol";
import * as fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { obedient, order } from "../../../../e2e/support/access.ts";
import { configFor, startModel, until } from "../../../../e2e/support/index.ts";
import {
  answerQuestion,
  cancelTask,
  decideApproval,
  forkSession,
  getHistory,
  getQuestion,
  getTask,
  listApprovals,
  listQuestions,
  listWaiting,
  sendMessage,
} from "../../src/index.ts";
import { type Ctx, SYSTEM } from "../../src/kernel/context.ts";
import { now, q } from "../../src/kernel/sql.ts";
import { expireQuestion } from "../../src/runs/questions.ts";
import { startCore } from "./harness.ts";

const model = await startModel(obedient);
afterAll(() => model.stop());
const list = [
  { id: "main", approvals: { approvers: ["Team:Leads"], selfApproval: false } },
  { id: "orphan", approvals: { approvers: ["nobody@example.com"] } },
];
const config = configFor(model, { agents: { list }, tools: { exec: { ask: "on-miss" } } });
const { app, admin, newKey, newPerson, newTeam } = await startCore({ config, worker: true });
const [staff, leads] = [await newTeam("Staff"), await newTeam("Leads")];
const [ann, bob] = [await newPerson("Ann", [staff, "member"]), await newPerson("Bob", [staff, "member"])];
const [lea, max] = [await newPerson("Lea", [leads, "member"]), await newPerson("Max", [leads, "operator"])];

let sessions = 0;
async function send(ctx: Ctx, message: string, sessionKey = `agent:main:s${++sessions}`) {
  const { taskId } = await sendMessage(ctx, { sessionKey, message });
  const result = async () =>
    (await until(async () => getTask(admin, { id: taskId }).then((task) => task.finishedAt && task))).result;
  return { taskId, sessionKey, result };
}

async function request(ctx: Ctx, command: string) {
  const sent = await send(ctx, order("bash", { command }));
  const input = listApprovalsInput.parse({ sessionKey: sent.sessionKey });
  return { ...sent, id: (await until(async () => (await listApprovals(admin, input)).items[0])).id };
}

const options = [{ label: "Staging" }, { label: "Production" }];
async function asked(ctx: Ctx) {
  const questions = [{ id: "where", header: "Where it should go", question: "Where to?", options }];
  const sent = await send(ctx, order("ask_user", { questions, timeoutSeconds: 1 }));
  const { items } = await listQuestions(ctx, listQuestionsInput.parse({ taskId: sent.taskId, timeoutSeconds: 25 }));
  return { ...sent, question: items[0]!, id: items[0]!.id };
}

const allow = (ctx: Ctx, id: string) => decideApproval(ctx, { id, decision: "allow-once" });

test("only a named approver allows, with no shell and no sight of the session", async () => {
  const { id, result } = await request(ann, "echo named");
  await expect(allow(admin, id)).rejects.toThrow("Only the approvers");
  for (const other of [ann, bob]) await expect(allow(other, id)).rejects.toMatchObject({ type: "forbidden" });
  for (const other of [admin, ann, bob]) expect((await listWaiting(other)).approvals).toEqual([]);
  expect((await listWaiting(lea)).approvals).toMatchObject([{ id, askerName: "Ann", you: { seesSession: false } }]);
  await expect(decideApproval(lea, { id, decision: "allow-always" })).rejects.toMatchObject({ type: "forbidden" });
  const narrow = await newKey({ personId: lea.id, role: "member", tools: ["read"] });
  await expect(allow(narrow, id)).rejects.toMatchObject({ type: "forbidden" });
  expect(await allow(lea, id)).toMatchObject({ status: "allowed", decidedBy: "Lea" });
  expect(await result()).toContain("named");
});

test("nobody allows their own request, by another key or by what they always allowed", async () => {
  const own = await request(await newKey({ personId: max.id }), "echo own");
  await expect(allow(max, own.id)).rejects.toThrow("your own request");
  await decideApproval(max, { id: own.id, decision: "deny" });

  const others = await request(admin, "echo always");
  await decideApproval(max, { id: others.id, decision: "allow-always" });
  expect(await (await send(admin, order("bash", { command: "echo always" }))).result()).toContain("always");
  const again = await request(max, "echo always");
  expect((await allow(lea, again.id)).status).toBe("allowed");
});

test("whoever asks and whoever decides, by any of their keys, only another named approver allows", async () => {
  const actors = [{ ctx: admin, who: "admin", isNamed: false }];
  for (const [who, person] of Object.entries({ ann, bob, lea, max })) {
    const key = await newKey({ personId: person.id, role: "member" });
    for (const ctx of [person, key]) actors.push({ ctx, who, isNamed: person === lea || person === max });
  }
  const anyone = fc.constantFrom(...actors.keys()).map((index) => actors[index]!);
  const outcomes = new Set<boolean>();
  const property = fc.asyncProperty(anyone, anyone, async (asker, decider) => {
    const { id, taskId } = await request(asker.ctx, "echo anyone");
    const allowed = await allow(decider.ctx, id).then(
      () => true,
      (error) => (error.type === "forbidden" ? false : Promise.reject(error)),
    );
    await cancelTask(admin, { id: taskId }).catch(() => {});
    outcomes.add(allowed);
    expect([asker.who, decider.who, allowed]).toEqual([
      asker.who,
      decider.who,
      decider.isNamed && decider.who !== asker.who,
    ]);
  });
  await fc.assert(property, { seed: 21, numRuns: 40 });
  expect(outcomes.size).toBe(2);
});

test("a request that has run out of time cannot be allowed, and one that nobody could allow does not wait", async () => {
  const { id, taskId } = await request(ann, "echo late");
  await app.db.transaction(SYSTEM, async (tx) =>
    tx.write(q.updateTable("approvals").set({ expiresAt: now }).where("id", "=", id)),
  );
  await expect(allow(lea, id)).rejects.toThrow("already expired");
  await cancelTask(admin, { id: taskId });
  const { result } = await send(admin, order("bash", { command: "true" }), "agent:orphan:main");
  expect(await result()).toContain("names nobody who could give it");
});

test("a question is its asker's, is checked, and is answered once", async () => {
  const { id, question, result } = await asked(ann);
  expect(question.questions[0]!.header).toBe("Where it sho");
  expect(Date.parse(question.expiresAt) - Date.parse(question.createdAt)).toBe(30_000);
  expect((await listWaiting(ann)).questions).toMatchObject([{ id, yours: true }]);
  for (const other of [bob, admin]) expect((await listWaiting(other)).questions).toEqual([]);
  const answers = { where: ["Staging"] };
  await expect(answerQuestion(bob, { id, answers })).rejects.toMatchObject({ type: "not_found" });
  await expect(answerQuestion(await newKey({ tools: ["read"] }), { id, answers })).rejects.toMatchObject({
    type: "forbidden",
  });
  await expect(answerQuestion(ann, { id, answers: {} })).rejects.toThrow("answers.where: this question has no answer");
  await expect(answerQuestion(ann, { id, answers: { where: ["a", "b"] } })).rejects.toThrow("takes one answer");
  const both = await Promise.allSettled([answerQuestion(ann, { id, answers }), answerQuestion(ann, { id, answers })]);
  expect(both.map(({ status }) => status).toSorted()).toEqual(["fulfilled", "rejected"]);
  expect(JSON.parse((await result())!)).toEqual({ status: "answered", answers: { answers } });
});

test("a message to the session answers its question, and starts no second run", async () => {
  const { id, sessionKey, result } = await asked(ann);
  const reply = await send(ann, "2", sessionKey);
  expect(await getQuestion(ann, { id })).toMatchObject({ status: "answered", answers: { where: ["Production"] } });
  await Promise.all([result(), reply.result()]);
  expect(model.requests.filter(({ lastUser }) => lastUser === "2")).toHaveLength(1);
});

test("a question ends with its time, or with its task", async () => {
  const late = await asked(ann);
  await expireQuestion(app, { questionId: late.id });
  expect(await late.result()).toContain('"status":"no_answer"');
  await expect(answerQuestion(ann, { id: late.id, answers: null })).rejects.toThrow("already expired");

  const { id, taskId } = await asked(ann);
  await cancelTask(ann, { id: taskId });
  expect((await getQuestion(ann, { id })).status).toBe("cancelled");
});

test("a fork copies no reason or answer that someone else gave, and can ask that very run again", async () => {
  const denied = await request(ann, "touch forked");
  await decideApproval(lea, { id: denied.id, decision: "deny", reason: "Not before my review" });
  const [answered, own] = [await asked(admin), await asked(ann)];
  await answerQuestion(await newKey({ role: "admin" }), { id: answered.id, answers: { where: ["Staging"] } });
  await answerQuestion(ann, { id: own.id, answers: { where: ["Staging"] } });
  async function forkAtEnd(ctx: Ctx, sessionKey: string) {
    const { items } = await getHistory(ctx, historyInput.parse({ sessionKey }));
    return forkSession(ctx, { sessionKey, messageId: items.at(-1)!.id, message: "Once more" });
  }
  for (const [ctx, { sessionKey, result }] of [
    [ann, denied],
    [admin, answered],
    [ann, own],
  ] as const) {
    await result();
    await expect(forkAtEnd(ctx, sessionKey)).resolves.toHaveProperty("taskId");
    await (await send(ctx, "Next", sessionKey)).result();
  }
  await expect(forkAtEnd(ann, denied.sessionKey)).rejects.toThrow("a reason or an answer");
  await expect(forkAtEnd(admin, answered.sessionKey)).rejects.toThrow("a reason or an answer");
  await expect(forkAtEnd(ann, own.sessionKey)).resolves.toHaveProperty("taskId");
});
