import { randomBytes, randomUUID } from "node:crypto";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, failure, Fleet, spawn } from "../support/session-fleet.ts";
import { finished, gate, turn, until, watch } from "../support/index.ts";

const fleet = new Fleet({
  agents: { list: [{ id: "main", default: true }, { id: "shelf" }] },
  tools: { sessions: { visibility: "all" } },
  logging: { redactPatterns: ["ACME-\\d+"] },
  limits: { stalledSeconds: 1 },
});
const MAIN = "agent:main:main";
const newToken = () => `ghp_${randomBytes(18).toString("hex")}`;
const history = (sessionKey: string, options = {}) => fleet.tool(MAIN, "sessions_history", { sessionKey, ...options });
const texts = ({ messages }: { messages: { text: string }[] }) => messages.map(({ text }) => text);

async function download(path: string, key?: string) {
  const response = await fleet.gateway.fetch(path, { key });
  return { status: response.status, text: await response.text() };
}

test("sessions_list orders, filters and pages, and sessions pins, labels, archives and assigns", async () => {
  const keys = ["one", "two", "three"].map((name) => `agent:shelf:${name}`) as [string, string, string];
  const [one, two, three] = keys;
  for (const key of keys) await turn(fleet.client, key, "hello");
  const list = (filter = {}) => fleet.tool(MAIN, "sessions_list", { agentId: "shelf", kinds: ["other"], ...filter });
  const listed = async (filter = {}) => (await list(filter)).sessions.map(({ key }: { key: string }) => key);
  const change = (sessionKey: string, changes: object) =>
    fleet.tool(MAIN, "sessions", { action: "patch", sessionKey, ...changes });

  expect(await listed()).toEqual([three, two, one]);
  await change(one, { pinned: true, label: "Überblick" });
  await change(two, { action: "assign_owner", ownerId: "on-call" });
  expect(await list({ limit: 2 })).toMatchObject({
    count: 2,
    hasMore: true,
    visibility: "all",
    sessions: [{ sessionKey: one, key: one, agentId: "shelf", label: "Überblick", pinned: true }, { key: three }],
  });
  expect(await list({ offset: 2 })).toMatchObject({ hasMore: false, sessions: [{ key: two, ownerId: "on-call" }] });
  expect(await listed({ label: "Überblick" })).toEqual([one]);
  expect(await listed({ search: "üBER" })).toEqual([one]);
  expect(await listed({ search: "%" })).toEqual([]);
  expect(await listed({ kinds: ["main"] })).toEqual(["agent:shelf:main"]);
  expect(await listed({ activeMinutes: 60 })).toHaveLength(3);
  expect(await listed({ activeMinutes: 1e-6 })).toEqual([]);

  const page = { agentId: "shelf", kinds: ["other" as const], limit: 1 };
  const paged = [];
  for (let cursor: string | null | undefined; cursor !== null;) {
    const next = await fleet.api.sessions.list.query({ ...page, cursor });
    paged.push(...next.items.map(({ sessionKey }) => sessionKey));
    cursor = next.nextCursor;
  }
  expect(paged).toEqual([one, three, two]);

  await change(three, { archived: true });
  expect([await listed(), await listed({ archived: true })]).toEqual([[one, two], [three]]);
});

test.each([
  ["sessions_list", { limit: 201 }, "limits.sessionListMaxRows"],
  ["sessions_history", {}, "sessionKey"],
  ["sessions_send", { sessionKey: "main", message: " " }, "message"],
  ["sessions_spawn", {}, "message or task"],
  ["sessions", { action: "assign_owner" }, "ownerId"],
  ["subagents", { action: "cancel" }, "taskId"],
  ["session_status", { model: "nowhere/x" }, "model"],
])("%s refuses %j, and names the cause", async (tool, parameters, cause) => {
  expect(await failure(fleet.tool(MAIN, tool, parameters))).toMatchObject({
    type: "invalid_request",
    message: expect.stringContaining(cause),
  });
});

