import type { Approval } from "./approvals.ts";
import type { Message } from "./messages.ts";
import type { Task } from "./tasks.ts";

export type EventBody =
  /** `sent` is an input's time, as its model is told it. */
  | { type: "message"; taskId: string | null; message: Message; sent?: string }
  | { type: "task"; taskId: string; task: Task }
  | { type: "approval"; taskId: string; approval: Approval }
  /** The summary now stands, in the model's context, for the messages up to `throughSeq`. With `error`, no model wrote it. */
  | { type: "compaction"; taskId: string; throughSeq: number; summary: string; error: string | null }
  /** The model's context starts afresh here. */
  | { type: "reset"; taskId: null };

/** Stored, and numbered 1, 2, 3… within its session. */
export type DurableEvent = EventBody & { seq: number; at: string };

/** What a run has produced since its last message. */
export interface LiveState {
  taskId: string;
  /** The number of the run's last durable event. */
  after: number;
  text: string;
  thinking: string;
  /** The latest output of the tool call `toolCallId`. */
  output: string;
  toolCallId: string | null;
}

/** Text to append to the live state. Not stored: the message that follows holds all of it. */
export interface DeltaEvent {
  type: "delta";
  taskId: string;
  after: number;
  channel: "text" | "thinking" | "output";
  toolCallId?: string;
  text: string;
}

/** Replaces the live state. Sent once a subscriber has caught up, and again after any gap. */
export interface LiveEvent {
  type: "live";
  live: LiveState | null;
}

export type SessionEvent = DurableEvent | DeltaEvent | LiveEvent;

export const LIVE_OUTPUT_CHARS = 64_000;

/** A chat command can be answered while a run streams, and leaves that run's text alone. */
export function endsLiveText(event: DurableEvent): boolean {
  return event.type === "message" && !("local" in event.message);
}

/** Folds an event into the live state. The gateway and its clients share this, so they agree on the text so far. */
export function applyLive(live: LiveState | null, event: SessionEvent): LiveState | null {
  switch (event.type) {
    case "live":
      return event.live;
    case "delta": {
      const { taskId, after, channel } = event;
      const base: LiveState =
        live?.taskId === taskId && live.after === after
          ? live
          : { taskId, after, text: "", thinking: "", output: "", toolCallId: null };
      if (channel !== "output") return { ...base, [channel]: base[channel] + event.text };
      return {
        ...base,
        toolCallId: event.toolCallId ?? null,
        output: (base.output + event.text).slice(-LIVE_OUTPUT_CHARS),
      };
    }
    default:
      return live && event.seq > live.after && (endsLiveText(event) || event.taskId === live.taskId) ? null : live;
  }
}

export const ACTIVITY_TOPICS = [
  "tasks",
  "sessions",
  "approvals",
  "questions",
  "keys",
  "people",
  "secrets",
  "skills",
  "audit",
  "config",
  "devices",
  "conversations",
  "automations",
  "mcp",
  "notifications",
  "budgets",
  "memory",
  "evals",
] as const;
export type ActivityTopic = (typeof ACTIVITY_TOPICS)[number];

/** Says which lists changed for this caller, so that a page can read them again without polling. */
export interface Activity {
  changed: ActivityTopic[];
}
