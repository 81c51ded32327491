import type { Client } from "@muster/client";
import type { DurableEvent, Task } from "@muster/protocol";
import { trail } from "../e2e/support/access.ts";
import type { Gateway } from "../e2e/support/index.ts";

/** A message that a gateway acknowledged. */
export interface Accepted {
  /** Unique, and the message's first word. */
  label: string;
  taskId: string;
  /** The session's key, or the webhook conversation's name. Its messages are sent one after another. */
  sender: string;
  /** The webhook channel, `sessions.send`, or `tasks.start` with a callback, whose every task is a sender of its own. */
  via: "webhook" | "send" | "start";
}

export interface Post {
  webhookId: string;
  conversation: string;
  taskId: string;
  text: string;
}

/** What was seen from outside the gateways, and what their public API says afterwards. */
export interface Evidence {
  accepted: Accepted[];
  /** The label of each command that ran and the mark of each look, written by the call itself. */
  effects: string[];
  /** What the webhook receiver accepted. */
  posts: Post[];
  /** The mark in each audit entry of a look. */
  auditedLooks: string[];
  tasks: Task[];
  events: Map<string, DurableEvent[]>;
}

export async function readLedger(gateway: Gateway): Promise<Pick<Evidence, "tasks" | "events" | "auditedLooks">> {
  const tasks = await allTasks(gateway.client);
  const events = new Map<string, DurableEvent[]>();
  for (const key of new Set(tasks.map((task) => task.sessionKey))) {
    const response = await gateway.fetch(`/v1/sessions/export?sessionKey=${encodeURIComponent(key)}`);
    const text = await response.text();
    if (!response.ok) throw new Error(`Could not export ${key}: ${text}`);
    const lines = text.trim().split("\n");
    events.set(
      key,
      lines.map((line) => JSON.parse(line)),
    );
  }
  const looks = (await trail(gateway, { action: "tool.call" })).filter(({ target }) => target === "look");
  return { tasks, events, auditedLooks: looks.map((entry) => (entry.arguments as { mark: string }).mark) };
}

async function allTasks({ api }: Client): Promise<Task[]> {
  const tasks: Task[] = [];
  for (let cursor: string | undefined; ;) {
    const page = await api.tasks.list.query({ limit: 200, cursor });
    tasks.push(...page.items);
    if (!page.nextCursor) return tasks;
    cursor = page.nextCursor;
  }
}
