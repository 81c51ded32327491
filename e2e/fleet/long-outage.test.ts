import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { configFor, startGateway, startModel, until } from "../support/index.ts";

const TASKS = 1000;
const OUTAGE_MS = 120_000;

test("1,000 tasks across a two-minute outage and a restart all succeed, once each", { timeout: 400_000 }, async () => {
  const refused: number[] = [];
  const answered: { text: string; at: number }[] = [];
  let down = true;
  await using model = await startModel(
    ({ lastUser }) => {
      if (down) return { status: [503, 529, 429][refused.push(Date.now()) % 3] };
      answered.push({ text: lastUser, at: Date.now() });
      return `echo ${lastUser}`;
    },
    { record: false },
  );
  const config = configFor(model, { limits: { keyCallsPerSecond: 10_000 } });
  await using gateway = await startGateway({ config });
  await using _peer = await startGateway({ config, databaseUrl: gateway.databaseUrl });
  const { api } = gateway.client;
  const began = Date.now();
  const numbers = Array.from({ length: TASKS }, (_, n) => String(n));
  const left = numbers.values();
  await Promise.all(
    Array.from({ length: 16 }, async () => {
      for (const n of left) await api.sessions.send.mutate({ sessionKey: `agent:main:s${n}`, message: n });
    }),
  );
  await until(async () => (await api.ledger.counts.query()).outages[0]?.tasks === TASKS, 90_000);
  const settled = Date.now();
  expect(refused.length).toBeLessThan(TASKS / 2);

  await sleep(20_000);
  await gateway.kill();
  await gateway.restart();
  await sleep(began + OUTAGE_MS - Date.now());
  const probesPerSecond = refused.filter((at) => at > settled).length / ((Date.now() - settled) / 1000);
  expect(probesPerSecond).toBeGreaterThan(0.3);
  expect(probesPerSecond).toBeLessThan(1.5);
  down = false;

  await until(async () => (await api.ledger.counts.query()).running === 0, 200_000);
  expect(answered.map(({ text }) => text).toSorted()).toEqual(numbers.toSorted());
  // One goes first, then two, four and eight: the hundredth cannot come within four rounds.
  expect(answered[99]!.at - answered[0]!.at).toBeGreaterThan(4000);
  const lines = (await (await gateway.fetch("/v1/tasks/export")).text()).trim().split("\n");
  const tasks = lines.map((line) => JSON.parse(line));
  expect(
    tasks.filter(({ status, result, title }) => status === "succeeded" && result === `echo ${title}`),
  ).toHaveLength(TASKS);
  // Only a probe that was under way when its gateway was killed can have needed a second attempt.
  expect(tasks.filter(({ attempts }) => attempts > 1).length).toBeLessThanOrEqual(1);
});
