import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { CreateKeyInput, InvokeEvent, ToolInfo } from "@muster/protocol";
import { afterAll, describe, expect, test } from "vitest";
import { written } from "../support/run-probes.ts";
import { invoke, issue, obedient, openSocket, refusalOf, trail } from "../support/access.ts";
import { configFor, finished, startGateway, startModel, turn, until } from "../support/index.ts";
import { startStandIn } from "../support/stand-ins.ts";

const site = await startStandIn((_, response) => response.end("A page"));
afterAll(() => site[Symbol.dispose]());

const model = await startModel(obedient);
const config = configFor(model, {
  browser: { allowedHosts: [site.host] },
  channels: { webhook: { accounts: { ops: { secret: "s".repeat(32), url: model.url } } } },
  agents: {
    list: [
      { id: "main", default: true },
      { id: "other" },
      { id: "mixed", tools: { allow: ["exec", "read"], deny: ["bash"] } },
    ],
  },
});
const gateway = await startGateway({ config });
const { api } = gateway.client;
afterAll(() => Promise.all([gateway.stop(), model.stop()]));

const address = { channel: "webhook", account: "ops", kind: "direct", peerId: "1" } as const;
const { conversationRef } = await api.conversations.open.mutate({ agentId: "main", ...address });

const file = (name: string) => join(gateway.workspace("main"), name);
const bash = (command: string, rest: object = {}) => ({ tool: "bash", parameters: { command }, ...rest });
const waitFor = (name: string) => `until [ -e ${name} ]; do sleep 0.05; done`;
async function toolsOf(key: string, agentId = "main") {
  const response = await gateway.fetch("/v1/tools", { key, headers: { "x-agent-id": agentId } });
  return ((await response.json()) as { tools: ToolInfo[] }).tools.map(({ name }) => name);
}

describe("a call", () => {
  test("gets a task if it changes something; a non-zero exit is still a 200", async () => {
    const { status, result, taskId } = await invoke(gateway, { name: "exec", args: { command: "echo hi; exit 3" } });
    expect([status, result?.details]).toMatchObject([200, { stdout: "hi\n", exitCode: 3, timedOut: false }]);
    expect(await api.tasks.get.query({ id: taskId! })).toMatchObject({
      kind: "tool",
      status: "failed",
      keyId: "admin",
    });
    expect(await invoke(gateway, { tool: "sessions_list" })).not.toHaveProperty("taskId");
  });

  test.each<[object, number, string]>([
    [{}, 400, "tool"],
    [{ tool: "bash" }, 400, "command"],
    [{ tool: "nothing" }, 404, "nothing"],
    [bash("true", { agentId: "nobody" }), 400, "nobody"],
    [bash("true", { sessionKey: "agent:main:missing" }), 404, "agent:main:missing"],
    [bash("true", { sessionKey: "agent:main:main", agentId: "other" }), 400, "belongs to"],
    [bash("true", { name: "read" }), 400, "disagree"],
    [bash("true", { dry_run: true }), 400, "dry_run"],
    [bash("true", { dryRun: "true" }), 400, "dryRun"],
  ])("%j is a %i that names the cause", async (body, status, cause) => {
    expect(await invoke(gateway, body)).toMatchObject({
      status,
      ok: false,
      error: { message: expect.stringContaining(cause) },
    });
  });

  test("runs as the session that it names, the main one, or an invoker's own", async () => {
    await turn(gateway.client, "agent:main:listed", "hi");
    const { id, key } = await issue(gateway, {
      role: "invoker",
      tools: ["session_status"],
      sessions: ["agent:main:listed"],
    });
    const as = async (caller: string, rest: object = {}) => {
      const { result, status } = await invoke(gateway, { tool: "session_status", ...rest }, { key: caller });
      return (result?.details as { sessionKey: string } | undefined)?.sessionKey ?? status;
    };
    expect(await as(gateway.adminKey)).toBe("agent:main:main");
    expect(await as(gateway.adminKey, { sessionKey: "listed" })).toBe("agent:main:listed");
    expect(await as(key)).toBe(`agent:main:key:${id}`);
    expect(await as(key, { sessionKey: "agent:main:listed" })).toBe("agent:main:listed");
    expect(await as(key, { sessionKey: "main" })).toBe(404);
    expect(await as(key, { parameters: { sessionKey: "agent:main:main" } })).toBe(404);
  });

  test("is stopped by cancelling its task", async () => {
    const answer = invoke(gateway, bash(`touch begun; ${waitFor("never")}`));
    await until(() => existsSync(file("begun")));
    const { id } = (await api.tasks.list.query({ kind: "tool", status: "running" })).items[0]!;
    await api.tasks.cancel.mutate({ id });
    expect((await answer).error).toMatchObject({ taskId: id, message: expect.stringContaining("cancelled") });
    expect(await trail(gateway, { taskId: id, action: "tool.call" })).toMatchObject([{ outcome: "interrupted" }]);
  });
});

