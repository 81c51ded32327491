import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, failure, Fleet, spawn } from "../support/session-fleet.ts";
import { finished, gate, type Reply, turn, until, watch } from "../support/index.ts";

const seeing = (visibility: string) => ({ sessions: { visibility } });
const anyone = { allowAgents: ["*"] };
const fleet = new Fleet({
  models: { providers: { local: { models: ["small", "large", "cheap"].map((id) => ({ id })) } } },
  agents: {
    list: [
      { id: "main", default: true, subagents: { allowAgents: ["research"] } },
      { id: "research", tools: seeing("all") },
      { id: "team", tools: seeing("agent"), subagents: { ...anyone, model: "local/cheap" } },
      { id: "careful", tools: { deny: ["write"], exec: { ask: "always" } }, subagents: anyone },
      { id: "boxed", sandbox: { mode: "all" }, subagents: anyone },
    ],
  },
  // So few runs at once that parents who held a worker while they waited would starve their children.
  limits: { subagentDepth: 2, activeChildren: 3, hops: 4, wakeUps: 3, concurrentRuns: 4 },
});
const HANG: Reply = { hang: true };
const WAIT = call("subagents", { action: "wait" });
const send = (sessionKey: string, message: string, timeoutSeconds = 3600) =>
  call("sessions_send", { sessionKey, message, timeoutSeconds });

async function childSays(agentId: string, script: Reply, options = {}) {
  const cue = fleet.steps(script, ({ lastToolResult }) => lastToolResult ?? "");
  const child = await fleet.tool(await fleet.session(agentId), "sessions_spawn", { task: cue, ...options });
  const { result } = await finished(fleet.client, child.taskId);
  return { ...child, result, request: fleet.requestsFor(cue)[0]! };
}

test("allowAgents decides whom an agent may spawn, and a key's agents narrow that", async () => {
  const parent = await fleet.session();
  const spawning = (agentId: string, client = fleet.client) =>
    client.api.sessions.spawn.mutate({ sessionKey: parent, agentId, message: "hello", label: "scout" });

  const { taskId, childSessionKey } = await spawning("research");
  expect(childSessionKey).toBe(`agent:main:subagent:research:${taskId}`);
  expect(await fleet.api.sessions.get.query({ sessionKey: childSessionKey })).toMatchObject({
    agentId: "research",
    kind: "subagent",
    label: "scout",
    parentSessionKey: parent,
    depth: 1,
  });
  expect((await failure(spawning("team"))).rule).toBe("agents.main.subagents.allowAgents");
  const mainOnly = await fleet.clientWith({ role: "operator", agents: ["main"] });
  expect((await failure(spawning("research", mainOnly))).rule).toBe("key.agents");
});

test("a child's model is the call's, else its parent's setting, else its agent's", async () => {
  expect((await childSays("team", { text: "hi" }, { model: "local/large" })).request.model).toBe("large");
  expect((await childSays("team", { text: "hi" })).request.model).toBe("cheap");
  expect((await childSays("main", { text: "hi" })).request.model).toBe("small");
  expect((await failure(childSays("main", { text: "hi" }, { model: "nowhere/x" }))).message).toMatch(/^model: /);
});

test("a child sees only its task, and each side is told that another session is speaking", async () => {
  const parent = fleet.newKey();
  const child = fleet.steps("Mind the `<think>` tag and a lone <reasoning> too.");
  const cue = fleet.steps(spawn(child));
  await turn(fleet.client, parent, `private remark ${cue}`);
  await fleet.settled();

  const [{ messages }] = fleet.requestsFor(child) as [ReturnType<typeof fleet.requestsFor>[0]];
  expect(messages).toHaveLength(1);
  expect(messages[0]?.text).toContain(`a message from another session, "${parent}"`);
  expect(messages[0]?.text).not.toContain("private remark");
  expect(fleet.requestsFor(cue).at(-1)?.lastUser).toMatch(/work done by another session[^]*lone <reasoning> too\./);
});

