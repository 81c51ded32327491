export type { AppRouter } from "@muster/gateway";
export type * from "@muster/protocol";
export { applyLive, listOptions, readAnswer } from "@muster/protocol";
export { type Client, type ClientOptions, createClient } from "./create-client.ts";
export {
  connectDevice,
  type DeviceConnection,
  type DeviceHandlers,
  type DeviceOptions,
  type DeviceState,
} from "./device.ts";
export { errorOf, GatewayError, TaskError } from "./errors.ts";
export type { InvokeOptions, ToolAnswer, ToolDetails, ToolName, ToolParameters, ToolProgress } from "./invoke.ts";
export type { EvaluationOptions } from "./evaluation.ts";
export type { FileData } from "./files.ts";
export type { CallOptions } from "./link.ts";
export { allPages, fullHistory, fullPage } from "./pages.ts";
export type { OnQuestion } from "./questions.ts";
export type { RunEvent } from "./reply.ts";
export type { LocalParts, RunInput, RunOptions, RunResult, StartedTask } from "./run.ts";
export type { LocalTool, LocalTools, ToolCallInfo } from "./caller-tools.ts";
export type { OutputType } from "./standard-schema.ts";
export type { MessageInput, Run } from "./send.ts";
