import { homedir } from "node:os";
import { resolve } from "node:path";
import type { ThinkingLevel, VisibilityScope } from "@muster/protocol";
import { defaultModel } from "@muster/runtime";
import type { AgentConfig, PatternList, RuntimeConfig, SandboxConfig, ToolNames } from "../kernel/config.ts";
import type { AgentBlock, DefaultsBlock } from "./agent-schema.ts";
import { resolveApprovals } from "./approvals-schema.ts";
import { configError, type Warn } from "./config-error.ts";
import type { ConfigFile } from "./config-schema.ts";
import { resolveHeartbeat } from "./heartbeat-schema.ts";
import { type MemorySettings, resolveMemory } from "./memory-schema.ts";
import type { Env } from "./prepare-values.ts";
import { resolveExec, resolvePolicy, reviewToolLists } from "./resolve-policy.ts";
import { type ModelNames, resolveModelChoice } from "./resolve-models.ts";
import { resolveWeb } from "./resolve-web.ts";
import { agreed, field, type Located } from "./spellings.ts";
import type { ToolsBlock } from "./tools-schema.ts";

export interface ParseOptions {
  env: Env;
  /** Muster's home, where default workspaces go. `~` is the user's home. */
  home: string;
  /** Where relative paths start. */
  baseDir: string;
  toolNames: ToolNames;
}

/** What every agent of one config has in common. */
export interface Shared extends ParseOptions {
  file: ConfigFile;
  defaults: Located<DefaultsBlock>[];
  defaultAgentId: string;
  /** Those that have a heartbeat block, or else the default agent. */
  beating: string[];
  globalTools: Located<ToolsBlock>[];
  globalMemory: Located<MemorySettings>;
  denials: PatternList[];
  skills: Pick<AgentConfig, "skillEntries" | "skillFolders">;
  models: ModelNames;
  /** Whether a pattern can match a tool that the config itself adds. */
  isOwnTool(pattern: string): boolean;
  warn: Warn;
}

/** The defaults and then the agent's own block. Of two values the later wins. */
type Settings = Located<
  Pick<
    AgentBlock,
    | "model"
    | "thinkingLevel"
    | "thinkingDefault"
    | "skills"
    | "tools"
    | "approvals"
    | "sandbox"
    | "subagents"
    | "budget"
    | "runtime"
    | "maxConcurrent"
    | "heartbeat"
  >
>[];

function last<T>(values: Located<T>[]): T | undefined {
  return values.at(-1)?.value;
}

export function resolvePath({ path, value }: Located<string>, { env, baseDir }: ParseOptions): string {
  if (!value.startsWith("~")) return resolve(baseDir, value);
  if (!/^~(?:$|[/\\])/.test(value)) throw configError(path, "write ~/ for your home folder, or a full path");
  return resolve(env["HOME"] || homedir(), `./${value.slice(2)}`);
}

function resolveThinking(layers: Settings[]): ThinkingLevel {
  const level = last(
    layers.flatMap((layer) => agreed([...field(layer, "thinkingLevel"), ...field(layer, "thinkingDefault")])),
  );
  if (level === "adaptive") return "medium";
  return level === "max" || level === "ultra" ? "xhigh" : (level ?? "off");
}

function resolveSandbox(settings: Settings, warn: Warn): SandboxConfig {
  const blocks = field(settings, "sandbox");
  const mode = last(field(blocks, "mode"));
  if (!mode)
    for (const { path } of blocks) warn(path, 'no mode is set, so the sandbox is off; set mode to "all" or "non-main"');
  const { cpus, ...docker } = Object.assign({}, ...field(blocks, "docker").map(({ value }) => value));
  return {
    mode: mode ?? "off",
    scope: last(field(blocks, "scope")) ?? "session",
    workspaceAccess: last(field(blocks, "workspaceAccess")) ?? "none",
    docker: cpus === undefined ? docker : { ...docker, cpus: Number(cpus) },
  };
}

function resolveRuntime(settings: Settings): RuntimeConfig {
  const { type = "builtin", command, args = [], env = {} } = last(field(settings, "runtime")) ?? {};
  return { type: type === "embedded" ? "builtin" : type, program: command ? { command, args, env } : null };
}

