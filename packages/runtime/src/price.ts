import type { Usage } from "@muster/protocol";
import { resolveModel } from "./models.ts";
import type { ModelSources } from "./types.ts";

/** What this usage costs, in US dollars. Zero for a model that has no price. */
export async function priceOf(ref: string, sources: ModelSources, usage: Usage): Promise<number> {
  const resolved = await resolveModel(ref, sources);
  if (typeof resolved === "string") return 0;
  const { calculateCost } = await import("@earendil-works/pi-ai/models");
  const { inputTokens: input, outputTokens: output, cacheReadTokens: cacheRead, cacheWriteTokens: cacheWrite } = usage;
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 };
  return calculateCost(resolved.model, { input, output, cacheRead, cacheWrite, totalTokens: 0, cost }).total;
}
