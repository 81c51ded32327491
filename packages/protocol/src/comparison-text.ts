import type { EvalReport } from "./evals.ts";

export function describeComparison({ verdict, p }: NonNullable<EvalReport["comparison"]>): string {
  const figure = p < 0.001 ? "p < 0.001" : `p = ${p.toFixed(3)}`;
  if (verdict === "noise")
    return `Any difference may be noise (${figure}). More cases or repeats can show a smaller one.`;
  return `The candidate is ${verdict} on these cases, by more than noise (${figure}).`;
}
