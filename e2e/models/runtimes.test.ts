import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { send } from "../support/run-probes.ts";
import { issue, obedient, order, trail } from "../support/access.ts";
import { configFor, finished, type Gateway, type Model, startGateway, startModel } from "../support/index.ts";
import { turn, until, watch } from "../support/index.ts";

const PROVIDER_KEY = "heliotrope-marmalade";
let model: Model;
let gateway: Gateway;
let api: Gateway["client"]["api"];

function program(type: string) {
  const args = [join(import.meta.dirname, `../support/programs/${type}-agent.mjs`)];
  return { type, command: process.execPath, args, env: { TOKEN: "tangerine-walrus" } };
}

beforeAll(async () => {
  model = await startModel((request) => (request.model === "down" ? { status: 503 } : obedient(request)));
  gateway = await startGateway();
  api = gateway.client.api;
  const list = [
    { id: "main" },
    { id: "shipped", runtime: { type: "rpc" }, model: { primary: "local/down", fallbacks: ["local/small"] } },
    { id: "rpc", runtime: program("rpc"), tools: { deny: ["write"], exec: { ask: "on-miss" } } },
    { id: "acp", runtime: program("acp") },
  ];
  const document = configFor(model, { models: { providers: { local: { apiKey: PROVIDER_KEY } } }, agents: { list } });
  await api.config.set.mutate({ baseRevision: "0", document });
});

afterAll(() => Promise.all([gateway?.stop(), model?.stop()]));

const say = (name: string, message: string) => turn(gateway.client, `agent:${name}`, message);

/** Sends a message, decides the approval that it asks for, and returns both. */
async function decided(name: string, message: string, decision: "allow-once" | "deny") {
  const sessionKey = `agent:${name}`;
  const taskId = await send(gateway.client, sessionKey, message);
  const approval = await until(
    async () => (await api.approvals.list.query({ sessionKey, status: "pending" })).items[0],
  );
  await api.approvals.decide.mutate({ id: approval.id, decision });
  return { approval, task: await finished(gateway.client, taskId) };
}

function isAlive(pid: number) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

test("the shipped subprocess falls back, calls tools and is charged like the built-in loop", async () => {
  expect(await say("shipped:a", order("bash", { command: "echo from a shell" }))).toMatchObject({
    result: expect.stringContaining("from a shell"),
    model: "local/small",
    cost: expect.closeTo(0.0008, 9),
  });
});

describe("a JSON-RPC program", () => {
  test("gets the transcript, the model and its tools, and no credential of the gateway's", async () => {
    expect(await say("rpc:a", "Hello")).toMatchObject({ result: "You said: Hello", usage: { inputTokens: 50 } });
    const { result } = await say("rpc:a", "inspect");
    const { params } = JSON.parse(result ?? "");
    expect(params).toMatchObject({
      model: "local/small",
      messages: [{ content: "Hello" }, { content: "You said: Hello" }, { role: "user", content: "inspect" }],
      tools: expect.arrayContaining([expect.objectContaining({ name: "read" })]),
    });
    expect(params.tools).not.toContainEqual(expect.objectContaining({ name: "write" }));
    expect(result).not.toMatch(new RegExp(`${PROVIDER_KEY}|${gateway.adminKey}`));
  });

  test("is held to the tool policy", async () => {
    const { result } = await say("rpc:b", 'tool write {"path": "made", "content": "x"}');
    expect(result).toContain("agents.rpc.tools.deny");
    expect(existsSync(join(gateway.workspace("rpc"), "made"))).toBe(false);
  });

  test.each([
    ["allow-once", "approved"],
    ["deny", "Denied by"],
  ] as const)("goes on from a command's approval after %s", async (decision, said) => {
    const { approval, task } = await decided(`rpc:${decision}`, 'tool bash {"command": "echo approved"}', decision);
    expect(approval.subject.command).toBe("echo approved");
    expect(task).toMatchObject({ result: expect.stringContaining(`The tool said: ${said}`), attempts: 1 });
  });
});

describe("an ACP program", () => {
  test("answers, as a task of its own kind", async () => {
    expect(await say("acp:a", "Hello")).toMatchObject({ kind: "acp", result: "You said: Hello" });
  });

  test.each([
    ["allow-once", "allow_once"],
    ["deny", "reject_once"],
  ] as const)("has its permission request sent to approvals, and hears %s", async (decision, result) => {
    const { approval, task } = await decided("acp:b", "deploy", decision);
    expect(approval).toMatchObject({
      tool: "acp.execute",
      subject: { command: expect.stringMatching(/^Deploy.*prod/s) },
    });
    expect(task).toMatchObject({ result, attempts: 1 });
    const calls = (await trail(gateway, { action: "tool.call" })).filter(({ taskId }) => taskId === task.id);
    expect(calls).toMatchObject([{ target: "acp.execute", outcome: decision === "deny" ? "denied" : "ok" }]);
  });

  test("is refused a permission whose tool was denied while it waited", async () => {
    const sessionKey = "agent:acp:late";
    const taskId = await send(gateway.client, sessionKey, "deploy");
    const { id } = await until(async () => (await api.approvals.list.query({ sessionKey })).items[0]);
    await api.config.patch.mutate({ patch: { tools: { deny: ["bash"] } } });
    await api.approvals.decide.mutate({ id, decision: "allow-once" });
    const { result } = await finished(gateway.client, taskId);
    await api.config.patch.mutate({ patch: { tools: { deny: null } } });
    expect(result).toBe("reject_once");
  });

  test("leaves no approval pending when its task is cancelled", async () => {
    const sessionKey = "agent:acp:c";
    const statuses = async () => (await api.approvals.list.query({ sessionKey })).items.map(({ status }) => status);
    await send(gateway.client, sessionKey, "deploy");
    await expect.poll(statuses).toEqual(["pending"]);
    await say("acp:c", "/stop");
    expect(await statuses()).toEqual(["cancelled"]);
  });

  test("is not started for a key that may not run commands", async () => {
    const { client } = await issue(gateway, { tools: ["read"] });
    expect((await turn(client, "agent:acp:d", "Hello")).error).toContain("key.tools");
  });
});

test.each(["rpc", "acp"])("an %s program that crashes fails only its own task, with the cause", async (id) => {
  const [crashed, other] = await Promise.all([say(`${id}:crash`, "crash"), say("main:main", "hi")]);
  expect(crashed).toMatchObject({ status: "failed", error: expect.stringMatching(/3.*out of cheese/s) });
  expect(crashed.error).not.toContain("tangerine-walrus");
  expect(other.result).toBe("ok");
  expect((await say(`${id}:crash`, "again")).result).toBe("You said: again");
});

test("a program that hangs has its text streamed, fails only its own task, and is killed", async () => {
  await api.config.patch.mutate({ patch: { limits: { modelSilenceSeconds: 5 } } });
  const hung = ["rpc", "acp"].map(async (agentId) => {
    const { sessionKey } = await api.sessions.create.mutate({ agentId });
    using watcher = await watch(gateway.client, sessionKey);
    const taskId = await send(gateway.client, sessionKey, "hang");
    const delta = await until(() => watcher.events.find((event) => event.type === "delta"));
    expect((await say(`main:beside-${agentId}`, "hi")).result).toBe("ok");
    expect(await finished(gateway.client, taskId)).toMatchObject({
      status: "failed",
      error: expect.stringContaining("5 s"),
    });
    await until(() => !isAlive(Number.parseInt(delta.text)));
  });
  await Promise.all(hung);
});
