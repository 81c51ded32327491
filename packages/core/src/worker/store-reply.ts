import { type AssistantMessage, isForModel, spokenOf, textOf, toolCallsOf } from "@muster/protocol";
import { finishTask } from "../runs/finish.ts";
import { postText } from "../runs/outbox.ts";
import { leaveOut } from "../sessions/context.ts";
import { appendMessage } from "../sessions/journal.ts";
import { CUT_OFF } from "../tasks/explain-failure.ts";
import { type Ending, keepReply, parkForModel } from "../tasks/ledger.ts";
import type { ModelWait } from "../tasks/records.ts";
import { recordSpend } from "../tasks/spend.ts";
import type { ActiveRun } from "./active-run.ts";
import { isCut } from "./answer.ts";
import { unansweredOver } from "./context-window.ts";

/** What follows a reply that failed or was cut off: another call, a wait for a model, or with null the task's failure. */
export type Recovery = "askAgain" | ModelWait | null;

interface Sequel {
  /** All of the text that the message ends, if it continues others. */
  text?: string;
  recovery?: Recovery;
  /** If the task fails here, an unanswered message that takes more tokens than this leaves the context. */
  room?: number;
}

/**
 * Stores a model's message with its usage and its calls. In the same commit, an answer ends the task, and a failure
 * ends or parks it. Returns whether the run has left this gateway.
 */
export async function storeReply(
  run: ActiveRun,
  model: string | null,
  said: AssistantMessage,
  { text = textOf(said.content), recovery = null, room = Infinity }: Sequel = {},
): Promise<boolean> {
  const { app } = run;
  const message = said.error ? { ...said, error: app.redactor.text(said.error) } : said;
  const calls = toolCallsOf(message);
  const openCalls = calls.length > 0 ? calls : null;
  const spoken = message.local ? text : spokenOf(text);
  // While a cut reply is being completed, what has been sent of it stands.
  const completing = recovery && (isCut(message) || isCut(run.context.entries.at(-1)?.message)) && !openCalls;
  const unsent = completing ? undefined : await run.blocks?.takeRest(spoken);
  const { seq, left } = await run.commit(async (tx, task) => {
    const result = spoken || task.result;
    const limit = app.config.current.limits.modelCallsPerRun;
    const atLimit = message.passing !== "outage" && task.modelCalls + 1 >= limit;
    const ending = endingOf(message, spoken, recovery, atLimit ? limit : null);
    // The first failure of a wait stays in the transcript. The tries that follow it are only counted.
    const isProbe = !ending && task.modelWait && message.passing === "outage" && message.content.length === 0;
    const stored = isProbe ? 0 : appendMessage(app, tx, task.sessionKey, task.id, message);
    if (model) recordSpend(tx, task, model, message, true);
    if (ending) {
      if (!isForModel(message)) leaveOut(tx, task.sessionKey, unansweredOver(run.context, room));
      await finishTask(app, tx, { ...task, openCalls, result }, { ...ending, unsent });
      return { seq: stored, left: true };
    }
    const { conversationId, id: taskId } = task;
    if (unsent && conversationId && openCalls)
      await postText(app, tx, { conversationId, taskId, isReply: true }, unsent);
    const kept = run.claim.session.incognito ? null : result;
    if (isForModel(message)) task.modelWait = null;
    keepReply(tx, task.id, { openCalls, result: kept, modelWait: task.modelWait });
    if (!recovery || recovery === "askAgain") return { seq: stored, left: false };
    await parkForModel(tx, task, recovery);
    return { seq: stored, left: true };
  });
  if (isForModel(message)) run.context.entries.push({ seq, message });
  return left;
}

function endingOf(
  message: AssistantMessage,
  spoken: string,
  recovery: Recovery,
  reachedLimit: number | null,
): Ending | null {
  const failed = message.stopReason === "error" || message.stopReason === "aborted";
  if (failed && !recovery) return { status: "failed", error: message.error ?? "The model's reply broke off." };
  if (isCut(message) && !recovery)
    return {
      status: "failed",
      error: CUT_OFF,
    };
  if (!recovery && toolCallsOf(message).length === 0) return { status: "succeeded", result: spoken };
  return reachedLimit
    ? { status: "failed", error: `Stopped after ${reachedLimit} model calls (limits.modelCallsPerRun).` }
    : null;
}
