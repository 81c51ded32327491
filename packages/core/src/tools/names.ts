// How names and patterns lead to tools. All of it is worked out from what the built-in tools declare.
import { LRUCache } from "lru-cache";
import type { ToolNames } from "../kernel/config.ts";
import { matchesWildcard } from "../kernel/wildcard.ts";
import { TOOLS } from "./registry.ts";
import { type Tool, TOOL_GROUPS } from "./tool.ts";

/** Holds every tool that is not built in. */
const OUTSIDE_GROUP = "group:plugins";

const builtin = [...TOOLS.values()];
const GROUPS = new Map(
  TOOL_GROUPS.map((group) => [
    `group:${group}`,
    builtin.filter(({ groups }) => groups?.includes(group)).map(({ name }) => name),
  ]),
);
const ALIASES = new Map(builtin.flatMap(({ name, aliases = [] }) => aliases.map((alias) => [alias, name] as const)));
/** What stands before the dot in a tool's name, which a model writes with `_`. */
const DOTTED = new Set(builtin.flatMap(({ name }) => name.match(/^[^.]+(?=\.)/) ?? []));

export function canonicalToolName(name: string): string {
  if (TOOLS.has(name)) return name;
  const lower = name.trim().toLowerCase();
  return ALIASES.get(lower) ?? lower.replace(/^([^_]+)_/, (all, word: string) => (DOTTED.has(word) ? `${word}.` : all));
}

export function restrictionsOf(tool: string): Pick<Tool, "offUntilNamed" | "notFor"> {
  return (
    TOOLS.get(tool) ??
    builtin.find(({ restrictedPrefix }) => restrictedPrefix && tool.startsWith(restrictedPrefix)) ??
    {}
  );
}

/** Providers refuse dots in a tool's name. */
export function modelToolName(name: string): string {
  return name.replaceAll(".", "_");
}

type Matcher = (pattern: string) => boolean;

/** Tests patterns against one tool, whose spellings are worked out once. */
function createMatcher(name: string): Matcher {
  const tool = canonicalToolName(name);
  const declared = TOOLS.get(tool);
  const spellings = [modelToolName(tool), ...(declared?.aliases ?? []), ...(declared?.family ? [declared.family] : [])];
  return (written) => {
    const pattern = written.trim().toLowerCase();
    if (pattern === OUTSIDE_GROUP) return !declared;
    if (pattern.startsWith("group:")) return GROUPS.get(pattern)?.includes(tool) ?? false;
    const flat = modelToolName(pattern);
    if (pattern.endsWith(".*") && spellings.includes(flat.slice(0, -2))) return true;
    const parts = flat.split("*");
    return spellings.some((spelling) => matchesWildcard(parts, spelling));
  };
}

/** Policy asks the same few questions on every turn. Callers choose both strings, so both caches are bounded. */
const matchers = new LRUCache<string, Matcher>({ max: 4096, memoMethod: (name) => remembered(createMatcher(name)) });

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
  if (lower === OUTSIDE_GROUP || GROUPS.has(lower)) return null;
  if (lower === "") return "a tool pattern cannot be empty";
  if (lower.includes(":")) {
    const known = [...GROUPS].filter(([, tools]) => tools.length > 0).map(([group]) => group);
    return `unknown tool group ${quoted}; the groups are ${[...known, OUTSIDE_GROUP].join(", ")}`;
  }
  if (/[\s,;|!?^$()[\]{}\p{C}]/u.test(lower)) {
    return `${quoted} is not a tool pattern; write one name in each entry, with * as the only wildcard`;
  }
  return null;
}

/** For the code beneath tools/, which cannot import it. */
export const toolNames: ToolNames = {
  builtin: [...TOOLS.keys()],
  aliases: [...ALIASES.keys()],
  canonical: canonicalToolName,
  matches: matchesTool,
  patternProblem,
  ofProfile: (profile) =>
    profile === "full" ? ["*"] : builtin.filter(({ profiles }) => profiles?.includes(profile)).map(({ name }) => name),
  quotesTranscripts: (name) => TOOLS.get(canonicalToolName(name))?.quotesTranscripts ?? false,
};
