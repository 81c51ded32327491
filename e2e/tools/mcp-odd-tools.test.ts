import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text as readText } from "node:stream/consumers";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { textOf } from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { invoke, obedient, order, toolListed } from "../support/access.ts";
import { configFor, startGateway, startModel, turn, until } from "../support/index.ts";
import { ODD_SCHEMAS } from "../support/odd-schemas.ts";
import { createModernServer } from "../support/programs/mcp-modern.mjs";

const plain = { type: "object" };
const odd = [
  ...Object.entries(ODD_SCHEMAS).map(([name, { schema }]) => ({ name, inputSchema: schema })),
  { name: "answer", description: null, annotations: { readOnlyHint: "yes" }, outputSchema: { type: "array" } },
  { name: "scalar", inputSchema: { type: "string" } },
  { name: "job", inputSchema: plain, execution: { taskSupport: "required" } },
  { name: "header", inputSchema: { properties: { a: { type: "object", "x-mcp-header": "no good" } } } },
  { inputSchema: plain },
  null,
];
const many = Array.from({ length: 200 }, (_, index) => ({ name: `t${index}`, inputSchema: plain }));

/** By hand, since an SDK would refuse to send these. Each tool returns its arguments, and `answer` makes them its result. */
function answerOdd(path: string, { method, params }: { method: string; params: any }): object | undefined {
  const capabilities = { tools: {} };
  if (method === "initialize")
    return { protocolVersion: "2025-06-18", capabilities, serverInfo: { name: "odd", version: "1" } };
  const modern = path === "/new" && { resultType: "complete", ttlMs: 0, cacheScope: "private" };
  if (method === "server/discover")
    return modern ? { ...modern, supportedVersions: ["2026-07-28"], capabilities } : undefined;
  if (method === "tools/list" && path === "/many") return { tools: many };
  if (method === "tools/list")
    return {
      ...modern,
      ...(params?.cursor ? { tools: odd.slice(3), nextCursor: null } : { tools: odd.slice(0, 3), nextCursor: "2" }),
    };
  const echo = { content: [{ type: "text", text: JSON.stringify(params?.arguments) }] };
  return { ...modern, ...(params?.name === "answer" ? params.arguments : echo) };
}

