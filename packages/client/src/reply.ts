import {
  type Approval,
  type AssistantMessage,
  type SessionEvent,
  streamedText,
  type Task,
  type ToolCall,
  type ToolResultMessage,
} from "@muster/protocol";

export type RunEvent =
  /** More of the current message, without its reasoning or `NO_REPLY`. Nothing is missed or repeated across a reconnect. */
  | { type: "text"; text: string }
  /** The run began its message again, with other words: drop the text since the last `message`. */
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
      yield* catchUp(streamedText(message), true);
      soFar = given = "";
      yield { type: "message", message };
      if (message.stopReason === "error" || message.stopReason === "aborted") continue;
      for (const call of message.content) if (call.type === "toolCall") yield { type: "toolCall", call };
    }
  }
}
