import { isFinal } from "@muster/protocol";
import { expect, test } from "vitest";
import { call, failure, Fleet, spawn } from "../support/session-fleet.ts";
import { configFor, finished, gate, type Script, turn, until } from "../support/index.ts";

const agents = (...ids: string[]) => ({
  agents: { list: ids.map((id) => ({ id, subagents: { allowAgents: ["*"] } })) },
  tools: { sessions: { visibility: "all" } },
});
const fleet = new Fleet(agents("main", "passing"));

/** A step that says `text` once its gate is open. */
function held(text: string) {
  const hold = gate();
  const step: Script = () => hold.wait().then(() => text);
  return { ...hold, step };
}

test("a result waits while its parent is busy, and then arrives once, ahead of the queue", async () => {
  const parent = fleet.newKey();
  const busy = held("free again");
  const id = await fleet.send(parent, fleet.steps(spawn(fleet.steps("the answer")), busy.step));
  const [child] = await fleet.childrenOf(id);
  await fleet.send(parent, "queued meanwhile");

  expect(await finished(fleet.client, child.id)).toMatchObject({
    kind: "subagent",
    status: "succeeded",
    deliveryStatus: "pending",
    requesterSessionKey: parent,
    childSessionKey: `agent:main:subagent:main:${child.id}`,
    parentTaskId: id,
  });
  expect(await fleet.received(parent, "the answer")).toEqual([]);

  busy.open();
  await fleet.settled();
  expect((await fleet.task(child.id)).deliveryStatus).toBe("delivered");
  expect((await fleet.received(parent)).slice(2)).toEqual([
    `Task ${child.id} ended: succeeded.\n\nthe answer`,
    "queued meanwhile",
  ]);
});

test("a result that a call waited for is that call's answer, and starts no second run", async () => {
  const parent = fleet.newKey();
  const work = held("the answer");
  const id = await fleet.send(
    parent,
    fleet.steps(spawn(fleet.steps(work.step)), call("subagents", { action: "wait" })),
  );
  await fleet.taskWhen(id, (task) => task.waitingOn === "task");
  work.open();
  await fleet.settled();

  expect(await fleet.task(id)).toMatchObject({ status: "succeeded", attempts: 1 });
  expect(await fleet.received(parent, "the answer")).toEqual([expect.stringContaining('"reply":"the answer"')]);
  expect((await fleet.api.tasks.list.query({ sessionKey: parent })).items).toHaveLength(1);
});

test("a reply that comes after the wait ran out arrives as a message", async () => {
  const [asker, other] = [fleet.newKey(), await fleet.session()];
  const work = held("late reply");
  const message = fleet.steps(work.step);
  await turn(
    fleet.client,
    asker,
    fleet.steps(call("sessions_send", { sessionKey: other, message, timeoutSeconds: 0.1 })),
  );
  expect(await fleet.received(asker, "The wait timed out")).toHaveLength(1);
  work.open();
  await fleet.settled();
  expect(await fleet.received(asker, "late reply")).toHaveLength(1);
});

test("a run cannot take a result that its session owes to another requester", async () => {
  const [first, second, shared] = [fleet.newKey(), fleet.newKey(), await fleet.session()];
  const work = held("for the first");
  const delegating = fleet.steps(spawn(fleet.steps(work.step)), "started");
  await turn(fleet.client, first, fleet.steps(call("sessions_send", { sessionKey: shared, message: delegating })));

  const waiting = fleet.part(({ lastUser, lastToolResult }) => {
    if (lastUser.includes("for the first")) return "relayed: for the first";
    return lastToolResult ?? call("subagents", { action: "wait" });
  });
  await turn(fleet.client, second, fleet.steps(call("sessions_send", { sessionKey: shared, message: waiting })));
  expect(await fleet.received(second, "No result is outstanding")).toHaveLength(1);
  work.open();
  await fleet.settled();

  expect(await fleet.received(first, "for the first")).toHaveLength(1);
  expect(await fleet.received(second, "for the first")).toEqual([]);
});

test("a child that yields is reported as going on, and its last word reaches the parent", async () => {
  const parent = fleet.newKey();
  const leaf = held("leaf result");
  const middle = fleet.steps(spawn(fleet.steps(leaf.step)), call("sessions_yield"), "final summary");
  await turn(fleet.client, parent, fleet.steps(spawn(middle)));
  await until(async () => (await fleet.received(parent, "more work under way")).length > 0);
  leaf.open();
  await fleet.settled();

  expect(await fleet.received(parent, "final summary")).toEqual([expect.not.stringContaining("more work")]);
  expect(await fleet.received(parent, "leaf result")).toEqual([]);
});

test("a dismissed result stays out until it is redelivered, and cannot be delivered twice", async () => {
  const parent = fleet.newKey();
  const work = held("the answer");
  const id = await fleet.send(
    parent,
    fleet.steps(spawn(fleet.steps(work.step)), call("subagents", { action: "wait" })),
  );
  const [child] = await fleet.childrenOf(id);
  await fleet.taskWhen(id, (task) => task.waitingOn === "task");

  expect((await fleet.api.tasks.dismiss.mutate({ id: child.id })).deliveryStatus).toBe("dismissed");
  expect((await finished(fleet.client, id)).status).toBe("succeeded");
  work.open();
  await fleet.settled();
  expect(await fleet.received(parent, "the answer")).toEqual([]);

  const clicks = await Promise.allSettled([1, 2, 3].map(() => fleet.api.tasks.redeliver.mutate({ id: child.id })));
  expect(clicks.filter(({ status }) => status === "fulfilled")).toHaveLength(1);
  await fleet.settled();
  expect(await fleet.received(parent, "the answer")).toHaveLength(1);
  expect((await failure(fleet.api.tasks.dismiss.mutate({ id: child.id }))).type).toBe("conflict");
  const { items } = await fleet.api.audit.list.query({ target: child.id });
  expect(items.map(({ action }) => action)).toEqual(["task.redeliver", "task.dismiss"]);
});

