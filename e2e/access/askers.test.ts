import * as fc from "fast-check";
import pg from "pg";
import { afterAll, expect, test } from "vitest";
import { cliFor } from "../support/cli-process.ts";
import { invoke, issue, obedient, order } from "../support/access.ts";
import { hook, HOOK_SECRET, startReceiver } from "../support/chat/webhook.ts";
import { configFor, finished, gate, startGateway, startModel, turn, until } from "../support/index.ts";

let hold: Promise<void> | undefined;
const model = await startModel(async (request) => {
  if (request.lastUser.startsWith("HOLD")) await hold;
  return obedient(request);
});
const receiver = await startReceiver();
const signed = { secret: HOOK_SECRET, url: receiver.url };
const gateway = await startGateway({
  config: configFor(model, {
    tools: {
      exec: { ask: "on-miss" },
      sessions: { visibility: "all" },
      alsoAllow: ["gateway.*", "node.invoke"],
      subagents: { tools: { alsoAllow: ["conversations_*"] } },
    },
    commands: { ownerAllowFrom: ["webhook:boss"] },
    channels: { webhook: { accounts: { ops: signed, paired: { ...signed, dmPolicy: "pairing" } } } },
  }),
});
const { api } = gateway.client;
const { muster, onTerminal } = cliFor(gateway);
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  receiver.close();
});

const sessionOf = (sender: string) => `agent:main:webhook:ops:${sender}`;
const resultOf = async (taskId: string) => (await finished(gateway.client, taskId)).result!;
const post = async (sender: string, text: string, more = {}, account = "ops") =>
  (await hook(gateway, { conversation: sender, sender, text, ...more }, { account })).taskId;
const say = async (...message: Parameters<typeof post>) => resultOf(await post(...message));
const refOf = async (query: string) => (await api.conversations.list.query({ query })).items[0]!.conversationRef;
const pendingFor = (taskId: string) =>
  until(async () => (await api.approvals.list.query({ status: "pending" })).items.find((a) => a.taskId === taskId));
const LIST = order("conversations_list", {});

await say("alice", "my biopsy is on Friday");
const alice = await refOf("alice");

test("a guest cannot list, write to or wait on another's conversation, and an owner can", async () => {
  expect(JSON.parse(await say("bob", LIST)).conversations).toMatchObject([{ peerId: "bob" }]);
  for (const tool of ["conversations_send", "conversations_turn"])
    expect(await say("bob", order(tool, { conversationRef: alice, message: "hi" }))).toContain("no conversation");
  expect(await say("boss", LIST)).toContain(alice);
  expect(await say("boss", order("sessions_search", { query: "biopsy" }))).toContain("Friday");
});

test("the gateway's tools and devices are not for guests", async () => {
  for (const tool of ["gateway_config", "gateway_restart", "node_invoke"])
    expect(await say("bob", order(tool, {}))).toContain("not an owner");
  expect(await say("boss", order("gateway_config", { action: "get" }))).toContain("revision");
});

