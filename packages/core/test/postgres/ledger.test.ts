// No worker runs here, so each test moves its tasks itself.
import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { cancelTask, getTask, getTaskDetail, retryTask, sendMessage } from "../../src/index.ts";
import { SYSTEM } from "../../src/kernel/context.ts";
import { finishTask } from "../../src/runs/finish.ts";
import { LEASE_LOST } from "../../src/kernel/transaction.ts";
import { lockSession } from "../../src/sessions/journal.ts";
import { disownTask, parkTask, resumeTask, startTask } from "../../src/tasks/ledger.ts";
import { requireTask } from "../../src/tasks/read.ts";
import { startCore } from "./harness.ts";

const { app, admin } = await startCore();

const newSession = () => `agent:main:${randomUUID()}`;
const read = (id: string) => requireTask(admin, id);
const accept = async (sessionKey = newSession()) =>
  read((await sendMessage(admin, { sessionKey, message: "hello" })).taskId);

const MOVES = {
  start: (tx, task) => startTask(app, tx, task, null),
  park: (tx, task) => parkTask(tx, task, { on: "model" }),
  wake: (tx, task) => resumeTask(tx, task),
  interrupt: (tx, task) => disownTask(tx, task, "interrupted"),
  succeed: (tx, task) => finishTask(app, tx, task, { status: "succeeded", result: "done" }),
};

/** Makes each move in a transaction of its own, from the row that the one before gave. */
async function move(task, ...moves: (keyof typeof MOVES)[]) {
  for (const name of moves) {
    task = await app.db.transaction(SYSTEM, async (tx) => {
      await lockSession(tx, task.sessionKey);
      return MOVES[name](tx, task);
    });
  }
  return task;
}

async function outcomesOf({ id }) {
  return (await getTaskDetail(admin, { id })).attempts.map(({ outcome }) => outcome);
}

test("a wait uses no attempt, and an interruption uses one", async () => {
  const parked = await move(await accept(), "start", "park");
  expect(parked).toMatchObject({ status: "running", gatewayId: null, attempts: 1 });
  const resumed = await move(parked, "wake", "start");
  expect(resumed).toMatchObject({ gatewayId: app.gatewayId, attempts: 1 });
  const ended = await move(resumed, "interrupt", "start", "succeed");
  expect(ended).toMatchObject({ status: "succeeded", result: "done", gatewayId: null, attempts: 2 });
  expect(await outcomesOf(ended)).toEqual(["interrupted", "succeeded"]);
});

test.for(Object.keys(MOVES))("an owner that lost the task cannot %s it, and leaves no trace", async (name) => {
  const stale = await move(await accept(), "start");
  const current = await move(stale, "interrupt", "start");
  await expect(move(stale, name)).rejects.toBe(LEASE_LOST);
  expect(await read(stale.id)).toEqual(current);
  expect(await outcomesOf(stale)).toEqual(["interrupted", null]);
});

test.for(Object.keys(MOVES))("a task that has ended cannot %s, even under its latest lease", async (name) => {
  const { id } = await cancelTask(admin, await move(await accept(), "start"));
  const cancelled = await read(id);
  await expect(move(cancelled, name)).rejects.toBe(LEASE_LOST);
  expect(await read(id)).toEqual(cancelled);
});

test("of those who start a task at once, one gets it", async () => {
  const task = await accept();
  const tries = await Promise.allSettled(Array.from({ length: 5 }, () => move(task, "start")));
  expect(tries.filter(({ status }) => status === "fulfilled")).toHaveLength(1);
  expect(await outcomesOf(task)).toEqual([null]);
});

test("a session's head passes to its oldest queued task, and only when the head ends", async () => {
  const sessionKey = newSession();
  const tasks = [
    await accept(sessionKey),
    await accept(sessionKey),
    await accept(sessionKey),
    await accept(sessionKey),
  ];
  const heads = async () => (await Promise.all(tasks.map(({ id }) => read(id)))).map(({ head }) => head);
  await cancelTask(admin, tasks[1]);
  expect(await heads()).toEqual([true, false, false, false]);
  await move(tasks[0], "start", "succeed");
  expect(await heads()).toEqual([false, false, true, false]);
});

test("a message that is repeated at once is one task, and its key fits no other message", async () => {
  const input = { sessionKey: newSession(), message: "once", idempotencyKey: randomUUID() };
  const receipts = await Promise.all(Array.from({ length: 5 }, () => sendMessage(admin, input)));
  expect(new Set(receipts.map(({ taskId }) => taskId)).size).toBe(1);
  await expect(sendMessage(admin, { ...input, message: "another" })).rejects.toMatchObject({ type: "conflict" });
});

test("only a task that ended without success is retried, and as a new task", async () => {
  const [open, succeeded] = [await accept(), await move(await accept(), "start", "succeed")];
  for (const task of [open, succeeded])
    await expect(retryTask(admin, task)).rejects.toMatchObject({ type: "conflict" });
  expect(await cancelTask(admin, succeeded)).toMatchObject({ status: "succeeded" });
  await cancelTask(admin, open);
  const retry = await retryTask(admin, open);
  expect(retry).toMatchObject({ status: "queued", sessionKey: open.sessionKey, attempts: 0 });
  expect(await getTask(admin, open)).toMatchObject({ status: "cancelled", retriedAs: retry.id });
});
