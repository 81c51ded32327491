import type { SendInput, SessionEvent, Task } from "@muster/protocol";
import { errorOf } from "./errors.ts";
import { type CallOptions, iterate, type Link, newIdempotencyKey, retrying } from "./link.ts";
import { answering, type OnQuestion } from "./questions.ts";
import { replyOf, type RunEvent } from "./reply.ts";

export interface MessageInput extends SendInput {
  /** Answers the agent's questions while the run is followed or awaited. Without it, or `interactive`, the agent asks none. */
  onQuestion?: OnQuestion | undefined;
}

/** Accepted work. Each loop over it starts at the run's beginning, and leaving one does not cancel the run. */
export interface Run extends AsyncIterable<RunEvent> {
  taskId: string;
  /** The task once it and all the work beneath it have ended, whatever its status. */
  wait(): Promise<Task>;
  cancel(): Promise<Task>;
}

export async function send(
  link: Link,
  { onQuestion, ...message }: MessageInput,
  options: CallOptions = {},
): Promise<Run> {
  const input = { ...message, interactive: message.interactive ?? onQuestion !== undefined };
  const { sessions, tasks } = link.api;
  const { sessionKey, idempotencyKey = newIdempotencyKey() } = input;
  // The caller's own key may name a task from long ago.
  const lastEventId = input.idempotencyKey ? "0" : await endOf(link, sessionKey, options);
  const { taskId } = await retrying(link, options, (call) => sessions.send.mutate({ ...input, idempotencyKey }, call));
  const task = { id: taskId };
  return {
    taskId,
    async *[Symbol.asyncIterator](): AsyncGenerator<RunEvent> {
      const served = answering(link, taskId, onQuestion, options);
      try {
        const events = replyOf(
          taskId,
          iterate<{ data: SessionEvent }>(link, served, (observer) =>
            sessions.events.subscribe({ sessionKey, lastEventId }, observer),
          ),
          () => retrying(link, served, (call) => tasks.get.query(task, call)),
        );
        const seen = new Set<RunEvent["type"]>();
        for await (const event of events) {
          seen.add(event.type);
          // A run that was seen to answer without a call has started no other work.
          const isLastWord = seen.has("message") && !seen.has("toolCall");
          if (event.type !== "end" || event.task.status !== "succeeded" || isLastWord) yield event;
          else yield* finalAnswer(link, taskId, served);
        }
      } finally {
        served.stop();
      }
    },
    wait() {
      const served = answering(link, taskId, onQuestion, options);
      return waitForTask(link, taskId, served).finally(() => served.stop());
    },
    // Without the signal, so that whoever aborted the waiting can still cancel the work.
    cancel: () => retrying(link, {}, (call) => tasks.cancel.mutate(task, call)),
  };
}

async function* finalAnswer(link: Link, id: string, options: CallOptions): AsyncGenerator<RunEvent> {
  const task = await retrying(link, options, (call) => link.api.tasks.wait.query({ id, timeoutSeconds: 0 }, call));
  if (!task.finishedAt) yield { type: "status", task };
  yield { type: "end", task: task.finishedAt ? task : await waitForTask(link, id, options) };
}

export async function waitForTask(link: Link, id: string, options: CallOptions = {}): Promise<Task> {
  for (;;) {
    // Shorter than the time after which proxies drop a silent request.
    const task = await retrying(link, options, (call) => link.api.tasks.wait.query({ id, timeoutSeconds: 25 }, call));
    if (task.finishedAt && !task.filesDue) return task;
  }
}

/** Where the session's stream stands, so that following a run does not replay all that came before it. */
async function endOf(link: Link, sessionKey: string, options: CallOptions): Promise<string> {
  try {
    const { history } = link.api.sessions;
    return (await retrying(link, options, (call) => history.query({ sessionKey, limit: 1 }, call))).lastEventId;
  } catch (error) {
    if (errorOf(error).type === "not_found") return "0";
    throw error;
  }
}
