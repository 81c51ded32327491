import type { EvalReport, EvalRun } from "@muster/protocol";
import { type CallOptions, type Link, retrying, stopOf } from "./link.ts";
import { pause } from "./pause.ts";

export interface EvaluationOptions extends CallOptions {
  onProgress?(run: EvalRun): void;
}

export async function waitForEvaluation(link: Link, id: string, options: EvaluationOptions = {}): Promise<EvalReport> {
  for (let ms = 100; ; ms = Math.min(ms * 1.5, 2000)) {
    const report = await retrying(link, options, (call) => link.api.evals.report.query({ id }, call));
    if (report.run.status !== "running") return report;
    options.onProgress?.(report.run);
    await pause(ms, stopOf(link, options));
  }
}
