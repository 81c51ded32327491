import type {
  AskMode,
  Channel,
  ConfigDocument,
  NotificationEvent,
  ThinkingLevel,
  VisibilityScope,
} from "@muster/protocol";
import type { ProviderConfig } from "@muster/runtime";
import type { Limits } from "./limits.ts";
import type { Reader } from "./transaction.ts";

export type ToolProfile = "minimal" | "messaging" | "coding" | "full";

/** What the code beneath tools/ is told of the tools. */
export interface ToolNames {
  builtin: readonly string[];
  aliases: readonly string[];
  /** The tool's own name, from an alias or a model's spelling. */
  canonical(name: string): string;
  matches(pattern: string, name: string): boolean;
  /** Why a pattern can match no tool at all, built in or not; null if it can. */
  patternProblem(pattern: string): string | null;
  /** The patterns that a profile starts an agent with. */
  ofProfile(profile: ToolProfile): string[];
  quotesTranscripts(name: string): boolean;
}

/** A list of tool patterns, with where it is written so that a refusal can name it. */
export interface PatternList {
  path: string;
  patterns: string[];
}

/** One policy layer: a tool passes if it is in every `allow` list and in no `deny` list. */
export interface ToolRules {
  allow: PatternList[];
  deny: PatternList[];
}

export interface AgentToolPolicy {
  profile: { path: string; name: ToolProfile };
  alsoAllow: PatternList[];
  global: ToolRules;
  /** By `provider` or `provider/model`. */
  byProvider: Record<string, ToolRules>;
  agent: ToolRules;
  group: ToolRules;
  sandbox: ToolRules;
  subagent: ToolRules;
}

export interface SandboxConfig {
  mode: "off" | "non-main" | "all";
  scope: "session" | "agent" | "shared";
  workspaceAccess: "none" | "ro" | "rw";
  docker: { image?: string; memory?: string; cpus?: number; network?: string; pidsLimit?: number };
}

/** Each is a hard limit. Days and months are UTC's, and a task counts with all the work that it started. */
export interface Budget {
  dailyUsd?: number;
  dailyTokens?: number;
  monthlyUsd?: number;
  monthlyTokens?: number;
  taskUsd?: number;
  taskTokens?: number;
}

export interface RuntimeConfig {
  type: "builtin" | "rpc" | "acp";
  /** Null for the gateway's own loop, in its process or in the subprocess that it ships. */
  program: { command: string; args: string[]; env: Record<string, string> } | null;
}

export interface SignInConfig {
  issuer: string;
  clientId: string;
  clientSecret?: string | undefined;
  clientAuth?: "post" | "basic" | undefined;
  label: string;
  scopes?: string[] | undefined;
  groupsClaim: string;
  groups: { group: string; team?: string | undefined; role: "operator" | "member" | "viewer"; admin: boolean }[];
  unmapped: "refuse" | "admit";
  hours: number;
  keyDays: number;
}

export interface CustomToolConfig {
  description: string;
  /** JSON Schema. */
  parameters: Record<string, unknown>;
  /** The program and its arguments, in which `{name}` stands for a parameter. */
  command: string[];
  env: Record<string, string>;
  timeoutSeconds?: number | undefined;
  readOnly: boolean;
}

export interface McpServerConfig {
  /** Why no connection may be made: a secret that it names is missing, or is not for its address. */
  problem?: string;
  command?: string | undefined;
  args: string[];
  env: Record<string, string>;
  cwd?: string | undefined;
  url?: string | undefined;
  headers: Record<string, string>;
  transport?: "stdio" | "streamable-http" | "http" | "sse" | undefined;
  auth?: "oauth" | undefined;
  oauth?:
    | (Partial<Record<"scope" | "clientId" | "clientSecret" | "clientMetadataUrl", string | undefined>> & {
        allowedHosts?: string[] | undefined;
      })
    | undefined;
}

