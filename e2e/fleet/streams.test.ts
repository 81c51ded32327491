import { textOf } from "@muster/protocol";
import pg from "pg";
import { afterAll, expect, test } from "vitest";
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

async function halfway(name: string) {
  const rest = gate();
  replies.set(name, { text: `${name}-one ${name}-two ${name}-three`, pause: { afterWords: 2, until: rest.wait() } });
  const sessionKey = `agent:main:${name}`;
  const { taskId } = await runner.client.api.sessions.send.mutate({ sessionKey, message: name });
  using here = await watch(runner.client, sessionKey);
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