test("session_status gives state, model, context, usage, cost and linked tasks", async () => {
  const sessionKey = fleet.newKey();
  const status = () => fleet.tool(MAIN, "session_status", { sessionKey });
  const slow = gate();
  const child = fleet.steps(() => slow.wait().then(() => "the answer"));
  const id = await fleet.send(sessionKey, fleet.steps(spawn(child), call("subagents", { action: "wait" })));
  await fleet.taskWhen(id, (task) => task.waitingOn);
  const queuedId = await fleet.send(sessionKey, "next");
  const [{ id: childId, sessionKey: childKey }] = await fleet.childrenOf(id);

  expect(await status()).toMatchObject({
    state: "waiting",
    queued: 1,
    model: "local/small",
    context: { usedTokens: 120, windowTokens: 128_000 },
    usage: { inputTokens: 200, outputTokens: 40 },
    cost: expect.closeTo(0.0008, 6),
    tasks: [{ taskId: queuedId }, { taskId: childId, deliveryStatus: "pending" }, { taskId: id, waitingOn: "task" }],
    visibility: "all",
  });
  await until(async () => (await fleet.api.sessions.status.query({ sessionKey: childKey })).state === "stalled");
  slow.open();
  await fleet.settled();
  expect(await status()).toMatchObject({ state: "idle", queued: 0 });
});

test("sessions_send answers a direct call with the reply, and says who sent the message", async () => {
  const sessionKey = await fleet.session("shelf");
  const message = fleet.steps("<thinking>hm</thinking>pong");
  const sent = await fleet.tool(MAIN, "sessions_send", { sessionKey, message });
  expect(sent).toMatchObject({ status: "succeeded", reply: "pong", visibility: "all" });
  expect((await history(sessionKey)).messages[0]).toMatchObject({ text: message, fromSessionKey: MAIN });
  expect(await fleet.received(MAIN)).toEqual([]);

  const unwaited = await fleet.tool(MAIN, "sessions_send", {
    sessionKey,
    message: fleet.steps("later"),
    timeoutSeconds: 0,
  });
  expect(unwaited).toMatchObject({ status: "queued", reply: null });
  expect((await finished(fleet.client, unwaited.taskId)).result).toBe("later");
});

test("sessions_history drops thinking and tool calls, and pages by what it shows", async () => {
  const sessionKey = fleet.newKey();
  const echo = call("bash", { command: "echo out" });
  const cue = fleet.steps(echo, echo, {
    thinking: "pondering",
    text: "Sure.\n<think>hm</think>",
  });
  await turn(fleet.client, sessionKey, cue);

  const all = await history(sessionKey, { limit: 2 });
  expect(all).toMatchObject({ truncated: false, contentRedacted: false, hasMore: false });
  expect(texts(all)).toEqual([cue, "Sure."]);
  const newest = await history(sessionKey, { limit: 1 });
  expect([texts(newest), newest.hasMore]).toEqual([["Sure."], true]);
  expect(texts(await history(sessionKey, { limit: 1, offset: newest.nextOffset }))).toEqual([cue]);
  expect(texts(await history(sessionKey, { includeTools: true })).slice(1, 3)).toEqual([
    '[called bash {"command":"echo out"}]',
    expect.stringContaining("out"),
  ]);
});

test("sessions_history keeps to its bounds, flags what it cut, and pages through all the rest", async () => {
  const sessionKey = fleet.newKey();
  const contents = Array.from({ length: 151 }, (_, n) => `${n} ${"long ".repeat(n < 120 ? 1 : 1000)}`);
  await fleet.fill(sessionKey, contents);

  const first = await history(sessionKey, { limit: 1000 });
  expect(first).toMatchObject({ truncated: true, hasMore: true });
  expect(Buffer.byteLength(JSON.stringify(first))).toBeLessThanOrEqual(80_000);
  expect(first.messages[0].truncated).toBe(true);
  expect(Math.max(...texts(first).map((text) => text.length))).toBeLessThanOrEqual(4000);
  const rest = await history(sessionKey, { limit: 1000, offset: first.nextOffset });
  const starts = [...texts(rest), ...texts(first)].map((text) => text.split(" ")[0]);
  expect(starts).toEqual([...contents.keys().map(String), "noted"]);
});

