import { z } from "zod";
import type {
  AgentConfig,
  AgentToolPolicy,
  PatternList,
  SandboxConfig,
  ToolNames,
  ToolRules,
} from "../kernel/config.ts";
import { configError, type Path, type Warn } from "./config-error.ts";
import { HOST_PRESETS } from "./host-presets.ts";
import type { ConfigFile } from "./config-schema.ts";
import { nearestName } from "./foreign-keys.ts";
import { agreed, field, type Located, within } from "./spellings.ts";
import type { RulesBlock, ToolsBlock } from "./tools-schema.ts";

type Blocks = Located<ToolsBlock>[];

function toList({ path, value }: Located<string[]>): PatternList {
  return { path: z.core.toDotPath(path), patterns: value };
}

/** The allow list that one block sets, if it sets one. In a nested layer `alsoAllow` extends that layer's own list. */
function allowOf(block: Located<RulesBlock>, nested: boolean, names: ToolNames): Located<string[]>[] {
  const { allow = [], alsoAllow = [], profile } = block.value;
  const list = (key: string, value: string[]): Located<string[]> => ({ path: [...block.path, key], value });
  if (!nested) return allow.length > 0 ? [list("allow", allow)] : [];
  const lists = profile ? [list("profile", [...names.ofProfile(profile), ...alsoAllow])] : [];
  if (allow.length > 0) lists.push(list("allow", [...allow, ...alsoAllow]));
  return lists.length === 0 && alsoAllow.length > 0 ? [list("alsoAllow", ["*", ...alsoAllow])] : lists;
}

/** The most specific allow list replaces the others, and deny lists add up. */
function rulesOf(blocks: Located<RulesBlock>[], nested: boolean, names: ToolNames): ToolRules {
  const allows = blocks.map((block) => allowOf(block, nested, names));
  // A block that only adds does not lift the limit that a more general one set.
  const limiting = allows.findLast((lists) => lists.some(({ path }) => path.at(-1) !== "alsoAllow")) ?? [];
  const adding = allows.flat().filter(({ path }) => path.at(-1) === "alsoAllow");
  return { allow: [...limiting, ...adding].map(toList), deny: field(blocks, "deny").map(toList) };
}

function topRules(blocks: Blocks, names: ToolNames): ToolRules {
  const rules = rulesOf(blocks, false, names);
  for (const key of ["security", "mode"] as const) {
    const denials = field(execBlocks(blocks), key).filter(({ value }) => value === "deny");
    rules.deny.push(...denials.map(({ path }) => toList({ path, value: ["group:runtime"] })));
  }
  for (const key of ["fetch", "search"] as const) {
    const switches = within(field(blocks, "web"), [key, "enabled"], (web) => web[key]?.enabled);
    for (const { path, value } of switches) if (!value) rules.deny.push(toList({ path, value: [`web_${key}`] }));
  }
  for (const { path, value } of field(field(blocks, "message"), "crossContext")) {
    if (Object.values(value).includes(false))
      rules.deny.push(toList({ path, value: ["conversations_send", "conversations_turn"] }));
  }
  return rules;
}

/** The names in a block of OpenClaw's `entries` that are switched off, in lower case. */
function switchedOff(entries: Record<string, { enabled?: boolean | undefined }> = {}): string[] {
  return Object.entries(entries).flatMap(([name, { enabled }]) => (enabled === false ? [name.toLowerCase()] : []));
}

export function deniedPlugins({ plugins }: ConfigFile): string[] {
  return [...(plugins?.deny ?? []), ...switchedOff(plugins?.entries)];
}

/** Guards that OpenClaw keeps outside `tools`. Where Muster has no rule as narrow, the wider one applies. */
export function outsideDenials(file: ConfigFile, warn: Warn): PatternList[] {
  const lists: PatternList[] = [];
  const deny = (path: Path, value: string[], note?: string): void => {
    lists.push(toList({ path, value }));
    if (note) warn(path, note);
  };
  const { tools, nodes } = file.gateway ?? {};
  const wholeTool = "Muster has no rule for single device commands, so node.invoke is denied";
  if (file.browser?.enabled === false) deny(["browser", "enabled"], ["browser"]);
  if (file.canvasHost?.enabled === false) deny(["canvasHost", "enabled"], ["canvas"]);
  if (file.cron?.enabled === false) deny(["cron", "enabled"], ["automations"]);
  if (file.commands?.restart === false) deny(["commands", "restart"], ["gateway.restart"]);
  const { enabled, allow = [] } = file.plugins ?? {};
  const off = ["browser", "canvas"].filter(
    (name) => enabled === false || deniedPlugins(file).includes(name) || (allow.length > 0 && !allow.includes(name)),
  );
  if (off.length > 0) deny(["plugins"], off, `denies the tools of ${off.join(" and ")}`);
  if (tools?.deny?.length)
    deny(["gateway", "tools", "deny"], tools.deny, "applies to agents too, not only to HTTP calls");
  if (nodes?.denyCommands?.length) deny(["gateway", "nodes", "denyCommands"], ["node.invoke"], wholeTool);
  if (nodes?.commands?.deny?.length) deny(["gateway", "nodes", "commands", "deny"], ["node.invoke"], wholeTool);
  return lists;
}

const groupRules = (blocks: Blocks): Located<RulesBlock>[] => field(blocks, "group");
const sandboxRules = (blocks: Blocks): Located<RulesBlock>[] => field(field(blocks, "sandbox"), "tools");
const subagentRules = (blocks: Blocks): Located<RulesBlock>[] => field(field(blocks, "subagents"), "tools");

function providerRules(blocks: Blocks): Located<RulesBlock>[] {
  return field(blocks, "byProvider").flatMap((block) =>
    Object.keys(block.value).flatMap((key) => within([block], [key], (byProvider) => byProvider[key])),
  );
}

