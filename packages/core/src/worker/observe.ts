import {
  type AssistantMessage,
  type DurableEvent,
  isFinal,
  type Message,
  type Task,
  type ToolResultMessage,
} from "@muster/protocol";
import { type App, perApp } from "../kernel/context.ts";
import type { TaskRow } from "../tasks/records.ts";
import type { Claim } from "./claim.ts";

/** A model's reply or a tool's result. Its content is left out, unless the run's is captured. */
export interface Step {
  kind: "model" | "tool";
  message: AssistantMessage | ToolResultMessage;
  failed: boolean;
  start: number;
  end: number;
}

/** A run's stay on this gateway, from its claim until it ends, parks or is taken away. */
export interface RunSpan {
  task: TaskRow;
  /** Milliseconds since 1970. */
  start: number;
  end: number;
  outcome: Task["status"] | "parked" | "interrupted";
  /** Null unless content is captured. */
  input: Message | null;
  steps: Step[];
}

/** Metrics and traces add themselves when they load. */
export const observersOf = perApp(() => new Set<(run: RunSpan) => void>());

/** Traces are on if OpenTelemetry's own variables name a collector. */
export async function startTraces(app: App): Promise<void> {
  if (!app.env["OTEL_EXPORTER_OTLP_ENDPOINT"] && !app.env["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]) return;
  observersOf(app).add(await (await import("./traces.ts")).createTracer(app));
}

function capturesContent({ env }: App): boolean {
  return /^(true|span_only|span_and_event)$/i.test(env["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] ?? "");
}

/** Follows what a run commits, and reports it when disposed of. */
export function observeRun(app: App, { task, session, input }: Claim): Disposable {
  const start = Date.now();
  const steps: Step[] = [];
  const captured = capturesContent(app) && !session.incognito;
  const kept = <M extends Message>(message: M): M => ({
    ...message,
    content: captured ? app.redactor.brief(message.content.filter(({ type }) => type !== "image")) : [],
  });
  let outcome: RunSpan["outcome"] = "interrupted";
  function note(event: DurableEvent): void {
    if (event.taskId !== task.id || outcome !== "interrupted") return;
    if (event.type === "task" && isFinal(event.task.status)) outcome = event.task.status;
    else if (event.type === "task" && event.task.waitingOn) outcome = "parked";
    if (event.type !== "message") return;
    const { message } = event;
    const span = { start: steps.at(-1)?.end ?? start, end: Date.now() };
    if (message.role === "toolResult") {
      steps.push({ kind: "tool", message: kept({ ...message, details: null }), failed: message.isError, ...span });
    } else if (message.role === "assistant" && message.source) {
      steps.push({ kind: "model", message: kept(message), failed: message.stopReason === "error", ...span });
    }
  }
  const listening = app.bus.on("session", task.sessionKey, ({ event }) => "seq" in event && note(event));
  return {
    [Symbol.dispose](): void {
      listening[Symbol.dispose]();
      const { id: taskId, agentId, sessionKey } = task;
      if (outcome === "failed" || outcome === "timed_out") {
        const detail = `task ${taskId} of agent ${agentId}`;
        app.log.warn({ agentId, sessionKey, taskId, outcome, detail }, "A run did not succeed");
      }
      const span = { task, start, end: Date.now(), outcome, input: captured ? kept(input.message) : null, steps };
      for (const observer of observersOf(app)) observer(span);
    },
  };
}
