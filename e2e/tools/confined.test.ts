import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { hidingChildren, sleeper } from "../../packages/sandbox/test/fixture.ts";
import { invoke, issue, obedient, order } from "../support/access.ts";
import { hook, HOOK_SECRET, startReceiver } from "../support/chat/webhook.ts";
import { configFor, finished, type Gateway, startGateway, startModel, turn, until } from "../support/index.ts";

const [model, receiver] = await Promise.all([startModel(obedient), startReceiver()]);
const shared = await mkdtemp(join(tmpdir(), "muster-shared-"));
const config = configFor(model, {
  tools: { exec: { ask: undefined } },
  agents: {
    list: [
      { id: "main", subagents: { allowAgents: ["free"] } },
      { id: "free", tools: { exec: { ask: "off" } } },
      { id: "shared", workspace: shared },
      { id: "unboxed", sandbox: { mode: "off" } },
      { id: "asks", tools: { exec: { ask: "on-miss" } } },
    ],
  },
  channels: { webhook: { accounts: { ops: { secret: HOOK_SECRET, url: receiver.url } } } },
});
const gateway = await startGateway({ config });
const { api } = gateway.client;
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  receiver.close();
  await rm(shared, { recursive: true });
});

const workspace = gateway.workspace("main");
const outside = join(gateway.home, "outside.txt");
await writeFile(outside, "on the host");
const WHERE = `cat ${outside} 2>/dev/null || printf confined`;

async function session(agentId = "main", at = gateway) {
  const { sessionKey } = await at.client.api.sessions.create.mutate({ agentId });
  const call = async (tool: string, args: object, through = at) =>
    (await turn(through.client, sessionKey, order(tool, args))).result!.trim();
  return { sessionKey, call, bash: (command: string, rest = {}) => call("bash", { command, ...rest }) };
}

async function decide(decision: "allow-always" | "allow-once" | "deny", { client }: Gateway = gateway) {
  const pending = await until(async () => (await client.api.approvals.list.query({ status: "pending" })).items[0]);
  await client.api.approvals.decide.mutate({ id: pending.id, decision });
  return pending.subject.command;
}

test("by default a command runs at once, sees nothing of the gateway, and shares paths with the file tools", async () => {
  const { bash, call } = await session();
  await invoke(gateway, { tool: "write", agentId: "free", parameters: { path: "theirs", content: "x" } });
  expect(await bash(WHERE)).toBe("confined");
  expect(await bash(`ls -A ${gateway.home} ${gateway.home}/workspaces | grep -v : | xargs`)).toBe("workspaces main");
  const path = await bash("echo made > a.txt; realpath a.txt");
  expect(await call("read", { path })).toContain("made");
  expect(await call("grep", { pattern: "^made" })).toContain("a.txt");
  expect((await api.approvals.list.query({})).items).toEqual([]);
  expect(JSON.stringify(model.requests.at(-1))).toContain("Commands run confined");
  expect((await api.doctor.host.query({ agentId: "main" })).items).toContainEqual({
    check: "sandbox",
    message: expect.stringContaining("run confined"),
    fix: null,
  });
});

test("elevated waits for a person, and what is always allowed runs on the host from then on", async () => {
  const { bash } = await session();
  const command = `${WHERE} # standing`;
  expect((await Promise.all([bash(command, { elevated: true }), decide("deny")]))[0]).toContain("Denied");
  expect((await Promise.all([bash(command, { elevated: true }), decide("allow-always")]))[0]).toBe("on the host");
  expect(await bash(command)).toBe("on the host");
  expect(await bash(WHERE)).toBe("confined");
});

test("a script that always runs on the host is no way out, and the session keeps its /tmp", async () => {
  const { bash, call } = await session();
  await bash("echo 'printf old' > ship.sh; echo {} > package.json; echo kept > /tmp/note");
  await Promise.all([bash("sh ship.sh; true npm", { elevated: true }), decide("allow-always")]);
  await bash("echo 'printf new' > ship.sh; echo 'printf new' > other; mv other ship.sh");
  const written = call("write", { path: "ship.sh", content: "printf new" });
  expect((await Promise.all([written, decide("deny")]))[0]).toContain("Denied");
  expect(await bash("sh ship.sh; true npm")).toBe("old");
  expect(await bash("echo [] > package.json && cat /tmp/note")).toBe("kept");
});

test.each(["unboxed", "asks"])("the config of %s means what it meant", async (agentId) => {
  const { bash } = await session(agentId);
  expect(await Promise.all([bash(WHERE), decide("allow-once")])).toEqual(["on the host", WHERE]);
});

