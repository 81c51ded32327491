import type { Client } from "@muster/client";
import { applyLive, isFinal, type LiveState, type Message, type SessionEvent, type Task } from "@muster/protocol";

/** The task once it is final, whatever its outcome. */
export async function finished(client: Client, taskId: string, timeoutSeconds = 30): Promise<Task> {
  const task = await client.api.tasks.wait.query({ id: taskId, timeoutSeconds, tree: false });
  if (!isFinal(task.status)) throw new Error(`The task is still ${task.status} after ${timeoutSeconds} s`);
  return task;
}

/** Sends a message and returns its task once that is final. */
export async function turn(client: Client, sessionKey: string, message: string): Promise<Task> {
  const { taskId } = await client.api.sessions.send.mutate({ sessionKey, message });
  return finished(client, taskId);
}

export interface Watcher extends Disposable {
  /** Grows as events arrive. */
  events: SessionEvent[];
  messages: Message[];
  /** The text and output so far, as a page would show them. */
  live: LiveState | null;
  /** Set if the subscription failed after it had caught up. */
  error: Error | null;
  stop(): void;
}

/** Collects the events of a session that exists. Resolves once it has caught up, and rejects if it is refused. */
export function watch(client: Client, sessionKey: string, lastEventId?: string): Promise<Watcher> {
  return new Promise((resolve, reject) => {
    const stop = (): void => subscription.unsubscribe();
    const watcher: Watcher = { events: [], messages: [], live: null, error: null, stop, [Symbol.dispose]: stop };
    const subscription = client.api.sessions.events.subscribe(
      { sessionKey, lastEventId },
      {
        onData({ data: event }): void {
          watcher.events.push(event);
          watcher.live = applyLive(watcher.live, event);
          if (event.type === "message") watcher.messages.push(event.message);
          if (event.type === "live") resolve(watcher);
        },
        onError(error): void {
          watcher.error = error;
          reject(error);
        },
      },
    );
  });
}