function resolveVisibility(tools: Located<ToolsBlock>[]): VisibilityScope {
  const scope = last(field(field(tools, "sessions"), "visibility")) ?? "tree";
  if (scope !== "all") return scope;
  const between = field(tools, "agentToAgent");
  if (field(between, "enabled").some(({ value }) => !value)) return "agent";
  const pairs = field(between, "allow").find(({ value }) => value.length > 0 && !value.includes("*"));
  if (pairs)
    throw configError(
      pairs.path,
      'Muster cannot enforce this under visibility "all"; remove it, or narrow the visibility',
    );
  return scope;
}

export function resolveAgent(id: string, own: Located<AgentBlock>, shared: Shared): AgentConfig {
  const { defaults, globalTools, models, warn } = shared;
  const layers: Settings[] = [defaults, [own]];
  const settings = layers.flat();
  const defaultTools = field(defaults, "tools").slice(0, 1);
  const tools = [...globalTools, ...defaultTools, ...field([own], "tools")];
  const customTools = Object.assign({}, ...field(tools, "custom").map(({ value }) => value));
  reviewToolLists(tools, shared.toolNames, shared.isOwnTool, warn);
  for (const { path, value } of field(field(tools, "fs"), "workspaceOnly")) {
    if (!value) warn(path, "ignored; file tools are always confined to the workspace");
  }

  const choices = layers.flatMap((layer) =>
    agreed(field(layer, "model").map((choice) => resolveModelChoice(choice, models))),
  );
  const subagents = field(settings, "subagents");
  const childChoices = field(subagents, "model").map((choice) => resolveModelChoice(choice, models));
  const inherited = id === shared.defaultAgentId ? field(defaults, "workspace") : [];
  const workspace = [...inherited, ...field([own], "workspace")].at(-1);
  const sandbox = resolveSandbox(settings, warn);
  // A refusal names the agent by its id, which means more to its reader than a place in a list.
  const ownTools = field([{ path: ["agents", id], value: own.value }], "tools");

  return {
    id,
    name: own.value.name || id,
    model: last(field(choices, "primary")) ?? defaultModel(shared.env),
    fallbacks: last(choices)?.fallbacks ?? [],
    thinking: resolveThinking(layers),
    runtime: resolveRuntime(settings),
    maxConcurrent: last(field(settings, "maxConcurrent")) ?? null,
    budget: Object.assign({}, ...field(settings, "budget").map(({ value }) => value)),
    workspace: workspace ? resolvePath(workspace, shared) : resolve(shared.home, "workspaces", id),
    guestWrites: last(field(field(tools, "fs"), "guestWrites")) ?? "private",
    toolSearch: searchesTools(last(field(tools, "toolSearch"))),
    skills: last(field(settings, "skills")) ?? null,
    ...shared.skills,
    tools: resolvePolicy(globalTools, [...defaultTools, ...ownTools], shared.denials, shared.toolNames),
    askFor: field([...globalTools, ...defaultTools, ...ownTools], "ask").flatMap(({ value }) => value),
    approvals: resolveApprovals(field(settings, "approvals"), warn),
    customTools,
    exec: resolveExec(tools, last(field(field(settings, "sandbox"), "mode")), warn),
    web: resolveWeb(tools, shared),
    memory: resolveMemory([shared.globalMemory, ...defaults, own], warn),
    heartbeat: resolveHeartbeat(
      id,
      shared.beating.includes(id) ? field(settings, "heartbeat") : [],
      (name) => last(field([resolveModelChoice(name, models)], "primary")) ?? null,
      warn,
    ),
    userTimezone: last([...field(defaults, "userTimezone"), ...field([own], "userTimezone")]) ?? null,
    visibility: resolveVisibility(tools),
    sandbox,
    subagents: {
      allowAgents: last(field(subagents, "allowAgents")) ?? [],
      model: last(field(childChoices, "primary")) ?? null,
      runTimeoutSeconds: last(field(subagents, "runTimeoutSeconds")) || null,
    },
  };
}

function searchesTools(given: ToolsBlock["toolSearch"]): boolean {
  return (typeof given === "object" ? given.enabled : given) ?? true;
}