test("a secret printed in two chunks is in no redacted view, while hashes and ids stay readable", async () => {
  const [token, commit, id] = [newToken(), randomBytes(20).toString("hex"), randomUUID()];
  const workspace = fleet.gateway.workspace("main");
  await mkdir(workspace, { recursive: true });
  await writeFile(join(workspace, "first"), `ibis ${commit} ${id} ACME-42 ${token.slice(0, 20)}`);
  await writeFile(join(workspace, "second"), token.slice(20));
  const parent = await fleet.session();
  const start = gate();
  const print = call("bash", { command: "cat first; sleep 0.3; cat second" });
  const message = fleet.steps(
    () => start.wait().then(() => print),
    ({ lastToolResult }) => lastToolResult!,
  );
  const { childSessionKey: sessionKey, taskId } = await fleet.tool(parent, "sessions_spawn", { message });
  const viewer = await fleet.clientWith({ role: "viewer" });
  const frames: unknown[] = [];
  const following = viewer.api.sessions.events.subscribe({ sessionKey }, { onData: (frame) => frames.push(frame) });
  await until(() => frames.length);
  start.open();
  await fleet.settled();
  await until(() => JSON.stringify(frames).includes("succeeded"));
  following.unsubscribe();

  const shared = await history(sessionKey, { includeTools: true });
  expect(shared.contentRedacted).toBe(true);
  const views = [
    shared,
    frames,
    await fleet.received(parent),
    await fleet.tool(MAIN, "sessions_search", { query: "ibis" }),
    await viewer.api.sessions.history.query({ sessionKey }),
    await viewer.api.sessions.status.query({ sessionKey }),
    await viewer.api.tasks.get.query({ id: taskId }),
  ].map((view) => JSON.stringify(view));
  for (const view of views) expect(view).toContain(`ibis ${commit} ${id} [redacted] [redacted]`);
  for (const view of [...views, (await download("/v1/audit/export")).text, fleet.gateway.output()]) {
    for (const half of [token.slice(4, 20), token.slice(20)]) expect(view).not.toContain(half);
  }
  const operator = await fleet.clientWith({ role: "operator", agents: ["main"] });
  expect(JSON.stringify(await operator.api.sessions.history.query({ sessionKey }))).toContain(token);
});

test("a list's filter cannot confirm a secret in a label", async () => {
  const token = newToken();
  const { sessionKey } = await fleet.api.sessions.create.mutate({ agentId: "main", label: `for ${token}` });
  expect((await fleet.api.sessions.get.query({ sessionKey })).label).toBe("for [redacted]");
  expect((await fleet.tool(MAIN, "sessions_list", { search: token.slice(0, 12) })).count).toBe(0);
});