describe("policy", () => {
  test("allowing exec and denying bash denies it, and every face names the rule", async () => {
    const rule = "agents.mixed.tools.deny";
    for (const tool of ["exec", "bash", "BASH"]) {
      expect(await invoke(gateway, bash("true", { tool, agentId: "mixed" }))).toMatchObject({
        status: 403,
        error: { rule, message: expect.stringContaining(rule) },
      });
    }
    const { items } = await api.tools.explain.query({ agentId: "mixed", tool: "exec" });
    expect(items).toMatchObject([{ tool: "bash", allowed: false, layer: "agent", rule }]);
    expect((await turn(gateway.client, "agent:mixed:main", "/tools exec")).result).toContain(rule);
    expect(await toolsOf(gateway.adminKey, "mixed")).toEqual(["read"]);
  });

  test("a host shell needs hostExec, which an admin can have explained for any key", async () => {
    const { id, key, client } = await issue(gateway, { role: "invoker", tools: ["bash"] });
    expect((await invoke(gateway, bash("true"), { key })).error?.rule).toBe("key.hostExec");
    expect((await api.tools.explain.query({ keyId: id, tool: "bash" })).items[0]?.rule).toBe("key.hostExec");
    expect((await refusalOf(client.api.tools.explain.query({ keyId: "admin" }))).rule).toBe("key.role");
  });

  test("an invoker that names no tools has none", async () => {
    expect(await toolsOf((await issue(gateway, { role: "invoker" })).key)).toEqual([]);
  });

  /** A tool that needs parameters needs a line here. */
  const VALID: Record<string, object> = {
    bash: { command: "true" },
    read: { path: "valid.txt" },
    write: { path: "written.txt", content: "a" },
    edit: { path: "valid.txt", edits: [{ oldText: "a", newText: "b" }] },
    glob: { pattern: "*" },
    grep: { pattern: "a" },
    sessions_search: { query: "hi" },
    sessions_history: { sessionKey: "current" },
    sessions_send: { sessionKey: "current", message: "hi", timeoutSeconds: 0 },
    sessions_spawn: { message: "hi" },
    sessions: { action: "patch", pinned: true },
    memory_search: { query: "hi" },
    memory_get: { path: "MEMORY.md" },
    memory_save: { text: "A fact.", daily: true },
    memory_forget: { text: "A fact." },
    process: { action: "list" },
    automations: { action: "list" },
    conversations_send: { conversationRef, message: "hi" },
    conversations_turn: { conversationRef, message: "hi", timeoutSeconds: 0.05 },
    message: { media: "valid.txt" },
    browser: { action: "close" },
    web_fetch: { url: site.url },
    "canvas.push": { html: "<p>hi</p>" },
    "canvas.eval": { script: "1" },
  };

  test.each<Partial<CreateKeyInput>>([
    { role: "admin" },
    { role: "operator" },
    { role: "invoker", tools: ["group:fs", "exec"], hostExec: true },
  ])("for %j, each listed tool runs and each other is denied", async (limits) => {
    const { key } = await issue(gateway, limits);
    await invoke(gateway, { tool: "write", parameters: { path: "valid.txt", content: "a" } });
    const listed = await toolsOf(key);
    expect(listed).toContain("read");
    for (const { tool } of (await api.tools.explain.query()).items) {
      const { status, error } = await invoke(gateway, { tool, parameters: VALID[tool] }, { key });
      expect(status, `${tool}: ${error?.message}`).toBe(listed.includes(tool) ? 200 : 403);
    }
  });
});

test("dryRun checks and explains, runs nothing, and uses up no idempotency key", async () => {
  const { id, key } = await issue(gateway, { hostExec: true });
  const call = bash("touch dry", { idempotencyKey: "dry" });
  const dry = await invoke(gateway, { ...call, dryRun: true }, { key });
  expect(dry).toMatchObject({
    dryRun: true,
    result: { details: { allowed: true, changes: true, needsApproval: false } },
  });
  expect((await invoke(gateway, { tool: "bash", dryRun: true }, { key })).status).toBe(400);
  expect((await invoke(gateway, { ...call, agentId: "mixed", dryRun: true }, { key })).status).toBe(403);
  expect((await gateway.fetch("/tools/invoke?dryRun=true", { key, body: call })).status).toBe(400);
  expect(existsSync(file("dry"))).toBe(false);
  expect((await api.tasks.list.query()).items.filter(({ keyId }) => keyId === id)).toEqual([]);
  expect(await invoke(gateway, call, { key })).not.toHaveProperty("replayed");
  expect(existsSync(file("dry"))).toBe(true);
});