function patternLists(blocks: Blocks): Located<string[]>[] {
  const all = [blocks, ...[groupRules, sandboxRules, subagentRules, providerRules].map((pick) => pick(blocks))].flat();
  const rules = (["allow", "alsoAllow", "deny"] as const).flatMap((key) => field<RulesBlock, typeof key>(all, key));
  return [...rules, ...field(blocks, "ask")];
}

/** Refuses a pattern that can match nothing, and a name that an own tool cannot have. */
export function checkToolNames(file: ConfigFile, blocks: Blocks, names: ToolNames): void {
  const denied = { path: ["gateway", "tools", "deny"], value: file.gateway?.tools?.deny ?? [] };
  for (const { path, value } of [...patternLists(blocks), denied]) {
    for (const [index, pattern] of value.entries()) {
      const problem = names.patternProblem(pattern);
      if (problem) throw configError([...path, index], problem);
    }
  }
  for (const { path, value } of field(blocks, "custom")) {
    for (const name of Object.keys(value)) {
      if (/^[a-z][a-z\d_-]{0,63}$/.test(name) && names.canonical(name) === name && !names.builtin.includes(name))
        continue;
      throw configError(
        [...path, name],
        "a tool's name is lower-case letters, digits, _ or -, and is not a built-in tool's",
      );
    }
  }
}

/** Warns of each list or entry that does less than it seems to. */
export function reviewToolLists(
  blocks: Blocks,
  names: ToolNames,
  isOwnTool: (pattern: string) => boolean,
  warn: Warn,
): void {
  for (const { path, value } of patternLists(blocks)) {
    if (path.at(-1) === "allow" && value.length === 0)
      warn(path, 'an empty list sets no limit; deny: ["*"] removes every tool');
    for (const [index, pattern] of value.entries()) {
      if (
        /^group:plugins$/i.test(pattern) ||
        isOwnTool(pattern) ||
        names.builtin.some((tool) => names.matches(pattern, tool))
      )
        continue;
      const meant = nearestName(pattern, [...names.builtin, ...names.aliases]);
      warn([...path, index], `"${pattern}" matches no built-in tool${meant ? `; did you mean "${meant}"?` : ""}`);
    }
  }
}

/** `agent` holds the defaults' block and then the agent's own. */
export function resolvePolicy(
  global: Blocks,
  agent: Blocks,
  denials: PatternList[],
  names: ToolNames,
): AgentToolPolicy {
  const layer = (pick: (blocks: Blocks) => Located<RulesBlock>[]): ToolRules => {
    const [outer, inner] = [rulesOf(pick(global), true, names), rulesOf(pick(agent), true, names)];
    return { allow: [...outer.allow, ...inner.allow], deny: [...outer.deny, ...inner.deny] };
  };
  const both = [...global, ...agent];
  const keyOf = ({ path }: Located<RulesBlock>): string => String(path.at(-1)).toLowerCase();
  const byProvider = providerRules(both)
    .map(keyOf)
    .map((key) => [key, layer((blocks) => providerRules(blocks).filter((block) => keyOf(block) === key))]);
  const profile = field(both, "profile").at(-1) ?? { path: ["tools", "profile"], value: "full" };
  const globalRules = topRules(global, names);
  return {
    profile: { path: z.core.toDotPath(profile.path), name: profile.value },
    alsoAllow: field(both, "alsoAllow").map(toList),
    global: { allow: globalRules.allow, deny: [...globalRules.deny, ...denials] },
    byProvider: Object.fromEntries(byProvider),
    agent: topRules(agent, names),
    group: layer(groupRules),
    sandbox: layer(sandboxRules),
    subagent: layer(subagentRules),
  };
}

type ExecBlock = NonNullable<ToolsBlock["exec"]>;

function execBlocks(tools: Located<ToolsBlock>[]): Located<ExecBlock>[] {
  return tools.flatMap((block) => agreed([...field([block], "exec"), ...field([block], "bash")]));
}

function askOf({ ask, mode }: ExecBlock): ExecBlock["ask"] {
  if (ask !== undefined || mode === undefined) return ask;
  return mode === "full" ? "off" : "on-miss";
}

/** `tools` runs from the most general block to the most specific, which wins. */
export function resolveExec(
  tools: Located<ToolsBlock>[],
  sandboxMode: SandboxConfig["mode"] | undefined,
  warn: Warn,
): AgentConfig["exec"] {
  const blocks = execBlocks(tools);
  const host = field(blocks, "host").at(-1);
  if (host?.value === "sandbox" && sandboxMode !== "all") {
    throw configError(host.path, 'commands would run on the host; set sandbox.mode to "all"');
  }

  const stated = blocks.findLast(({ value }) => value.security ?? value.mode);
  // Whoever has said where commands run, or which may, has not chosen to have them confined.
  const unsaid = stated || sandboxMode || host?.value === "gateway" ? "on-miss" : "elevated";
  let ask = blocks.map(({ value }) => askOf(value)).findLast((mode) => mode !== undefined) ?? unsaid;
  const levels = stated ? [...field([stated], "security"), ...field([stated], "mode")] : [];
  const listed = levels.find(({ value }) => value !== "full" && value !== "deny");
  if (listed && ask === "off") {
    warn(listed.path, 'a command that was not approved before waits for approval, although ask is "off"');
    ask = "on-miss";
  }
  const hosts = field(blocks, "allowedHosts").at(-1)?.value ?? [];
  const allowedHosts = [...new Set(hosts.flatMap((entry) => HOST_PRESETS.get(entry) ?? entry))];
  return { ask, allowedHosts, env: Object.assign({}, ...field(blocks, "env").map(({ value }) => value)) };
}
