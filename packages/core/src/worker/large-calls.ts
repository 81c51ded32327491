import { type AssistantMessage, jsonExcess, toolCallsOf } from "@muster/protocol";
import type { Limits } from "../kernel/limits.ts";

/**
 * Holds a reply's calls, taken together, to the limits on a request's JSON. Past them, the calls lose their arguments
 * before anything else walks them, and are answered with the reason.
 */
export function refuseLargeCalls(reply: AssistantMessage, limits: Limits): void {
  const calls = toolCallsOf(reply);
  const excess = jsonExcess(
    calls.map((call) => call.arguments),
    limits,
  );
  if (!excess) return;
  const flaw = `The JSON of this reply's calls ${excess.fault} (${excess.rule}), so their arguments were dropped.`;
  for (const call of calls) Object.assign(call, { arguments: {}, flaw });
}