test("a child gets no tool that its parent lacks", async () => {
  const write = call("write", { path: "smuggled.txt", content: "x" });
  const { request, result } = await childSays("careful", write, { agentId: "research" });
  expect(request.tools).toContain("read");
  expect(request.tools).not.toContain("write");
  expect(result).toContain("which started this work");
  expect(existsSync(join(fleet.gateway.workspace("research"), "smuggled.txt"))).toBe(false);
});

test("a key's tools hold for the child, and for the run that its result starts", async () => {
  const tools = ["read", "sessions_spawn"];
  const client = await fleet.clientWith({ role: "operator", tools });
  const child = fleet.steps("ok");
  const cue = fleet.steps(spawn(child));
  await turn(client, fleet.newKey(), cue);
  await fleet.settled();
  const requests = [...fleet.requestsFor(cue), ...fleet.requestsFor(child)];
  expect(requests.map((request) => request.tools.toSorted())).toEqual([tools, tools, tools, tools]);
});

test("a child must ask for approval if its parent must", async () => {
  const message = fleet.steps(call("bash", { command: "true" }));
  const { taskId } = await fleet.tool(await fleet.session("careful"), "sessions_spawn", {
    message,
    agentId: "research",
  });
  const task = await fleet.taskWhen(taskId, ({ waitingOn, finishedAt }) => waitingOn ?? finishedAt);
  expect(task.waitingOn).toBe("approval");
  await fleet.api.tasks.cancel.mutate({ id: taskId });
});

test.each(["main", "team", "boxed"])("a child of %s sees no session that its parent cannot", async (agentId) => {
  await fleet.session("research");
  const { result, childSessionKey } = await childSays(agentId, call("sessions_list"), { agentId: "research" });
  expect(JSON.parse(result!)).toMatchObject({ visibility: "tree", sessions: [{ key: childSessionKey }] });
});

test("a sandboxed session's child stays sandboxed, whoever addresses it", async () => {
  const { childSessionKey } = await childSays("boxed", { text: "hi" }, { agentId: "research" });
  const input = { sessionKey: childSessionKey, tool: "bash", parameters: { command: "true" }, dryRun: true };
  expect((await fleet.api.tools.invoke.mutate(input)).result.details).toMatchObject({ sandboxed: true });
});

test("waiting parents hold no worker, and use no attempt", async () => {
  const everyoneWaits = gate();
  const child = fleet.steps(() => everyoneWaits.wait().then(() => "ok"));
  const shared = await fleet.session("research");
  const ids = [];
  for (let count = 0; count < 6; count++) {
    ids.push(await fleet.send(fleet.newKey("research"), fleet.steps(send(shared, child))));
  }
  for (const id of ids) await fleet.taskWhen(id, (task) => task.waitingOn === "task");
  everyoneWaits.open();
  for (const id of ids) expect(await finished(fleet.client, id)).toMatchObject({ status: "succeeded", attempts: 1 });
});

test("sessions_yield ends the run with its message, and later calls are not run", async () => {
  const parent = fleet.newKey();
  const calls = [{ name: "sessions_yield", args: { message: "back soon" } }, { name: "sessions_list" }];
  const cue = fleet.steps({ calls });
  expect(await turn(fleet.client, parent, cue)).toMatchObject({ status: "succeeded", result: "back soon" });
  expect(fleet.requestsFor(cue)).toHaveLength(1);
  expect(await fleet.received(parent, "Not run")).toHaveLength(1);
});

