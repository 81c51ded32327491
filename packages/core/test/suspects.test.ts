import * as fc from "fast-check";
import { expect, test } from "vitest";
import { afterDeath, nextToTry, trialSeconds, verdictOn, type Witness } from "../src/worker/suspects.ts";

interface Run extends Witness {
  /** How long an attempt takes. At its end the poison run kills its gateway, and any other has finished. */
  seconds: number;
  poison: boolean;
  startedAt: number | null;
}

/** Plays one gateway's life until no run is left. */
function play(given: Pick<Run, "seconds" | "poison">[], poisonProgresses: boolean) {
  let runs: Run[] = given.map((run) => ({ ...run, deaths: 0, strikes: 0, trial: "none", startedAt: null }));
  const lost: Run[] = [];
  let [now, deaths] = [0, 0];
  const trialEnd = (run: Run) => (run.deaths < 2 ? -1 : run.startedAt! + trialSeconds(run.deaths));
  while (runs.length > 0 && deaths < 50) {
    for (const run of runs) if (run.deaths < 2) run.startedAt ??= now;
    const onTrial = runs.filter((run) => run.startedAt !== null && trialEnd(run) > now);
    const waiting = runs.filter((run) => run.startedAt === null);
    const { next, room } = nextToTry(
      onTrial,
      waiting.toSorted((a, b) => b.strikes - a.strikes || b.deaths - a.deaths),
    );
    for (const run of next.slice(0, room)) run.startedAt = now;
    const running = runs.filter((run) => run.startedAt !== null);
    const moments = running.flatMap((run) => [run.startedAt! + run.seconds, trialEnd(run)]);
    now = Math.min(...moments.filter((moment) => moment > now));
    const ended = running.filter((run) => run.startedAt! + run.seconds <= now);
    runs = runs.filter((run) => run.poison || !ended.includes(run));
    if (!ended.some((run) => run.poison)) continue;
    deaths++;
    const witnesses = runs
      .filter((run) => running.includes(run))
      .map((run): Run => ({
        ...run,
        strikes: run.poison && poisonProgresses ? 0 : run.strikes,
        trial: run.deaths < 2 ? "none" : trialEnd(run) > now ? "open" : "passed",
        startedAt: null,
      }));
    const judged = afterDeath(witnesses);
    lost.push(...judged.filter(verdictOn));
    runs = [...judged.filter((run) => !verdictOn(run)), ...runs.filter((run) => !running.includes(run))];
  }
  return { lost, deaths, seconds: now };
}

test("however long the runs take, the one that kills its gateway is lost, and no other", async () => {
  const innocents = fc.array(fc.constantFrom(1, 5, 20, 100, 700, 5000), { maxLength: 40 });
  const poison = fc.constantFrom(0.5, 7.5, 45.5, 400.5);
  const property = fc.property(innocents, poison, fc.nat(40), fc.boolean(), (others, seconds, place, progresses) => {
    const runs = others
      .map((each) => ({ seconds: each, poison: false }))
      .toSpliced(place, 0, { seconds, poison: true });
    const { lost, deaths } = play(runs, progresses);
    expect(lost.map((run) => run.poison)).toEqual([true]);
    expect(deaths).toBeLessThanOrEqual(seconds < 10 ? 10 : 15);
  });
  await fc.assert(property, { seed: 20_270_102, numRuns: 500 });
});

test("a thousand suspects that never end do not wait for each other one by one", () => {
  const runs = Array.from({ length: 1000 }, (_, index) => ({
    seconds: index === 500 ? 0.5 : 1e6,
    poison: index === 500,
  }));
  const { lost, seconds } = play(runs, false);
  expect(lost).toHaveLength(1);
  expect(seconds - 1e6).toBeLessThan(3600);
});
