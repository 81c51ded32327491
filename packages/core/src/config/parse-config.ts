import { hash } from "node:crypto";
import { parse as parseTree, type ValueNode } from "@humanwhocodes/momoa";
import type { ConfigDocument } from "@muster/protocol";
import JSON5 from "json5";
import { z } from "zod";
import type { Config } from "../kernel/config.ts";
import { DEFAULT_LIMITS, type Limits } from "../kernel/limits.ts";
import { compileRedactPattern, linearForm } from "../kernel/redaction/custom-pattern.ts";
import type { AgentBlock, DefaultsBlock } from "./agent-schema.ts";
import { readWhole } from "./all-problems.ts";
import { collectSecrets } from "./collect-secrets.ts";
import { configError, type Path, type Warn } from "./config-error.ts";
import type { ConfigFile } from "./config-schema.ts";
import { resolveHooks } from "./hooks-schema.ts";
import { resolveNotifications } from "./notification-rules.ts";
import { type ParseOptions, resolveAgent, type Shared } from "./resolve-agent.ts";
import { resolveChannels } from "./resolve-channels.ts";
import { resolveModelNames } from "./resolve-models.ts";
import { checkToolNames, outsideDenials } from "./resolve-policy.ts";
import { resolveSkills } from "./resolve-skills.ts";
import { agentBlocks, agreed, defaultsBlocks, field, type Located } from "./spellings.ts";

/** JSON lets the later of two equal keys win in silence, which could drop a deny list. */
function refuseRepeatedKeys(node: ValueNode, path: Path): void {
  if (path.length > DEFAULT_LIMITS.jsonDepth) throw new RangeError();
  if (node.type === "Array") node.elements.forEach(({ value }, index) => refuseRepeatedKeys(value, [...path, index]));
  if (node.type !== "Object") return;
  const lines = new Map<string, number>();
  for (const { name, value } of node.members) {
    const key = name.type === "String" ? name.value : name.name;
    const { line } = name.loc.start;
    if (key === "__proto__") throw configError([...path, key], "this name is reserved");
    if (lines.has(key)) throw configError([...path, key], `set twice, on lines ${lines.get(key)} and ${line}`);
    lines.set(key, line);
    refuseRepeatedKeys(value, [...path, key]);
  }
}

function describeSyntaxError(error: SyntaxError): string {
  const [, cause, line, column] = /^JSON5: (.*) at (\d+):(\d+)$/s.exec(error.message) ?? [];
  const why = cause === "invalid end of input" ? "the config ends before it is complete" : `not valid JSON5 (${cause})`;
  return `line ${line}, column ${column}: ${why}`;
}

/** json5 places a syntax error exactly but keeps no tree; momoa keeps the tree that shows repeated keys. */
export function readJson5(text: string): ConfigDocument {
  if (text.trim() === "") throw configError([], "the config is empty; write {} for the defaults");
  try {
    const value: ConfigDocument = JSON5.parse(text);
    const root = parseTree(text, { mode: "json5" }).body;
    if (root.type !== "Object") throw configError([], "the config must be one object, in { }");
    refuseRepeatedKeys(root, []);
    return value;
  } catch (error) {
    if (error instanceof RangeError) throw configError([], "the config is nested too deeply");
    throw error instanceof SyntaxError ? configError([], describeSyntaxError(error)) : error;
  }
}

function chooseDefaultAgent(agents: Map<string, Located<AgentBlock>>): string {
  const [first, second] = [...agents].filter(([, { value }]) => value.default);
  if (first && second) {
    throw configError([...second[1].path, "default"], `${z.core.toDotPath(first[1].path)} is the default already`);
  }
  const [firstId = "main"] = agents.keys();
  return first?.[0] ?? (agents.has("main") ? "main" : firstId);
}

function resolveLimits(file: ConfigFile, defaults: Located<DefaultsBlock>[]): Limits {
  const written = field([{ path: [], value: file }], "limits");
  const subagents = field(defaults, "subagents");
  const [depth] = agreed([...field(written, "subagentDepth"), ...field(subagents, "maxSpawnDepth")]);
  const [children] = agreed([...field(written, "activeChildren"), ...field(subagents, "maxChildrenPerAgent")]);
  return {
    ...DEFAULT_LIMITS,
    ...file.limits,
    subagentDepth: depth?.value ?? DEFAULT_LIMITS.subagentDepth,
    activeChildren: children?.value ?? DEFAULT_LIMITS.activeChildren,
  };
}

