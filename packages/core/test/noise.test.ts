import * as fc from "fast-check";
import { expect, test } from "vitest";
import { compareAmounts, compareVersions } from "../src/evals/noise.ts";

const pair = (candidate: number, baseline: number, scored: number) => ({
  candidate: { passed: candidate, scored },
  baseline: { passed: baseline, scored },
});
const times = (count: number, each: ReturnType<typeof pair>) => Array.from({ length: count }, () => each);

test.each([
  ["five wins are too few for the sign test", times(5, pair(1, 0, 1)), "noise", 2 / 32],
  ["six are enough", times(6, pair(1, 0, 1)), "better", 2 / 64],
  ["ties change nothing", [...times(6, pair(0, 1, 1)), ...times(500, pair(1, 1, 1))], "worse", 2 / 64],
  ["nine wins in ten", [...times(9, pair(1, 0, 1)), pair(0, 1, 1)], "better", 22 / 1024],
  ["one case is Fisher's exact test", [pair(3, 1, 4)], "noise", 34 / 70],
  ["no cases", [], "noise", 1],
])("%s", (_name, cases, verdict, p) => {
  expect(compareVersions(cases)).toEqual({ verdict, p: expect.closeTo(p, 10) });
});

test.each([
  ["equal amounts", [2, 2, 2, 2], [2, 2, 2, 2], "noise", 1],
  ["all below", [1, 2, 3, 4], [5, 6, 7, 8], "better", 2 / 70],
  ["all above, with ties", [9, 9, 9, 9], [1, 1, 1, 1], "worse", 2 / 70],
  ["one outlier", [1, 1, 1, 900], [1, 1, 1, 1], "noise", 1],
  ["nothing on one side", [], [1, 2, 3, 4], "noise", 1],
])("costs and times: %s", (_name, candidate, baseline, verdict, p) => {
  expect(compareAmounts([{ candidate, baseline }])).toEqual({ verdict, p: expect.closeTo(p, 10) });
});

test("two versions that are alike are called different at most one time in twenty", async () => {
  const repeats = 3;
  const ways = [1, 3, 3, 1];
  const falseAlarms = ([first, ...rest]: number[], cases: ReturnType<typeof pair>[]): number => {
    if (first === undefined) return Number(compareVersions(cases).verdict !== "noise");
    const chances = ways.map((count, passed) => count * first ** passed * (1 - first) ** (repeats - passed));
    return chances
      .flatMap((one, a) => chances.map((two, b) => one * two * falseAlarms(rest, [...cases, pair(a, b, repeats)])))
      .reduce((total, each) => total + each);
  };
  const rate = fc.integer({ min: 1, max: 9 }).map((tenths) => tenths / 10);
  const property = fc.property(fc.array(rate, { minLength: 2, maxLength: 3 }), (rates) => {
    expect(falseAlarms(rates, [])).toBeLessThan(0.05);
  });
  await fc.assert(property, { seed: 23, numRuns: 12 });
});
