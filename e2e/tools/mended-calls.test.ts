import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { textOf } from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { scripts, send } from "../support/run-probes.ts";
import { toolListed, trail } from "../support/access.ts";
import { configFor, finished, type Reply, startGateway, startModel, until } from "../support/index.ts";

const { route, add } = scripts();
const model = await startModel(route);
const count = {
  description: "Counts",
  parameters: { type: "object", properties: { upTo: { type: "integer" } }, required: ["upTo"] },
  command: ["printf", String.raw`\033[1m%s\033[0m`, "{upTo}"],
};
const servers = {
  local: { command: process.execPath, args: [join(import.meta.dirname, "../support/programs/mcp-server.mjs")] },
};
const tools = { exec: { ask: "on-miss" }, deny: ["write"], custom: { count } };
const gateway = await startGateway({ config: configFor(model, { tools, mcp: { servers } }) });
const { client } = gateway;
const workspace = gateway.workspace("main");
await mkdir(join(workspace, "sub"), { recursive: true });
afterAll(() => Promise.all([gateway.stop(), model.stop()]));
await toolListed(gateway, "local__echo");

async function start(calls: Reply["calls"]) {
  const { name, sessionKey } = add(({ lastToolResult }) => (lastToolResult === undefined ? { calls } : "done"));
  const taskId = await send(client, sessionKey, name);
  async function end() {
    expect((await finished(client, taskId)).status).toBe("succeeded");
    const { items } = await client.api.sessions.history.query({ sessionKey, limit: 50 });
    return {
      calls: items.flatMap(({ content }) => content.filter((block) => block.type === "toolCall")),
      results: items.filter(({ role }) => role === "toolResult").map(({ content }) => textOf(content)),
      audit: await trail(gateway, { action: "tool.call", sessionKey }),
    };
  }
  return { sessionKey, end };
}

test("built-in, own and MCP calls run as meant, and policy, the transcript and the audit trail see that", async () => {
  await writeFile(join(workspace, "a"), "one\ntwo\n");
  const { end } = await start([
    { id: "same", name: "replace", args: { file_path: "@a", old_string: "two", new_string: "2" } },
    { id: "same", name: "functions.read", args: JSON.stringify(JSON.stringify({ path: "a", offset: "2" })) },
    { name: "write_file", args: { file_path: "a", content: "" } },
    { name: "count", args: { up_to: "3" } },
    { name: "mcp__local__echo", args: { arguments: { text: "1%\r\x1b[32mall\x1b[0m" } } },
  ]);
  const { calls, results, audit } = await end();
  expect(results).toEqual(["Made 1 edit to @a", "2\n", expect.stringContaining("tools.deny"), "3", "all"]);
  expect(calls.map(({ name }) => name)).toEqual(["edit", "read", "write", "count", "local__echo"]);
  expect(new Set(calls.map(({ id }) => id)).size).toBe(5);
  expect(calls[1]?.arguments).toEqual({ path: "a", offset: 2 });
  expect(audit.find(({ target }) => target === "write")).toMatchObject({ outcome: "denied", arguments: { path: "a" } });
  expect(await readFile(join(workspace, "a"), "utf8")).toBe("one\n2\n");
});

test("an approver is shown the command and the folder that will be used", async () => {
  const args = { command: ["bash", "-lc", "pwd"], cwd: `file://${workspace}/sub/`, timeout_ms: 60_000 };
  const { sessionKey, end } = await start([{ name: "shell", args }]);
  const { id, subject } = await until(async () => (await client.api.approvals.list.query({ sessionKey })).items[0]);
  expect(subject).toEqual({ command: "pwd", env: {}, workdir: join(workspace, "sub") });
  await client.api.approvals.decide.mutate({ id, decision: "allow-once" });
  expect((await end()).results).toEqual([`${join(workspace, "sub")}\n`]);
});

test("a direct call is mended too, and one that is not plain is told the parameters", async () => {
  const command = String.raw`printf '1%%\r\033[1mend\033[0m\n'`;
  const call = async (tool: string, parameters: object) =>
    (await client.api.tools.invoke.mutate({ tool, parameters: { ...parameters } })).result;
  const { sessionId } = (await call("run_shell_command", { command, is_background: "true" })).details as {
    sessionId: string;
  };
  const log = async () => textOf((await call("process", { action: "log", session_id: sessionId })).content);
  await until(async () => (await log()).includes("exited"));
  expect(await log()).toBe("end\n[Process exited with code 0]");
  await expect(call("bash", { command, timeout: 3000 })).rejects.toThrow(/"timeout".*takes .*timeoutSeconds/);
});
