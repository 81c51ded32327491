import { setTimeout as sleep } from "node:timers/promises";
import { type AssistantMessage, type LiveState, textContent } from "@muster/protocol";
import { type App, perApp } from "../kernel/context.ts";
import { remote } from "../kernel/remote.ts";
import type { Tx } from "../kernel/transaction.ts";
import { appendMessage, messageJustAppended } from "../sessions/journal.ts";
import { stateOf } from "../sessions/run-states.ts";
import type { Ending } from "../tasks/ledger.ts";
import { readInput, type TaskRow } from "../tasks/records.ts";

/** A stop holds its locks meanwhile, and the gateway that it asks may be dead. */
const ASK_MS = 500;
/** By then a dead gateway has been found dead. */
const GIVE_UP_MS = 10_000;

export const liveAt = remote("run.live", async (app, sessionKey: string) => app.live.get(sessionKey) ?? null);

/** The gateways whose answer is overdue. Until it comes they are not asked again, so that many stops wait only once. */
const silentGateways = perApp(() => new Set<string>());

async function askForLive(app: App, gatewayId: string, sessionKey: string): Promise<LiveState | null> {
  const silent = silentGateways(app);
  if (silent.has(gatewayId)) return null;
  const answer = liveAt(app, gatewayId, sessionKey, AbortSignal.timeout(GIVE_UP_MS)).catch(() => null);
  const live = await Promise.race([answer, sleep(ASK_MS, "overdue" as const, { ref: false })]);
  if (live !== "overdue") return live;
  silent.add(gatewayId);
  void answer.then(() => silent.delete(gatewayId));
  return null;
}

/** A stream comes here only if someone here listens. So before a run is stopped, its gateway is asked for the text so far. */
export async function learnLive(app: App, tx: Tx, { gatewayId, sessionKey, kind }: TaskRow): Promise<void> {
  if (!gatewayId || kind === "tool" || app.live.get(sessionKey)) return;
  const live = await askForLive(app, gatewayId, sessionKey);
  if (!live || app.live.get(sessionKey)) return;
  app.live.set(sessionKey, live);
  // If the stop fails, no event would come here to end this text, and it would pass for that of the session's later runs.
  tx.afterEnd(() => app.live.get(sessionKey) === live && app.live.delete(sessionKey));
}

/** What a run has streamed of a reply that it has not stored. */
export function unfinishedReply(app: App, task: TaskRow): { text: string; thinking: string } {
  const live = app.live.get(task.sessionKey);
  const isOwn = live?.taskId === task.id && stateOf(task) === "executing" && !task.openCalls;
  return isOwn ? live : { text: "", thinking: "" };
}

/** Ends a run's part of the transcript with why it has no answer. A message that never got there needs no mark. */
export async function markUnanswered(app: App, tx: Tx, task: TaskRow, { status, error }: Ending): Promise<void> {
  if (status === "succeeded" || !task.head || !task.inputWritten) return;
  const last = messageJustAppended(tx, task.sessionKey);
  if (last?.role === "assistant" && last.stopReason === "error" && status === "failed") return;
  const stopped = status !== "failed";
  const { text, thinking } = unfinishedReply(app, task);
  const content: AssistantMessage["content"] = [
    ...(thinking ? [{ type: "thinking", thinking } as const] : []),
    ...(text ? textContent(text) : []),
  ];
  const isCommand = (await readInput(tx, task.id))?.message.local;
  appendMessage(app, tx, task.sessionKey, task.id, {
    role: "assistant",
    content: stopped ? content : [],
    stopReason: stopped ? "aborted" : "error",
    ...(error && { error }),
    ...(isCommand && { local: true }),
  });
}
