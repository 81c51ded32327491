import type { SendInput, SessionEvent, Task } from "@muster/protocol";
import { errorOf } from "./errors.ts";
import { type CallOptions, iterate, type Link, newIdempotencyKey, retrying } from "./link.ts";
import { replyOf, type RunEvent } from "./reply.ts";

/** Accepted work. Each loop over it starts at the run's beginning, and leaving one does not cancel the run. */
export interface Run extends AsyncIterable<RunEvent> {
  taskId: string;
  /** The task once it and all the work beneath it have ended, whatever its status. */
  wait(): Promise<Task>;
  cancel(): Promise<Task>;
}

export async function send(link: Link, input: SendInput, options: CallOptions = {}): Promise<Run> {
  const { sessions, tasks } = link.api;
  const { sessionKey, idempotencyKey = newIdempotencyKey() } = input;
  // The caller's own key may name a task from long ago.
  const lastEventId = input.idempotencyKey ? "0" : await endOf(link, sessionKey, options);
  const { taskId } = await retrying(link, options, (call) => sessions.send.mutate({ ...input, idempotencyKey }, call));
  const task = { id: taskId };
  return {
    taskId,
    async *[Symbol.asyncIterator](): AsyncGenerator<RunEvent> {
      const events = replyOf(
        taskId,
        iterate<{ data: SessionEvent }>(link, options, (observer) =>
          sessions.events.subscribe({ sessionKey, lastEventId }, observer),
        ),
        () => retrying(link, options, (call) => tasks.get.query(task, call)),
      );
      const seen = new Set<RunEvent["type"]>();
      for await (const event of events) {
        seen.add(event.type);
        // A run that was seen to answer without a call has started no other work.
        const isLastWord = seen.has("message") && !seen.has("toolCall");
        if (event.type !== "end" || event.task.status !== "succeeded" || isLastWord) yield event;
        else yield* finalAnswer(link, taskId, options);
      }
    },
    wait: () => waitForTask(link, taskId, options),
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
    if (task.finishedAt) return task;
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
