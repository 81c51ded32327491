import { TaskError } from "@muster/client";
import * as fc from "fast-check";
import { afterAll, expect, expectTypeOf, test } from "vitest";
import { z } from "zod";
import { issue, order, refusalOf, trail } from "../support/access.ts";
import { configFor, finished, gate, startGateway, startModel, until } from "../support/index.ts";

/** Makes the calls that the message orders, and then lists every result. */
const model = await startModel(({ messages, lastUser }) => {
  const results = messages.filter(({ role }) => role === "tool").map(({ text }) => text.trim());
  const calls = Array.from(lastUser.matchAll(/^CALL (.*)$/gm), ([, call = ""]) => JSON.parse(call));
  return results.length > 0 || calls.length === 0 ? results.join("|") || "nothing" : { calls };
});
const deploy = { description: "Deploys", command: ["true"] };
const agents = {
  list: [
    { id: "main", default: true, subagents: { allowAgents: ["deployer"] } },
    { id: "narrow", tools: { allow: ["read"], deny: ["send_*"] } },
    { id: "deployer", tools: { custom: { deploy } } },
  ],
};
const config = configFor(model, { agents });
const gateway = await startGateway({ config });
afterAll(() => Promise.all([gateway.stop(), model.stop()]));
const { client } = gateway;
const { tasks } = client.api;

const numbered = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };
const lookUp = (n: unknown) => order("lookUp", { n });
const open = async (id: string) => (await tasks.calls.query({ id, timeoutSeconds: 30 })).calls;
async function begin(message: string, more = {}) {
  const { taskId } = await tasks.start.mutate({ message, tools: [{ name: "lookUp", parameters: numbered }], ...more });
  return taskId;
}

test("typed functions run side by side, in order with the agent's own tools, and each is audited", async () => {
  const second = Promise.withResolvers<void>();
  const done = await client.run({
    message: lookUp(1) + lookUp(2) + order("read", { path: "absent" }) + order("fail", {}) + lookUp("many"),
    tools: {
      lookUp: {
        description: "Looks a number up",
        parameters: z.object({ n: z.int() }),
        async execute(args) {
          expectTypeOf(args).toEqualTypeOf<{ n: number }>();
          if (args.n === 1) await second.promise;
          second.resolve();
          return { twice: args.n * 2 };
        },
      },
      fail: { description: "Fails", execute: () => Promise.reject(new Error("out of stock")) },
    },
  });
  expect(done.result!.split("|")).toEqual([
    '{"twice":2}',
    '{"twice":4}',
    expect.stringContaining("absent"),
    "out of stock",
    expect.stringContaining("integer"),
  ]);
  const audited = await trail(gateway, { taskId: done.id, action: "tool.call" });
  expect(audited.map(({ target, outcome }) => `${target} ${outcome}`)).toEqual([
    "lookup ok",
    "lookup ok",
    "read error",
    "fail error",
    "lookup error",
  ]);
});

test("however results come and are repeated, each is used once and in its place", async () => {
  const order4 = fc.shuffledSubarray([0, 0, 1, 1, 2, 2, 3, 3], { minLength: 8 });
  const holds = fc.asyncProperty(order4, fc.boolean(), async (sequence, atOnce) => {
    const id = await begin([0, 1, 2, 3].map(lookUp).join(""));
    const calls = await open(id);
    const used: boolean[] = [];
    const answer = async (n: number, at: number) =>
      void (used[at] = (await tasks.answer.mutate({ id, callId: calls[n]!.id, result: `${n}.${at}` })).used);
    if (atOnce) await Promise.all(sequence.map(answer));
    else for (const [at, n] of sequence.entries()) await answer(n, at);
    const taken = sequence.flatMap((n, at) => (used[at] ? `${n}.${at}` : []));
    expect(taken).toHaveLength(4);
    expect((await finished(client, id)).result).toBe(taken.toSorted().join("|"));
  });
  await fc.assert(holds, { numRuns: 8, seed: 20 });
});

test("the output, given in the same reply as a call, is not handed out with it", async () => {
  const message = order("ping", {}) + order("structured_output", { ok: true });
  const tools = { ping: { description: "Pings", execute: () => "pong" } };
  const { output } = await client.run({ message, tools, output: z.object({ ok: z.boolean() }) });
  expect(output.ok).toBe(true);
});