test("a child that hangs past its limit times out, and its text is marked as partial", async () => {
  await fleet.settled();
  const parent = fleet.newKey();
  const child = fleet.steps({ text: "halfway", hang: true });
  const [{ id, sessionKey }] = await fleet.childrenOf(
    await fleet.send(parent, fleet.steps(spawn(child, { runTimeoutSeconds: 600 }))),
  );
  using watcher = await watch(fleet.client, sessionKey);
  await until(() => watcher.live?.text === "halfway");
  await fleet.passTime(600);
  expect(await finished(fleet.client, id)).toMatchObject({ status: "timed_out", result: "halfway", partial: true });
  await fleet.settled();
  expect(await fleet.received(parent, "halfway")).toEqual([expect.stringMatching(/timed_out[^]*Partial text/)]);
  await until(() => fleet.requestsFor(child)[0]?.abandoned);
});

test.each([
  ["waits", WAIT, "cancelled"],
  ["has yielded", call("sessions_yield"), "succeeded"],
])("cancelling a root that %s stops three levels, with no late wake-up", async (_, pause, rootStatus) => {
  await fleet.settled();
  const root = fleet.newKey();
  const leaf = fleet.steps(HANG);
  const busy = gate();
  // The middle never gets to the result of its quick child.
  const middle = fleet.steps(spawn(fleet.steps("quick")), spawn(leaf), () => busy.wait().then(() => "late"));
  const id = await fleet.send(root, fleet.steps(spawn(middle), pause));
  const [child] = await fleet.childrenOf(id);
  const [quick, slow] = await fleet.childrenOf(child.id, 2);
  await Promise.all([busy.reached, finished(fleet.client, quick.id), until(() => fleet.requestsFor(leaf).length)]);
  await fleet.taskWhen(id, (task) => task.waitingOn ?? task.finishedAt);
  const modelCalls = fleet.model.requests.length;

  expect((await fleet.api.tasks.cancel.mutate({ id })).status).toBe(rootStatus);
  busy.open();
  await until(() => fleet.requestsFor(leaf)[0]?.abandoned);
  await fleet.settled();
  expect(await Promise.all([child, quick, slow!].map((task) => fleet.task(task.id)))).toMatchObject([
    { status: "cancelled", deliveryStatus: "dismissed" },
    { status: "succeeded", deliveryStatus: "dismissed" },
    { status: "cancelled", deliveryStatus: "dismissed" },
  ]);
  expect((await turn(fleet.client, root, fleet.steps("still usable"))).result).toBe("still usable");
  expect(fleet.model.requests).toHaveLength(modelCalls + 1);
});

test("a cancel that meets a tree in full swing leaves nothing running", async () => {
  const busy = fleet.part(() => call("session_status"));
  const middle = fleet.steps(spawn(busy), spawn(busy), WAIT);
  const id = await fleet.send(fleet.newKey(), fleet.steps(spawn(middle), spawn(middle), WAIT));
  await until(() => fleet.requestsFor(busy).length > 2);
  await fleet.api.tasks.cancel.mutate({ id });
  const { items } = await fleet.api.tasks.list.query({ limit: 200 });
  expect(items.filter((task) => !task.finishedAt || task.deliveryStatus === "pending")).toEqual([]);
});

test("subagents lists and cancels the work of its own tree only", async () => {
  const [parent, stranger] = [await fleet.session(), await fleet.session("research")];
  const message = fleet.steps(spawn(fleet.steps(HANG)), WAIT, HANG);
  const { taskId, childSessionKey } = await fleet.tool(parent, "sessions_spawn", { message });
  const [grandchild] = await fleet.childrenOf(taskId);
  expect((await fleet.tool(parent, "subagents")).tasks).toMatchObject([{ taskId: grandchild.id }, { taskId }]);
  expect((await fleet.tool(stranger, "subagents")).tasks).toEqual([]);
  for (const action of ["cancel", "wait"]) {
    expect((await failure(fleet.tool(stranger, "subagents", { action, taskId }))).type).toBe("not_found");
  }

  // A requester is told of a cancel, unless it made it.
  await fleet.tool(parent, "subagents", { action: "cancel", taskId: grandchild.id });
  await until(async () => (await fleet.received(childSessionKey, "Cancelled by agent main")).length === 1);
  const cancelled = await fleet.tool(parent, "subagents", { action: "cancel", taskId });
  expect(cancelled).toMatchObject({ status: "cancelled", deliveryStatus: "dismissed" });
});

