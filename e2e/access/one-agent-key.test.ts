// A key for one agent that is not the default, through each face, naming no agent.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { cliFor } from "../support/cli-process.ts";
import { configFor, startGateway, startModel } from "../support/index.ts";

const model = await startModel((request) => `I am ${request.model}.`);
const list = [
  { id: "main", default: true },
  { id: "billing", model: "local/billing" },
];
const gateway = await startGateway({ config: configFor(model, { agents: { list } }) });
afterAll(() => Promise.all([gateway.stop(), model.stop()]));
const { key } = await gateway.client.api.keys.create.mutate({ name: "billing", role: "operator", agents: ["billing"] });
const ANSWER = "I am billing.";

test("the CLI chats, runs a task, and lists and calls tools", async () => {
  const { muster } = cliFor({ url: gateway.url, adminKey: key });
  const ended = await Promise.all([
    muster("agent", "-m", "Who?"),
    muster("run", "Who?"),
    muster("tools", "list"),
    muster("tools", "invoke", "session_status"),
  ]);
  const shown = [ANSWER, ANSWER, "session_status", "agent:billing:"];
  expect(ended).toMatchObject(shown.map((text) => ({ code: 0, stdout: expect.stringContaining(text) })));
});

test("/mcp lists and calls tools, and asks", async () => {
  const client = new Client({ name: "test", version: "1" });
  const requestInit = { headers: { authorization: `Bearer ${key}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${gateway.url}/mcp`), { requestInit }));
  onTestFinished(() => client.close());
  expect((await client.listTools()).tools.map(({ name }) => name)).toContain("session_status");
  expect(JSON.stringify(await client.callTool({ name: "session_status", arguments: {} }))).toContain("agent:billing:");
  expect(await client.callTool({ name: "muster_ask", arguments: { message: "Who?" } })).toMatchObject({
    structuredContent: { agentId: "billing", result: ANSWER },
  });
});

test.each([
  ["/v1/chat/completions", { messages: [{ role: "user", content: "Who?" }] }],
  ["/v1/responses", { input: "Who?" }],
])('%s takes the model "muster"', async (path, body) => {
  const response = await gateway.fetch(path, { key, body: { model: "muster", ...body } });
  expect(await response.text()).toContain(ANSWER);
});
