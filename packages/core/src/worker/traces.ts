import { routeGrpc } from "@muster/network";
import { type Message, toolCallsOf } from "@muster/protocol";
import { ROOT_CONTEXT, type Span, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, RandomIdGenerator, type SpanExporter, TracerProvider } from "@opentelemetry/sdk-trace";
import type { App } from "../kernel/context.ts";
import { sha256 } from "../kernel/digest.ts";
import type { RunSpan } from "./observe.ts";
import { modelAttributes, runAttributes, toolAttributes } from "./span-attributes.ts";

type ExporterModule = Promise<{ OTLPTraceExporter: new () => SpanExporter }>;

const json = (): ExporterModule => import("@opentelemetry/exporter-trace-otlp-http");
const EXPORTERS = new Map<string, () => ExporterModule>([
  ["http/json", json],
  ["http/protobuf", () => import("@opentelemetry/exporter-trace-otlp-proto")],
  ["grpc", () => import("@opentelemetry/exporter-trace-otlp-grpc")],
]);

/** OpenTelemetry asks that a value which is not known be reported and ignored. */
async function exporterFor({ env, log }: App): Promise<SpanExporter> {
  const protocol = env["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"] || env["OTEL_EXPORTER_OTLP_PROTOCOL"] || "http/json";
  const load = EXPORTERS.get(protocol.toLowerCase());
  if (!load)
    log.warn(`The OTLP protocol "${protocol}" is none of ${[...EXPORTERS.keys()].join(", ")}. Using the first.`);
  if (protocol.toLowerCase() === "grpc") routeGrpc(env);
  return new (await (load ?? json)()).OTLPTraceExporter();
}

function end(span: Span, time: number, errorType: string | false): void {
  if (errorType) span.setAttribute("error.type", errorType).setStatus({ code: SpanStatusCode.ERROR });
  span.end(new Date(time));
}

/** A trace's id is that of the task at the top of the tree, so children and retries join it from any gateway. */
export async function createTracer(app: App): Promise<(run: RunSpan) => void> {
  const random = new RandomIdGenerator();
  let traceId = "";
  const provider = new TracerProvider({
    resource: resourceFromAttributes({
      "service.name": "muster",
      "service.version": app.version,
      "service.instance.id": app.gatewayId,
    }).merge(detectResources({ detectors: [envDetector] })),
    idGenerator: { generateTraceId: () => traceId, generateSpanId: () => random.generateSpanId() },
    spanProcessors: [new BatchSpanProcessor({ exporter: await exporterFor(app) })],
  });
  app.onStop(() => provider.shutdown());
  const tracer = provider.getTracer("muster");

  return (run) => {
    const { task, outcome, input } = run;
    traceId = (task.rootTaskId ?? task.id).replaceAll("-", "");
    // A session's key can hold a name or a phone number.
    const conversation = { "gen_ai.conversation.id": sha256(task.sessionKey).slice(0, 32) };
    const top = tracer.startSpan(`invoke_agent ${task.agentId}`, {
      startTime: new Date(run.start),
      attributes: { ...conversation, ...runAttributes(run) },
    });
    const beneath = trace.setSpan(ROOT_CONTEXT, top);
    let added: Message[] | null = input && [input];
    let calls: ReturnType<typeof toolCallsOf> = [];
    for (const { message, failed, start, end: time } of run.steps) {
      const options = { startTime: new Date(start), attributes: conversation };
      if (message.role === "assistant") {
        const span = tracer.startSpan(`chat ${message.source?.model}`, { ...options, kind: SpanKind.CLIENT }, beneath);
        span.setAttributes(modelAttributes(message, added));
        end(span, time, failed && String(message.refusal?.status ?? "_OTHER"));
        [added, calls] = [added && [], toolCallsOf(message)];
      } else {
        // A model can call a tool by any name.
        const name = app.redactor.text(message.toolName).slice(0, 100);
        const call = calls.find(({ id }) => id === message.toolCallId);
        const span = tracer.startSpan(`execute_tool ${name}`, options, beneath);
        span.setAttributes({ "gen_ai.tool.name": name, ...toolAttributes(message, call, input !== null) });
        end(span, time, failed && "tool_error");
        added?.push(message);
      }
    }
    end(top, run.end, outcome !== "succeeded" && outcome !== "parked" && outcome);
  };
}
