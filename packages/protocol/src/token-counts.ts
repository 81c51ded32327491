import type { Usage } from "./common.ts";

/** All that a model was given, whether or not its provider had it cached. */
export function promptTokensOf({ inputTokens, cacheReadTokens, cacheWriteTokens }: Usage): number {
  return inputTokens + cacheReadTokens + cacheWriteTokens;
}

/** The share of what the model was given that came from its provider's cache, as in "87%". */
export function cacheHitRate(...usages: Usage[]): string {
  const given = usages.reduce((sum, usage) => sum + promptTokensOf(usage), 0);
  const cached = usages.reduce((sum, usage) => sum + usage.cacheReadTokens, 0);
  return `${Math.floor((100 * cached) / Math.max(1, given))}%`;
}