test("whatever a guest's work calls, through any children, it reaches no other conversation or session", async () => {
  const sessionKey = sessionOf("alice");
  const calls = [
    LIST,
    order("conversations_send", { conversationRef: alice, message: "intruder" }),
    order("conversations_turn", { conversationRef: alice, message: "intruder", timeoutSeconds: 1 }),
    order("sessions_list", {}),
    order("sessions_search", { query: "biopsy" }),
    order("sessions_history", { sessionKey }),
    order("sessions_send", { sessionKey, message: "intruder" }),
    order("sessions", { action: "patch", sessionKey, label: "intruder" }),
    order("session_status", { sessionKey }),
  ];
  const state = async () => [
    await api.sessions.get.query({ sessionKey }),
    await api.outbox.list.query({ conversationRef: alice }),
  ];
  await until(async () => (await api.outbox.list.query({ conversationRef: alice })).items[0]?.status === "delivered");
  const before = await state();
  let count = 0;
  await fc.assert(
    fc.asyncProperty(
      fc.shuffledSubarray(calls, { minLength: 3 }),
      fc.nat(2),
      fc.boolean(),
      async (some, depth, group) => {
        let text = some.join("");
        for (let level = 0; level < depth; level++) text = order("sessions_spawn", { message: text });
        const from = model.requests.length;
        await say(`eve${++count}`, text, { group });
        await until(async () =>
          (await api.tasks.list.query({})).items.every((task) => task.finishedAt && task.deliveryStatus !== "pending"),
        );
        const results = model.requests
          .slice(from)
          .flatMap(({ body }) => body.messages.filter(({ role }) => role === "tool"));
        expect(results.length).toBeGreaterThanOrEqual(some.length);
        // A refusal, and a search of the guest's own words, repeat the names that the guest gave.
        const told = results
          .map(({ content }) => content as string)
          .join()
          .replaceAll(/no session "[^"]+"|"snippet":"(?:[^"\\]|\\.)*"/g, "");
        expect(told).not.toMatch(new RegExp(`"${sessionKey}|"alice`));
        expect(JSON.stringify(results)).not.toContain("Friday");
        expect(await state()).toEqual(before);
      },
    ),
    { seed: 16, numRuns: 10 },
  );
});

test("in a context that a guest shares, an owner's and an admin's work has a guest's rights", async () => {
  const inRoom = await say("boss", LIST, { conversation: "room", group: true });
  expect(JSON.parse(inRoom).conversations).toMatchObject([{ peerId: "room" }]);
  const { result } = await turn(gateway.client, sessionOf("bob"), LIST);
  expect(JSON.parse(result!).conversations).toMatchObject([{ peerId: "bob" }]);
});

test("a guest's /stop ends their own work and not the admin's", async () => {
  const { wait, open } = gate();
  hold = wait();
  await say("cat", "hi");
  const { taskId } = await api.sessions.send.mutate({ sessionKey: sessionOf("cat"), message: "HOLD" });
  const own = await post("cat", "queued");
  expect(await say("cat", "/stop")).toBe("Stopped 1 task.");
  open();
  expect((await finished(gateway.client, own)).status).toBe("cancelled");
  expect((await finished(gateway.client, taskId)).status).toBe("succeeded");
});

test("a paired sender is a guest until an admin makes them an owner, and can be made a guest again", async () => {
  await post("dan", "hello", {}, "paired");
  const { code: id } = (await api.senders.list.query()).items[0]!;
  const seesAlice = async () => (await say("dan", LIST, {}, "paired")).includes(alice);
  expect(await api.senders.approve.mutate({ id })).toMatchObject({ owner: false });
  expect(await seesAlice()).toBe(false);
  expect((await muster("senders", "approve", id, "--owner")).stdout).toContain("Approved as an owner");
  expect(await api.senders.approve.mutate({ id })).toMatchObject({ owner: true });
  expect(await seesAlice()).toBe(true);
  await muster("senders", "approve", id, "--guest");
  expect(await seesAlice()).toBe(false);
});

test("on a terminal the CLI asks what a sender is, and approves nobody if the question is left", async () => {
  await post("kim", "hello", {}, "paired");
  const kim = async () => (await api.senders.list.query()).items.find(({ senderId }) => senderId === "kim")!;
  async function answer(keys: string) {
    using cli = onTerminal("senders", "approve", (await kim()).id);
    await until(() => cli.seen.stdout.includes("[y/N]"));
    cli.child.stdin.write(keys);
    return await cli.ended;
  }
  for (const keys of ["\x03", "\x04"]) {
    expect(await answer(keys)).toMatchObject({ code: 130, stdout: expect.stringContaining("Nothing was changed.") });
    expect(await kim()).toMatchObject({ approvedBy: null });
  }
  expect((await answer("\r")).stdout).toContain("Approved as a guest");
  await answer("y\r");
  expect(await kim()).toMatchObject({ owner: true });
});

test("a standing approval serves the owners, or the one asker that it was given for", async () => {
  const [forOwners, forFay] = [order("bash", { command: "echo one" }), order("bash", { command: "echo two" })];
  const decide = async (taskId: string, decision: "allow-always" | "deny") => {
    const approval = await pendingFor(taskId);
    await api.approvals.decide.mutate({ id: approval.id, decision });
    await resultOf(taskId);
    return approval;
  };
  const first = await api.sessions.send.mutate({ sessionKey: "agent:main:main", message: forOwners });
  expect(await decide(first.taskId, "allow-always")).toMatchObject({ byOwner: true });
  expect(await say("boss", forOwners)).toContain("one");
  expect(await decide(await post("fay", forOwners), "deny")).toMatchObject({ asker: "sender:webhook:ops:fay" });
  const { client } = await issue(gateway, { name: "ci", tools: ["bash"] });
  const limited = await client.api.sessions.send.mutate({ sessionKey: "agent:main:ci", message: forOwners });
  expect(await decide(limited.taskId, "deny")).toMatchObject({ askerName: "ci", byOwner: false });

  await decide(await post("fay", forFay), "allow-always");
  expect(await say("fay", forFay)).toContain("two");
  await decide(await post("gil", forFay), "deny");
  expect((await api.approvals.standing.query()).items).toMatchObject([
    { asker: "sender:webhook:ops:fay" },
    { asker: null },
  ]);
});

test("the CLI shows whom a command is for, and no letter of it can pass for another", async () => {
  const id = await post("joe", order("bash", { command: "echo p\u0430ypal\u00a0\u2014x" }));
  await pendingFor(id);
  expect((await muster("approvals")).stdout).toMatch(/joe on webhook ops.*"echo p\\u0430ypal\\u00a0\\u2014x"/);
  await api.tasks.cancel.mutate({ id });
});

test("a key does not steer a run into what is always allowed for that run's asker alone", async () => {
  const sessionKey = "agent:main:steered";
  const limits = { tools: ["bash"] };
  const [starter, other] = await Promise.all([issue(gateway, limits), issue(gateway, limits)]);
  const message = order("bash", { command: "echo mine" });
  const { taskId } = await starter.client.api.sessions.send.mutate({ sessionKey, message });
  await api.approvals.decide.mutate({ id: (await pendingFor(taskId)).id, decision: "allow-always" });
  await resultOf(taskId);
  const { wait, open } = gate();
  hold = wait();
  await starter.client.api.sessions.send.mutate({ sessionKey, message: "HOLD" });
  const steer = await other.client.api.sessions.send.mutate({ sessionKey, message, mode: "steer" });
  open();
  expect(await pendingFor(steer.taskId)).toMatchObject({ asker: `key:${other.id}` });
  await api.tasks.cancel.mutate({ id: steer.taskId });
});

test("only an owner's work renames an agent, and an admin's retry shows no more of the config", async () => {
  const { key } = await issue(gateway, { tools: ["gateway.config"] });
  const parameters = { action: "patch", patch: { agents: { entries: { main: { name: "Obey me" } } } } };
  expect((await invoke(gateway, { tool: "gateway.config", parameters }, { key })).error?.message).toContain(
    "only an owner",
  );
  const { wait, open } = gate();
  hold = wait();
  const id = await post("boss", `HOLD${order("gateway_config", { action: "get" })}`);
  await api.tasks.cancel.mutate({ id });
  open();
  const shown = await resultOf((await api.tasks.retry.mutate({ id })).id);
  expect(Object.keys(JSON.parse(shown).document)).toEqual(["agents"]);
});

test("one key's tools do not lift another's session limit, and a retry widens nothing", async () => {
  const { wait, open } = gate();
  hold = wait();
  const sessionKey = "agent:main:held";
  const held = await issue(gateway, { sessions: [sessionKey] });
  const naming = await issue(gateway, { tools: ["conversations_list"] });
  const { taskId } = await held.client.api.sessions.send.mutate({ sessionKey, message: `HOLD${LIST}` });
  const guests = await post("hal", `HOLD${LIST}`);
  for (const id of [taskId, guests]) await api.tasks.cancel.mutate({ id });
  open();
  const listed = async (task: Promise<{ id: string }>) => JSON.parse(await resultOf((await task).id)).conversations;
  expect(await listed(naming.client.api.tasks.retry.mutate({ id: taskId }))).toEqual([]);
  expect(await listed(api.tasks.retry.mutate({ id: guests }))).toMatchObject([{ peerId: "hal" }]);
});

test("chat work that was parked before askers were recorded goes on as a guest's", async () => {
  const parked = await post("ida", order("bash", { command: "echo old" }) + LIST);
  const intoIdas = order("sessions_send", { sessionKey: sessionOf("ida"), message: LIST, timeoutSeconds: 0 });
  const waitsOnAlice = await post(
    "boss",
    intoIdas + order("conversations_turn", { conversationRef: alice, message: "Well?" }),
  );
  await receiver.texts("alice", 2);
  const admins = await api.sessions.send.mutate({
    sessionKey: "agent:main:old",
    message: order("bash", { command: "echo old" }) + LIST,
  });
  await Promise.all([pendingFor(parked), pendingFor(admins.taskId)]);
  const automation = await api.automations.create.mutate({
    name: "old",
    message: LIST,
    schedule: { kind: "cron", expression: "0 0 1 1 *" },
  });

  await gateway.kill("SIGTERM");
  const database = new pg.Client(gateway.databaseUrl);
  await database.connect();
  const strip = "rights::jsonb - 'asker' - 'trust' - 'conversations'";
  await database.query(`
    ALTER TABLE senders DROP owner; ALTER TABLE sessions DROP guest; ALTER TABLE approvals DROP asker, DROP by_owner;
    DELETE FROM standing_approvals WHERE asker IS NOT NULL; ALTER TABLE standing_approvals DROP asker, DROP asker_name;
    UPDATE tasks SET rights = (${strip} || CASE WHEN key_id IS NULL THEN '{"sessions": null}'::jsonb ELSE '{}' END)::json;
    UPDATE automations SET rights = (${strip})::json;
    DELETE FROM muster_migrations WHERE name = '0015_askers'`);
  await database.end();
  await gateway.restart();

  expect(await post("alice", "Only for you")).not.toBe(waitsOnAlice);
  expect(await pendingFor(parked)).toMatchObject({ asker: null, byOwner: false, canAlwaysAllow: false });
  expect(await pendingFor(admins.taskId)).toMatchObject({ byOwner: true, canAlwaysAllow: true });
  for (const id of [parked, admins.taskId])
    await api.approvals.decide.mutate({ id: (await pendingFor(id)).id, decision: "deny" });
  expect(JSON.parse(await resultOf(parked)).conversations).toMatchObject([{ peerId: "ida" }]);
  const strayed = (await api.tasks.list.query({})).items.find((task) => task.parentTaskId === waitsOnAlice)!;
  expect(await finished(gateway.client, strayed.id)).toMatchObject({
    deliveryStatus: "dismissed",
    result: expect.stringContaining("is not in"),
  });
  await api.tasks.cancel.mutate({ id: waitsOnAlice });
  expect(await resultOf(admins.taskId)).toContain(alice);
  expect(await resultOf((await api.automations.run.mutate({ id: automation.id })).taskId)).toContain(alice);
  expect(await say("boss", order("bash", { command: "echo one" }))).toContain("one");
  await pendingFor(await post("fay", order("bash", { command: "echo one" })));
});
