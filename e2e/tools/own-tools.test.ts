import { execFile } from "node:child_process";
import { promisify } from "node:util";
import * as fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { invoke, issue, obedient, order, refusalOf } from "../support/access.ts";
import { configFor, startGateway, startModel, turn } from "../support/index.ts";

const text = { type: "string" };
const node = (script: string, ...args: string[]) => [process.execPath, "-e", script, "--", ...args];
const printArguments = (...args: string[]) =>
  node("console.log(JSON.stringify({argv:process.argv.slice(1)}))", ...args);
const tool = (command: string[], properties = {}, more = {}) => ({
  description: "For a test",
  parameters: { type: "object", properties },
  command,
  ...more,
});

const custom = {
  deploy: {
    description: "Deploy a version",
    parameters: {
      type: "object",
      properties: { version: text, environment: { enum: ["staging", "production"], default: "staging" } },
      required: ["version"],
    },
    command: printArguments("{version}", "--to={environment}"),
  },
  kubectl_status: tool(
    printArguments("get", "pods", "--namespace={namespace}"),
    { namespace: text },
    { readOnly: true },
  ),
  shapes: tool(
    printArguments("{a}{b}", "{name}", "{flag}", "{level}", "{count}", "--tag={tags}", "{files}", "\\{end}{.x}"),
    {
      a: text,
      b: text,
      name: { type: "string", pattern: "^[a-z-]+$" },
      flag: { enum: ["--wide"] },
      level: { type: "string", pattern: "^-v+$" },
      count: { type: "integer" },
      tags: { type: "array", items: text },
      files: { type: "array", items: text },
    },
  ),
  say: tool(["printf", "[%s]", "={words}"], { words: text }),
  fail: tool(node("console.log('{}');console.error('no cluster');process.exit(3)")),
  slow: tool(["sleep", "60"], {}, { timeoutSeconds: 0.1 }),
  missing: tool(["muster-no-such-program"]),
  environment: tool(node("console.log(JSON.stringify(process.env))"), {}, { env: { REGION: "north" } }),
};

const model = await startModel(obedient);
const config = configFor(model, {
  agents: { list: [{ id: "main" }, { id: "deployer", tools: { custom, exec: { ask: "always" } } }] },
});
const gateway = await startGateway();
afterAll(() => Promise.all([gateway.stop(), model.stop()]));
const { api } = gateway.client;
await api.config.patch.mutate({ patch: config });

const call = (name: string, parameters = {}) => invoke(gateway, { tool: name, parameters, agentId: "deployer" });

test("a pipeline's key lists and calls its tools with curl, with no approval and no host grant", async () => {
  const { key } = await issue(gateway, { role: "invoker", tools: ["deploy", "kubectl_status"] });
  async function curl(path: string, body?: object) {
    const headers = [`Authorization: Bearer ${key}`, "X-Agent-Id: deployer", "Content-Type: application/json"];
    const args = [...headers.flatMap((each) => ["-H", each]), ...(body ? ["-d", JSON.stringify(body)] : [])];
    return JSON.parse(
      (await promisify(execFile)("curl", ["-s", "--noproxy", "*", ...args, gateway.url + path])).stdout,
    );
  }
  expect((await curl("/v1/tools")).tools).toMatchObject([
    { name: "deploy", parameters: custom.deploy.parameters },
    { name: "kubectl_status" },
  ]);
  const deployed = await curl("/v1/tools/invoke", { tool: "deploy", parameters: { version: "1.2" } });
  expect(deployed).toMatchObject({
    taskId: expect.any(String),
    result: { details: { argv: ["1.2", "--to=staging"] } },
  });
  const status = await curl("/v1/tools/invoke", { tool: "kubectl_status" });
  expect(status.result.details).toEqual({ argv: ["get", "pods"] });
  expect(status.taskId).toBeUndefined();
  expect((await curl("/v1/tools/invoke", { tool: "say" })).error.type).toBe("forbidden");
});

test("a model calls one, and another agent does not have it", async () => {
  const task = await turn(gateway.client, "agent:deployer:chat", order("deploy", { version: "2" }));
  expect(JSON.parse(task.result!)).toEqual({ argv: ["2", "--to=staging"] });
  expect((await invoke(gateway, { tool: "deploy", parameters: { version: "2" } })).status).toBe(404);
});