export interface BrowserConfig {
  executablePath?: string | undefined;
  allowPrivateNetwork: boolean;
  /** `host` or `host:port`. */
  allowedHosts: string[];
}

export interface SkillEntry {
  /** False is off, whatever an agent's `skills` says. */
  enabled?: boolean | undefined;
  /** For the variable that the skill names as its `primaryEnv`. */
  apiKey?: string | undefined;
  env: Record<string, string>;
}

/** In the order in which they are tried. */
export const SEARCH_SERVICES = ["brave", "tavily", "searxng"] as const;

export interface SearchService {
  name: (typeof SEARCH_SERVICES)[number];
  baseUrl: string;
  apiKey?: string | undefined;
  categories?: string | undefined;
  language?: string | undefined;
}

export interface WebConfig {
  fetch: Record<"maxChars" | "maxCharsCap" | "maxResponseBytes" | "timeoutSeconds" | "maxRedirects", number> & {
    userAgent: string;
    blockedHosts: string[];
  };
  search: { services: SearchService[]; maxResults: number; timeoutSeconds: number };
}

export interface MemoryConfig {
  enabled: boolean;
  /** Whether lasting facts are saved before a compaction. */
  flush: boolean;
  /** `provider` is one of embeddings, "none", or "auto" for the agent's own if that is known to have them. */
  search: { enabled: boolean; provider: string; model: string | null; maxResults: number; minScore: number };
}

/** A direct chat by its user's id, or a group by its own. */
export interface ChatAddress {
  channel: Channel;
  account: string;
  id: string;
}

export interface ApprovalRules {
  /** `person:<id or email>`, `team:<id or name>`, `key:<id>` or a sender's principal id. If there are any, only they allow. */
  approvers: string[];
  rooms: ChatAddress[];
  selfApproval: boolean;
}

export interface Heartbeat {
  everySeconds: number;
  prompt: string;
  /** The chat for what it has to say. `owner` is that of the owner who wrote last. */
  target: "owner" | "none" | (ChatAddress & { kind: "direct" | "group" });
  /** Minutes since midnight, from `start` up to `end`, which may be on the next day. */
  activeHours: { start: number; end: number; timeZone: string | null } | null;
  /** Null gives each beat a fresh session. */
  sessionKey: string | null;
  model: string | null;
  timeoutSeconds: number;
}

/** OpenClaw's `/hooks/wake` and `/hooks/agent`. A null list allows all. */
export interface HooksConfig {
  token: string;
  agents: string[] | null;
  allowRequestSessionKey: boolean;
  sessionKeyPrefixes: string[] | null;
}

/** An agent with every default and every global setting folded in. */
export interface AgentConfig {
  id: string;
  name: string;
  /** A full `provider/model` reference, aliases resolved. Null when none is set and no provider key is found. */
  model: string | null;
  fallbacks: string[];
  thinking: ThinkingLevel;
  runtime: RuntimeConfig;
  budget: Budget;
  /** Runs at once, in the whole fleet. Null is no limit. */
  maxConcurrent: number | null;
  /** Absolute. */
  workspace: string;
  /** Set where a task's folder stands in for `workspace`: the agent as the config has it. */
  configured?: AgentConfig;
  /** Where the file tools of a guest's work write, on the host. */
  guestWrites: "private" | "workspace";
  /** Whether its model finds the less common tools by search, if they would make the prompt long. */
  toolSearch: boolean;
  /** Null means every skill. */
  skills: string[] | null;
  /** By a skill's name or key, in lower case. */
  skillEntries: Record<string, SkillEntry>;
  /** Absolute. `shared` hold skills for every agent, and `linked` are where a link among skills may lead. */
  skillFolders: Record<"shared" | "linked", string[]>;
  tools: AgentToolPolicy;
  /** The patterns of `tools.ask`, from every level. */
  askFor: string[];
  approvals: ApprovalRules;
  customTools: Record<string, CustomToolConfig>;
  exec: { ask: AskMode; env: Record<string, string>; allowedHosts: string[] };
  web: WebConfig;
  memory: MemoryConfig;
  heartbeat: Heartbeat | null;
  /** For askers whose own is not known. Null for the machine's. */
  userTimezone: string | null;
  visibility: VisibilityScope;
  sandbox: SandboxConfig;
  /** `allowAgents` may hold `*`. An agent may always spawn itself. */
  subagents: { allowAgents: string[]; model: string | null; runTimeoutSeconds: number | null };
}