describe("streaming", () => {
  // The command ends only once its first output has been seen.
  const slow = (name: string) => bash(`echo one; ${waitFor(name)}; echo two >&2`, { idempotencyKey: name });
  const EVENTS = [
    { type: "started" },
    { type: "output", stream: "stdout", text: "one\n" },
    { type: "output", stream: "stderr", text: "two\n" },
    { type: "result", result: { details: { exitCode: 0 } } },
  ];
  const headers = { accept: "text/event-stream" };

  test("over SSE, where a refusal keeps its status", async () => {
    const response = await gateway.fetch("/v1/tools/invoke", { body: slow("sse"), headers });
    let text = "";
    for await (const chunk of response.body!.pipeThrough(new TextDecoderStream())) {
      if ((text += chunk).includes("one")) await writeFile(file("sse"), "");
    }
    expect(Array.from(text.matchAll(/^data: (.*)$/gm), ([, data]) => JSON.parse(data!))).toMatchObject(EVENTS);
    expect((await invoke(gateway, bash("true", { agentId: "mixed" }), { headers })).status).toBe(403);
  });

  test("over tRPC", async () => {
    const events: InvokeEvent[] = [];
    api.tools.stream.subscribe({ ...slow("trpc"), idempotencyKey: "trpc" }, { onData: (event) => events.push(event) });
    await until(() => events.length === 2);
    await writeFile(file("trpc"), "");
    await until(() => events.at(-1)?.type === "result");
    expect(events).toMatchObject(EVENTS);
  });

  test("a caller that hangs up can come back for the result", async () => {
    const response = await gateway.fetch("/v1/tools/invoke", { body: slow("gone"), headers });
    await response.body!.cancel();
    await writeFile(file("gone"), "");
    expect(await invoke(gateway, slow("gone"))).toMatchObject({
      replayed: true,
      result: { details: { stderr: "two\n" } },
    });
  });
});

describe("an idempotency key", () => {
  test("belongs to one API key, one agent and one request", async () => {
    const call = bash("echo $$", { idempotencyKey: "scoped" });
    const { key } = await issue(gateway, { hostExec: true });
    const answers = [
      await invoke(gateway, call),
      await invoke(gateway, call, { key }),
      await invoke(gateway, { ...call, agentId: "other" }),
    ];
    expect(new Set(answers.map(({ taskId }) => taskId)).size).toBe(3);
    expect((await invoke(gateway, bash("true", { idempotencyKey: "scoped" }))).status).toBe(409);
    const respelled = await invoke(
      gateway,
      { name: "exec", args: call.parameters },
      { headers: { "idempotency-key": "scoped" } },
    );
    expect(respelled).toEqual({ ...answers[0], replayed: true });
  });

  test("runs once across concurrent calls and a crash", async () => {
    const call = bash("echo ran >> once; echo $$", { idempotencyKey: "once" });
    const answers = await Promise.all(Array.from({ length: 8 }, () => invoke(gateway, call)));
    const [first, ...others] = answers.filter(({ replayed }) => !replayed);
    expect([first?.status, others]).toEqual([200, []]);
    for (const answer of answers) expect(answer).toMatchObject(first!);

    const cut = bash(`echo ran >> cut; while kill -0 ${gateway.pid}; do sleep 0.05; done`, { idempotencyKey: "cut" });
    const lost = invoke(gateway, cut).catch(() => "no answer");
    await written(gateway, "cut");
    await gateway.kill();
    expect(await lost).toBe("no answer");
    await gateway.restart();

    expect(await invoke(gateway, call)).toEqual({ ...first, replayed: true });
    const { error } = await invoke(gateway, cut);
    expect(error?.message).toContain("outcome unknown");
    expect((await finished(gateway.client, error!.taskId!)).status).toBe("lost");
    expect(await trail(gateway, { taskId: error!.taskId!, outcome: "interrupted" })).toHaveLength(1);
    for (const name of ["once", "cut"]) expect(await readFile(file(name), "utf8")).toBe("ran\n");
  });
});

test("a key over its rate is refused on every face, and no other key is", async () => {
  await gateway.writeConfig({ ...config, limits: { keyCallsPerSecond: 1 } });
  await until(async () => (await trail(gateway, { action: "config.change" })).length > 1);
  const { id, key } = await issue(gateway);
  const burst = <T>(call: () => Promise<T>) => Promise.all(Array.from({ length: 30 }, call));
  const rule = "limits.keyCallsPerSecond";
  for (const path of ["/v1/tools", "/trpc/system.info"]) {
    const refused = (await burst(() => gateway.fetch(path, { key }))).find(({ status }) => status === 429);
    expect(refused?.headers.get("retry-after")).toBe("1");
    expect(await refused?.text()).toContain(rule);
  }
  using socket = await openSocket(gateway, key);
  expect((await burst(() => socket.call("query", "system.info"))).map(({ error }) => error?.data.rule)).toContain(rule);

  expect((await gateway.fetch("/v1/tools", { key: (await issue(gateway)).key })).status).toBe(200);
  expect((await burst(() => gateway.fetch("/v1/tools"))).every(({ ok }) => ok)).toBe(true);
  const { length } = await trail(gateway, { keyId: id, action: "access.refused" });
  expect(length).toBeGreaterThan(0);
  expect(length).toBeLessThan(30);
});
