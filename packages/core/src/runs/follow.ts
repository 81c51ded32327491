import { isFinal, spokenOf, streamedText, type Task, textOf, type Usage } from "@muster/protocol";
import type { Ctx } from "../kernel/context.ts";
import { subscribeToSession } from "../sessions/subscribe.ts";
import { getTask } from "../tasks/read.ts";
import type { Receipt } from "./send.ts";

export type ReplyEvent =
  | { type: "text"; text: string }
  /**
   * `reply` is the last thing that the model said, which an incognito task does not hold. `usage` is what was used since
   * the receipt's place, and `seq` is the last event.
   */
  | { type: "end"; task: Task; reply: string; usage: Usage; seq: number };

/**
 * One task's text, with no piece missed or repeated, until it ends or waits for its caller. Its messages are parted by a
 * blank line.
 */
export async function* followReply(ctx: Ctx, receipt: Receipt, signal: AbortSignal): AsyncGenerator<ReplyEvent> {
  const { taskId } = receipt;
  let soFar = "";
  let sent = "";
  let reply = "";
  /** A reply that the output limit cut, which the next message may continue. */
  let cut = "";
  let saidBefore = false;
  let ended: Task | undefined;
  let { usedBefore } = receipt;
  function* catchUp(text: string): Generator<ReplyEvent> {
    // An attempt that starts again may say something else. What was sent cannot be taken back.
    if (!text.startsWith(sent) && !sent.startsWith(text)) sent = "";
    if (text.length <= sent.length) return;
    yield { type: "text", text: (sent === "" && saidBefore ? "\n\n" : "") + text.slice(sent.length) };
    sent = text;
    saidBefore = true;
  }
  function* end(task: Task, id: string): Generator<ReplyEvent> {
    const { result, status } = task;
    if (status === "succeeded" && result && result !== reply) yield* catchUp((reply = result));
    yield { type: "end", task, reply, usage: usedSince(usedBefore, task.usage), seq: Number(id) };
  }

  for await (const { id, event } of subscribeToSession(ctx, receipt, signal)) {
    if (event.type === "live") {
      if (ended) return yield* end(ended, id);
      if (event.live?.taskId === taskId) yield* catchUp((soFar = event.live.text));
    } else if (event.type === "reset") {
      // A stream starts no earlier than the latest reset, so the task's own events may never come.
      const task = await getTask(ctx, { id: taskId });
      if (isFinal(task.status)) ended = task;
    } else if (event.taskId !== taskId) {
      continue;
    } else if (event.type === "delta" && event.channel === "text") {
      yield* catchUp((soFar += event.text));
    } else if (event.type === "message" && event.message.role === "assistant") {
      const { message } = event;
      soFar = "";
      // The next try may say the same again, and what was sent of it stands.
      if (message.stopReason === "error" || message.stopReason === "aborted") continue;
      const raw = (message.continues ? cut : "") + textOf(message.content);
      reply = spokenOf(raw);
      yield* catchUp(message.continues ? reply : streamedText(message));
      if (message.stopReason === "length") cut = raw;
      else sent = "";
    } else if (event.type === "task") {
      soFar = "";
      if (isFinal(event.task.status) || event.task.waitingOn === "caller") return yield* end(event.task, id);
      usedBefore ??= event.task.usage;
    }
  }
}

function usedSince(before: Usage | undefined, now: Usage): Usage {
  const used = { ...now };
  for (const count of ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"] as const)
    used[count] -= before?.[count] ?? 0;
  return used;
}
