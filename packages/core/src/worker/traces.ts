import { ROOT_CONTEXT, SpanStatusCode, trace } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, RandomIdGenerator, TracerProvider } from "@opentelemetry/sdk-trace";
import type { App } from "../kernel/context.ts";
import type { RunSpan } from "./observe.ts";

/** A trace's id is that of the task at the top of the tree, so children and retries join it from any gateway. */
export function createTracer(app: App): (run: RunSpan) => void {
  const random = new RandomIdGenerator();
  let traceId = "";
  const provider = new TracerProvider({
    resource: resourceFromAttributes({
      "service.name": "muster",
      "service.version": app.version,
      "service.instance.id": app.gatewayId,
    }).merge(detectResources({ detectors: [envDetector] })),
    idGenerator: { generateTraceId: () => traceId, generateSpanId: () => random.generateSpanId() },
    spanProcessors: [new BatchSpanProcessor({ exporter: new OTLPTraceExporter() })],
  });
  app.onStop(() => provider.shutdown());
  const tracer = provider.getTracer("muster");

  return ({ task, start, end, outcome, steps }) => {
    traceId = (task.rootTaskId ?? task.id).replaceAll("-", "");
    const attributes = {
      "gen_ai.agent.id": task.agentId,
      "muster.task.id": task.id,
      "muster.task.attempt": task.attempts,
      "muster.outcome": outcome,
    };
    const run = tracer.startSpan(`invoke_agent ${task.agentId}`, { startTime: new Date(start), attributes });
    for (const step of steps) {
      // A model can call a tool by any name.
      const name = `${step.kind === "model" ? "chat" : "execute_tool"} ${app.redactor.text(step.name).slice(0, 100)}`;
      const span = tracer.startSpan(name, { startTime: new Date(step.start) }, trace.setSpan(ROOT_CONTEXT, run));
      if (step.failed) span.setStatus({ code: SpanStatusCode.ERROR });
      span.end(new Date(step.end));
    }
    if (outcome !== "succeeded" && outcome !== "parked") run.setStatus({ code: SpanStatusCode.ERROR });
    run.end(new Date(end));
  };
}
