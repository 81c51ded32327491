import { textOf } from "@muster/protocol";
import pg from "pg";
import { afterAll, expect, onTestFinished, test } from "vitest";
import {
  configFor,
  finished,
  gate,
  type Reply,
  startGateway,
  startModel,
  turn,
  until,
  watch,
} from "../support/index.ts";

const replies = new Map<string, Reply>();
const model = await startModel(({ lastUser }) => replies.get(lastUser) ?? `heard ${lastUser}`);
const config = configFor(model);
const runner = await startGateway({ config });
const { databaseUrl } = runner;
const [reader, bystander] = [await startGateway({ config, databaseUrl }), await startGateway({ config, databaseUrl })];
const ids = await until(async () => {
  const { gateways } = await runner.client.api.system.gateways.query();
  return gateways.length === 3 && gateways.map(({ id }) => id);
});

/** Hears all that the gateways send one another. */
const tap = new pg.Client(databaseUrl);
const sent: pg.Notification[] = [];
await tap.on("notification", (note) => sent.push(note)).connect();
for (const channel of ["muster_relay", ...ids.map((id) => `muster_relay ${id}`)])
  await tap.query(`LISTEN "${channel}"`);
const channelsWith = (word: string) =>
  new Set(sent.filter(({ payload }) => payload?.includes(word)).map(({ channel }) => channel));

afterAll(async () => {
  await tap.end();
  await Promise.all([reader.stop(), bystander.stop(), model.stop()]);
  await runner.stop();
});

async function halfway(name: string, { client } = runner, sessionKey = `agent:main:${name}`) {
  const rest = gate();
  replies.set(name, { text: `${name}-one ${name}-two ${name}-three`, pause: { afterWords: 2, until: rest.wait() } });
  const { taskId } = await client.api.sessions.send.mutate({ sessionKey, message: name });
  using here = await watch(client, sessionKey);
  await until(() => here.live?.text.endsWith("-two"));
  return { taskId, sessionKey, open: rest.open };
}

test("a stream that nobody else listens to stays on its gateway", async () => {
  const { id } = await turn(runner.client, "agent:main:alone", "pelican");
  await until(() => sent.some(({ payload }) => payload?.includes(`"${id}","status":"succeeded"`)));
  expect(channelsWith("heard pelican")).toEqual(new Set());
});

test("a late listener gets the text so far and the rest, and only its gateway is sent them", async () => {
  const { taskId, sessionKey, open } = await halfway("late");
  for (let spell = 0; spell < 3; spell++) {
    using watcher = await watch(reader.client, sessionKey);
    await until(() => watcher.live);
    expect(watcher.live?.text).toBe("late-one late-two");
  }
  using watcher = await watch(reader.client, sessionKey);
  open();
  await finished(runner.client, taskId);
  await until(() => watcher.messages.some(({ content }) => textOf(content) === "late-one late-two late-three"));
  expect([...channelsWith("late-one")]).toEqual([expect.stringMatching(/^muster_relay gw-/)]);
});

test("no event is lost to a listener that joins while turns go on", async () => {
  for (let round = 0; round < 15; round++) {
    const sessionKey = `agent:main:race${round}`;
    await turn(runner.client, sessionKey, "first");
    const [watcher] = await Promise.all([
      watch(reader.client, sessionKey, "0"),
      turn(runner.client, sessionKey, "second"),
    ]);
    await until(() => watcher.events.filter((event) => event.type === "task" && event.task.finishedAt).length === 2);
    expect(watcher.messages.map(({ content }) => textOf(content))).toEqual([
      "first",
      "heard first",
      "second",
      "heard second",
    ]);
    watcher.stop();
  }
});

test("a cancel through a gateway that was not listening keeps the text so far", async () => {
  const { taskId, open } = await halfway("stop");
  await bystander.client.api.tasks.cancel.mutate({ id: taskId });
  open();
  expect(await finished(runner.client, taskId)).toMatchObject({ partial: true, result: "stop-one stop-two" });
});

test("cancels wait for a stalled gateway once, and when it wakes it leaves a later run's text alone", async () => {
  const runs = [await halfway("first"), await halfway("second"), await halfway("third")] as const;
  const asked = (): number => sent.filter(({ payload }) => payload?.includes(' run.live"')).length;
  const before = asked();
  await runner.kill("SIGSTOP");
  onTestFinished(() => void runner.kill("SIGCONT"));
  using watcher = await watch(reader.client, runs[0].sessionKey);
  for (const { taskId } of runs) await bystander.client.api.tasks.cancel.mutate({ id: taskId });
  expect(asked() - before).toBe(1);

  const later = await halfway("later", reader, runs[0].sessionKey);
  await runner.kill("SIGCONT");
  // This turn's events follow what the gateway sends on waking.
  using other = await watch(reader.client, runs[1].sessionKey);
  await turn(runner.client, runs[1].sessionKey, "awake");
  await until(() => other.messages.some(({ content }) => textOf(content) === "heard awake"));
  expect(watcher.live?.text).toBe("later-one later-two");
  later.open();

  const { taskId } = await halfway("again");
  await bystander.client.api.tasks.cancel.mutate({ id: taskId });
  expect(await finished(runner.client, taskId)).toMatchObject({ result: "again-one again-two" });
});
