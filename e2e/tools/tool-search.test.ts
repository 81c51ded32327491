import type { IncomingMessage, ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { afterAll, expect, test } from "vitest";
import { obedient, order, trail } from "../support/access.ts";
import { configFor, finished, startGateway, startModel, turn, until } from "../support/index.ts";
import { startStandIn } from "../support/stand-ins.ts";

const THINGS = "issue label branch commit release invoice customer ticket calendarEvent page".split(" ");
const VERBS = "create get list update delete search archive restore export share".split(" ");
const listed = THINGS.flatMap((thing) =>
  VERBS.map((verb) => ({
    name: `${verb}_${thing}`,
    description: `This will ${verb} one ${thing} of the account, and give its fields as the service has them.`,
    inputSchema: { type: "object", properties: { title: { type: "string" } }, required: ["title"] },
  })),
);
async function serve(request: IncomingMessage, response: ServerResponse) {
  if (request.method !== "POST") return void response.writeHead(405).end();
  const { id, method, params } = (await json(request)) as { id?: number; method: string; params: any };
  if (id === undefined) return void response.writeHead(202).end();
  const result = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
    "tools/list": { tools: listed },
    "tools/call": { content: [{ type: "text", text: `${params?.name} ${params?.arguments?.title}` }] },
  }[method];
  const answer = result ? { result } : { error: { code: -32601, message: "No such method" } };
  response.setHeader("content-type", "application/json").end(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
const server = await startStandIn((request, response) => void serve(request, response));

const model = await startModel(obedient);
const deploy = { description: "Deploy a version", command: ["true"] };
const everything = { alsoAllow: ["node.invoke", "gateway.*"], web: { search: { searxng: { baseUrl: server.url } } } };
const gateway = await startGateway({
  config: configFor(model, {
    mcp: { servers: Object.fromEntries(["forge", "desk", "shop"].map((name) => [name, { url: server.url }])) },
    agents: {
      list: [
        { id: "main", tools: { ...everything, custom: { deploy }, deny: ["shop__delete_*"], ask: ["desk__share_*"] } },
        { id: "plain", tools: { ...everything, deny: ["group:plugins"] } },
        { id: "lent", tools: { ...everything, deny: ["*__*"] } },
        { id: "few", tools: { allow: ["read", "sessions_list"] } },
        { id: "direct", tools: { toolSearch: false, deny: ["group:plugins"] } },
      ],
    },
  }),
});
const { api } = gateway.client;
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  server[Symbol.dispose]();
});
await until(async () => (await api.tools.list.query({})).tools.length > 320);

const MAIN = "agent:main:main";
const say = async (name: string, args: object) => (await turn(gateway.client, MAIN, order(name, args))).result!;
const found = async (query: string) =>
  (await say("tool_search", { query })).split("\n").map((line) => JSON.parse(line) as { id: string });

async function requestOf(agentId: string) {
  await turn(gateway.client, `agent:${agentId}:main`, "hello");
  const { system, body, given: tools } = model.requests.at(-1)!;
  return { system, tools, bytes: Buffer.byteLength(system + JSON.stringify(body.tools)) };
}

test("the fixed prompt is under 10 KB with every built-in tool, and under 15 KB with 300 more", async () => {
  const [plain, main] = [await requestOf("plain"), await requestOf("main")];
  expect(plain.bytes).toBeLessThan(10_000);
  expect(plain.system).toContain("automations");
  expect(main.bytes).toBeLessThan(15_000);
  expect(main.tools).toEqual(expect.arrayContaining(["bash", "read", "deploy", "tool_search", "tool_call"]));
  expect(main.system).toMatch(/shop__.*forge__|forge__.*shop__/);
  expect(main.system).not.toContain("shop__delete");
});

test("an agent with few tools, or with search off, is given them all", async () => {
  expect((await requestOf("few")).tools).toEqual(["read", "sessions_list"]);
  const { tools, system } = await requestOf("direct");
  expect(tools).toContain("automations");
  expect(`${tools.join()} ${system}`).not.toContain("tool_search");
});

test("a search finds allowed tools by words or names, and leaves the prompt as it was", async () => {
  const before = await requestOf("main");
  expect((await found("remind me tomorrow to set a reminder"))[0]).toMatchObject({ id: "automations" });
  expect((await found("creating calendar events in desk"))[0]).toMatchObject({
    id: "desk__create_calendarevent",
    parameters: { required: ["title"] },
  });
  expect((await found("canvas_push, browser")).map(({ id }) => id)).toEqual(["canvas_push", "browser"]);
  expect(await say("tool_describe", { id: "forge__get_issue" })).toMatch(/^\{"id":"forge__get_issue"[^\n]+$/);
  expect(await say("tool_search", { query: "shop__delete_invoice", limit: 20 })).not.toContain("shop__delete");
  expect(await say("tool_search", { query: "zebra" })).toContain("No tool matches");
  expect(await requestOf("main")).toEqual(before);
});

test("a tool runs by its name or through tool_call, under its own rules", async () => {
  expect(await say("forge__create_issue", { title: "A" })).toBe("create_issue A");
  expect(await say("tool_call", { id: "forge__create_issue", args: { title: "B" } })).toBe("create_issue B");
  expect(await say("tool_call", { id: "forge__create_issue", args: '{"title":"C"}' })).toBe("create_issue C");
  expect(await say("tool_call", { id: "shop__delete_page", args: { title: "D" } })).toContain("tools.deny");
  expect(await say("tool_call", { id: "nothing" })).toContain('There is no tool "nothing"');
  const audited = (await trail(gateway, { action: "tool.call", sessionKey: MAIN })).slice(-3, -1);
  expect(audited).toMatchObject([
    { target: "forge__create_issue", outcome: "ok" },
    { target: "shop__delete_page", outcome: "denied" },
  ]);

  const message = order("tool_call", { id: "desk__share_page", args: { title: "E" } });
  const { taskId } = await api.sessions.send.mutate({ sessionKey: MAIN, message });
  const approval = await until(async () => (await api.approvals.list.query({ status: "pending" })).items[0]);
  expect(approval.tool).toBe("desk__share_page");
  await api.approvals.decide.mutate({ id: approval.id, decision: "allow-once" });
  expect((await finished(gateway.client, taskId)).result).toBe("share_page E");
});

test.each(["tool_search", "tool_call"])("a client's own %s is the one that the model gets", async (name) => {
  const tools = [{ type: "function", function: { name, description: "The client's", parameters: { type: "object" } } }];
  const body = { model: "muster/lent", tools, messages: [{ role: "user", content: order(name, { query: "x" }) }] };
  const answer = await (await gateway.fetch("/v1/chat/completions", { body })).json();
  expect(answer).toMatchObject({ choices: [{ message: { tool_calls: [{ function: { name } }] } }] });
  const { given, body: sent } = model.requests.at(-1)!;
  expect(given.filter((each) => /tool_(search|call)/.test(each))).toEqual([name]);
  expect([JSON.stringify(sent.tools).includes("The client's"), given.includes("automations")]).toEqual([true, true]);
});