export interface GroupRule {
  enabled: boolean;
  requireMention: boolean;
  /** Null lets every member speak. */
  allowFrom: string[] | null;
}

/** One account at one service, after normalization. Sender lists hold the service's own ids, or `*`. */
export interface ChannelAccount {
  channel: Channel;
  account: string;
  /** For the adapter: tokens and addresses. */
  settings: Record<string, string>;
  /** The longest message that is sent as one; null for no limit. */
  textLimit: number | null;
  /** Sends a long reply's pieces as they are finished, not all at its end. */
  blockStreaming: boolean;
  /** How long a turn waits for its sender's next message. With 0, only the parts of one message are joined. */
  debounceMs: number;
  /** Whose quoted and earlier messages the model is shown. `allowlist_quote` makes an exception for the quoted one. */
  contextVisibility: "all" | "allowlist" | "allowlist_quote";
  dmPolicy: "pairing" | "allowlist" | "open" | "disabled";
  allowFrom: string[];
  /** The senders whom the config makes owners. It lets nobody in. */
  owners: string[];
  /** If set, only these may use chat commands. */
  commandSenders: string[] | null;
  /** By `InboundMessage.groupKeys`, or `*`. A group that has no rule is not answered. */
  groups: Record<string, GroupRule>;
}

export interface Binding {
  agentId: string;
  channel: Channel;
  /** Null matches every account. */
  account: string | null;
  /** A sender's id for `direct`; one of `InboundMessage.groupKeys` for `group`. */
  peer: { kind: "direct" | "group"; id: string } | null;
}

export interface NotificationRuleConfig {
  id: string;
  on: NotificationEvent[];
  to: { url: string; secret: string } | { conversation: string };
  agents: string[] | null;
  team: string | null;
  includeText: boolean;
}

/** The config after normalization: one spelling of everything, and `${VAR}` expanded. */
export interface Config {
  /** A managed config's number, or a hash of a file's text. */
  revision: string;
  /** As it was written: credentials included, and variables not expanded. */
  written: ConfigDocument;
  /** For all agents together. */
  budget: Budget;
  agents: ReadonlyMap<string, AgentConfig>;
  defaultAgentId: string;
  providers: Record<string, ProviderConfig>;
  /** Lower-case alias to `provider/model`. */
  modelAliases: ReadonlyMap<string, string>;
  gateway: { allowedHosts: string[]; allowedOrigins: string[]; trustedProxies: string[] };
  /** The identity provider. */
  signIn: SignInConfig | null;
  mcpServers: Record<string, McpServerConfig>;
  browser: BrowserConfig;
  callbacks: { allowedHosts: string[] };
  notifications: NotificationRuleConfig[];
  hooks: HooksConfig | null;
  /** The private hosts from which any key that starts tasks may check out. */
  gitHosts: string[];
  channels: ChannelAccount[];
  bindings: Binding[];
  /** `main` lets direct messages share their agent's main session. */
  dmScope: "per-channel-peer" | "main";
  limits: Limits;
  /** Regular expressions that redaction masks, beside its own rules. */
  redactPatterns: string[];
  /** Credentials that the config holds or reads from the environment. */
  secrets: string[];
  warnings: string[];
}

export interface ConfigSource {
  /** The last good config. */
  readonly current: Config;
  readonly path: string | null;
  /** Why the file's latest change was refused, until a good one follows. */
  readonly error: string | null;
  /** Resolves once `current` is the latest stored revision. A file is read on its own timer. */
  refresh?(reader?: Reader): Promise<void>;
}