test("a direct call needs hostExec and runs on the host, and a key without it gets a confined model", async () => {
  const call = { tool: "bash", parameters: { command: WHERE } };
  expect((await invoke(gateway, call)).result?.details).toMatchObject({ stdout: "on the host" });
  const { client } = await issue(gateway);
  await expect(client.api.tools.invoke.mutate(call)).rejects.toThrow("hostExec");
  expect((await turn(client, "agent:main:main", order("bash", call.parameters))).result).toBe("confined");
});

test("a child is confined though its own agent is not, and cannot change the prompt", async () => {
  const { call } = await session();
  const command = `{ ${WHERE}; } > where; echo x >> AGENTS.md; touch done`;
  await call("sessions_spawn", { agentId: "free", task: order("bash", { command }) });
  const at = (name: string) => join(gateway.workspace("free"), name);
  await until(() => existsSync(at("done")));
  expect(await readFile(at("where"), "utf8")).toBe("confined");
  expect(await readFile(at("AGENTS.md"), "utf8")).not.toMatch(/^x$/m);
});

test("a guest's commands read the workspace, and write only the guest's own folder", async () => {
  await mkdir(workspace, { recursive: true });
  await writeFile(join(workspace, "menu"), "soup");
  const bash = async (sender: string, command: string) => {
    const { taskId } = await hook(gateway, { conversation: sender, sender, text: order("bash", { command }) });
    return (await finished(gateway.client, taskId)).result;
  };
  const script = "exec 2>/dev/null; echo x > menu; cat menu; cd ../main.guests/*; cat ../*/note; printf mine > note";
  expect(await bash("alice", script)).toBe("soup");
  expect(await bash("bob", script)).toBe("soup");
  expect(await bash("alice", script)).toBe("soupmine");
});

test("input goes unasked to a confined process, and waits for one on the host", async () => {
  const { bash, call } = await session();
  const idIn = (text: string) => /proc-\w+/.exec(text)![0];
  const write = (sessionId: string) => call("process", { action: "write", sessionId, data: "hi\n", eof: true });
  const own = idIn(await bash("cat", { background: true }));
  expect(await write(own)).toContain("Wrote 3 bytes");
  await expect.poll(() => call("process", { action: "log", sessionId: own }), { timeout: 20_000 }).toContain("hi");
  const [started] = await Promise.all([bash("cat", { background: true, elevated: true }), decide("allow-once")]);
  const [wrote, asked] = await Promise.all([write(idIn(started)), decide("allow-once")]);
  expect([wrote, asked]).toEqual([expect.stringContaining("Wrote"), expect.stringContaining("Input to background")]);
});

test("a stop leaves nothing running", async () => {
  const [{ sessionKey }, sleep] = [await session(), sleeper()];
  const message = order("bash", { command: hidingChildren(sleep.command) });
  const { taskId } = await api.sessions.send.mutate({ sessionKey, message });
  await until(() => sleep.count() === 6);
  await api.tasks.cancel.mutate({ id: taskId });
  await expect.poll(sleep.count, { timeout: 20_000 }).toBe(0);
});

test("a session keeps its /tmp whichever gateway runs its turn", async () => {
  await using second = await startGateway({ config, databaseUrl: gateway.databaseUrl });
  const sessionKey = "agent:shared:again";
  const count = async ({ client }: Gateway) =>
    (await turn(client, sessionKey, order("bash", { command: "printf x >> /tmp/n; cat /tmp/n" }))).result;
  for (const [index, through] of [gateway, second, gateway, second].entries())
    expect(await count(through)).toBe("x".repeat(index + 1));
});

test("the proxy's folder of a gateway that was killed is removed by the next", async () => {
  const { bash } = await session();
  const first = await bash(`ls -d ${tmpdir()}/muster-net-*`);
  await gateway.kill();
  expect(existsSync(first)).toBe(true);
  await gateway.restart();
  await bash("true");
  expect(existsSync(first)).toBe(false);
});

test("where the system cannot confine, a command waits for approval and doctor says why", async () => {
  const bin = await mkdtemp(join(tmpdir(), "muster-bin-"));
  onTestFinished(() => rm(bin, { recursive: true }));
  const refusal = "bwrap: No permissions to create new namespace";
  await writeFile(join(bin, "bwrap"), `#!/bin/sh\necho '${refusal}' >&2; exit 1`, { mode: 0o755 });
  await using unable = await startGateway({ config, env: { PATH: `${bin}:${process.env.PATH}` } });
  const { bash } = await session("main", unable);
  expect(await Promise.all([bash(WHERE), decide("allow-once", unable)])).toEqual(["on the host", WHERE]);
  expect(JSON.stringify(model.requests.at(-1))).not.toContain("Commands run confined");
  expect((await unable.client.api.doctor.host.query({ agentId: "main" })).items).toContainEqual({
    check: "sandbox",
    message: expect.stringContaining(refusal),
    fix: expect.stringContaining("namespaces"),
  });
});
