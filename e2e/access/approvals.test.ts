import { existsSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { DecideApprovalInput, InvokeEvent } from "@muster/protocol";
import { afterAll, describe, expect, test } from "vitest";
import { invoke, issue, obedient, order, refusalOf, trail } from "../support/access.ts";
import { type Config, configFor, finished, startGateway, startModel, turn, until } from "../support/index.ts";

const model = await startModel(obedient);
const configWith = ({ limits = {}, main = {}, strict = {} }: Record<string, Config> = {}) =>
  configFor(model, {
    tools: { exec: { ask: "on-miss" } },
    agents: {
      list: [
        { id: "main", default: true, ...main },
        { id: "other" },
        { id: "strict", tools: { exec: { ask: "always" }, ...strict } },
      ],
    },
    limits: { concurrentRuns: 1, ...limits },
  });
const gateway = await startGateway({ config: configWith() });
const { api } = gateway.client;
afterAll(() => Promise.all([gateway.stop(), model.stop()]));

const file = (name: string, agent = "main") => join(gateway.workspace(agent), name);
const decide = (id: string, decision: DecideApprovalInput["decision"], client = gateway.client) =>
  client.api.approvals.decide.mutate({ id, decision });
const pendingIn = (sessionKey: string) =>
  until(async () => (await api.approvals.list.query({ sessionKey, status: "pending" })).items[0]);

let sessions = 0;
const newSession = (agent = "main") => `agent:${agent}:s${++sessions}`;

/** Has the model call bash, and returns the approval that it waits for. */
async function ask(args: object, sessionKey = newSession()) {
  await api.sessions.send.mutate({ sessionKey, message: order("bash", args) });
  return pendingIn(sessionKey);
}

/** Changes the config until the end of the scope. */
async function reconfigure(changes: Record<string, Config>): Promise<AsyncDisposable> {
  async function apply(config: Config) {
    const count = async () => (await trail(gateway, { action: "config.change" })).length;
    const before = await count();
    await gateway.writeConfig(config);
    await until(async () => (await count()) > before);
  }
  await apply(configWith(changes));
  return { [Symbol.asyncDispose]: () => apply(configWith()) };
}

describe("a model's command", () => {
  test("waits through kill -9, holding no worker and using no attempt, and then runs once", async () => {
    const approval = await ask({ command: "echo ran >> once.txt", env: { A: "1" } });
    const { id, taskId } = approval;
    expect(approval.subject).toEqual({
      command: "echo ran >> once.txt",
      env: { A: "1" },
      workdir: gateway.workspace("main"),
    });
    // The gateway has room for one run.
    expect((await turn(gateway.client, newSession(), "hi")).status).toBe("succeeded");
    await gateway.kill();
    await gateway.restart();

    expect(await pendingIn(approval.sessionKey)).toEqual(approval);
    expect(await api.tasks.get.query({ id: taskId })).toMatchObject({ status: "running", waitingOn: "approval" });
    expect(existsSync(file("once.txt"))).toBe(false);
    const decisions = await Promise.allSettled([decide(id, "allow-once"), decide(id, "allow-once")]);
    expect(decisions.map(({ status }) => status).toSorted()).toEqual(["fulfilled", "rejected"]);
    expect(await finished(gateway.client, taskId)).toMatchObject({ status: "succeeded", attempts: 1 });
    expect(await readFile(file("once.txt"), "utf8")).toBe("ran\n");
    expect((await trail(gateway, { taskId })).map(({ action, outcome }) => `${action} ${outcome}`)).toEqual([
      "approval.request ok",
      "approval.decide ok",
      "tool.call ok",
    ]);
  });

  test("allowed once, is asked for again, even later in the same reply; a denial reaches the model", async () => {
    const sessionKey = newSession();
    const message = order("bash", { command: "echo ran >> twice.txt" }).repeat(2);
    const { taskId } = await api.sessions.send.mutate({ sessionKey, message });
    await decide((await pendingIn(sessionKey)).id, "allow-once");
    await api.approvals.decide.mutate({ id: (await pendingIn(sessionKey)).id, decision: "deny", reason: "enough" });
    expect((await finished(gateway.client, taskId)).result).toBe("Denied by admin: enough. The command was not run.");
    expect(await readFile(file("twice.txt"), "utf8")).toBe("ran\n");
  });

  test("always allowed, covers that agent, command, env and workdir, until it is forgotten", async () => {
    await mkdir(file("sub"), { recursive: true });
    const args = { command: "echo $A$B", env: { A: "1", B: "2" } };
    await decide((await ask(args)).id, "allow-always");
    const same = order("exec", { ...args, env: { B: "2", A: "1" }, workdir: "." });
    expect((await turn(gateway.client, newSession(), same)).result).toContain("12");

    const others = [
      { command: "echo $A$B " },
      { env: { ...args.env, BASH_ENV: "x" } },
      { env: {} },
      { workdir: "sub" },
    ];
    for (const change of others) expect((await ask({ ...args, ...change })).status).toBe("pending");
    expect((await ask(args, newSession("other"))).status).toBe("pending");

    const { id } = (await api.approvals.standing.query()).items.find(
      ({ subject }) => subject.command === args.command,
    )!;
    await api.approvals.forget.mutate({ id });
    expect((await ask(args)).status).toBe("pending");
    expect(await trail(gateway, { action: "approval.forget", target: id })).toHaveLength(1);
  });

  test("is asked for again if its folder changed after it was shown", async () => {
    const shown = await ask({ command: "touch moved.txt" });
    await using _ = await reconfigure({ main: { workspace: gateway.workspace("moved") } });
    await decide(shown.id, "allow-once");
    expect((await pendingIn(shown.sessionKey)).subject.workdir).toBe(gateway.workspace("moved"));
    expect([existsSync(file("moved.txt")), existsSync(file("moved.txt", "moved"))]).toEqual([false, false]);
  });

  test("expires into a denial that the model can read", async () => {
    await using _ = await reconfigure({ limits: { approvalSeconds: 1 } });
    const task = await turn(gateway.client, newSession(), order("bash", { command: "touch late.txt" }));
    expect(task.result).toMatch(/^Denied: nobody approved .* expired/);
    const [approval] = (await api.approvals.list.query({ sessionKey: task.sessionKey })).items;
    expect((await refusalOf(decide(approval!.id, "allow-once"))).message).toContain("already expired");
    expect(existsSync(file("late.txt"))).toBe(false);
    const rows = await trail(gateway, { taskId: task.id, action: "approval.decide" });
    expect(rows).toMatchObject([{ actorKind: "system", outcome: "denied", arguments: { decision: "expired" } }]);
  });

  test("cannot be approved once its task is cancelled", async () => {
    const { id, taskId } = await ask({ command: "true" });
    await api.tasks.cancel.mutate({ id: taskId });
    expect((await refusalOf(decide(id, "allow-once"))).message).toContain("already cancelled");
  });
});

describe("who decides", () => {
  test("allowing needs hostExec and the agent; denying needs only the agent", async () => {
    const { id } = await ask({ command: "true" });
    const plain = await issue(gateway);
    const stranger = await issue(gateway, { agents: ["other"], hostExec: true });
    expect((await refusalOf(decide(id, "allow-once", plain.client))).rule).toBe("key.hostExec");
    expect((await refusalOf(decide(id, "deny", stranger.client))).type).toBe("not_found");
    expect(JSON.stringify(await stranger.client.api.approvals.list.query())).not.toContain(id);
    expect((await decide(id, "deny", plain.client)).status).toBe("denied");
  });

  test("a key for some sessions cannot allow a command for all", async () => {
    const { id, sessionKey } = await ask({ command: "true" });
    const { client } = await issue(gateway, { sessions: [sessionKey], hostExec: true });
    expect((await refusalOf(decide(id, "allow-always", client))).rule).toBe("key.sessions");
    expect((await decide(id, "allow-once", client)).status).toBe("allowed");
  });

  test("a viewer sees neither a command's secret nor a digest of it", async () => {
    const { id, subject } = await ask({ command: "true", env: { DB_PASSWORD: "hunter2hunter2" } });
    expect(subject.env).toEqual({ DB_PASSWORD: "hunter2hunter2" });
    await decide(id, "allow-always");
    const { approvals } = (await issue(gateway, { role: "viewer" })).client.api;
    const seen = JSON.stringify([await approvals.list.query(), await approvals.standing.query()]);
    expect(seen).toContain("DB_PASSWORD");
    expect(seen).not.toContain("hunter2");
    expect(seen).not.toContain((await api.approvals.standing.query()).items[0]!.id);
  });
});

describe("a direct call", () => {
  const STRICT = "agent:strict:main";
  const touch = (name: string) => ({ tool: "bash", agentId: "strict", parameters: { command: `touch ${name}` } });

  test('waits only under ask: "always", where nothing is remembered', async () => {
    expect((await invoke(gateway, { ...touch("direct.txt"), agentId: "main" })).status).toBe(200);
    const events: InvokeEvent[] = [];
    api.tools.stream.subscribe(
      { ...touch("direct.txt"), idempotencyKey: "waits" },
      { onData: (event) => events.push(event) },
    );
    const { approvalId } = await until(() => events.find((event) => event.type === "waiting"));
    expect(existsSync(file("direct.txt", "strict"))).toBe(false);
    expect((await refusalOf(decide(approvalId, "allow-always"))).type).toBe("invalid_request");
    await decide(approvalId, "allow-once");
    await until(() => events.at(-1)?.type === "result");
    expect(existsSync(file("direct.txt", "strict"))).toBe(true);
  });

  test.each([
    ["it is denied", "tools.exec.ask"],
    ["its tool was denied meanwhile", "agents.strict.tools.deny"],
  ])("does not run if %s", async (what, rule) => {
    const { id, key } = await issue(gateway, { role: "invoker", tools: ["bash"], hostExec: true, sessions: [STRICT] });
    const answer = invoke(gateway, { ...touch("never.txt"), sessionKey: STRICT }, { key });
    const approval = await pendingIn(STRICT);
    await using _ = what.includes("tool") ? await reconfigure({ strict: { deny: ["bash"] } }) : null;
    await decide(approval.id, what === "it is denied" ? "deny" : "allow-once");
    await finished(gateway.client, approval.taskId);
    expect(await trail(gateway, { keyId: id, action: "tool.call" })).toMatchObject([{ outcome: "denied" }]);
    expect((await answer).error?.rule).toBe(rule);
    expect(existsSync(file("never.txt", "strict"))).toBe(false);
  });
});
