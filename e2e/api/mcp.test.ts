import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type CallToolResult, Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { issue, obedient, order, trail } from "../support/access.ts";
import { configFor, finished, gate, startGateway, startModel, until } from "../support/index.ts";

const TASK_TOOLS = ["muster_ask", "muster_task_wait", "muster_task_get", "muster_task_cancel"];

let held = gate();
const model = await startModel(async (request) => {
  if (request.lastUser.includes("Never finish")) return { text: "So far", hang: true };
  if (request.lastUser.includes("Fail")) return { status: 400, text: "The provider said no" };
  if (!request.lastUser.includes("Take your time")) return obedient(request);
  await held.wait();
  return "Done at last";
});
const list = [
  { id: "main" },
  { id: "reader", tools: { allow: ["read", "glob"] } },
  { id: "careful", tools: { exec: { ask: "always" } } },
];
const config = configFor(model, { agents: { list } });
const gateway = await startGateway({ config });
const second = await startGateway({ config, databaseUrl: gateway.databaseUrl });
const { api } = gateway.client;
afterAll(() => Promise.all([gateway.stop(), second.stop(), model.stop()]));

interface Options {
  key?: string;
  query?: string;
  headers?: Record<string, string>;
  fetch?: (url: string | URL, init?: RequestInit) => Promise<Response>;
}

const textOf = ({ content }: CallToolResult) =>
  content.map((block) => (block.type === "text" ? block.text : "")).join("");
const taskOf = (result: CallToolResult) => result.structuredContent as { taskId: string; sessionKey: string };

