import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import {
  durable,
  outcomes,
  runsCommand,
  sawEnd,
  scripts,
  send,
  storedEvents,
  transcript,
  written,
} from "../support/run-probes.ts";
import { isRunning, postgresPid } from "../support/start-process.ts";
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

beforeAll(async () => void (model = await startModel(route)));
afterAll(() => model.stop());

const start = (options = {}) => startGateway({ config: configFor(model), ...options });
const requestsOf = (name: string) => model.requests.filter(({ lastUser }) => lastUser.split(" ")[0] === name);
const hangsOnce = () => {
  const made = add(() => (requestsOf(made.name).length === 1 ? { text: "a false start", hang: true } : "done"));
  return made;
};

/** Waits until a gateway has gone on beating for longer than a lease. */
async function outlastLease(database: pg.Client) {
  const { rows } = await database.query("SELECT now() + interval '8 seconds' AS later");
  const beats = () => database.query("SELECT FROM gateways WHERE heartbeat_at > $1", [rows[0].later]);
  await until(async () => (await beats()).rowCount, 30_000);
}

// Most of their time is spent waiting for leases, so they share it.
describe.concurrent("recovery", { timeout: 180_000 }, () => {
  test("after kill -9, queued messages run once and in order, and no call runs again", async () => {
    await using gateway = await start();
    const { client } = gateway;
    const queue = hangsOnce();
    const messages = Array.from({ length: 11 }, (_, index) => `${queue.name} ${index}`);
    const ids = [];
    for (const message of messages) ids.push(await send(client, queue.sessionKey, message));
    const command = add(runsCommand("echo $$ >> run.log; sleep 600"));
    const commandId = await send(client, command.sessionKey, command.name);
    const call = { tool: "bash", parameters: { command: "echo $$ >> call.log; sleep 600" }, idempotencyKey: "k" };
    const cutOff = gateway.fetch("/v1/tools/invoke", { body: call }).catch(() => "cut off");
    const logs = () => Promise.all([written(gateway, "run.log"), written(gateway, "call.log")]);
    const before = await logs();
    await until(() => requestsOf(queue.name).length === 1);

    await gateway.kill();
    expect(await cutOff).toBe("cut off");
    await until(() => !before.map(Number).some(isRunning));
    await gateway.restart();

    const tasks = await Promise.all(ids.map((id) => finished(client, id)));
    expect(tasks.map(({ status, attempts }) => [status, attempts])).toEqual(
      ids.map((_, index) => ["succeeded", index === 0 ? 2 : 1]),
    );
    expect(await transcript(client, queue.sessionKey)).toEqual(
      messages.flatMap((message) => [`user: ${message}`, "assistant: done"]),
    );
    expect(await finished(client, commandId)).toMatchObject({
      status: "succeeded",
      result: expect.stringContaining("saw: Interrupted, outcome unknown"),
    });
    expect(await outcomes(client, commandId)).toEqual(["interrupted", "succeeded"]);

    const repeat = await gateway.fetch("/v1/tools/invoke", { body: call });
    const { error } = await repeat.json();
    expect([repeat.status, error.message]).toEqual([409, expect.stringContaining("outcome unknown")]);
    expect(await finished(client, error.taskId)).toMatchObject({ kind: "tool", status: "lost" });
    expect(await logs()).toEqual(before);
  });

  test("a task is lost after three deaths, of which a hand-back is not one", async () => {
    await using gateway = await start();
    const { client } = gateway;
    const { name, sessionKey } = add(({ lastUser }) => (lastUser === name ? { hang: true } : "done"));
    const id = await send(client, sessionKey, name);
    const next = await send(client, sessionKey, `${name} next`);
    const lastWords = gate();
    const brief = add(async () => (await lastWords.wait(), "in time"));
    const briefReply = gateway.fetch("/v1/chat/completions", {
      body: { messages: [{ role: "user", content: brief.name }] },
    });
    await Promise.all([lastWords.reached, until(() => requestsOf(name).length === 1)]);

    process.kill(gateway.pid, "SIGTERM");
    await until(() => gateway.output().includes("Stopping."));
    lastWords.open();
    expect((await (await briefReply).json()).choices[0].message.content).toBe("in time");
    // Asked again, it does not wait for the run that hangs. Signals that are close together count as one.
    await sleep(400);
    expect(await gateway.kill("SIGTERM")).toBe(0);

    for (const attempt of [2, 3, 4]) {
      await gateway.restart();
      await until(() => requestsOf(name).length === attempt, 30_000);
      await gateway.kill();
    }
    await gateway.restart();
    expect(await finished(client, id)).toMatchObject({ status: "lost", error: expect.stringContaining("3 attempts") });
    expect(await outcomes(client, id)).toEqual(["released", "interrupted", "interrupted", "interrupted"]);
    expect(await finished(client, next)).toMatchObject({ status: "succeeded" });
  });

  test("a gateway that joins leaves live work alone, and streams and cancels reach across", async () => {
    await using owner = await start();
    const waitFor = (file: string) => `until [ -e ${file} ]; do sleep 0.1; done`;
    const silent = add(runsCommand(`echo > began; ${waitFor("go")}; echo quiet; ${waitFor("end")}`));
    const talking = add(() => ({ text: "said before you came", hang: true }));
    const running = add(runsCommand("echo $$ > pid; sleep 600"));
    const [silentId, talkingId, runningId] = await Promise.all(
      [silent, talking, running].map(({ name, sessionKey }) => send(owner.client, sessionKey, name)),
    );
    const pid = Number(await written(owner, "pid"));
    await written(owner, "began");
    using near = await watch(owner.client, talking.sessionKey);
    await until(() => near.live?.text === "said before you came");

    await using other = await start({ databaseUrl: owner.databaseUrl });
    using far = await watch(other.client, talking.sessionKey);
    await until(() => far.live?.text === "said before you came");
    const cancel = (id: string) => other.client.api.tasks.cancel.mutate({ id });
    expect(await cancel(talkingId!)).toMatchObject({ result: "said before you came", partial: true });
    await cancel(runningId!);
    await Promise.all([sawEnd(near, talkingId!), until(() => requestsOf(talking.name)[0]!.abandoned)]);
    await until(() => !isRunning(pid));

    await withDatabase(owner, outlastLease);
    expect(await outcomes(other.client, silentId!)).toEqual([null]);
    using watcher = await watch(other.client, silent.sessionKey);
    writeFileSync(join(owner.workspace("main"), "go"), "");
    await until(() => watcher.live?.output === "quiet\n");
    writeFileSync(join(owner.workspace("main"), "end"), "");
    await sawEnd(watcher, silentId!);
    expect(await finished(other.client, silentId!)).toMatchObject({ result: "saw: quiet", attempts: 1 });
  });

  test("a gateway that wakes after its work was taken over writes nothing, stops, and serves again", async () => {
    await using sleeper = await start();
    const late = gate();
    const writing = add(async () => (requestsOf(writing.name).length === 1 ? (await late.wait(), "stale") : "fresh"));
    const running = add(runsCommand("echo $$ > pid; sleep 600"));
    const ids = await Promise.all([writing, running].map((each) => send(sleeper.client, each.sessionKey, each.name)));
    const pid = Number(await written(sleeper, "pid"));
    await late.reached;
    using watcher = await watch(sleeper.client, writing.sessionKey);

    await sleeper.kill("SIGSTOP");
    late.open();
    await using heir = await start({ databaseUrl: sleeper.databaseUrl });
    for (const id of ids) expect(await finished(heir.client, id, 60)).toMatchObject({ status: "succeeded" });
    const snapshot = () => Promise.all([writing, running].map((each) => storedEvents(heir, each.sessionKey)));
    const before = await snapshot();

    await sleeper.kill("SIGCONT");
    await until(() => !isRunning(pid));
    await sawEnd(watcher, ids[0]!);
    expect(await snapshot()).toEqual(before);
    expect(durable(watcher)).toEqual(before[0]);
    expect(await transcript(heir.client, writing.sessionKey)).toEqual([`user: ${writing.name}`, "assistant: fresh"]);
    expect(await outcomes(heir.client, ids[0]!)).toEqual(["interrupted", "succeeded"]);
    await until(() => watcher.live === null);
    await heir.stop();
    expect(await turn(sleeper.client, writing.sessionKey, writing.name)).toMatchObject({ status: "succeeded" });
  });

  test("a run outlives a spell in which every pooled connection is busy", async () => {
    await using gateway = await start();
    const { client } = gateway;
    const reply = gate();
    const slow = add(async () => (await reply.wait(), "done"));
    const id = await send(client, slow.sessionKey, slow.name);
    await reply.reached;
    const patch = () => client.api.sessions.patch.mutate({ sessionKey: "agent:main:main", pinned: true });
    await withDatabase(gateway, async (database) => {
      await database.query("BEGIN; SELECT FROM sessions WHERE key = 'agent:main:main' FOR UPDATE");
      const waiting = Promise.allSettled(Array.from({ length: 12 }, patch));
      await outlastLease(database).finally(() => database.query("ROLLBACK"));
      await waiting;
    });
    reply.open();
    expect(await finished(client, id)).toMatchObject({ status: "succeeded", attempts: 1 });
  });

  test("when the private Postgres dies in mid-run, the run, its queue and its stream go on", async () => {
    await using gateway = await start({ privatePostgres: true });
    const { client } = gateway;
    const reply = gate();
    const { name, sessionKey } = add(async ({ lastUser }) => (await reply.wait(), `re ${lastUser}`));
    await send(client, sessionKey, `${name} a`);
    const last = await send(client, sessionKey, `${name} b`);
    using watcher = await watch(client, sessionKey);
    await reply.reached;

    process.kill(postgresPid(gateway.home), "SIGKILL");
    await until(() => gateway.output().includes("Postgres stopped unexpectedly"));
    reply.open();
    await sawEnd(watcher, last);
    expect(await transcript(client, sessionKey)).toEqual(
      ["a", "b"].flatMap((each) => [`user: ${name} ${each}`, `assistant: re ${name} ${each}`]),
    );
    expect(durable(watcher)).toEqual(await storedEvents(gateway, sessionKey));
    await until(async () => (await gateway.fetch("/readyz")).ok);
  });
});

async function withDatabase(gateway: Gateway, work: (database: pg.Client) => Promise<void>) {
  const database = new pg.Client(gateway.databaseUrl);
  await database.connect();
  await work(database).finally(() => database.end());
}
