import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import type { AddressInfo, Server } from "node:net";
import { buffer } from "node:stream/consumers";
import pg from "pg";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { obedient, order } from "../support/access.ts";
import { configFor, startGateway, startModel, turn, until } from "../support/index.ts";

const model = await startModel(obedient);
afterAll(() => model.stop());

const TOKEN = `ghp_${"a1B2c3D4e5F6".repeat(3)}`;
const MESSAGE = order("bash", { command: `echo confidential ${TOKEN}` });

async function endpointOf(server: Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Runs one turn, and one in an incognito session, and stops the gateway so that it sends their spans. */
async function traced(collector: Server, env: Record<string, string>) {
  const OTEL_EXPORTER_OTLP_ENDPOINT = await endpointOf(collector);
  await using gateway = await startGateway({ config: configFor(model), env: { OTEL_EXPORTER_OTLP_ENDPOINT, ...env } });
  const task = await turn(gateway.client, "agent:main:phone-5550100", MESSAGE);
  const { sessionKey } = await gateway.client.api.sessions.create.mutate({ agentId: "main", incognito: true });
  await turn(gateway.client, sessionKey, order("bash", { command: "echo unrecorded" }));
  await gateway.kill("SIGTERM");
  return task.id.replaceAll("-", "");
}

async function overHttp(env: Record<string, string>) {
  const posts: { type: string | undefined; body: Buffer }[] = [];
  const collector = createServer((request, response) => {
    void buffer(request).then((body) => (posts.push({ type: request.headers["content-type"], body }), response.end()));
  });
  const traceId = await traced(collector, env);
  return { traceId, posts, all: Buffer.concat(posts.map(({ body }) => body)) };
}

function spansOf({ posts, traceId }: Awaited<ReturnType<typeof overHttp>>) {
  return posts
    .flatMap(({ body }) => JSON.parse(body.toString()).resourceSpans[0].scopeSpans[0].spans)
    .filter((span) => span.traceId === traceId)
    .map(({ name, attributes }) => ({
      name,
      ...Object.fromEntries(attributes.map(({ key, value }: any) => [key, Object.values(value)[0]])),
    }));
}

test("a task's spans follow the GenAI conventions, with none of its text", async () => {
  const sent = await overHttp({});
  const chat = {
    name: "chat small",
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "local",
    "gen_ai.request.model": "small",
    "gen_ai.usage.input_tokens": 100,
    "gen_ai.usage.output_tokens": 20,
    "muster.cost_usd": expect.closeTo(0.0004, 9),
  };
  expect(spansOf(sent)).toMatchObject([
    { ...chat, "gen_ai.response.finish_reasons": { values: [{ stringValue: "tool_call" }] } },
    { name: "execute_tool bash", "gen_ai.tool.name": "bash", "gen_ai.tool.call.id": expect.any(String) },
    chat,
    { name: "invoke_agent main", "gen_ai.operation.name": "invoke_agent" },
  ]);
  expect(sent.all.toString()).not.toMatch(/confidential|unrecorded|5550100/);
});

test("content is sent by choice, redacted, and never from an incognito session", async () => {
  const sent = await overHttp({ OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: "true" });
  const [, tool, second, run] = spansOf(sent);
  const text = expect.stringContaining("confidential");
  expect(tool).toMatchObject({ "gen_ai.tool.call.arguments": text, "gen_ai.tool.call.result": text });
  expect(JSON.parse(second["gen_ai.input.messages"])).toEqual([
    { role: "tool", parts: [{ type: "tool_call_response", id: tool["gen_ai.tool.call.id"], response: text }] },
  ]);
  expect(JSON.parse(run["gen_ai.output.messages"])).toEqual([
    { role: "assistant", parts: [{ type: "text", content: text }], finish_reason: "stop" },
  ]);
  expect(sent.all.toString()).not.toMatch(new RegExp(`${TOKEN}|unrecorded`));
});

test("the protocol variable chooses protobuf", async () => {
  const { posts, all, traceId } = await overHttp({ OTEL_EXPORTER_OTLP_PROTOCOL: "http/protobuf" });
  expect(posts[0]?.type).toBe("application/x-protobuf");
  expect(all.includes(Buffer.from(traceId, "hex"))).toBe(true);
});

test("the variable for traces has the last word, and chooses gRPC", async () => {
  const calls: { path: string; body: Buffer }[] = [];
  const collector = createHttp2Server((request, response) => {
    void buffer(request).then((body) => {
      calls.push({ path: request.url, body });
      response.writeHead(200, { "content-type": "application/grpc" }).addTrailers({ "grpc-status": "0" });
      response.end(Buffer.alloc(5));
    });
  });
  const env = { OTEL_EXPORTER_OTLP_PROTOCOL: "http/json", OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: "grpc" };
  const traceId = await traced(collector, env);
  expect(calls[0]?.path).toBe("/opentelemetry.proto.collector.trace.v1.TraceService/Export");
  expect(calls[0]?.body.includes(Buffer.from(traceId, "hex"))).toBe(true);
});

test("metrics count the ledger's tokens and cost through a restart, and what waits or was not delivered", async () => {
  await using gateway = await startGateway({ config: configFor(model, { tools: { exec: { ask: "always" } } }) });
  const { client } = gateway;
  const lines = async () => (await (await gateway.fetch("/metrics")).text()).split("\n");
  const first = await turn(client, "agent:main:a", "hello");
  await client.waitForTask((await client.api.tasks.replay.mutate({ id: first.id })).taskId);
  const database = new pg.Client(gateway.databaseUrl);
  await database.connect();
  await database.query("UPDATE usage_hours SET hour = hour - interval '9 days'");
  await database.query("UPDATE tasks SET delivery_status = 'failed' WHERE id = $1", [first.id]);
  await database.end();
  await gateway.restart();
  expect(await lines()).toContain('muster_fleet_waiting{kind="approval"} 0');

  await client.api.sessions.send.mutate({ sessionKey: "agent:main:b", message: MESSAGE });
  await until(async () => (await client.api.approvals.list.query({ status: "pending" })).items[0]);
  expect(await lines()).toEqual(
    expect.arrayContaining([
      'muster_fleet_tokens_total{agent="main",model="local/small",type="input"} 200',
      'muster_fleet_tokens_total{agent="main",model="local/small",type="output"} 40',
      expect.stringMatching(/^muster_fleet_cost_usd_total\{agent="main",model="local\/small"\} 0\.000(8|79999)/),
      expect.stringMatching(/^muster_fleet_replay_cost_usd_total\{.*\} 0\.000(4|39999)/),
      'muster_fleet_waiting{kind="approval"} 1',
      'muster_fleet_failed_deliveries{kind="result"} 1',
      'muster_fleet_failed_deliveries{kind="message"} 0',
    ]),
  );
});