const BACKTRACKS =
  "the linear-time engine cannot run this (it has no look-ahead, back-references or m flag), so a text on which it is slow is masked whole";

/** Turns JSON5 text into a config. Throws `invalid_request` with one line that says where each fault is. */
export function parseConfig(text: string, options: ParseOptions): Config {
  const written = readJson5(text);
  const { value, warnings } = readWhole(written, options.env, (file, warn) =>
    resolveConfig(written, file, options, warn),
  );
  return { ...value, revision: hash("sha256", text).slice(0, 16), warnings };
}

function resolveConfig(
  written: ConfigDocument,
  file: ConfigFile,
  options: ParseOptions,
  warn: Warn,
): Omit<Config, "revision" | "warnings"> {
  const defaults = defaultsBlocks(file);
  const blocks = agentBlocks(file);
  const globalTools = field([{ path: [], value: file }], "tools");
  const toolBlocks = [...globalTools, ...field(defaults, "tools"), ...field([...blocks.values()], "tools")];
  checkToolNames(file, toolBlocks, options.toolNames);
  const customNames = field(toolBlocks, "custom").flatMap(({ value }) => Object.keys(value));
  const servers = Object.entries(file.mcp.servers).filter(([, server]) => server.enabled);
  const defaultAgentId = chooseDefaultAgent(blocks);
  const withHeartbeat = [...blocks].flatMap(([id, { value }]) => (value.heartbeat ? id : []));
  const hooks = resolveHooks(file.hooks, options.env, warn);
  const shared: Shared = {
    ...options,
    file,
    defaults,
    defaultAgentId,
    beating: file.cron?.enabled === false ? [] : withHeartbeat.length > 0 ? withHeartbeat : [defaultAgentId],
    globalTools,
    globalMemory: { path: [], value: { memory: file.memory } },
    isOwnTool: (pattern) =>
      customNames.some((name) => options.toolNames.matches(pattern, name)) ||
      servers.some(([name]) => pattern.toLowerCase().startsWith(name.toLowerCase())),
    denials: outsideDenials(file, warn),
    skills: resolveSkills(file, options, warn),
    models: resolveModelNames(file, defaults, warn),
    warn,
  };
  const agents = new Map([...blocks].map(([id, block]) => [id, resolveAgent(id, block, shared)]));
  const spawning = [...field(defaults, "subagents"), ...field([...blocks.values()], "subagents")];
  for (const { path, value } of field(spawning, "allowAgents")) {
    for (const id of value) if (id !== "*" && !agents.has(id)) warn(path, `there is no agent "${id}"`);
  }

  const redactPatterns = file.logging?.redactPatterns ?? [];
  for (const [index, pattern] of redactPatterns.entries()) {
    if (!linearForm(compileRedactPattern(pattern))) warn(["logging", "redactPatterns", index], BACKTRACKS);
  }

  const { allowedHosts = [], allowedOrigins = [], trustedProxies = [] } = file.gateway ?? {};
  return {
    written,
    budget: file.budget ?? {},
    agents,
    defaultAgentId,
    providers: shared.models.providers,
    modelAliases: shared.models.aliases,
    gateway: { allowedHosts, allowedOrigins, trustedProxies },
    signIn: file.signIn ?? null,
    mcpServers: Object.fromEntries(servers),
    browser: file.browser,
    callbacks: file.callbacks,
    notifications: resolveNotifications(file.notifications ?? [], agents, warn),
    hooks,
    gitHosts: file.git?.allowedHosts ?? [],
    ...resolveChannels(file, agents, warn),
    limits: resolveLimits(file, defaults),
    redactPatterns,
    secrets: collectSecrets(
      written,
      [file, shared.skills, hooks, [...agents.values()].map(({ web }) => web)],
      options.env,
    ),
  };
}
