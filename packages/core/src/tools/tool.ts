import type { ApprovalSubject, ToolResult } from "@muster/protocol";
import type { Sandbox } from "@muster/sandbox";
import type { z } from "zod";
import type { AgentConfig } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import type { Limits } from "../kernel/limits.ts";

/** All that a file or command tool may reach. */
export interface WorkspaceCall {
  agent: AgentConfig;
  limits: Limits;
  sandbox: Sandbox;
  signal: AbortSignal;
  onOutput(stream: "stdout" | "stderr", text: string): void;
}

/** A workspace call on the gateway that carries it out, which need not be the one that took it. */
export interface PlacedCall extends WorkspaceCall {
  app: App;
  sessionKey: string;
  taskId: string | null;
  sandboxed: boolean;
}

export type ToolOutcome = ToolResult;

/** A tool throws `MusterError` when it cannot do what was asked. Policy, validation and records are not its concern. */
export interface Tool<Params = unknown, Call = WorkspaceCall, Outcome = ToolOutcome> {
  name: string;
  description: string;
  parameters: z.ZodType<Params>;
  /** Whether this call can change anything, and so gets a task when it is made directly. */
  changes(params: Params): boolean;
  /** Present on a tool that runs commands: what an approver is shown, and all that the approval covers. */
  command?(params: Params, agent: AgentConfig): ApprovalSubject;
  /** Present on a tool that writes a file: what an approver is shown if the file is part of a prompt. */
  change?(params: Params): { path: string; text: string };
  execute(params: Params, call: Call): Promise<Outcome>;
}
