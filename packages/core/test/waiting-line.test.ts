import * as fc from "fast-check";
import { expect, test } from "vitest";
import { type News, type Waiter, WaitingLines } from "../src/worker/waiting-line.ts";

const MODELS = ["a/1", "a/2", "b/1"];
let ids = 0;
const waiting = (count: number, ...models: string[]): Waiter[] =>
  Array.from({ length: count }, () => ({ id: `${ids++}`, models, triedAt: 0, notBefore: 0 }));

/** Plays rounds a second apart, in which each run that is let go asks its first model. Gives who was let go in each. */
function play(
  waiters: Waiter[],
  rounds: number,
  isUp: (model: string, round: number) => boolean,
  waitUntil = 0,
  namedWaitMs = 0,
): Waiter[][] {
  const lines = new WaitingLines();
  const news = new Map<string, News>(MODELS.map((model) => [model, { answeredAt: 0, failedAt: 1, waitUntil }]));
  let left = waiters;
  return Array.from({ length: rounds }, (_, round) => {
    const now = (round + 1) * 1000;
    const released = lines.release(left, (model) => news.get(model)!, now);
    for (const waiter of released) {
      const up = isUp(waiter.models[0]!, round);
      news.get(waiter.models[0]!)![up ? "answeredAt" : "failedAt"] = waiter.triedAt = now + 10;
      if (up) left = left.filter((each) => each !== waiter);
      else if (namedWaitMs) news.get(waiter.models[0]!)!.waitUntil = now + 10 + namedWaitMs;
    }
    return released;
  });
}
const sizes = (rounds: Waiter[][]) => rounds.map((each) => each.length);

test("one run probes while the model is down, and then twice as many go in each round", () => {
  expect(sizes(play(waiting(20, "a/1"), 9, (_, round) => round >= 3))).toEqual([1, 1, 1, 1, 2, 4, 8, 5, 0]);
});

test("a second outage brings it back to one probe", () => {
  expect(sizes(play(waiting(99, "a/1"), 7, (_, round) => round < 3))).toEqual([1, 2, 4, 8, 1, 1, 1]);
});

test("a provider that fails one call in five is not left to a trickle", () => {
  let calls = 0;
  const rounds = play(waiting(300, "a/1"), 20, () => ++calls % 5 > 0);
  expect(rounds.at(-1)).toEqual([]);
});

test.each([
  [0, 40],
  [1000, 70],
])("a limit of 10 calls a second that names a wait of %i ms is used, and not hammered", (namedWaitMs, seconds) => {
  const used: number[] = [];
  const admits = (_: string, round: number) => (used[round] = (used[round] ?? 0) + 1) <= 10;
  const rounds = sizes(play(waiting(300, "a/1"), seconds, admits, 0, namedWaitMs));
  expect(rounds.slice(-2)).toEqual([0, 0]);
  expect(rounds.reduce((sum, size) => sum + size)).toBeLessThan(480);
});

test("nobody goes before the wait that the provider named", () => {
  expect(sizes(play(waiting(3, "a/1"), 4, () => true, 2500))).toEqual([0, 0, 1, 2]);
});

test("whatever waits: a provider that is down gets one probe a round, and a model that is up is drained", async () => {
  const line = fc.record({ count: fc.integer({ min: 1, max: 40 }), model: fc.constantFrom(...MODELS) });
  await fc.assert(
    fc.property(fc.array(line, { maxLength: 5 }), fc.subarray(MODELS), (lines, up) => {
      const waiters = lines.flatMap(({ count, model }) => waiting(count, model));
      const rounds = play(waiters, 15, (model) => up.includes(model));
      for (const round of rounds) {
        const probed = round
          .map(({ models }) => models[0]!)
          .filter((model) => !up.includes(model))
          .map((model) => model[0]);
        expect(probed).toEqual([...new Set(probed)]);
      }
      const answered = new Set(rounds.flat());
      expect(waiters.filter((each) => up.includes(each.models[0]!) && !answered.has(each))).toEqual([]);
    }),
    { seed: 15, numRuns: 200 },
  );
});
