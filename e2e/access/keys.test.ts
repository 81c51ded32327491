import { existsSync } from "node:fs";
import { join } from "node:path";
import type { CreateKeyInput } from "@muster/protocol";
import pg from "pg";
import { afterAll, describe, expect, test } from "vitest";
import { invoke, issue, obedient, openSocket, order, refusalOf, signIn, trail } from "../support/access.ts";
import { configFor, finished, soon, startGateway, startModel, turn, until, watch } from "../support/index.ts";

const model = await startModel(obedient);
const config = configFor(model, {
  agents: {
    list: [
      { id: "main", default: true, subagents: { allowAgents: ["*"] } },
      { id: "other" },
      { id: "reader", tools: { deny: ["write"] } },
    ],
  },
  tools: { sessions: { visibility: "all" } },
});
const gateway = await startGateway({ config });
const { api } = gateway.client;
afterAll(() => Promise.all([gateway.stop(), model.stop()]));

const statusOf = async (key: string) => (await gateway.fetch("/v1/models", { key })).status;
const inAnHour = () => new Date(Date.now() + 3_600_000).toISOString();
const childOf = async (parentTaskId: string) => {
  const { items } = await api.tasks.list.query({ parentTaskId, kind: "subagent" });
  return finished(gateway.client, items[0]!.id);
};

describe("a key's life", () => {
  test("it is shown once, stored hashed, and shows its last use", async () => {
    const { id, key } = await issue(gateway, { name: "ci", agents: ["main"] });
    const listed = async () => (await api.keys.list.query()).items.find((each) => each.id === id);
    expect(await listed()).toMatchObject({ name: "ci", prefix: key.slice(0, 10), lastUsedAt: null, hostExec: false });
    const cookie = await signIn(gateway, key);
    expect((await listed())?.lastUsedAt).toEqual(expect.any(String));

    const db = new pg.Client(gateway.databaseUrl);
    await db.connect();
    const { rows } = await db.query("SELECT schema_to_xml('public', false, false, '')::text AS everything");
    await db.end();
    const stored = rows[0].everything + JSON.stringify(await listed());
    expect(stored).toContain(id);
    for (const secret of [key, gateway.adminKey, cookie.split("=")[1]]) expect(stored).not.toContain(secret);
  });

  test("rotation keeps the id, and ends the old key at once or after its grace", async () => {
    const first = await issue(gateway);
    const second = await api.keys.rotate.mutate({ id: first.id, graceSeconds: 3600 });
    expect(second.id).toBe(first.id);
    expect([await statusOf(first.key), await statusOf(second.key)]).toEqual([200, 200]);
    using socket = await openSocket(gateway, second.key);
    await socket.call("query", "system.info");
    const third = await api.keys.rotate.mutate({ id: first.id });
    expect(await Promise.all([first, second, third].map(({ key }) => statusOf(key)))).toEqual([401, 401, 200]);
    expect(await socket.closed).toBe(1008);
  });

  test("expiry closes its socket, and rotation does not revive it", async () => {
    const { id, key, socket } = await soon(async (expiresAt) => {
      const issued = await issue(gateway, { expiresAt });
      const opened = await openSocket(gateway, issued.key);
      expect(await Promise.race([opened.call("query", "system.info"), opened.closed])).toHaveProperty("result");
      return { ...issued, socket: opened };
    });
    expect(await socket.closed).toBe(1008);
    expect(await statusOf(key)).toBe(401);
    expect((await refusalOf(api.keys.rotate.mutate({ id }))).type).toBe("conflict");
  });

  test("revoking it on one gateway closes its socket and its stream on another", async () => {
    await using peer = await startGateway({ config, databaseUrl: gateway.databaseUrl });
    const { id, key } = await issue(gateway);
    using socket = await openSocket(peer, key);
    expect((await socket.call("subscription", "system.activity")).result?.type).toBe("data");
    const stream = await peer.fetch("/trpc/system.activity", { key });
    expect(stream.status).toBe(200);
    const streamEnd = stream.text().catch(() => "cut off");

    await api.keys.revoke.mutate({ id });
    // Left alone, a socket would look at its key again only after a minute.
    await until(() => socket.ws.readyState === socket.ws.CLOSED);
    expect(await socket.closed).toBe(1008);
    expect(await streamEnd).toBe("cut off");
    expect((await peer.fetch("/v1/models", { key })).status).toBe(401);
    expect(await trail(gateway, { action: "auth.failed", target: id })).toHaveLength(1);
  });
});

describe("issuing", () => {
  test.each<[object, string]>([
    [{ role: "admin", agents: ["main"] }, "role:"],
    [{ role: "viewer", hostExec: true }, "hostExec:"],
    [{ agents: ["nobody"] }, "agents:"],
    [{ tools: ["group:nothing"] }, "tools:"],
    [{ sessions: ["main"] }, "sessions:"],
    [{ expiresAt: "2020-01-01T00:00:00Z" }, "expiresAt:"],
    [{ name: "a\0b" }, "name:"],
    [{ agent: "main" }, '"agent"'],
  ])("%j is refused by name", async (limits, named) => {
    const refusal = await refusalOf(issue(gateway, limits as CreateKeyInput));
    expect(refusal).toMatchObject({ type: "invalid_request", message: expect.stringContaining(named) });
  });

  test("an admin that expires hands out nothing that outlives it", async () => {
    const expiresAt = inAnHour();
    const { keys } = (await issue(gateway, { role: "admin", expiresAt })).client.api;
    const heir = await keys.create.mutate({ name: "heir", role: "admin" });
    expect((await gateway.clientFor(heir.key).api.system.info.query()).you.expiresAt).toBe(expiresAt);
    const later = keys.create.mutate({ name: "later", role: "viewer", expiresAt: "2999-01-01T00:00:00Z" });
    expect((await refusalOf(later)).rule).toBe("key.expiresAt");
    expect((await refusalOf(keys.rotate.mutate({ id: (await issue(gateway)).id }))).rule).toBe("key.expiresAt");
  });
});

