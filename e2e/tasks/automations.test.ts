import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "@muster/client";
import type { CreateAutomationInput, Firing, Schedule } from "@muster/protocol";
import { afterAll, describe, expect, test } from "vitest";
import { issue, obedient, order, refusalOf, trail } from "../support/access.ts";
import { configFor, finished, type Gate, gate, soon, startGateway, startModel, until } from "../support/index.ts";

const EVERY_SECOND: Schedule = { kind: "interval", everySeconds: 1 };
const DISTANT: Schedule = { kind: "once", at: "2099-01-01T00:00:00Z" };

const posts: unknown[] = [];
const receiver = createServer((request, response) => {
  void json(request).then((body) => {
    posts.push(body);
    response.end();
  });
});
await once(receiver.listen(0, "127.0.0.1"), "listening");
const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/replies`;

const gates = new Map<string, Gate>();
const model = await startModel(async (request) => {
  await gates.get(/^GATE (\w+)$/m.exec(request.lastUser)?.[1] ?? "")?.wait();
  return request.lastUser === "hang" ? { text: "halfway", hang: true } : obedient(request);
});
const configWith = (...ids: string[]) =>
  configFor(model, {
    agents: { list: [{ id: "main", default: true }, ...ids.map((id) => ({ id }))] },
    channels: { webhook: { accounts: { ops: { secret: "a secret that signs both ways", url } } } },
  });
const gateway = await startGateway({ config: configWith("other", "leaving") });
const { client } = gateway;
const { automations } = client.api;
afterAll(() => Promise.all([gateway.stop(), model.stop(), receiver[Symbol.asyncDispose]()]));

const settings = (given: Partial<CreateAutomationInput> = {}) =>
  ({
    name: "check",
    agentId: "main",
    message: "go",
    schedule: DISTANT,
    ...given,
  }) as CreateAutomationInput & { agentId: string };
const create = (given?: Partial<CreateAutomationInput>, as: Client = client) =>
  as.api.automations.create.mutate(settings(given));
/** Oldest first. */
const history = async (id: string) => (await automations.history.query({ id, limit: 200 })).items.toReversed();
const firing = (id: string, wanted: (each: Firing) => unknown) => until(async () => (await history(id)).find(wanted));
const runNow = async (id: string, as: Client = client) =>
  finished(client, (await as.api.automations.run.mutate({ id })).taskId);
const address = async (agentId: string) =>
  (
    await client.api.conversations.open.mutate({
      agentId,
      channel: "webhook",
      account: "ops",
      kind: "group",
      peerId: "room",
    })
  ).conversationRef;

/** The history accounts for each second since the first was due, once. */
function expectEverySecondOnce(firings: Firing[]) {
  const after = firings.map((each) => new Date(Date.parse(each.lastDueAt) + 1000).toISOString());
  expect(firings.slice(1).map((each) => each.dueAt)).toEqual(after.slice(0, -1));
}

describe.concurrent("on one gateway", () => {
  test("a firing is a task in a fresh session, and its result goes to its address", async () => {
    const { id } = await create({ name: "Digest", schedule: EVERY_SECOND, conversationRef: await address("main") });
    const delivered = await until(async () => {
      const tasks = (await history(id)).map((each) => each.task).filter((task) => task?.deliveryStatus === "delivered");
      return tasks.length >= 2 && tasks;
    });
    await automations.remove.mutate({ id });
    const [first, second] = delivered;
    expect(first).toMatchObject({ kind: "automation", title: "Digest", status: "succeeded", keyId: "admin" });
    expect(first!.sessionKey).not.toBe(second!.sessionKey);
    expect(await client.api.sessions.get.query({ sessionKey: first!.sessionKey })).toMatchObject({
      kind: "automation",
      label: "Digest",
    });
    expect(posts).toContainEqual({ conversation: "room", text: "ok", taskId: first!.id });
    expect(await refusalOf(automations.get.query({ id }))).toMatchObject({ type: "not_found" });
    expect(await client.api.tasks.get.query({ id: first!.id })).toMatchObject({ status: "succeeded" });
  });

  test("a named session keeps its context, and a timeout ends a firing", async () => {
    const sessionKey = "agent:main:standing";
    const { id } = await create({ sessionKey, message: "hang", timeoutSeconds: 1 });
    // On a busy machine, a firing's time can be up before it has begun.
    do expect(await runNow(id)).toMatchObject({ status: "timed_out", sessionKey, deliveryStatus: "not_applicable" });
    while (!model.requests.some(({ lastUser }) => lastUser === "hang"));
    await automations.update.mutate({ id, ...settings({ sessionKey, message: "and again" }) });
    expect(await runNow(id)).toMatchObject({ status: "succeeded", sessionKey });
    expect(model.requests.find((request) => request.lastUser === "and again")?.messages[0]?.text).toBe("hang");
  });

  test("times that fall due during a firing are skipped, in one entry, and the schedule goes on", async () => {
    const slow = gate();
    gates.set("slow", slow);
    const { id } = await create({
      message: "GATE slow",
      schedule: { kind: "cron", expression: "* * * * * *", timeZone: "Asia/Kathmandu" },
    });
    await firing(id, (each) => each.outcome === "skipped" && each.lastDueAt > each.dueAt);
    const [started, ...rest] = (await history(id)).filter((each) => each.outcome !== "missed");
    expect(rest).toContainEqual(expect.objectContaining({ reason: "The previous firing was still at work." }));
    expect(rest.map((each) => each.task)).toEqual(rest.map(() => null));
    expect(await refusalOf(automations.run.mutate({ id }))).toMatchObject({
      type: "conflict",
      taskId: started!.task!.id,
    });
    slow.open();
    await firing(id, (each) => each.task && each.id !== started!.id);
    await automations.pause.mutate({ id });
    const firings = await history(id);
    expectEverySecondOnce(firings);
  });

  test("a firing's child counts as its work", async () => {
    const child = gate();
    gates.set("child", child);
    const { id } = await create({ message: order("sessions_spawn", { message: "Dig deeper.\nGATE child" }) });
    const task = await runNow(id);
    await child.reached;
    expect(await refusalOf(automations.run.mutate({ id }))).toMatchObject({ type: "conflict", taskId: task.id });
    child.open();
    await until(() => automations.run.mutate({ id }).catch(() => false));
    // The run that the child's result woke is the firing's work too.
    const { items } = await client.api.tasks.list.query({ sessionKey: task.sessionKey });
    expect(items.map((each) => each.status)).toEqual(["succeeded", "succeeded"]);
  });

  test("a pause or a new schedule leaves nothing to fire, and each change is audited", async () => {
    const [paused, moved] = [await create({ schedule: EVERY_SECOND }), await create({ schedule: EVERY_SECOND })];
    const { id } = paused;
    expect(await automations.pause.mutate({ id })).toMatchObject({ state: "paused", nextAt: null });
    expect(
      await automations.update.mutate({ id, ...settings({ schedule: { kind: "interval", everySeconds: 2 } }) }),
    ).toMatchObject({ state: "paused" });
    await automations.update.mutate({ id: moved.id, ...settings() });
    const counts = async () => [(await history(id)).length, (await history(moved.id)).length];
    const before = await counts();
    const clock = await create({ schedule: { kind: "interval", everySeconds: 3 } });
    await firing(clock.id, () => true);
    await automations.remove.mutate({ id: clock.id });
    expect(await counts()).toEqual(before);

    const { nextAt } = await automations.resume.mutate({ id });
    expect((await firing(id, (each) => each.dueAt >= nextAt!)).dueAt).toBe(nextAt);
    await automations.remove.mutate({ id });
    expect(await trail(gateway, { target: id })).toMatchObject([
      { action: "automation.save", agentId: "main", arguments: { message: "go", schedule: EVERY_SECOND } },
      { action: "automation.save", arguments: { paused: true } },
      { action: "automation.save", arguments: { schedule: { everySeconds: 2 } } },
      { action: "automation.save", arguments: { paused: false } },
      { action: "automation.remove" },
    ]);
  });

  test("an edit or a run by hand keeps the next time", async () => {
    const schedule: Schedule = { kind: "interval", everySeconds: 3600 };
    const { id, nextAt } = await create({ schedule });
    const task = await runNow(id);
    const edited = await automations.update.mutate({ id, ...settings({ name: "renamed", schedule }) });
    expect(edited).toMatchObject({ name: "renamed", nextAt, lastFiring: { manual: true, task: { id: task.id } } });
    expect(await trail(gateway, { target: id, action: "automation.run" })).toMatchObject([{ taskId: task.id }]);
  });

  test("it carries the rights of the key that saved it, narrowed by those of whoever runs it", async () => {
    const [saver, other] = [
      await issue(gateway, { tools: ["read", "glob"] }),
      await issue(gateway, { tools: ["read", "write"] }),
    ];
    const offered = () => model.requests.findLast((request) => request.lastUser === "rights")?.tools.toSorted();
    const { id } = await create({ message: "rights" }, saver.client);
    await runNow(id);
    expect(offered()).toEqual(["glob", "read"]);
    expect(await runNow(id, other.client)).toMatchObject({ keyId: other.id });
    expect(offered()).toEqual(["read"]);

    await other.client.api.automations.pause.mutate({ id });
    expect(await refusalOf(other.client.api.automations.resume.mutate({ id }))).toMatchObject({
      rule: "automation.key",
    });
    await other.client.api.automations.update.mutate({
      id,
      ...settings({ message: "rights", schedule: EVERY_SECOND }),
    });
    await other.client.api.automations.resume.mutate({ id });
    const { task } = await firing(id, (each) => !each.manual && each.task?.status === "succeeded");
    await automations.pause.mutate({ id });
    expect(task?.keyId).toBe(other.id);
    expect(offered()).toEqual(["read", "write"]);
  });

  test.each(["was revoked", "has expired"])("it stops when its key %s, until another saves it", async (lapse) => {
    const saveWithKey = async (expiresAt?: string) => {
      const owner = await issue(gateway, { name: "nightly", expiresAt });
      return create({ schedule: EVERY_SECOND }, owner.client);
    };
    const { id, keyId } = await (lapse === "has expired" ? soon(saveWithKey) : saveWithKey());
    if (lapse === "was revoked") await client.api.keys.revoke.mutate({ id: keyId });
    const { reason } = await firing(id, (each) => each.outcome === "stopped");
    expect(reason).toContain(`"nightly", which saved it, ${lapse}`);
    expect(await automations.get.query({ id })).toMatchObject({
      state: "stopped",
      stoppedReason: reason,
      nextAt: null,
    });
    expect(await refusalOf(automations.run.mutate({ id }))).toMatchObject({ type: "conflict", message: reason });
    expect(await refusalOf(automations.resume.mutate({ id }))).toMatchObject({ type: "conflict", message: reason });
    await automations.update.mutate({ id, ...settings({ schedule: EVERY_SECOND }) });
    await firing(id, (each) => each.task?.keyId === "admin");
    await automations.remove.mutate({ id });
  });

  test("it stops when its agent goes, and waits to be resumed if one of that name comes back", async () => {
    const { id } = await create({ agentId: "leaving", schedule: EVERY_SECOND });
    await gateway.writeConfig(configWith("other"));
    const { reason } = await firing(id, (each) => each.outcome === "stopped");
    expect(reason).toBe('Its agent "leaving" is no longer in the config.');
    await gateway.writeConfig(configWith("other", "leaving"));
    await until(async () => (await client.api.agents.list.query()).items.length === 3);
    expect(await automations.get.query({ id })).toMatchObject({ state: "stopped", stoppedReason: reason });
    expect(await automations.resume.mutate({ id })).toMatchObject({ state: "active", stoppedReason: null });
    await automations.remove.mutate({ id });
  });

  test("a key sees only its own agents' and sessions' automations, and a viewer sees them redacted", async () => {
    const secret = `ghp_${"a1B2c3".repeat(6)}`;
    const { id } = await create({ name: secret, message: `use ${secret}` });
    await runNow(id);
    const own = await create({ agentId: "other", sessionKey: "agent:other:own" });
    for (const limits of [{ agents: ["other"] }, { sessions: ["agent:other:own"] }]) {
      const theirs = (await issue(gateway, limits)).client.api.automations;
      expect((await theirs.list.query()).items.map((each) => each.id)).toEqual([own.id]);
      const takeOver = { id, ...settings({ agentId: "other", sessionKey: "agent:other:own" }) };
      const calls = [
        theirs.get.query,
        theirs.history.query,
        theirs.run.mutate,
        theirs.pause.mutate,
        theirs.resume.mutate,
        theirs.remove.mutate,
        () => theirs.update.mutate(takeOver),
      ];
      for (const call of calls) {
        expect(await refusalOf(call({ id }))).toEqual({
          type: "not_found",
          message: `There is no automation "${id}".`,
        });
      }
      expect(await refusalOf(theirs.create.mutate(settings()))).toMatchObject({
        rule: `key.${Object.keys(limits)[0]}`,
      });
    }
    const viewer = (await issue(gateway, { role: "viewer" })).client.api.automations;
    const seen = JSON.stringify([
      await viewer.get.query({ id }),
      await viewer.list.query(),
      await trail(gateway, { target: id }),
    ]);
    expect(seen).toContain('"message":"use ');
    expect(seen).not.toContain(secret);
    expect((await automations.get.query({ id })).message).toBe(`use ${secret}`);
  });

  test("bad settings are refused with their cause, and change nothing", async () => {
    const saved = await create();
    const incognito = await client.api.sessions.create.mutate({ agentId: "main", incognito: true });
    const cases: [object, RegExp][] = [
      [{ schedule: { kind: "cron", expression: "0 25 * * *" } }, /schedule\.expression: .*hour/],
      [{ schedule: { kind: "cron", expression: "0 9 * * *", timezone: "Asia/Tokyo" } }, /"timezone"/],
      [{ schedule: { kind: "once", at: "2020-01-01T00:00:00Z" } }, /has passed/],
      [{ schedule: { kind: "interval", everySeconds: 0 } }, /everySeconds/],
      [{ conversationRef: await address("other") }, /belongs to agent "other"/],
      [{ conversationRef: "agent:main:main" }, /not an address/],
      [{ sessionKey: "agent:other:main" }, /belongs to agent "other"/],
      [incognito, /incognito/],
    ];
    for (const [given, cause] of cases) {
      expect((await refusalOf(create(given))).message).toMatch(cause);
      expect((await refusalOf(automations.update.mutate({ id: saved.id, ...settings(given) }))).message).toMatch(cause);
    }
    expect(await automations.get.query({ id: saved.id })).toEqual(saved);
  });
});

test("with two gateways, each time fires once, and so do many runs by hand at once", async () => {
  await using second = await startGateway({ config: configWith("other", "leaving"), databaseUrl: gateway.databaseUrl });
  const either = (index: number) => (index % 2 ? client : second.client);
  const made = await Promise.all(
    [0, 1, 2, 3].map((index) => create({ name: `fleet ${index}`, schedule: EVERY_SECOND }, either(index))),
  );
  for (const { id, name } of made) {
    await until(async () => (await history(id)).length >= 3);
    await automations.pause.mutate({ id });
    const firings = await history(id);
    expectEverySecondOnce(firings);
    const { items } = await client.api.tasks.list.query({ kind: "automation", limit: 200 });
    expect(
      items
        .filter((task) => task.title === name)
        .map((task) => task.id)
        .toReversed(),
    ).toEqual(firings.flatMap((each) => each.task?.id ?? []));
  }

  const held = gate();
  gates.set("held", held);
  const { id } = await create({ message: "GATE held" });
  const runs = await Promise.allSettled([0, 1, 2, 3].map((index) => either(index).api.automations.run.mutate({ id })));
  held.open();
  expect(runs.filter((run) => run.status === "fulfilled")).toHaveLength(1);
});

test("after downtime it fires for the latest time, and the history shows the rest as missed", async () => {
  const repeating = await create({ schedule: EVERY_SECOND });
  const oneOff = await soon((at) => create({ schedule: { kind: "once", at } }));
  await gateway.kill("SIGTERM");
  const stoppedAt = Date.now();
  await sleep(3000);
  await gateway.restart();

  const missed = await firing(
    repeating.id,
    (each) => each.outcome === "missed" && Date.parse(each.lastDueAt) > stoppedAt,
  );
  await automations.pause.mutate({ id: repeating.id });
  expect(missed.lastDueAt > missed.dueAt).toBe(true);
  const firings = await history(repeating.id);
  expectEverySecondOnce(firings);
  expect(firings.at(-1)?.outcome).not.toBe("missed");

  await firing(oneOff.id, (each) => each.task?.status === "succeeded");
  expect(await history(oneOff.id)).toMatchObject([{ outcome: "started", manual: false }]);
  expect(await automations.get.query({ id: oneOff.id })).toMatchObject({ state: "finished", nextAt: null });
});