test("only the key that started the task has its calls, over REST too", async () => {
  const [runner, other] = await Promise.all([1, 2].map(() => issue(gateway, { role: "runner", agents: ["main"] })));
  const { key } = runner!;
  const body = { message: lookUp(7), tools: [{ name: "lookUp", parameters: numbered }] };
  const { taskId: id } = (await (await gateway.fetch("/v1/tasks", { key, body })).json()) as { taskId: string };
  const listed = await (await gateway.fetch(`/v1/tasks/${id}/calls?timeoutSeconds=30`, { key })).json();
  expect(listed).toEqual({ calls: [{ id: expect.any(String), name: "lookUp", arguments: { n: 7 } }], ended: false });
  expect(await tasks.get.query({ id })).toMatchObject({ status: "running", waitingOn: "caller" });

  const callId = (listed as { calls: [{ id: string }] }).calls[0].id;
  for (const [who, type] of [
    [client, "forbidden"],
    [other!.client, "not_found"],
  ] as const) {
    expect(await refusalOf(who.api.tasks.calls.query({ id }))).toMatchObject({ type });
    expect(await refusalOf(who.api.tasks.answer.mutate({ id, callId, result: "forged" }))).toMatchObject({ type });
  }
  expect((await gateway.fetch(`/v1/tasks/${id}/calls/call_1`, { key, body: { result: 1 } })).status).toBe(404);
  const answered = await gateway.fetch(`/v1/tasks/${id}/calls/${callId}`, {
    key,
    body: { result: "x".repeat(900_000) },
  });
  expect(await answered.json()).toEqual({ used: true });
  expect((await finished(client, id)).result!.length).toBeLessThan(60_000);
});

test.each(["bash", "Exec", "node_invoke", "deploy", "structured_output"])("%s is not free", async (name) => {
  const refused = await refusalOf(tasks.start.mutate({ agentId: "deployer", message: "hi", tools: [{ name }] }));
  expect(refused).toMatchObject({ type: "invalid_request", message: expect.stringContaining(`"${name}"`) });
});

test("an allow list does not hide the caller's tools, and a deny rule does", async () => {
  const tools = [{ name: "Send_Mail" }, { name: "lookUp" }];
  const task = await finished(client, await begin(order("Send_Mail", {}), { agentId: "narrow", tools }));
  expect(task).toMatchObject({
    result: expect.stringContaining("denied"),
    notices: [expect.stringContaining("Send_Mail")],
  });
  expect(model.requests.at(-1)!.tools).toEqual(["read", "lookUp"]);
});

test("a child gets neither the tool nor its own agent's tool of that name", async () => {
  const message = order("sessions_spawn", { task: "child work", agentId: "deployer" });
  await finished(client, await begin(message, { tools: [{ name: "deploy" }] }));
  expect(model.requests.find(({ lastUser }) => lastUser === message)!.tools).toContain("deploy");
  const child = model.requests.find(({ system }) => system.includes("delegated"))!;
  expect(child.tools).toContain("read");
  expect(child.tools).not.toContain("deploy");
});

test("a cancel and a deadline end the wait, abort the function, and leave a late result unused", async () => {
  const running = Promise.withResolvers<{ taskId: string; callId: string; signal: AbortSignal }>();
  const slow = {
    description: "Never ends",
    execute: (_: unknown, call: never) => new Promise(() => running.resolve(call)),
  };
  const outcome = client.run({ message: order("slow", {}), tools: { slow } }).catch((error: unknown) => error);
  const { taskId: id, callId, signal } = await running.promise;
  const { sessionKey } = await tasks.cancel.mutate({ id });
  expect(await outcome).toBeInstanceOf(TaskError);
  expect(signal.aborted).toBe(true);
  expect(await tasks.answer.mutate({ id, callId, result: "late" })).toEqual({ used: false });
  expect(JSON.stringify(await client.api.sessions.history.query({ sessionKey }))).toContain("outcome unknown");
  expect((await refusalOf(tasks.retry.mutate({ id }))).message).toContain("caller's process");

  expect(await finished(client, await begin(lookUp(1), { timeoutSeconds: 1 }))).toMatchObject({ status: "timed_out" });
});

test("both sides restart with one of two results in, and only the other call is made again", async () => {
  const ran: number[] = [];
  const held = gate();
  const toolsThat = (wait: () => Promise<void>) => ({
    lookUp: {
      description: "Looks a number up",
      parameters: z.object({ n: z.int() }),
      execute: async ({ n }: { n: number }) => (ran.push(n), n === 1 && (await wait()), `got ${n}`),
    },
  });
  const request = { message: lookUp(1) + lookUp(2), idempotencyKey: "restarted" };
  const dying = gateway.clientFor(gateway.adminKey);
  const { taskId: id, result } = await dying.start({ ...request, tools: toolsThat(held.wait) });
  const first = result().catch(() => "stopped");
  await held.reached;
  await until(async () => (await open(id)).length === 1);
  await dying.close();
  expect(await first).toBe("stopped");
  await gateway.kill();
  await gateway.restart();

  await expect(client.resume(id, { tools: {} })).rejects.toThrow(/"lookUp", which is not among them/);
  const tools = toolsThat(async () => {});
  expect(await client.run({ ...request, tools })).toMatchObject({ id, result: "got 1|got 2", attempts: 1 });
  expect(await client.resume(id, { tools })).toMatchObject({ result: "got 1|got 2" });
  expect(ran).toEqual([1, 2, 1]);
});

test("with no deadline, a caller that has gone does not leave its task waiting for ever", async () => {
  await gateway.applyConfig({ ...config, limits: { callerSeconds: 1 } });
  const task = await finished(client, await begin(lookUp(1)));
  expect(task).toMatchObject({ status: "timed_out", error: expect.stringContaining("limits.callerSeconds") });
});
