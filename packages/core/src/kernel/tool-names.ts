import { LRUCache } from "lru-cache";

const FILE_TOOLS = ["read", "write", "edit", "glob", "grep"];
const RUNTIME_TOOLS = ["bash", "process"];
const CANVAS_TOOLS = ["canvas.push", "canvas.reset", "canvas.eval", "canvas.snapshot"];
const GATEWAY_TOOLS = ["gateway.config", "gateway.restart"];
const CONVERSATION_TOOLS = ["conversations_list", "conversations_send", "conversations_turn"];
const SESSION_TOOLS = [
  "sessions",
  "sessions_list",
  "sessions_search",
  "sessions_history",
  "sessions_send",
  "sessions_spawn",
  "sessions_yield",
  "session_status",
  "subagents",
  ...CONVERSATION_TOOLS,
];
const PLATFORM_TOOLS = [...SESSION_TOOLS, ...GATEWAY_TOOLS, "browser", "node.invoke"];

export const BUILTIN_TOOL_NAMES: readonly string[] = [
  ...FILE_TOOLS,
  ...RUNTIME_TOOLS,
  ...CANVAS_TOOLS,
  ...PLATFORM_TOOLS,
];

/** Holds every tool that is not built in, so it has no list. */
const OWN_TOOLS_GROUP = "group:plugins";

/** The empty groups are OpenClaw's, for tools that Muster lacks. */
const GROUPS = new Map<string, string[]>([
  ["group:fs", FILE_TOOLS],
  ["group:runtime", RUNTIME_TOOLS],
  ["group:sessions", SESSION_TOOLS],
  ["group:ui", ["browser", ...CANVAS_TOOLS]],
  ["group:nodes", ["node.invoke"]],
  ["group:messaging", CONVERSATION_TOOLS],
  ["group:automation", GATEWAY_TOOLS],
  ["group:openclaw", PLATFORM_TOOLS],
  ["group:web", []],
  ["group:memory", []],
  ["group:media", []],
  ["group:agents", []],
]);

const ALIASES = new Map([
  ["exec", "bash"],
  ["file_read", "read"],
]);

/** OpenClaw has one tool where Muster has these, and a rule written for that one must reach them all. */
const UMBRELLAS = new Map([
  ["canvas", CANVAS_TOOLS],
  ["gateway", GATEWAY_TOOLS],
  ["nodes", ["node.invoke"]],
  ["message", ["conversations_send", "conversations_turn"]],
]);

/** Every other name by which a pattern can reach a built-in tool. */
const OTHER_NAMES = new Map(
  BUILTIN_TOOL_NAMES.map((tool) => [
    tool,
    [
      ...[...ALIASES].filter(([, target]) => target === tool),
      ...[...UMBRELLAS].filter(([, members]) => members.includes(tool)),
    ].map(([name]) => name),
  ]),
);

export function canonicalToolName(name: string): string {
  if (OTHER_NAMES.has(name)) return name;
  const lower = name.trim().toLowerCase();
  return ALIASES.get(lower) ?? lower.replace(/^(canvas|gateway|node)_/, "$1.");
}

/** Providers refuse dots in a tool's name. */
export function modelToolName(name: string): string {
  return name.replaceAll(".", "_");
}

/** The leftmost place for each literal part is always the best one, so nothing backtracks. */
function matchesWildcard(parts: string[], name: string): boolean {
  const first = parts[0] ?? "";
  if (parts.length === 1) return name === first;
  if (!name.startsWith(first)) return false;
  let position = first.length;
  for (const part of parts.slice(1, -1)) {
    const found = name.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return name.slice(position).endsWith(parts.at(-1) ?? "");
}

type Matcher = (pattern: string) => boolean;

/** Tests patterns against one tool, whose spellings are worked out once. */
function createMatcher(name: string): Matcher {
  const tool = canonicalToolName(name);
  const others = OTHER_NAMES.get(tool);
  const spellings = [modelToolName(tool), ...(others ?? [])];
  return (written) => {
    const pattern = written.trim().toLowerCase();
    if (pattern === OWN_TOOLS_GROUP) return others === undefined;
    if (pattern.startsWith("group:")) return GROUPS.get(pattern)?.includes(tool) ?? false;
    const flat = modelToolName(pattern);
    if (pattern.endsWith(".*") && spellings.includes(flat.slice(0, -2))) return true;
    const parts = flat.split("*");
    return spellings.some((spelling) => matchesWildcard(parts, spelling));
  };
}

/** Policy asks the same few questions on every turn. Callers choose both strings, so both caches are bounded. */
const matchers = new LRUCache<string, Matcher>({ max: 256, memoMethod: (name) => remembered(createMatcher(name)) });

function remembered(matcher: Matcher): Matcher {
  const answers = new Map<string, boolean>();
  return (pattern) => {
    let answer = answers.get(pattern);
    if (answer === undefined) {
      answer = matcher(pattern);
      if (answers.size === 256) answers.clear();
      answers.set(pattern, answer);
    }
    return answer;
  };
}

/** Ignores case, takes `.` and `_` as the same, and tries each of the tool's names. */
export function matchesTool(pattern: string, name: string): boolean {
  return matchers.memo(name)(pattern);
}

/** Why a pattern can match no tool at all, built in or not; null if it can. */
export function patternProblem(pattern: string): string | null {
  const lower = pattern.trim().toLowerCase();
  const quoted = JSON.stringify(pattern);
  if (lower === OWN_TOOLS_GROUP || GROUPS.has(lower)) return null;
  if (lower === "") return "a tool pattern cannot be empty";
  if (lower.includes(":")) {
    const known = [...GROUPS].filter(([, tools]) => tools.length > 0).map(([group]) => group);
    return `unknown tool group ${quoted}; the groups are ${[...known, OWN_TOOLS_GROUP].join(", ")}`;
  }
  if (/[\s,;|!?^$()[\]{}\p{C}]/u.test(lower)) {
    return `${quoted} is not a tool pattern; write one name in each entry, with * as the only wildcard`;
  }
  return null;
}
