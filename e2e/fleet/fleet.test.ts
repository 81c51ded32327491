import { errorOf } from "@muster/client";
import pg from "pg";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { HOOK_SECRET } from "../../crash/traffic.ts";
import { runsCommand, scripts, send } from "../support/run-probes.ts";
import {
  configFor,
  finished,
  gate,
  type Gateway,
  type Model,
  startGateway,
  startModel,
  turn,
  until,
  watch,
} from "../support/index.ts";

const { route, add } = scripts();
let model: Model;
beforeAll(
  async () =>
    void (model = await startModel((request) =>
      request.lastUser.includes("look it up") ? "from the child" : route(request),
    )),
);
afterAll(() => model.stop());

const asked = (name: string) =>
  model.requests.map(({ lastUser }) => lastUser).filter((each) => each.startsWith(`${name} `));
const loadOf = async ({ client }: Gateway, id: string) =>
  (await client.api.system.gateways.query()).agents.find(({ agentId }) => agentId === id)!;
const newKey = async ({ client }: Gateway, role: "operator" | "viewer" | "invoker", more = {}) =>
  (await client.api.keys.create.mutate({ name: role, role, ...more })).key;

function held() {
  const reply = gate();
  return { ...add(async () => (await reply.wait(), "done")), ...reply };
}

async function query({ databaseUrl }: Gateway, statement: string) {
  const database = new pg.Client(databaseUrl);
  await database.connect();
  return (await database.query(statement).finally(() => database.end())).rows;
}

describe("a gateway with one slot", () => {
  let gateway: Gateway;
  beforeAll(async () => {
    const config = configFor(model, {
      agents: { list: [{ id: "main" }, { id: "other" }] },
      limits: { concurrentRuns: 1, queuedRuns: 4, keySubscriptions: 2 },
      channels: { webhook: { secret: HOOK_SECRET } },
    });
    gateway = await startGateway({ config });
  });
  afterAll(() => gateway.stop());

  test("waiting runs have no job, and a busy key's backlog holds up neither another key nor another agent", async () => {
    const { client } = gateway;
    const quiet = gateway.clientFor(await newKey(gateway, "operator"));
    const { name, sessionKey, reached, open } = held();
    const ids = [await send(client, sessionKey, `${name} first`)];
    await reached;
    for (const n of [1, 2, 3, 4]) ids.push(await send(client, `${sessionKey}-${n}`, `${name} busy${n}`));
    ids.push(
      await send(quiet, `${sessionKey}-quiet`, `${name} key`),
      await send(client, "agent:other:a", `${name} agent`),
    );
    await expect.poll(() => loadOf(gateway, "main")).toMatchObject({ running: 1, awaitingSlot: 5, queued: 0 });
    await expect
      .poll(() => query(gateway, "SELECT FROM graphile_worker.jobs WHERE task_identifier = 'run'"))
      .toEqual([]);
    open();
    for (const id of ids) expect(await finished(client, id)).toMatchObject({ status: "succeeded", attempts: 1 });
    const order = asked(name).map((each) => each.split(" ")[1]);
    expect(order.slice(1, 4).toSorted()).toEqual(["agent", "busy1", "key"]);
    expect(order.slice(4)).toEqual(["busy2", "busy3", "busy4"]);
  });

  test("a full queue refuses a key and a channel, but not a repeat, another agent or /stop", async () => {
    const { client } = gateway;
    const { name, sessionKey, reached, open } = held();
    const running = await send(client, sessionKey, name);
    await reached;
    const post = (n: number) =>
      gateway.fetch("/trpc/sessions.send", {
        body: { sessionKey: `${sessionKey}-${n}`, message: name, idempotencyKey: `k${n}` },
      });
    const hook = (n: number) => {
      const [body, now] = [JSON.stringify({ conversation: "c", sender: "s", text: name }), new Date()];
      const headers = {
        "webhook-id": `w${n}`,
        "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
        "webhook-signature": new Webhook(HOOK_SECRET).sign(`w${n}`, now, body),
      };
      return gateway.fetch("/hooks/default", { key: null, body, headers });
    };
    for (const submit of [post, hook]) {
      const ids = [];
      for (const n of [0, 1, 2, 3]) ids.push(/"taskId":"(.+?)"/.exec(await (await submit(n)).text())![1]);
      const refused = await submit(4);
      expect([refused.status, refused.headers.get("retry-after")]).toEqual([429, "1"]);
      expect(await refused.text()).toContain("limits.queuedRuns");
      expect(await (await submit(0)).text()).toContain(ids[0]);
    }
    const elsewhere = await send(client, "agent:other:b", name);
    expect(await client.api.tasks.cancel.mutate({ id: elsewhere })).toMatchObject({ status: "cancelled", attempts: 0 });

    expect(await turn(client, sessionKey, "/stop")).toMatchObject({ status: "succeeded" });
    expect(await finished(client, running)).toMatchObject({ status: "cancelled" });
    open();
    await expect.poll(() => loadOf(gateway, "main")).toMatchObject({ running: 0, awaitingSlot: 0, queued: 0 });
    expect(await (await hook(4)).json()).toMatchObject({ status: "accepted" });
  });

  test("a parked run leaves its slot to its child", async () => {
    const calls = [
      { name: "sessions_spawn", args: { message: "look it up" } },
      { name: "subagents", args: { action: "wait" } },
    ];
    const parent = add(({ lastToolResult }) => lastToolResult ?? { calls });
    expect((await turn(gateway.client, parent.sessionKey, parent.name)).result).toContain("from the child");
  });

  test("a key holds only so many subscriptions open", async () => {
    const client = gateway.clientFor(await newKey(gateway, "operator"));
    const subscribe = () => watch(client, "agent:main:main");
    const first = await subscribe();
    using _second = await subscribe();
    expect(await subscribe().catch(errorOf)).toMatchObject({ type: "rate_limited", rule: "limits.keySubscriptions" });
    using _ofAnotherKey = await watch(gateway.client, "agent:main:main");
    first.stop();
    (await until(() => subscribe().catch(() => null))).stop();
  });

  test("metrics are for a key that may read every agent, and logs name the agent", async () => {
    const key = await newKey(gateway, "viewer");
    const others = [
      null,
      await newKey(gateway, "viewer", { agents: ["main"] }),
      await newKey(gateway, "invoker", { tools: [] }),
    ];
    const statuses = await Promise.all(
      [key, ...others].map(async (each) => (await gateway.fetch("/metrics", { key: each })).status),
    );
    expect(statuses).toEqual([200, 401, 403, 403]);

    await turn(gateway.client, "agent:other:c", add(runsCommand("true")).name);
    const failed = await turn(gateway.client, "agent:other:c", add(() => ({ status: 400 })).name);
    const lines = async () => (await (await gateway.fetch("/metrics", { key })).text()).split("\n");
    await expect
      .poll(lines)
      .toEqual(
        expect.arrayContaining([
          'muster_fleet_gateways{state="ready"} 1',
          'muster_fleet_runs{agent="other",state="running"} 0',
          'muster_run_seconds_count{agent="other",outcome="succeeded"} 1',
          'muster_run_seconds_count{agent="other",outcome="failed"} 1',
          'muster_step_seconds_count{agent="other",kind="model",outcome="ok"} 2',
          'muster_step_seconds_count{agent="other",kind="tool",outcome="ok"} 1',
          "muster_slots 1",
          'muster_fleet_tokens_total{agent="other",model="local/small",type="cache_read"} 0',
        ]),
      );
    const logged = await until(() =>
      gateway
        .output()
        .split("\n")
        .find((line) => line.includes(failed.id)),
    );
    expect(JSON.parse(logged)).toMatchObject({ agentId: "other", taskId: failed.id, outcome: "failed" });
  });
});