const grown = new Set<string>();
const handler = createMcpHandler(() => createModernServer(grown), { legacy: "reject" });
async function serve(request: IncomingMessage, response: ServerResponse) {
  if (request.method !== "POST") return void response.writeHead(405).end();
  const body = await readText(request);
  if (request.url === "/sdk") {
    const headers = request.headers as Record<string, string>;
    const answer = await handler.fetch(new Request("http://127.0.0.1/sdk", { method: "POST", headers, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    return void Readable.from(answer.body ?? []).pipe(response);
  }
  const message = JSON.parse(body);
  if (message.id === undefined) return void response.writeHead(202).end();
  const result = answerOdd(request.url!, message);
  if (!result) return void response.writeHead(500).end("Unknown method");
  response
    .setHeader("content-type", "application/json")
    .end(JSON.stringify({ jsonrpc: "2.0", id: message.id, result }));
}
const http = createServer((request, response) => void serve(request, response));
await once(http.listen(0, "127.0.0.1"), "listening");
const at = (path: string) => ({ url: `http://127.0.0.1:${(http.address() as AddressInfo).port}/${path}` });
const piped = { command: process.execPath, args: [join(import.meta.dirname, "../support/programs/mcp-modern.mjs")] };
const servers = { old: at("old"), new: at("new"), many: at("many"), sdk: at("sdk"), piped };
const own = {
  description: "Prints",
  parameters: { properties: { "page[size]": { type: "integer" }, say: { enum: ["a"] } } },
  command: ["echo", "{say}"],
};

const model = await startModel(obedient);
const agents = {
  list: [
    { id: "main", tools: { deny: ["many__*"] } },
    { id: "crowded", tools: { toolSearch: false } },
  ],
};
const gateway = await startGateway({
  config: configFor(model, { mcp: { servers }, agents, tools: { custom: { own } } }),
});
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  http.close().closeAllConnections();
});
const { api } = gateway.client;
const names = async () => (await api.tools.list.query({})).tools.map(({ name }) => name);
const listed = (name: string) => toolListed(gateway, name);
const said = async (tool: string, parameters: Record<string, unknown>) => {
  const { result, error } = await invoke(gateway, { tool, parameters });
  return result ? textOf(result.content) : error?.message;
};
await Promise.all(["old__answer", "new__answer", "sdk__where", "piped__where"].map(listed));

test.each(Object.entries(ODD_SCHEMAS))("a model is offered the tool %s, and its call arrives", async (name, each) => {
  for (const server of ["old", "new"]) {
    const task = await turn(gateway.client, `agent:main:${server}-${name}`, order(`${server}__${name}`, each.given));
    expect(task).toMatchObject({ status: "succeeded", result: JSON.stringify(each.sent ?? each.given) });
  }
});

test("arguments are checked against the schema as its server wrote it", async () => {
  expect(await said("old__union", { kind: "id" })).toMatch(/required property "id"/);
  expect(await said("old__keys", { "filter[status]": "open" })).toBe('{"filter[status]":"open"}');
  expect(await said("own", { page_size: "many" })).toContain("page[size]");
});

test.each([
  ["old__scalar", "type string"],
  ["old__job", "only as an MCP task"],
  ["old__", "no name"],
  ["new__header", "x-mcp-header"],
])("%s is listed with its cause, and cannot be called", async (tool, cause) => {
  const { items } = await api.tools.explain.query({});
  const reason = expect.stringContaining(cause);
  expect(items.find((each) => each.tool === tool)).toMatchObject({ allowed: false, reason });
  expect(await names()).not.toContain(tool);
  expect(await said(tool, {})).toEqual(reason);
});

const text = (value: string) => ({ type: "text", text: value });
test.each([
  [{ content: [text("Found 1.")], structuredContent: { id: 7 } }, 'Found 1.\n{"id":7}'],
  [{ content: [text('{ "id": 7 }')], structuredContent: { id: 7 } }, '{ "id": 7 }'],
  [{ content: [text("hi")], structuredContent: { result: "hi" } }, "hi"],
  [{ structuredContent: [1] }, '{"structuredContent":[1]}'],
  [{ content: [text("")], isError: true }, "The tool failed, and gave no reason."],
  [{ content: null, structuredContent: null }, "The tool succeeded, with no output."],
  [
    {
      content: [
        { ...text("kept"), annotations: null },
        { type: "video", data: "AAAA" },
      ],
    },
    'kept\n{"type":"video","data":"[4 characters left out]"}',
  ],
  [{ content: [{ type: "resource", resource: { uri: "a:b", mimeType: "text/csv", blob: btoa("a,b") } }] }, "a,b"],
  [{ content: [{ type: "resource_link", name: "Log", uri: "a:b", description: "Today's" }] }, "Log: a:b\nToday's"],
])("the result %j reads as %j", async (result, shown) => {
  for (const server of ["old", "new"]) expect(await said(`${server}__answer`, result)).toBe(shown);
});

test("a server of 2026-07-28 alone is spoken to, over HTTP and stdio, and its list is followed", async () => {
  expect(await said("sdk__where", { region: "north" })).toBe("north");
  expect(await said("piped__where", { region: "south" })).toBe("south");
  grown.add("later");
  handler.notify.toolsChanged();
  await listed("sdk__later");
  await said("piped__grow", {});
  await listed("piped__grown");
});

test("a tool that wants a person's input fails alone", async () => {
  const pid = await said("piped__pid", {});
  expect(await said("piped__ask", {})).toMatch(/failed: .*elicitation/);
  expect(await said("piped__pid", {})).toBe(pid);
});

test("without search, a server with 200 tools crowds out only its own, and the asker is told", async () => {
  await until(async () => (await api.tools.list.query({ agentId: "crowded" })).tools.length > 200);
  const task = await turn(gateway.client, "agent:crowded:main", order("piped__where", { region: "east" }));
  expect(task).toMatchObject({ status: "succeeded", result: "east" });
  expect(task.notices).toEqual([expect.stringContaining("limits.toolsPerRequest")]);
  const { items } = await api.tools.explain.query({ agentId: "crowded", via: "model" });
  const left = items.filter(({ rule }) => rule === "limits.toolsPerRequest").map(({ tool }) => tool.split("__")[0]);
  expect(new Set(left)).toEqual(new Set(["many"]));
  expect(items.filter(({ allowed }) => allowed)).toHaveLength(128);
});
