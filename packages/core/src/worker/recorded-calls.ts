// A replay's calls are answered from the record. Which answer a call gets follows from the replay's transcript alone, so
// it is the same in whatever order a reply's calls are made, and after a restart.
import { isDeepStrictEqual } from "node:util";
import { DIVERGED, type ToolCall, toolCallsOf } from "@muster/protocol";
import { refusal } from "../runs/open-calls.ts";
import { repliesOf } from "../tasks/replies.ts";
import type { RecordedCall } from "../tasks/records.ts";
import type { CallEnd } from "../tools/call.ts";
import { STRUCTURED_OUTPUT } from "../tools/structured-output.ts";
import type { ActiveRun } from "./active-run.ts";

const QUOTED_CHARS = 300;

/** Null for the one call that a replay does make: that which gives its output. */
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
  const found = ofTool.filter(isSame)[before.filter(isSame).length] ?? ofTool.find((each) => !each.arguments);
  if (found) {
    const { content, isError, endsRunWith } = found;
    return { answer: { content, isError, durationMs: 0, outcome: "replayed" }, endsRunWith };
  }
  const quote = (value: unknown): string =>
    JSON.stringify(app.redactor.brief(value)).slice(0, QUOTED_CHARS).toWellFormed();
  const nearest = ofTool[before.filter((each) => canonical(each.name) === name).length];
  const instead = nearest ? `There it has ${name} ${quote(nearest.arguments)}.` : `It has no further call of ${name}.`;
  const error = `${DIVERGED} at call ${before.length + 1}: the record lacks ${name} ${quote(call.arguments)}. ${instead}`;
  return { answer: refusal("error", error), failsRunWith: error };
}
