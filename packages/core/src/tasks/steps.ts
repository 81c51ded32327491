import {
  type AssistantMessage,
  type DurableEvent,
  type Message,
  type Step,
  type Task,
  textOf,
  type ToolCall,
  toolCallsOf,
} from "@muster/protocol";
import type { ToolNames } from "../kernel/config.ts";

const WAITS = {
  approval: "Waiting for approval",
  question: "Waiting for an answer",
  task: "Waiting for another task",
  reply: "Waiting for a reply",
  model: "Waiting for the model",
  caller: "Waiting for the caller's tool",
  git: "Waiting for the repository",
};
const PLAIN = { detail: "", failed: false, cost: null, usage: null, messageId: null };

/** Folds one task's events, in order, into what it spent its time on. */
export class Steps {
  readonly list: Step[] = [];
  /** What the provider answered to the latest model call, if it refused. */
  refusal: AssistantMessage["refusal"];
  readonly #task: Task;
  readonly #toolNames: ToolNames;
  readonly #excerpt: (value: unknown, seq: number) => string;
  #calls: { call: ToolCall; seq: number }[] = [];
  #wait: Step | undefined;
  /** The time of the event before: where a step that recorded no duration began. */
  #last: string;

  /** `excerpt` makes what the reader may see of a value from the event `seq`. */
  constructor(task: Task, toolNames: ToolNames, excerpt: (value: unknown, seq: number) => string) {
    this.#task = task;
    this.#toolNames = toolNames;
    this.#excerpt = excerpt;
    this.#last = task.createdAt;
    const { createdAt: startedAt, startedAt: began, finishedAt } = task;
    this.list.push({ ...PLAIN, kind: "wait", name: "Waiting in the queue", startedAt, endedAt: began ?? finishedAt });
  }

  add(event: DurableEvent): void {
    const { at, seq } = event;
    if (event.type === "message") this.#addMessage(event.message, at, seq);
    else if (event.type === "compaction") {
      const span = { startedAt: this.#last, endedAt: at, failed: event.error !== null };
      this.list.push({ ...PLAIN, ...span, kind: "compaction", name: "Summary of earlier messages" });
    } else if (event.type === "task") {
      if (this.#wait) this.#wait.endedAt = at;
      this.#wait = undefined;
      if (event.task.waitingOn) this.#beginWait(WAITS[event.task.waitingOn], at);
    }
    this.#last = at;
  }

  /** A wait that was broken only by a try that came to nothing is one step. */
  #beginWait(name: string, at: string): void {
    const last = this.list.at(-1);
    if (last?.kind === "wait" && last.name === name) this.#wait = Object.assign(last, { endedAt: null });
    else this.list.push((this.#wait = { ...PLAIN, kind: "wait", name, startedAt: at, endedAt: null }));
  }

  /** Adds the call that is under way, which no event tells of yet. */
  addCurrent(): void {
    const { status, attempts, model } = this.#task;
    if (status !== "running" || attempts === 0 || this.#wait) return;
    const [open] = this.#calls;
    const span = { ...PLAIN, startedAt: this.#last, endedAt: null };
    if (!open) return void this.list.push({ ...span, kind: "model", name: model ?? "model" });
    const detail = this.#excerpt(open.call.arguments, open.seq);
    this.list.push({ ...span, kind: "tool", name: this.#toolNames.canonical(open.call.name), detail });
  }

  #addMessage(message: Message, at: string, seq: number): void {
    if (message.role === "user" || "local" in message) return;
    const { durationMs } = message;
    const startedAt = durationMs === undefined ? this.#last : new Date(Date.parse(at) - durationMs).toISOString();
    const span = { ...PLAIN, startedAt, endedAt: at, messageId: String(seq) };
    if (message.role === "toolResult") {
      const asked = this.#calls.shift();
      const { toolName, isError: failed, content } = message;
      const detail =
        failed || !asked ? this.#excerpt(textOf(content), seq) : this.#excerpt(asked.call.arguments, asked.seq);
      return void this.list.push({ ...span, kind: "tool", name: this.#toolNames.canonical(toolName), detail, failed });
    }
    const { source, error, content, cost = null, usage = null } = message;
    this.refusal = message.refusal;
    this.#calls = toolCallsOf(message).map((call) => ({ call, seq }));
    const name = source ? `${source.provider}/${source.model}` : (this.#task.model ?? "model");
    const detail = this.#excerpt(error ?? textOf(content), seq);
    this.list.push({ ...span, kind: "model", name, detail, failed: message.stopReason === "error", cost, usage });
  }
}
