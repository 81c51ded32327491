// Prefixes, expiry, `tools.ask`, and what the ledger says of an approval that did not come.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { invoke, issue, obedient, order, refusalOf, trail } from "../support/access.ts";
import { configFor, finished, startGateway, startModel, turn, until } from "../support/index.ts";

const model = await startModel(obedient);
const custom = {
  deploy: {
    description: "Deploy",
    parameters: { type: "object", properties: { to: { type: "string" } }, required: ["to"] },
    command: ["touch", "{to}"],
  },
};
const configWith = (limits = {}) =>
  configFor(model, {
    tools: { exec: { ask: "on-miss" }, custom },
    agents: {
      list: [
        { id: "main", default: true, tools: { ask: ["dep*", "glob"] }, subagents: { allowAgents: ["free"] } },
        { id: "free" },
      ],
    },
    limits,
  });
const gateway = await startGateway({ config: configWith() });
const { api } = gateway.client;
afterAll(() => Promise.all([gateway.stop(), model.stop()]));

let sessions = 0;
const newSession = (agent = "main") => `agent:${agent}:s${++sessions}`;
const made = (name: string, agent = "main") => existsSync(join(gateway.workspace(agent), name));
const pending = () => until(async () => (await api.approvals.list.query({ status: "pending" })).items[0]);
const deny = (id: string) => api.approvals.decide.mutate({ id, decision: "deny" });

async function ask(tool: string, args: object, { client } = gateway, agent = "main") {
  await client.api.sessions.send.mutate({ sessionKey: newSession(agent), message: order(tool, args) });
  return pending();
}

describe("a prefix", () => {
  test("covers later commands that start with it, for that agent's owners, and nothing that rides along", async () => {
    const { id, taskId } = await ask("bash", { command: "echo hello one" });
    for (const prefix of ["echo bye *", "echo hello", "*"]) {
      const refusal = await refusalOf(api.approvals.decide.mutate({ id, decision: "allow-always", prefix }));
      expect(refusal.message).toMatch(/^prefix: /);
    }
    await api.approvals.decide.mutate({ id, decision: "allow-always", prefix: "echo hello *" });
    await finished(gateway.client, taskId);
    const again = await turn(gateway.client, newSession(), order("bash", { command: "echo 'hello' two" }));
    expect(again.result).toBe("hello two");

    await deny((await ask("bash", { command: "echo hello > rode" })).id);
    await deny((await ask("bash", { command: "echo hello x", env: { BASH_ENV: "x" } })).id);
    await deny((await ask("bash", { command: "echo hello x" }, gateway, "free")).id);
    const limited = await issue(gateway, { tools: ["bash"] });
    await deny((await ask("bash", { command: "echo hello x" }, limited)).id);
    expect(made("rode")).toBe(false);
  });

  test("can be given ahead of time, and ends when it expires", async () => {
    const { id } = await api.approvals.allow.mutate({ prefix: "printf *", expiresInSeconds: 600 });
    expect((await turn(gateway.client, newSession(), order("bash", { command: "printf ok" }))).result).toBe("ok");
    expect(await trail(gateway, { action: "approval.allow" })).toMatchObject([{ target: id }]);
    await api.approvals.allow.mutate({ prefix: "printf *", expiresInSeconds: 1 });
    await until(async () => (await api.approvals.standing.query()).items.every((each) => each.id !== id));
    await deny((await ask("bash", { command: "printf ok" })).id);
  });
});

describe("tools.ask", () => {
  test("holds a call and shows its arguments, and an operator who has the tool can allow it", async () => {
    const { id, taskId, subject } = await ask("deploy", { to: "staging" });
    expect(subject.tool).toBe("deploy");
    expect(JSON.parse(subject.command)).toEqual({ to: "staging" });
    expect(made("staging")).toBe(false);
    const lacking = await issue(gateway, { tools: ["read"] });
    const refusal = await refusalOf(lacking.client.api.approvals.decide.mutate({ id, decision: "allow-once" }));
    expect(refusal.rule).toBe("key.tools");
    await (await issue(gateway)).client.api.approvals.decide.mutate({ id, decision: "allow-once" });
    expect(await finished(gateway.client, taskId)).not.toHaveProperty("unapproved");
    expect(made("staging")).toBe(true);
  });

  test("holds a direct call too, even a read-only one", async () => {
    const answer = invoke(gateway, { tool: "glob", parameters: { pattern: "*" } });
    await deny((await pending()).id);
    expect(await answer).toMatchObject({ status: 403, error: { rule: "tools.ask" } });
  });

  test("goes with the work to another agent, and the denial shows on the task that the asker reads", async () => {
    await turn(gateway.client, newSession("free"), order("deploy", { to: "own" }));
    expect(made("own", "free")).toBe(true);
    const approval = await ask("sessions_spawn", { agentId: "free", task: order("deploy", { to: "prod" }) });
    expect(approval).toMatchObject({ agentId: "free", tool: "deploy" });
    await deny(approval.id);
    const child = await finished(gateway.client, approval.taskId);
    expect(child.unapproved).toBe("denied");
    expect((await api.tasks.get.query({ id: child.parentTaskId! })).unapproved).toBe("denied");
    expect(made("prod", "free")).toBe(false);
  });
});

test("a task whose approval expired says so, although its model answered", async () => {
  await gateway.writeConfig(configWith({ approvalSeconds: 1 }));
  await gateway.restart();
  const task = await turn(gateway.client, newSession(), order("deploy", { to: "night" }));
  expect(task).toMatchObject({
    status: "succeeded",
    unapproved: "expired",
    notices: ["A call was not made, since nobody approved it in time."],
  });
  const { items } = await api.tasks.list.query({ only: "unapproved", limit: 200 });
  expect(items[0].id).toBe(task.id);
  expect(items.filter(({ unapproved }) => !unapproved)).toEqual([]);
});
