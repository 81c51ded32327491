import type { AskMode } from "./approvals.ts";
import type { ThinkingLevel } from "./choices.ts";
import type { Grant } from "./keys.ts";
import type { VisibilityScope } from "./sessions.ts";
import type { Task } from "./tasks.ts";

export interface Agent {
  id: string;
  name: string;
  /** Whether the caller gets this agent when it names none. */
  isDefault: boolean;
  model: string | null;
  /** Why the agent cannot reach a model, with the remedy. Null when it can. */
  modelProblem: string | null;
  fallbacks: string[];
  thinking: ThinkingLevel;
  runtime: "builtin" | "rpc" | "acp";
  workspace: string;
  sandboxMode: "off" | "non-main" | "all";
  ask: AskMode;
  visibility: VisibilityScope;
}

export interface ModelInfo {
  /** `provider/model`. */
  model: string;
  name: string;
  aliases: string[];
  contextWindow: number | null;
  /** The longest reply. With null, the server's own limit applies. */
  maxTokens: number | null;
  /** Whether it takes a thinking level. */
  reasoning: boolean;
  /** From the lowest. Any other is replaced by the nearest of these. */
  thinkingLevels: ThinkingLevel[];
  input: ("text" | "image")[];
  /** Whether it can call tools. */
  tools: boolean;
  /** The program that serves it, if that was recognized. */
  server: string | null;
  /** The window that its server reports, which the config may have overridden. */
  serverWindow: number | null;
}

export interface SystemInfo {
  version: string;
  /** The caller's own key. */
  you: Grant;
  /** Null unless the caller is an admin. `error` is why the file's latest change was refused. */
  config: { path: string | null; error: string | null; warnings: string[] } | null;
}

export interface FleetGateway {
  id: string;
  host: string;
  version: string;
  /** The one that answered. */
  isSelf: boolean;
  /** `silent` has missed its heartbeats, and is about to lose its work to the others. `dead` has lost it. */
  state: "ready" | "draining" | "silent" | "dead";
  startedAt: string;
  heartbeatAt: string;
  /** Its `limits.concurrentRuns`. */
  slots: number;
  runs: number;
  directCalls: number;
  /** Set once it has been found dead. A gateway that had only stalled keeps this when it comes back. */
  takeover: Takeover | null;
}

/** What a gateway held when it was found dead. */
export interface Takeover {
  at: string;
  /** These went on elsewhere. */
  runs: number;
  /** These ended as `lost`. */
  directCalls: number;
  /** The first 20 of both that the caller can see, as they stand now. */
  tasks: Task[];
}

/** An agent's runs that have not ended, in the whole fleet. */
export interface AgentLoad {
  agentId: string;
  maxConcurrent: number | null;
  running: number;
  /** Waiting for an approval, a child or a reply, and holding no slot. */
  parked: number;
  /** Ready to run but for a slot. */
  awaitingSlot: number;
  /** Behind another run of their session, or about to be picked up. */
  queued: number;
}

export interface Fleet {
  gateways: FleetGateway[];
  agents: AgentLoad[];
}