test("any text reaches the program as one argument, unchanged", async () => {
  const pieces = fc.constantFrom("$(id)", "`id`", ";", " ", "'", '"', "\n", "*", "{words}", "$&", "\\{", "-", "é", "|");
  await fc.assert(
    fc.asyncProperty(fc.string({ unit: pieces }), async (words) => {
      expect((await call("say", { words })).result?.details).toMatchObject({ stdout: `[=${words}]`, exitCode: 0 });
    }),
    { seed: 1, numRuns: 25 },
  );
});

test("lists repeat their argument, and a dash passes where it is no option or the schema means it", async () => {
  const parameters = { a: "x", b: "-y", flag: "--wide", level: "-vv", count: 0, tags: ["-a", "b"], files: ["c d"] };
  expect((await call("shapes", parameters)).result?.details).toEqual({
    argv: ["x-y", "--wide", "-vv", "0", "--tag=-a", "--tag=b", "c d", "{end}{.x}"],
  });
});

test.each([
  ["deploy", {}, "version"],
  ["deploy", { version: "1", environment: "moon" }, "environment"],
  ["deploy", { version: "1", enviroment: "production" }, "enviroment"],
  ["deploy", { version: "--force" }, "version: cannot start with -"],
  ["deploy", { version: "a\0b" }, "version: cannot contain a NUL"],
  ["shapes", { a: "", b: "-y" }, "b: cannot start with -"],
  ["shapes", { name: "--all" }, "name: cannot start with -"],
  ["shapes", { count: -5 }, "count: cannot start with -"],
  ["shapes", { files: ["a", "-r"] }, "files: cannot start with -"],
])("%s refuses %j", async (name, parameters, cause) => {
  expect(await call(name, parameters)).toMatchObject({
    status: 400,
    error: { message: expect.stringContaining(cause) },
  });
});

test("a failure, a timeout and a missing program each say what happened", async () => {
  expect((await call("fail")).result).toMatchObject({
    content: [{ text: "{}\nno cluster\n[Exit code 3]" }],
    details: { exitCode: 3, stderr: "no cluster\n" },
  });
  expect(await api.tasks.get.query({ id: (await call("slow")).taskId! })).toMatchObject({ status: "timed_out" });
  expect((await call("missing")).error?.message).toContain("muster-no-such-program");
});

test("the program is told the task, the session and the asker", async () => {
  const task = await turn(gateway.client, "agent:deployer:told", order("environment", {}));
  expect(JSON.parse(task.result!)).toMatchObject({
    MUSTER_TASK_ID: task.id,
    MUSTER_SESSION_KEY: "agent:deployer:told",
    MUSTER_AGENT_ID: "deployer",
    MUSTER_ASKER: `key:${task.keyId}`,
  });
});

test("the program gets its own variables and none of the gateway's", async () => {
  const details = (await call("environment")).result?.details;
  expect(details).toMatchObject({ REGION: "north" });
  expect(JSON.stringify(details)).not.toContain(gateway.adminKey);
});

test.each([
  [tool(["echo", "{nope}"]), "tools.custom.bad.command[1]: {nope} is not in"],
  [tool(["{a}"], { a: text }), "tools.custom.bad.command[0]"],
  [tool(["echo"], { a: { type: "array" } }), "tools.custom.bad.parameters.properties.a.items"],
  [tool(["echo"], { a: { type: "strng" } }), "tools.custom.bad.parameters.properties.a.type"],
  [tool(["echo"], { a: { type: "string", patern: "x" } }), "patern"],
  [tool(["echo"], { a: { type: "string", pattern: "(" } }), "tools.custom.bad.parameters.properties.a.pattern"],
  [tool(["echo"], {}, { parameters: { required: ["a"] } }), "tools.custom.bad.parameters.required[0]"],
  [tool(["echo"], {}, { parameters: { type: "string" } }), "tools.custom.bad.parameters.type"],
])("a bad tool is a config error: %#", async (bad, cause) => {
  const refusal = await refusalOf(api.config.patch.mutate({ patch: { tools: { custom: { bad } } } }));
  expect(refusal.message).toContain(cause);
});