describe.each([
  ["2025", "legacy"],
  ["2026", { pin: "2026-07-28" }],
] as const)("a client of the %s protocol", (year, mode) => {
  async function connect({ key = gateway.adminKey, query = "", headers, fetch }: Options = {}) {
    const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
    const requestInit = { headers: { authorization: `Bearer ${key}`, ...headers } };
    await client.connect(
      new StreamableHTTPClientTransport(new URL(`${gateway.url}/mcp${query}`), { requestInit, fetch }),
    );
    onTestFinished(() => client.close());
    const progress: string[] = [];
    return {
      client,
      progress,
      names: async () => (await client.listTools()).tools.map(({ name }) => name),
      call: (name: string, args: Record<string, unknown>, signal?: AbortSignal) =>
        client.callTool(
          { name, arguments: args },
          { signal, onprogress: ({ message = "" }) => progress.push(message) },
        ),
    };
  }

  test("lists what REST lists, and the task tools for a key that may send", async () => {
    const { client } = await connect();
    const rest = (await (await gateway.fetch("/v1/tools")).json()) as { tools: { parameters: object }[] };
    expect((await client.listTools()).tools).toEqual([
      ...rest.tools.map(({ parameters, ...info }) => ({ ...info, inputSchema: parameters })),
      ...TASK_TOOLS.map((name) => expect.objectContaining({ name })),
    ]);
    for (const options of [{ query: "?agentId=reader" }, { headers: { "x-agent-id": "reader" } }]) {
      expect(new Set(await (await connect(options)).names())).toEqual(new Set(["read", "glob", ...TASK_TOOLS]));
    }
  });

  test("an invoker has its own tools only, and each refusal is readable and audited once", async () => {
    const { id, key } = await issue(gateway, { role: "invoker", tools: ["glob"] });
    const { names, call } = await connect({ key });
    expect(await names()).toEqual(["glob"]);
    expect(await call("glob", { pattern: "*" })).toMatchObject({ isError: false });
    expect(await call("write", { path: "refused", content: "x" })).toMatchObject({
      isError: true,
      content: [{ text: expect.stringMatching(/^forbidden: .*write/) }],
      _meta: { "muster/error": { type: "forbidden", rule: "key.tools" } },
    });
    expect(existsSync(join(gateway.workspace("main"), "refused"))).toBe(false);
    expect(textOf(await call("muster_ask", { message: "hi" }))).toMatch(/^not_found: /);
    expect(textOf(await call("glob", { pattern: 1 }))).toMatch(/^invalid_request: .*pattern/);
    expect(await trail(gateway, { keyId: id, outcome: "denied" })).toMatchObject([{ target: "write" }]);
  });

  test("a command's output arrives while it runs, and its exit code marks the result", async () => {
    const { call, progress } = await connect();
    const result = call("bash", { command: `echo first; until [ -e go${year} ]; do sleep 0.05; done; exit 3` });
    await until(() => progress.includes("first\n"));
    await writeFile(join(gateway.workspace("main"), `go${year}`), "");
    expect(await result).toMatchObject({
      isError: true,
      _meta: { "muster/details": { stdout: "first\n", exitCode: 3 }, "muster/taskId": expect.any(String) },
    });
  });

  test("a call that needs approval says so, and runs once it has it", async () => {
    const { call, progress } = await connect({ query: "?agentId=careful" });
    const result = call("bash", { command: "echo approved" });
    const id = await until(() => /Waiting for approval (\S+)\./.exec(progress.join(""))?.[1]);
    await api.approvals.decide.mutate({ id, decision: "allow-once" });
    expect(textOf(await result)).toContain("approved");
  });

  test("asks an agent, in a new session unless it names one, and once for an idempotency key", async () => {
    const { call, progress } = await connect({ query: "?agentId=reader" });
    const first = await call("muster_ask", { message: "Hello", idempotencyKey: year });
    const { taskId, sessionKey } = taskOf(first);
    expect(JSON.parse(textOf(first))).toMatchObject({ status: "succeeded", result: "ok", agentId: "reader" });
    expect(progress.join("")).toBe(`Started task ${taskId}.\nok`);
    expect(await call("muster_ask", { message: "Hello", idempotencyKey: year })).toEqual(first);
    expect(taskOf(await call("muster_ask", { message: "Other" })).sessionKey).not.toBe(sessionKey);
    await call("muster_ask", { message: "Again", sessionKey });
    expect((await api.sessions.history.query({ sessionKey })).items).toHaveLength(4);
    expect(await call("muster_ask", { message: "Fail" })).toMatchObject({
      isError: true,
      structuredContent: { status: "failed", error: expect.stringContaining("The provider said no") },
    });
  });

  test("work outlasts the wait and the connection, and can be read and cancelled", async () => {
    held = gate();
    const { call, progress } = await connect();
    const hangUp = new AbortController();
    const abandoned = call("muster_ask", { message: "Take your time" }, hangUp.signal);
    const taskId = await until(() => /Started task (\S+)\./.exec(progress.join(""))?.[1]);
    hangUp.abort(new Error("Hung up"));
    await expect(abandoned).rejects.toThrow("Hung up");
    const unfinished = { status: expect.stringMatching(/queued|running/) };
    expect(taskOf(await call("muster_task_wait", { taskId, timeoutSeconds: 0.05 }))).toMatchObject(unfinished);
    held.open();
    const done = await call("muster_task_wait", { taskId });
    expect(taskOf(done)).toMatchObject({ status: "succeeded", result: "Done at last" });
    expect(await call("muster_task_get", { taskId })).toEqual(done);

    const endless = taskOf(await call("muster_ask", { message: "Never finish", timeoutSeconds: 0 }));
    expect(endless).toMatchObject(unfinished);
    expect(await call("muster_task_cancel", { taskId: endless.taskId })).toMatchObject({ isError: false });
    expect(await finished(gateway.client, endless.taskId)).toMatchObject({ status: "cancelled" });
  });

  test("asked work stays within the key's agents and tools", async () => {
    const others = taskOf(await (await connect()).call("muster_ask", { message: "Hello", agentId: "reader" }));
    const { id, key } = await issue(gateway, { agents: ["main"], tools: ["read"] });
    const { call } = await connect({ key });
    const asked = await call("muster_ask", { message: order("write", { path: "asked", content: "x" }) });
    expect(taskOf(asked)).toMatchObject({ status: "succeeded", result: expect.stringContaining("write") });
    expect(existsSync(join(gateway.workspace("main"), "asked"))).toBe(false);
    expect(textOf(await call("muster_ask", { message: "Hello", agentId: "reader" }))).toMatch(/^forbidden: /);
    expect(await trail(gateway, { keyId: id, outcome: "denied" })).toContainEqual(
      expect.objectContaining({ target: "mcp muster_ask" }),
    );
    for (const name of TASK_TOOLS.slice(1)) {
      expect(textOf(await call(name, { taskId: others.taskId }))).toMatch(/^not_found: /);
    }
    await api.keys.revoke.mutate({ id });
    await expect(call("read", { path: "x" })).rejects.toThrow(/unauthorized|401/i);
  });

  test("any gateway of a fleet answers any message", async () => {
    let sent = 0;
    const { call, names } = await connect({
      fetch: (_url, init) => fetch(`${(sent++ % 2 ? second : gateway).url}/mcp`, init),
    });
    expect(await names()).toContain("bash");
    const { taskId } = taskOf(await call("muster_ask", { message: "Hello", timeoutSeconds: 0 }));
    expect(taskOf(await call("muster_task_wait", { taskId }))).toMatchObject({ status: "succeeded", result: "ok" });
  });
});

const ping = { jsonrpc: "2.0", id: 1, method: "ping" };

test.each([
  ["an unknown agent", "?agentId=nobody", ping, 'There is no agent "nobody"'],
  ["a misspelled query", "?agent=reader", ping, '"agent"'],
  ["a batch", "", [ping, ping], "one JSON-RPC message"],
])("%s is refused by name", async (_what, query, body, message) => {
  const response = await gateway.fetch(`/mcp${query}`, { body });
  expect(response.status).toBe(400);
  expect(await response.json()).toMatchObject({ error: { message: expect.stringContaining(message) } });
});

test("there is no standing stream", async () => {
  expect((await gateway.fetch("/mcp")).status).toBe(405);
});