test("waiting runs outlive their gateway, move to one with room, and keep to their agent's limit across both", async () => {
  const config = configFor(model, {
    agents: { list: [{ id: "main", maxConcurrent: 3 }] },
    limits: { concurrentRuns: 2 },
  });
  await using first = await startGateway({ config });
  const reply = gate();
  let [now, most] = [0, 0];
  const { name, sessionKey } = add(async () => {
    most = Math.max(most, ++now);
    await reply.wait();
    now--;
    return "done";
  });
  const ids = await Promise.all(
    Array.from({ length: 30 }, (_, n) => send(first.client, `${sessionKey}-${n}`, `${name} ${n}`)),
  );
  await until(async () => now === 2 && (await loadOf(first, "main")).awaitingSlot === 28);
  await first.kill();
  now = 0;
  await first.restart();
  await until(() => now === 2);

  await using second = await startGateway({ config, databaseUrl: first.databaseUrl });
  await until(() => now === 3);
  await expect
    .poll(() => second.client.api.system.gateways.query())
    .toMatchObject({
      gateways: [
        { isSelf: false, slots: 2, runs: 2 },
        { isSelf: true, slots: 2, runs: 1 },
        { state: "dead", runs: 0, takeover: { runs: 2, directCalls: 0, tasks: [{ kind: "chat" }, { kind: "chat" }] } },
      ],
      agents: [{ agentId: "main", maxConcurrent: 3, running: 3, awaitingSlot: 27 }],
    });
  reply.open();
  for (const id of ids) expect(await finished(second.client, id)).toMatchObject({ status: "succeeded" });
  expect(most).toBe(3);

  // Those that left in good order are not kept, and nor is a dead one past its time.
  await second.stop();
  const states = async () => (await first.client.api.system.gateways.query()).gateways.map(({ state }) => state);
  expect(await states()).toEqual(["ready", "dead"]);
  const database = new pg.Client(first.databaseUrl);
  await database.connect();
  await database.query("UPDATE dead_gateways SET found_at = now() - interval '8 days'").finally(() => database.end());
  await first.restart();
  await expect.poll(states).toEqual(["ready"]);
});

test("retention deletes nothing until it is set, and then only what is old and settled", async () => {
  await using gateway = await startGateway({ config: configFor(model) });
  const { client } = gateway;
  const { name } = add(runsCommand("true"));
  for (const each of ["main", "old", "pinned", "undelivered"]) await turn(client, `agent:main:${each}`, name);
  await client.api.sessions.patch.mutate({ sessionKey: "agent:main:pinned", pinned: true });
  await query(
    gateway,
    `UPDATE sessions SET last_active_at = '2020-01-01'; UPDATE tasks SET finished_at = '2020-01-01';
     UPDATE audit_entries SET at = '2020-01-01';
     UPDATE tasks SET delivery_status = 'failed' WHERE session_key = 'agent:main:undelivered'`,
  );
  const left = async () => ({
    sessions: (await client.api.tasks.list.query()).items.map((task) => task.sessionKey.split(":")[2]!).toSorted(),
    calls: (await client.api.audit.list.query({ action: "tool.call" })).items.length,
  });
  await gateway.restart();
  await turn(client, "agent:main:new", name);
  await expect.poll(left).toEqual({ sessions: ["main", "new", "old", "pinned", "undelivered"], calls: 5 });

  await gateway.writeConfig(configFor(model, { limits: { retainSessionDays: 30, retainAuditDays: 30 } }));
  await gateway.restart();
  await expect.poll(left).toEqual({ sessions: ["main", "new", "pinned", "undelivered"], calls: 1 });
});