test("a failure is delivered, and a retry's result goes to the same requester", async () => {
  const parent = fleet.newKey();
  let broken = true;
  const flaky = fleet.part(() => (broken ? { status: 400, text: "no capacity" } : "second time lucky"));
  const [child] = await fleet.childrenOf(await fleet.send(parent, fleet.steps(spawn(flaky))));
  await fleet.settled();
  expect(await fleet.received(parent, "no capacity")).toEqual([expect.stringContaining("ended: failed")]);

  const viewer = await fleet.clientWith({ role: "viewer" });
  for (const verb of ["retry", "redeliver", "dismiss", "cancel"] as const) {
    expect((await failure(viewer.api.tasks[verb].mutate({ id: child.id }))).type).toBe("forbidden");
  }
  broken = false;
  const retry = await fleet.api.tasks.retry.mutate({ id: child.id });
  await fleet.settled();
  expect(retry).toMatchObject({ sessionKey: child.sessionKey, requesterSessionKey: parent });
  expect(await fleet.received(parent, "second time lucky")).toHaveLength(1);
  expect((await fleet.task(child.id)).status).toBe("failed");
  expect((await failure(fleet.api.tasks.retry.mutate({ id: retry.id }))).type).toBe("conflict");
});

test("a delivery to a removed agent fails with the reason, and works once the agent is back", async () => {
  async function configure(...ids: string[]) {
    await fleet.gateway.writeConfig(configFor(fleet.model, agents(...ids)));
    await until(async () => (await fleet.api.agents.list.query()).items.length === ids.length);
  }
  const parent = fleet.newKey("passing");
  const work = held("the answer");
  const asking = await turn(fleet.client, parent, fleet.steps(spawn(fleet.steps(work.step), { agentId: "main" })));
  const [child] = await fleet.childrenOf(asking.id);
  await configure("main");
  work.open();
  await fleet.settled();
  expect(await fleet.task(child.id)).toMatchObject({
    status: "succeeded",
    deliveryStatus: "failed",
    deliveryError: expect.stringContaining('"passing"'),
  });

  await configure("main", "passing");
  await fleet.api.tasks.redeliver.mutate({ id: child.id });
  await fleet.settled();
  expect(await fleet.received(parent, "the answer")).toHaveLength(1);
});

test("a gateway that dies as a result is taken up leaves one transcript entry", async () => {
  const parent = fleet.newKey();
  const reading = held("read it");
  const cue = fleet.steps(spawn(fleet.steps("the answer")), "started", reading.step);
  const [child] = await fleet.childrenOf(await fleet.send(parent, cue));
  await reading.reached;
  await fleet.gateway.kill();
  reading.open();
  await fleet.gateway.restart();
  await fleet.settled();

  expect(await fleet.received(parent, "the answer")).toHaveLength(1);
  const { items } = await fleet.api.tasks.list.query({ sessionKey: parent });
  expect(items).toMatchObject([{ result: "read it", attempts: 2 }, { result: "started" }]);
  expect(await fleet.task(child.id)).toMatchObject({ attempts: 1, deliveryStatus: "delivered" });
});

test("parents that wait and that yield each get ten results once, though the gateway is killed midway", async () => {
  const stages = [gate(), gate(), gate()] as const;
  const stageOf = (n: number) => (n < 3 ? 0 : n < 7 ? 1 : 2);
  const tenChildren = () =>
    Array.from({ length: 10 }, (_, n) => ({
      name: "sessions_spawn",
      args: { message: fleet.steps(() => stages[stageOf(n)].wait().then(() => `finding ${n}.`)) },
    }));
  const [waiter, yielder] = [fleet.newKey(), fleet.newKey()];
  const waits = fleet.part(({ lastToolResult }) => {
    if (lastToolResult === undefined) return { calls: tenChildren() };
    return lastToolResult.includes("No result is outstanding") ? "all in" : call("subagents", { action: "wait" });
  });
  const ids = [
    await fleet.send(waiter, waits),
    await fleet.send(yielder, fleet.steps({ calls: tenChildren() }, call("sessions_yield"))),
  ];
  const children = (await Promise.all(ids.map((id) => fleet.childrenOf(id, 10)))).flat();

  stages[0].open();
  for (const key of [waiter, yielder]) await until(async () => (await fleet.received(key, "finding")).length === 3);
  await stages[2].reached;
  // These four are somewhere between running and delivered when the gateway dies.
  stages[1].open();
  await fleet.taskWhen(children[3]!.id, (task) => isFinal(task.status));
  await fleet.gateway.kill();
  stages[2].open();
  await fleet.gateway.restart();
  await fleet.settled();

  for (const key of [waiter, yielder]) {
    const findings = (await fleet.received(key, "finding")).map((text) => Number(/finding (\d)/.exec(text)?.[1]));
    expect(findings.toSorted((a, b) => a - b)).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
  }
  const details = await Promise.all(children.map(({ id }) => fleet.api.tasks.detail.query({ id })));
  for (const { task } of details) expect(task).toMatchObject({ status: "succeeded", deliveryStatus: "delivered" });
  const histories = details.map(({ attempts }) => attempts.map(({ outcome }) => outcome));
  expect(histories).toContainEqual(["interrupted", "succeeded"]);
  expect((await fleet.task(ids[0]!)).result).toBe("all in");
});
