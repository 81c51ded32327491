import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import type { Artifact } from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { createMcpServer } from "../support/programs/mcp-server.mjs";
import { invoke, obedient, order, refusalOf, toolListed } from "../support/access.ts";
import { configFor, startGateway, startModel, turn, until } from "../support/index.ts";

const sessions = new Map<unknown, StreamableHTTPServerTransport>();
let older: SSEServerTransport;
let down = false;

async function serve(request: IncomingMessage, response: ServerResponse) {
  if (down) return response.destroy();
  if (request.headers["x-pass"] !== "friend") return response.writeHead(403).end();
  if (request.url?.startsWith("/messages")) return older.handlePostMessage(request, response);
  if (request.url === "/sse") {
    if (request.method !== "GET") return response.writeHead(405).end();
    return createMcpServer().connect((older = new SSEServerTransport("/messages", response)));
  }
  const id = request.headers["mcp-session-id"];
  if (id) return sessions.get(id)?.handleRequest(request, response) ?? response.writeHead(404).end();
  const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (made) => void sessions.set(made, transport),
  });
  await createMcpServer().connect(transport);
  return transport.handleRequest(request, response);
}

const http = createServer((request, response) => void serve(request, response));
await once(http.listen(0, "127.0.0.1"), "listening");
const base = `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
const headers = { "x-pass": "friend" };
const program = { command: process.execPath, args: [join(import.meta.dirname, "../support/programs/mcp-server.mjs")] };
const servers = {
  Local: { ...program, env: { REGION: "north" } },
  web: { url: `${base}/mcp`, headers },
  old: { url: `${base}/sse`, headers },
  absent: { command: "muster-no-such-program" },
  silent: { command: "sleep", args: ["120"] },
};

const model = await startModel(obedient);
const gateway = await startGateway();
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  http.close().closeAllConnections();
});
const { api } = gateway.client;
const patch = (change: Record<string, unknown>) => api.config.patch.mutate({ patch: change });
const agents = { list: [{ id: "main" }, { id: "boxed", sandbox: { mode: "all" } }] };
await patch(configFor(model, { mcp: { servers }, agents, tools: { deny: ["web__crash"] } }));

const call = (tool: string, parameters = {}) => invoke(gateway, { tool, parameters });
const names = async () => (await api.tools.list.query({})).tools.map(({ name }) => name);
const listed = (name: string) => toolListed(gateway, name);
const answered = (tool: string, parameters = {}) => until(async () => (await call(tool, parameters)).result);
const about = async () => (await answered("local__about")).details as { pid: number; env: Record<string, string> };
const isGone = (pid: number) =>
  /^(Z|$)/.test(
    spawnSync("ps", ["-o", "stat=", "-p", `${pid}`])
      .stdout.toString()
      .trim(),
  );

test.each(["local", "web", "old"])("%s serves a model and follows its list, beside dead servers", async (server) => {
  await listed(`${server}__echo`);
  const task = await turn(gateway.client, `agent:main:${server}`, order(`${server}__echo`, { text: "hello" }));
  expect(task.result).toBe("hello");
  await call(`${server}__grow`);
  await listed(`${server}__grown`);
});

test("every name and schema suits every provider, and each name reaches its own tool", async () => {
  const tools = (await api.tools.list.query({})).tools.filter(({ name }) => name.startsWith("local__"));
  for (const { name, parameters } of tools) {
    expect(name).toMatch(/^[a-z][a-z\d_-]{0,63}$/);
    expect(["type", "properties", "required"]).toEqual(expect.arrayContaining(Object.keys(parameters)));
  }
  const odd = tools.filter(({ name }) => /files|long/.test(name));
  const answers = await Promise.all(odd.map(async ({ name }) => (await call(name)).result?.content));
  expect(answers).toMatchObject([[{ text: "plain" }], [{ text: "odd" }], [{ text: "long" }]]);
});

test("policy, the sandbox and the schema hold as for any tool", async () => {
  expect(await call("web__crash")).toMatchObject({ status: 403, error: { rule: "tools.deny" } });
  expect((await invoke(gateway, { tool: "web__about", agentId: "boxed" })).status).toBe(403);
  expect(await call("web__echo", { text: 5 })).toMatchObject({ status: 400, error: { type: "invalid_request" } });
  const { taskId } = await call("web__refuse");
  expect(await api.tasks.get.query({ id: taskId! })).toMatchObject({ status: "failed", result: "not today" });
});

test("a server is told the task, the session and the asker", async () => {
  const task = await turn(gateway.client, "agent:main:told", order("local__about", {}));
  expect(JSON.parse(task.result!).meta["muster/origin"]).toEqual({
    taskId: task.id,
    sessionKey: "agent:main:told",
    agentId: "main",
    asker: `key:${task.keyId}`,
  });
});

test("a program gets a clean environment, and the log says why another did not start", async () => {
  const { env } = await about();
  expect(env.REGION).toBe("north");
  expect(Object.keys(env).filter((name) => name.startsWith("MUSTER"))).toEqual([]);
  await until(() => /absent.*muster-no-such-program/.test(gateway.output()));
});

test("an image becomes an artifact, and one that could carry script does not", async () => {
  const { content, details } = (await call("local__picture")).result!;
  expect(content.map(({ type }) => type)).toEqual(["text", "image", "text"]);
  const { artifacts } = details as { artifacts: Artifact[] };
  expect(artifacts).toHaveLength(1);
  expect((await gateway.fetch(`/v1/artifacts/${artifacts[0]!.id}`)).headers.get("content-type")).toBe("image/png");
});

test("a program that dies in a call is unavailable, and is started again", async () => {
  const { pid } = await about();
  expect(await call("local__crash")).toMatchObject({
    status: 503,
    error: { message: expect.stringContaining("unknown") },
  });
  expect((await about()).pid).not.toBe(pid);
});

test("an HTTP server may forget its sessions, or go away and come back", async () => {
  sessions.clear();
  expect((await call("web__echo", { text: "again" })).result?.content).toMatchObject([{ text: "again" }]);
  down = true;
  http.closeAllConnections();
  for (const tool of ["web__echo", "old__echo"]) {
    expect((await call(tool, { text: "x" })).error?.type).toBe("unavailable");
    expect(await names()).toContain(tool);
  }
  down = false;
  for (const tool of ["web__echo", "old__echo"]) await answered(tool, { text: "x" });
});

test("a config change touches only the servers that it names", async () => {
  const { pid } = await about();
  await patch({ mcp: { servers: { old: null } }, limits: { commandSeconds: 1 } });
  expect((await call("old__echo", { text: "x" })).status).toBe(404);
  expect((await call("web__hang")).error?.rule).toBe("limits.commandSeconds");
  expect((await about()).pid).toBe(pid);
  await patch({ mcp: { servers: { Local: { env: { REGION: "south" } } } }, limits: null });
  await until(() => isGone(pid));
  expect((await about()).env.REGION).toBe("south");
});

test.each(["a__b", "1st", "WEB"])("a server cannot be called %s", async (name) => {
  expect((await refusalOf(patch({ mcp: { servers: { [name]: program } } }))).message).toContain("a server's name");
});

test("a program does not outlive a killed gateway", async () => {
  const { pid } = await about();
  expect(isGone(pid)).toBe(false);
  await gateway.kill();
  await until(() => isGone(pid));
});