test("an incognito session's text stays out of search, tasks and audit, and cannot be carried out", async () => {
  const owner = await fleet.clientWith({ role: "operator" });
  const { sessionKey } = await owner.api.sessions.create.mutate({ agentId: "main", incognito: true });
  const cue = fleet.steps(
    call("bash", { command: "echo ocelot" }),
    spawn("ocelot"),
    call("sessions_send", { sessionKey: MAIN, message: "ocelot" }),
    call("sessions", { action: "patch", sessionKey: MAIN, label: "ocelot" }),
    "ocelot again",
  );
  const task = await turn(owner, sessionKey, `ocelot ${cue}`);
  await fleet.tool(sessionKey, "write", { path: "ocelot.txt", content: "ocelot" }, owner);
  await failure(fleet.tool(sessionKey, "edit", { path: "ocelot.md", edits: [{ oldText: "a", newText: "b" }] }, owner));

  const { items } = await owner.api.sessions.history.query({ sessionKey });
  expect(items.flatMap((item) => (item.role === "toolResult" ? [item.isError] : []))).toEqual([
    false,
    true,
    true,
    true,
  ]);
  expect(items.at(-1)?.content).toMatchObject([{ text: "ocelot again" }]);
  const elsewhere = [
    await owner.api.sessions.search.query({ query: "ocelot" }),
    await fleet.api.tasks.list.query({ limit: 200 }),
    await fleet.api.tasks.detail.query({ id: task.id }),
    await fleet.api.sessions.list.query({ limit: 200 }),
    await download("/v1/audit/export"),
    fleet.gateway.output(),
  ];
  for (const view of elsewhere) expect(JSON.stringify(view)).not.toContain("ocelot");
  expect(await fleet.api.sessions.get.query({ sessionKey })).toMatchObject({ incognito: true, cost: task.cost });
  expect(task.cost).toBeGreaterThan(0);
  expect((await download(`/v1/sessions/export?sessionKey=${sessionKey}`)).status).toBe(404);
});

test("a reset clears context, history and search, and an admin's audited export keeps the old transcript", async () => {
  const sessionKey = fleet.newKey();
  await turn(fleet.client, sessionKey, "the old gannet");
  await fleet.tool(MAIN, "sessions", { action: "reset", sessionKey });
  await turn(fleet.client, sessionKey, "afresh");

  expect(fleet.model.requests.at(-1)?.messages).toMatchObject([{ text: "afresh" }]);
  expect(texts(await history(sessionKey))).toEqual(["afresh", "noted"]);
  using replay = await watch(fleet.client, sessionKey, "0");
  expect(replay.messages).toHaveLength(2);
  expect((await fleet.api.sessions.search.query({ query: "gannet" })).results).toEqual([]);

  const path = `/v1/sessions/export?sessionKey=${sessionKey}`;
  const operator = await fleet.api.keys.create.mutate({ name: "operator", role: "operator" });
  expect((await download(path, operator.key)).status).toBe(403);
  expect((await download(path)).text).toMatch(/"text":"the old gannet"[^]*"type":"reset"/);
  const { items } = await fleet.api.audit.list.query({ target: sessionKey });
  expect(items.map(({ action }) => action)).toEqual(["session.export", "session.reset"]);
});

test("a busy session is reset when its run ends, and a child's result survives that", async () => {
  const sessionKey = fleet.newKey();
  const busy = gate();
  const cue = fleet.steps(
    spawn(fleet.steps("the answer")),
    () => busy.wait().then(() => call("sessions_list")),
    "whole",
  );
  const id = await fleet.send(sessionKey, cue);
  await busy.reached;
  await fleet.api.sessions.reset.mutate({ sessionKey });
  busy.open();
  await fleet.settled();
  expect((await fleet.task(id)).result).toBe("whole");
  expect(await fleet.received(sessionKey)).toEqual([expect.stringContaining("the answer")]);
});

test("a file with a key in it is edited after a restart, and no mask is written back", async () => {
  const sessionKey = fleet.newKey();
  const original = `TOKEN=${newToken()}\nMODE=slow\n`;
  await fleet.tool(MAIN, "write", { path: "app.env", content: original });
  await turn(fleet.client, sessionKey, fleet.steps(call("read", { path: "app.env" })));
  await fleet.gateway.restart();

  const edit = fleet.steps(({ messages }) => {
    const remembered = /TOKEN=.*/.exec(messages.find(({ role }) => role === "tool")!.text)?.[0];
    return call("write", { path: "app.env", content: `${remembered}\nMODE=fast\n` });
  });
  await turn(fleet.client, sessionKey, edit);
  expect(await readFile(join(fleet.gateway.workspace("main"), "app.env"), "utf8")).toBe(
    original.replace("slow", "fast"),
  );
});
