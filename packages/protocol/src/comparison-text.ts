import type { Difference, EvalReport } from "./evals.ts";

export const NOT_COMPARED = "The versions were not compared, since no case has a score under both.";

const figureOf = (p: number): string => (p < 0.001 ? "p < 0.001" : `p = ${p.toFixed(3)}`);

export function describeComparison({ verdict, p }: Difference): string {
  if (verdict === "noise")
    return `Any difference may be noise (${figureOf(p)}). More cases or repeats can show a smaller one.`;
  return `The candidate is ${verdict} on these cases, by more than noise (${figureOf(p)}).`;
}

export function describeCostAndTime({ cost, time }: NonNullable<EvalReport["comparison"]>): string {
  const describe = (found: Difference | null, noun: string, words: Record<"better" | "worse", string>): string => {
    if (!found) return `No case has a known ${noun} under both versions.`;
    if (found.verdict === "noise") return `Any difference in ${noun} may be noise (${figureOf(found.p)}).`;
    return `The candidate is usually ${words[found.verdict]}, by more than noise (${figureOf(found.p)}).`;
  };
  return [
    describe(cost, "cost", { better: "cheaper", worse: "more costly" }),
    describe(time, "time", { better: "faster", worse: "slower" }),
  ].join(" ");
}

/** With the first one's cause, which may be the baseline's and so show nowhere else. */
export function describeUnscored({ run, cases, unscored }: EvalReport): string {
  const trials = cases.flatMap(({ candidate, baseline }) => [...candidate.trials, ...(baseline?.trials ?? [])]);
  const cause = trials.find(({ outcome }) => outcome === "unscored")?.reason ?? "";
  return `${unscored} of ${run.trials} trials could not be scored. ${cause}`.trim();
}
