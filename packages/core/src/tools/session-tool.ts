import type { ApprovalSubject } from "@muster/protocol";
import type { AgentConfig } from "../kernel/config.ts";
import type { Ctx, SessionActor } from "../kernel/context.ts";
import type { Tx } from "../kernel/transaction.ts";
import type { Wait } from "../runs/wait.ts";
import type { TaskRow } from "../tasks/records.ts";
import type { CallSite } from "./call-site.ts";
import type { Tool, ToolOutcome, WorkspaceCall } from "./tool.ts";

export interface SessionCall extends Omit<WorkspaceCall, "sandbox"> {
  site: CallSite;
  ctx: Ctx<SessionActor>;
  /** Made by a key, not by the model in a run. There is then no run to park or to end. */
  direct: boolean;
  /** For what a call finds that it needs on the way. It returns only if that is allowed. */
  approve(subject: ApprovalSubject): Promise<void>;
  /** What the call may not change unasked, relative to the workspace. */
  locked(): Promise<string[]>;
}

export type Outcome =
  | (ToolOutcome & {
      /** Ends the run, with this as its reply. */
      endsRunWith?: string;
      /** The text is structured, and within a limit of its own. */
      bounded?: true;
    })
  /** Parks the run. What it waits for becomes the call's result. */
  | { wait: Wait | { park(tx: Tx, task: TaskRow): Promise<void> } };

/** A tool that acts on the gateway itself, as the calling session. */
export interface SessionTool<Params = unknown> extends Tool<Params, SessionCall, Outcome> {
  /** The JSON Schema to show, for a tool whose `parameters` were made from one. */
  jsonSchema?: Record<string, unknown>;
  /** Present on a tool that reaches running commands. Like `command`, but null for a call that gives them no input. */
  input?(params: Params, agent: AgentConfig): ApprovalSubject | null;
  /** It acts outside any sandbox, so a sandboxed session has it only if the sandbox's policy names it. */
  reachesHost?: true;
  /** Why the tool cannot work at this site although policy allows it. It is then neither offered nor run. */
  unavailableAt?(site: CallSite): { layer: string; rule: string; reason: string } | null;
}
