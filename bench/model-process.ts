import { startModel } from "../e2e/support/model.ts";
import { replyInRealRun } from "./real-runs.ts";
import { SLOW_WORD_MS, slowText } from "./slow-reply.ts";

// Each answer depends on its question, so that a stale or misrouted one is caught.
const model = await startModel(
  (request) => {
    const { messages, lastUser, tools } = request;
    const inRealRun = replyInRealRun(request);
    if (inRealRun) return inRealRun;
    // A system under test may wrap the question in text of its own, and add messages after it.
    const turn = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
    const result = turn.find(({ role }) => role === "tool");
    if (result) return `printed ${result.text.trim()}`;
    const [, verb, rest = ""] = /\b(ping|run|slow|count): (.+)/.exec(turn.map(({ text }) => text).join("\n")) ?? [];
    switch (verb) {
      case "ping":
        return `heard ${rest}`;
      case "run":
        return { calls: [{ name: tools.includes("bash") ? "bash" : "exec", args: { command: rest } }] };
      case "slow":
        return { text: slowText(rest), chunkDelayMs: SLOW_WORD_MS };
      case "count":
        return `${rest} of ${messages.length}`;
      default:
        return `heard ${lastUser}`;
    }
  },
  // The providers' rules take longer over a large request than a system under test does.
  { record: false, checks: false },
);
process.send?.(model.url);
process.on("disconnect", () => void model.stop());
