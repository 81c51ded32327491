import {
  type Approval,
  type AssistantMessage,
  type SessionEvent,
  spokenOf,
  streamedText,
  type Task,
  textOf,
  type ToolCall,
  toolCallsOf,
  type ToolResultMessage,
} from "@muster/protocol";

export type RunEvent =
  /** More of the current message, without its reasoning or `NO_REPLY`. Nothing is missed or repeated across a reconnect. */
  | { type: "text"; text: string }
  /** The run began its message again, with other words: drop its text, with any cut parts that it went on from. */
  | { type: "restart" }
  | { type: "message"; message: AssistantMessage }
  | { type: "toolCall"; call: ToolCall }
  | { type: "toolResult"; result: ToolResultMessage }
  /** Once when the run starts to wait for it, and again when it is decided. */
  | { type: "approval"; approval: Approval }
  | { type: "status"; task: Task }
  | { type: "end"; task: Task };

/** Picks one task's events out of its session's. */
export async function* replyOf(
  taskId: string,
  events: AsyncIterable<{ data: SessionEvent }>,
  readTask: () => Promise<Task>,
): AsyncGenerator<RunEvent> {
  let soFar = "";
  let given = "";
  /** A reply that the output limit cut. The next message continues it or replaces it. */
  let cut: string | null = null;
  let ended: Task | undefined;
  function* catchUp(text: string, whole = false): Generator<RunEvent> {
    if (!whole && given.startsWith(text)) return;
    if (!text.startsWith(given)) {
      given = "";
      yield { type: "restart" };
    }
    if (text !== given) yield { type: "text", text: text.slice(given.length) };
    given = text;
  }

  for await (const { data: event } of events) {
    if (event.type === "live") {
      if (ended) return yield { type: "end", task: ended };
      if (event.live?.taskId === taskId) yield* catchUp((soFar = event.live.text));
    } else if (event.type === "reset") {
      // A stream starts no earlier than the latest reset, so the task's own events may never come.
      const task = await readTask();
      if (task.finishedAt) ended = task;
    } else if (event.taskId !== taskId) {
      continue;
    } else if (event.type === "delta") {
      if (event.channel === "text") yield* catchUp((soFar += event.text));
    } else if (event.type === "approval") {
      yield { type: "approval", approval: event.approval };
    } else if (event.type === "task") {
      soFar = "";
      if (event.task.finishedAt) return yield { type: "end", task: event.task };
      yield { type: "status", task: event.task };
    } else if (event.type === "message" && event.message.role === "toolResult") {
      yield { type: "toolResult", result: event.message };
    } else if (event.type === "message" && event.message.role === "assistant") {
      const { message } = event;
      const failed = message.stopReason === "error" || message.stopReason === "aborted";
      const calls = failed ? [] : toolCallsOf(message);
      if (!failed || cut === null) {
        const raw: string = ((message.continues && cut) || "") + textOf(message.content);
        yield* catchUp(message.continues ? spokenOf(raw) : streamedText(message), true);
        cut = message.stopReason === "length" && calls.length === 0 ? raw : null;
        if (cut === null) given = "";
      }
      soFar = "";
      yield { type: "message", message };
      for (const call of calls) yield { type: "toolCall", call };
    }
  }
}
