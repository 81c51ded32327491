// What a tool is, and what it is given.
import type { ApprovalSubject, Grant, ToolInfo, ToolResult } from "@muster/protocol";
import { z } from "zod";
import type { AgentConfig, ToolProfile } from "../kernel/config.ts";
import type { App, Ctx, Rights, SessionActor } from "../kernel/context.ts";
import type { Limits } from "../kernel/limits.ts";
import type { Tx } from "../kernel/transaction.ts";
import type { Wait } from "../runs/wait.ts";
import type { SessionRow } from "../sessions/records.ts";
import type { TaskRow } from "../tasks/records.ts";
import type { Dialect } from "./mend/dialects.ts";

/** What a rule can name as `group:<name>`. The last four are OpenClaw's, for tools that Muster lacks. */
export const TOOL_GROUPS = [
  "fs",
  "runtime",
  "sessions",
  "ui",
  "nodes",
  "messaging",
  "automation",
  "openclaw",
  "web",
  "memory",
  "media",
  "agents",
] as const;

/** A tool throws `MusterError` when it cannot do what was asked. Policy, validation and records are not its concern. */
export interface Tool<Params = unknown> {
  name: string;
  description: string;
  parameters: z.ZodType<Params>;
  /** The JSON Schema to show, for a tool whose `parameters` were made from one. */
  jsonSchema?: Record<string, unknown>;

  groups?: readonly (typeof TOOL_GROUPS)[number][];
  /** Every tool is in the profile `full`. */
  profiles?: readonly Exclude<ToolProfile, "full">[];
  /** Other names, for calls and for rules. */
  aliases?: readonly string[];
  /** A name that reaches it in a rule, along with the others of its family. OpenClaw has one tool of this name for them. */
  family?: string;
  /** How to read a call that was written for another harness's tool. */
  dialect?: Dialect;

  /** A model is always given its schema. Where there are many tools, it finds the others with `tool_search`. */
  everyday?: true;
  /** It only leads to tools that are allowed, so no rule applies to it. */
  isSignpost?: true;

  /** No profile or wide pattern gives it. An allow list must name it. */
  offUntilNamed?: true;
  /** Who does not get it: work for a guest, an incognito session, or a sub-agent unless its allow list names it. */
  notFor?: readonly ("guests" | "incognito" | "subagents")[];
  /** The two restrictions above also hold for any own or MCP tool whose name starts with this. */
  restrictedPrefix?: string;
  /** Its results repeat other messages, so search leaves them out. */
  quotesTranscripts?: true;
  /**
   * A dry run may call `execute`, to meet the same refusals. That is safe if the tool acts only through its sandbox or
   * transactions of `ctx.actor`, or returns `REHEARSED` before it does anything else when `ctx.actor.dryRun` is set.
   */
  rehearsable?: true;
  /** Whether this call can change anything. A direct call that is read-only gets no task. */
  changes(params: Params): boolean;
  /** Its calls only look, so a run may make several at once, and may start one before the model's reply is whole. */
  parallel?: boolean;
  /**
   * Present on a tool that runs commands or gives them input: what an approver is shown, and all that the approval
   * covers. Null for a call that does neither. On the host, a key needs `hostExec` for such a tool.
   */
  command?(params: Params, agent: AgentConfig): ApprovalSubject | null;
  /** Whether this call's command can be confined, in place of waiting for approval. */
  confinable?(params: Params): boolean;
  /** It acts outside any sandbox, so a sandboxed session has it only if the sandbox's policy names it. */
  reachesHost?: true;
  /** A program that is not Muster's carries it out. That is never given a secret's mask, and may print terminal codes. */
  outside?: true;
  /** Whoever started the task carries it out. It gives the run nothing of the gateway's, so only deny rules apply. */
  ofCaller?: true;
  /** It is allowed exactly where this other tool is. */
  governedBy?: Tool;
  /** It does what this other tool does, and more. So it is off where that is, and waits for approval where that does. */
  includes?: Tool;
  /** Why the tool cannot work at this site although policy allows it. It is then neither offered nor run. */
  unavailableAt?(site: CallSite): { layer: string; rule: string; reason: string } | null;
  /** What a direct call's task is titled with, in place of the parameters. */
  title?(params: Params): string;

  execute(params: Params, call: ToolContext): Promise<Outcome>;
}

/** Where a tool call is made, and for whom: all that policy needs. */
export interface CallSite {
  /** Others' words in the session have left the work with less than its asker has. */
  heldBack?: boolean;
  agent: AgentConfig;
  session: SessionRow;
  model: string | null;
  rights: Rights;
  /** The key, if it makes the call itself. Null for the model's calls. */
  caller: Grant | null;
  /** Every tool that exists here, allowed or not, by canonical name. */
  tools: ReadonlyMap<string, Tool>;
}

export interface ToolContext {
  site: CallSite;
  /** The calling session. What is written in `transaction(ctx.actor, ...)` is dropped if its task has been stopped. */
  ctx: Ctx<SessionActor>;
  agent: AgentConfig;
  limits: Limits;
  signal: AbortSignal;
  /** Made by a key, not by the model in a run. There is then no run to park or to end. */
  direct: boolean;
  /** Nobody was asked about its command, which must therefore not reach the host. */
  confined: boolean;
  onOutput(stream: "stdout" | "stderr", text: string): void;
  /** Asks for an approval that the call finds it needs on the way. It returns only if that is given. */
  approve(subject: ApprovalSubject): Promise<void>;
  /** The paths that the call may not change without approval, relative to the workspace. */
  locked(at?: CallSite): Promise<string[]>;
}

export interface Result extends ToolResult {
  /** Ends the run, with this as its reply. */
  endsRunWith?: string;
  /** The text is structured, and within a limit of its own. */
  bounded?: true;
}

/** Nobody reads the result of a dry run. It has no details, so that it stays out of the client's type for a tool. */
export const REHEARSED: Result & { details: undefined } = { content: [], details: undefined };

/** A `wait` parks the run. What it waits for becomes the call's result. */
export type Outcome = Result | { wait: Wait | { park(tx: Tx, task: TaskRow): Promise<void> } };

/** What is left of an actor that goes to another gateway as JSON. */
export type SentActor = Omit<SessionActor, "narrowing">;

/** For the part of a call that another gateway carries out. It can write as the session, and passes no tool on. */
export function receivedCtx(app: App, actor: SentActor): Ctx<SessionActor> {
  return {
    app,
    actor: { ...actor, narrowing: () => [{ layer: "inherited", path: "a forwarded call", patterns: [] }] },
  };
}

const descriptions = new WeakMap<Tool, ToolInfo>();

export function describeTool(tool: Tool): ToolInfo {
  let info = descriptions.get(tool);
  if (!info) {
    const { $schema: _, ...parameters } =
      tool.jsonSchema ?? z.toJSONSchema(tool.parameters, { io: "input", override: dropNoise });
    descriptions.set(tool, (info = { name: tool.name, description: tool.description, parameters }));
  }
  return info;
}

/** These cost tokens on every request and tell a model nothing, and some providers refuse them. Zod still checks them. */
function dropNoise({ jsonSchema }: { jsonSchema: Record<string, unknown> }): void {
  for (const keyword of ["pattern", "minLength", "maxLength", "propertyNames"]) delete jsonSchema[keyword];
  // A parameter that is marked `hidden` is taken if a model sends it from habit, and is not offered.
  const properties = (jsonSchema.properties ?? {}) as Record<string, { hidden?: boolean }>;
  for (const [name, { hidden }] of Object.entries(properties)) if (hidden) delete properties[name];
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
}
