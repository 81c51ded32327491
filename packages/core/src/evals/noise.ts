// Whether two versions differ by more than chance: an exact permutation test within each case, which is the exact form of
// the Cochran-Mantel-Haenszel test. If the version made no difference, a case's passes would fall on its trials at random.
// So hard and easy cases do not blur each other, and with one repeat it is the sign test.
import { type Difference, NOISE_LEVEL, type Score } from "@muster/protocol";

type Tally = Pick<Score, "passed" | "scored">;

function choose(n: number, k: number): number {
  let ways = k < 0 || k > n ? 0 : 1;
  for (let i = 1; i <= k && ways > 0; i++) ways = (ways * (n - k + i)) / i;
  return ways;
}

export function compareVersions(cases: { candidate: Tally; baseline: Tally }[]): Difference {
  /** By chance alone, how likely the candidate is to have each number of passes. */
  let chances = [1];
  let observed = 0;
  for (const { candidate, baseline } of cases) {
    const [passes, trials] = [candidate.passed + baseline.passed, candidate.scored + baseline.scored];
    if (passes === 0 || passes === trials) continue;
    observed += candidate.passed;
    const next = Array.from({ length: chances.length + candidate.scored }, () => 0);
    for (let own = 0; own <= candidate.scored; own++) {
      const chance = (choose(candidate.scored, own) * choose(baseline.scored, passes - own)) / choose(trials, passes);
      chances.forEach((before, at) => (next[at + own] = (next[at + own] ?? 0) + before * chance));
    }
    chances = next;
  }
  const [asFew, asMany] = [sum(chances.slice(0, observed + 1)), sum(chances.slice(observed))];
  const p = Math.min(1, 2 * Math.min(asFew, asMany));
  return { verdict: p >= NOISE_LEVEL ? "noise" : asMany < asFew ? "better" : "worse", p };
}

/** The same test for a cost or a time, in which a trial passes if it is below its case's median. That is Mood's test. */
export function compareAmounts(cases: { candidate: number[]; baseline: number[] }[]): Difference {
  return compareVersions(
    cases.map(({ candidate, baseline }) => {
      const all = [...candidate, ...baseline].toSorted((a, b) => a - b);
      const median = all[all.length >> 1] ?? 0;
      // Where most amounts tie for the least, none is below the median.
      const isLow = (amount: number): boolean => amount < median || amount === all[0];
      const tally = (amounts: number[]): Tally => ({ passed: amounts.filter(isLow).length, scored: amounts.length });
      return { candidate: tally(candidate), baseline: tally(baseline) };
    }),
  );
}

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