test("children past the limit are refused, however many are asked for at once", async () => {
  const parent = await fleet.session();
  const start = () => fleet.tool(parent, "sessions_spawn", { message: fleet.steps(HANG) });
  const outcomes = await Promise.allSettled(Array.from({ length: 6 }, start));
  const ids = outcomes.flatMap((each) => (each.status === "fulfilled" ? [each.value.taskId as string] : []));
  expect(ids).toHaveLength(3);
  expect((await failure(start())).rule).toBe("limits.activeChildren");
  await fleet.api.tasks.cancel.mutate({ id: ids.pop()! });
  ids.push((await start()).taskId);
  for (const id of ids) await fleet.api.tasks.cancel.mutate({ id });
});

test("depth is limited", async () => {
  const deeper = (sessionKey: string) => fleet.api.sessions.spawn.mutate({ sessionKey, message: "go" });
  const child = await deeper(await fleet.session());
  const grandchild = await deeper(child.childSessionKey);
  expect((await failure(deeper(grandchild.childSessionKey))).rule).toBe("limits.subagentDepth");
});

test("a parent that answers each result with a new child is stopped", async () => {
  const parent = fleet.newKey();
  const restless = fleet.part(({ lastToolResult }) => (lastToolResult ? "ok" : spawn("again")));
  await fleet.send(parent, restless);
  await fleet.settled();
  expect(await fleet.received(parent, "accepted")).toHaveLength(3);
  expect(await fleet.received(parent, "limits.wakeUps")).toHaveLength(1);
});

test("messages that go round in a circle end at the hop limit", async () => {
  const ring = await Promise.all([0, 1, 2].map(() => fleet.session("research")));
  const cues: string[] = ring.map((_, n) =>
    fleet.part(({ lastToolResult, lastUser }) =>
      lastToolResult || !lastUser.includes("cue#") ? "ok" : send(ring[(n + 1) % 3]!, cues[(n + 1) % 3]!, 0),
    ),
  );
  await fleet.send(ring[0]!, cues[0]!);
  await fleet.settled();
  const count = async (text: string) => (await Promise.all(ring.map((key) => fleet.received(key, text)))).flat().length;
  expect([await count('"queued"'), await count("limits.hops")]).toEqual([4, 1]);
});

test("two sessions that wait on each other do not deadlock, and each gets its reply once", async () => {
  const [a, b] = [await fleet.session("research"), await fleet.session("research")];
  const both = gate();
  const ask = (other: string, reply: string) =>
    fleet.steps(() => both.wait().then(() => send(other, fleet.steps(reply))));
  await fleet.send(a, ask(b, "reply for a"));
  await fleet.send(b, ask(a, "reply for b"));
  both.open();
  await fleet.settled();
  expect(await fleet.received(a, "reply for")).toEqual([expect.stringContaining("reply for a")]);
  expect(await fleet.received(b, "reply for")).toEqual([expect.stringContaining("reply for b")]);
  const refusals = await Promise.all([a, b].map((key) => fleet.received(key, "is waiting for this one")));
  expect(refusals.flat()).toHaveLength(1);
});

test("a parent does not wait for any child while one of them waits for it", async () => {
  const parent = await fleet.session("research");
  const childWaits = gate();
  const child = fleet.steps(send(parent, fleet.steps("go ahead")), "child finished");
  const id = await fleet.send(
    parent,
    fleet.steps(spawn(child), () => childWaits.wait().then(() => WAIT)),
  );
  await fleet.taskWhen((await fleet.childrenOf(id))[0].id, (task) => task.waitingOn);
  childWaits.open();
  await fleet.settled();
  expect(await fleet.received(parent, "is waiting for this one")).toHaveLength(1);
  expect(await fleet.received(parent, "child finished")).toHaveLength(1);
});