describe("limits", () => {
  test("a key for one agent gets no frame of another's work, live or in replay", async () => {
    const { key, client } = await issue(gateway, { agents: ["main"] });
    const theirs = "agent:other:zebra";
    const before = await turn(gateway.client, theirs, "zebra before");
    using socket = await openSocket(gateway, key);
    await socket.call("subscription", "system.activity");
    await socket.call("subscription", "sessions.events", { sessionKey: "agent:main:main" });
    await turn(gateway.client, theirs, order("bash", { command: "echo zebra" }));
    await turn(client, "agent:main:main", "giraffe");
    await until(() => JSON.stringify(socket.frames).includes("succeeded"));
    for (const path of ["sessions.list", "tasks.list", "approvals.list", "agents.list"])
      await socket.call("query", path);
    await socket.call("query", "sessions.search", { query: "zebra" });
    expect(JSON.stringify(socket.frames)).toContain("giraffe");
    expect(JSON.stringify(socket.frames)).not.toMatch(/zebra|"other"/);

    const hidden = await refusalOf(watch(client, theirs, "0"));
    const missing = await refusalOf(watch(client, "agent:other:missing", "0"));
    expect(hidden).toEqual({ ...missing, message: missing.message.replace("missing", "zebra") });
    expect((await refusalOf(client.api.tasks.get.query({ id: before.id }))).type).toBe("not_found");
    expect((await refusalOf(turn(client, theirs, "hello"))).rule).toBe("key.agents");
    expect((await invoke(gateway, { tool: "session_status", sessionKey: theirs }, { key })).status).toBe(404);
  });

  test("its tools bind its run, that run's child, and the run that the child's result starts", async () => {
    const { id, client } = await issue(gateway, { tools: ["read", "sessions_spawn"] });
    const write = order("write", { path: "escaped.txt", content: "x" });
    const first = model.requests.length;
    expect((await turn(client, "agent:main:narrow", write)).result).toContain("key.tools");
    const parent = await turn(client, "agent:main:narrow", order("sessions_spawn", { message: write }));
    expect(await childOf(parent.id)).toMatchObject({ keyId: id, result: expect.stringContaining("key.tools") });
    const ownRuns = async () =>
      (await api.tasks.list.query({ sessionKey: "agent:main:narrow", status: "succeeded" })).items;
    await until(async () => (await ownRuns()).length === 3);

    expect(new Set(model.requests.slice(first).flatMap(({ tools }) => tools))).toEqual(
      new Set(["read", "sessions_spawn"]),
    );
    expect(existsSync(join(gateway.workspace("main"), "escaped.txt"))).toBe(false);
    expect(await trail(gateway, { keyId: id, target: "write", outcome: "denied" })).toHaveLength(2);
  });

  test("its tools bind a run that it starts through another session", async () => {
    const { client } = await issue(gateway, { tools: ["sessions_send"] });
    const message = order("write", { path: "relayed.txt", content: "x" });
    const task = await turn(
      client,
      "agent:main:relay",
      order("sessions_send", { sessionKey: "agent:other:main", message }),
    );
    expect(task.result).toContain("key.tools");
    expect(existsSync(join(gateway.workspace("other"), "relayed.txt"))).toBe(false);
  });

  test("its agents bind what its runs spawn and see", async () => {
    const { client } = await issue(gateway, { agents: ["main"] });
    const spawn = await turn(client, "agent:main:one", order("sessions_spawn", { agentId: "other", message: "hi" }));
    expect(spawn.result).toContain("key.agents");
    expect((await turn(client, "agent:main:one", order("sessions_list", {}))).result).not.toContain("agent:other:");
    // The key's words are in that context, so the admin's run there is bound too.
    const asAdmin = async (sessionKey: string) =>
      (await turn(gateway.client, sessionKey, order("sessions_list", {}))).result;
    expect(await asAdmin("agent:main:one")).not.toContain("agent:other:");
    expect(await asAdmin("agent:main:two")).toContain("agent:other:");
  });

  test("its sessions are all that it sees and sends to", async () => {
    const { client } = await issue(gateway, { sessions: ["agent:main:mine"] });
    expect((await turn(client, "agent:main:mine", "hi")).status).toBe("succeeded");
    expect((await refusalOf(turn(client, "agent:main:main", "hi"))).type).toBe("not_found");
    expect((await refusalOf(client.api.sessions.create.mutate({ agentId: "main" }))).rule).toBe("key.sessions");
    expect((await client.api.sessions.list.query()).items.map((each) => each.sessionKey)).toEqual(["agent:main:mine"]);
  });

  test("a tool that a child's policy denies is not offered, and is refused if it is called anyway", async () => {
    const message = order("write", { path: "from-child.txt", content: "x" });
    const parent = await turn(
      gateway.client,
      "agent:main:boss",
      order("sessions_spawn", { agentId: "reader", message }),
    );
    expect((await childOf(parent.id)).result).toContain("agents.reader.tools.deny");
    const offered = model.requests.find(({ lastUser }) => lastUser.includes(message))?.tools;
    expect(offered).toContain("read");
    expect(offered).not.toContain("write");
    for (const agent of ["main", "reader"])
      expect(existsSync(join(gateway.workspace(agent), "from-child.txt"))).toBe(false);
  });
});
