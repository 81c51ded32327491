// A replay's calls are answered from the record. Which answer a call gets follows from the replay's transcript alone, so
// it is the same in whatever order a reply's calls are made, and after a restart.
import { isDeepStrictEqual } from "node:util";
import { DIVERGED, type ToolCall, toolCallsOf } from "@muster/protocol";
import { refusal } from "../runs/open-calls.ts";
import { repliesOf } from "../tasks/replies.ts";
import type { RecordedCall } from "../tasks/records.ts";
import type { CallEnd } from "../tools/call.ts";
import { toolSearchTool } from "../tools/search/search-tools.ts";
import { STRUCTURED_OUTPUT } from "../tools/structured-output.ts";
import type { ActiveRun } from "./active-run.ts";

const QUOTED_CHARS = 300;

/** Answers with no arguments are given in turn to the calls that have none of their own, and the last one from then on. */
function anyCallsAnswer(ofTool: RecordedCall[], earlier: ToolCall[]): RecordedCall | undefined {
  const unused = [...ofTool];
  let turn = 0;
  for (const call of earlier) {
    const own = unused.findIndex((each) => isDeepStrictEqual(each.arguments, call.arguments));
    if (own < 0) turn++;
    else unused.splice(own, 1);
  }
  const forAny = ofTool.filter((each) => !each.arguments);
  return forAny[turn] ?? forAny.at(-1);
}

/** Null for the calls that a replay does make: that which gives its output, and a search of its own tools. */
export async function answerFromRecord(
  run: ActiveRun,
  record: RecordedCall[],
  call: ToolCall,
): Promise<CallEnd | null> {
  const { app, claim, context } = run;
  const { canonical } = app.toolNames;
  const name = canonical(call.name);
  if (name === STRUCTURED_OUTPUT && claim.input.outputSchema) return null;
  const replies = (await repliesOf(app.db, run.task.id)).map(toolCallsOf);
  const reply = context.entries.findLast(({ message }) => message.role === "assistant")?.message;
  const beside = reply?.role === "assistant" ? toolCallsOf(reply) : [];
  // Models repeat ids, and an outside loop hands over a copy of the call.
  const place = beside.includes(call) ? beside.indexOf(call) : beside.findIndex(({ id }) => id === call.id);
  const before = [...replies.slice(0, -1).flat(), ...beside.slice(0, Math.max(0, place))];

  const isSame = (other: { name: string; arguments?: unknown }): boolean =>
    canonical(other.name) === name && isDeepStrictEqual(other.arguments, call.arguments);
  const ofTool = record.filter((each) => canonical(each.name) === name);
  // The second of two equal calls gets the second answer.
  const exact = ofTool.filter(isSame)[before.filter(isSame).length];
  const earlier = before.filter((each) => canonical(each.name) === name);
  const found = exact ?? anyCallsAnswer(ofTool, earlier);
  if (found) {
    const { content, isError, endsRunWith } = found;
    return { answer: { content, isError, durationMs: 0, outcome: "replayed" }, endsRunWith };
  }
  // A model must search before it calls a less common tool, and whoever writes a case cannot know its words.
  if (claim.input.replay?.version && (await run.site()).tools.get(call.name) === toolSearchTool) return null;
  const quote = (value: unknown): string =>
    JSON.stringify(app.redactor.brief(value)).slice(0, QUOTED_CHARS).toWellFormed();
  const nearest = ofTool[earlier.length];
  const instead = nearest ? `There it has ${name} ${quote(nearest.arguments)}.` : `It has no further call of ${name}.`;
  const error = `${DIVERGED} at call ${before.length + 1}: the record lacks ${name} ${quote(call.arguments)}. ${instead}`;
  return { answer: refusal("error", error), failsRunWith: error };
}
