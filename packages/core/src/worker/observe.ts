import { type DurableEvent, isFinal, type Task } from "@muster/protocol";
import { type App, perApp } from "../kernel/context.ts";
import type { TaskRow } from "../tasks/records.ts";

/** A run's stay on this gateway, from its claim until it ends, parks or is taken away. */
export interface RunSpan {
  task: TaskRow;
  /** Milliseconds since 1970. */
  start: number;
  end: number;
  outcome: Task["status"] | "parked" | "interrupted";
  /** Each model reply and tool result, without its content. */
  steps: { kind: "model" | "tool"; name: string; failed: boolean; start: number; end: number }[];
}

/** Metrics and traces add themselves when they load. */
export const observersOf = perApp(() => new Set<(run: RunSpan) => void>());

/** Traces are on if OpenTelemetry's own variables name a collector. */
export async function startTraces(app: App): Promise<void> {
  if (!app.env["OTEL_EXPORTER_OTLP_ENDPOINT"] && !app.env["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]) return;
  observersOf(app).add((await import("./traces.ts")).createTracer(app));
}

/** Follows what a run commits, and reports it when disposed of. */
export function observeRun(app: App, task: TaskRow): Disposable {
  const start = Date.now();
  const steps: RunSpan["steps"] = [];
  let outcome: RunSpan["outcome"] = "interrupted";
  function note(event: DurableEvent): void {
    if (event.taskId !== task.id || outcome !== "interrupted") return;
    if (event.type === "task" && isFinal(event.task.status)) outcome = event.task.status;
    else if (event.type === "task" && event.task.waitingOn) outcome = "parked";
    if (event.type !== "message") return;
    const { message } = event;
    const span = { start: steps.at(-1)?.end ?? start, end: Date.now() };
    if (message.role === "toolResult") {
      steps.push({ kind: "tool", name: message.toolName, failed: message.isError, ...span });
    } else if (message.role === "assistant" && message.source) {
      steps.push({ kind: "model", name: message.source.model, failed: message.stopReason === "error", ...span });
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
      for (const observer of observersOf(app)) observer({ task, start, end: Date.now(), outcome, steps });
    },
  };
}
