import type { ToolDecision } from "@muster/protocol";
import type { AgentToolPolicy, PatternList, ToolRules } from "../kernel/config.ts";
import { canonicalToolName, matchesTool, restrictionsOf } from "./names.ts";
import { TOOLS } from "./registry.ts";

export interface PolicyInput {
  policy: AgentToolPolicy;
  /** `provider/model`. The session's model, for a direct call too. Null if it has none, and then no provider rule applies. */
  model: string | null;
  groupChat: boolean;
  sandboxed: boolean;
  subagent: boolean;
  incognito: boolean;
  /** Allow lists from a key or from whoever started the run. An empty one allows nothing. */
  narrowing: { layer: "key" | "inherited"; path: string; patterns: string[] }[];
}

function covers(patterns: string[], tool: string): boolean {
  return patterns.some((pattern) => matchesTool(pattern, tool));
}

/**
 * The list that gives a tool on purpose: by a pattern that starts with the first word of the tool's name, or by the group
 * of its family. `*` and wider groups do not count.
 */
function findNaming(lists: PatternList[], tool: string): PatternList | undefined {
  const [word = tool] = tool.split(/[._]/, 1);
  const ownGroup = `group:${TOOLS.get(tool)?.family}`;
  const isDeliberate = (pattern: string): boolean => pattern.startsWith(word) || pattern === ownGroup;
  return lists.find(({ patterns }) =>
    patterns.some((each) => isDeliberate(each.trim().toLowerCase()) && matchesTool(each, tool)),
  );
}

function refuse(tool: string, layer: string, rule: string, why: string): ToolDecision {
  return { tool, allowed: false, layer, rule, reason: `${tool} ${why}` };
}

function admit(tool: string, layer: string, rule: string, why: string): ToolDecision {
  return { tool, allowed: true, layer, rule, reason: `${tool} ${why}` };
}

function checkProfile(tool: string, { profile, alsoAllow }: AgentToolPolicy): ToolDecision {
  const named = `the ${profile.name} profile (${profile.path})`;
  if (profile.name === "full" || TOOLS.get(tool)?.profiles?.includes(profile.name))
    return admit(tool, "profile", profile.path, `is in ${named}`);
  const added = alsoAllow.find((list) => covers(list.patterns, tool));
  if (added) return admit(tool, "profile", added.path, `is added by ${added.path}`);
  return refuse(tool, "profile", profile.path, `is not in ${named}; alsoAllow can add it`);
}

function checkRules(tool: string, layer: string, rules: ToolRules): ToolDecision | undefined {
  for (const { path, patterns } of rules.deny) {
    const pattern = patterns.find((entry) => matchesTool(entry, tool));
    if (pattern !== undefined) return refuse(tool, layer, path, `is denied by "${pattern}" in ${path}`);
  }
  const missing = rules.allow.find(({ patterns }) => patterns.length > 0 && !covers(patterns, tool));
  return missing && refuse(tool, layer, missing.path, `is not in ${missing.path}`);
}

function checkProvider(tool: string, { policy, model }: PolicyInput): ToolDecision | undefined {
  if (model === null) return undefined;
  for (const [key, rules] of Object.entries(policy.byProvider)) {
    const refusal = checkRules(tool, "provider", rules);
    if (refusal && [model, model.split("/", 1)[0]].some((name) => name?.toLowerCase() === key.toLowerCase())) {
      return refusal;
    }
  }
  return undefined;
}

function checkSubagent(tool: string, rules: ToolRules): ToolDecision | undefined {
  const refusal = checkRules(tool, "subagent", rules);
  if (refusal || !restrictionsOf(tool).notFor?.includes("subagents") || findNaming(rules.allow, tool)) return refusal;
  const rule = "tools.subagents.tools.alsoAllow";
  return refuse(tool, "subagent", rule, `is off for sub-agents until ${rule} names it`);
}

function checkCaller(tool: string, { narrowing, incognito }: PolicyInput): ToolDecision | undefined {
  const missing = narrowing.find(({ patterns }) => !covers(patterns, tool));
  if (missing) return refuse(tool, missing.layer, missing.path, `is not in ${missing.path}`);
  if (!incognito || !restrictionsOf(tool).notFor?.includes("incognito")) return undefined;
  return refuse(tool, "incognito", "session.incognito", "would carry content out of an incognito session");
}

/** For a tool that the caller brings, which no profile or allow list could have named. */
export function decideCallersTool(name: string, input: PolicyInput): ToolDecision {
  const tool = canonicalToolName(name);
  const denying = ({ deny }: ToolRules): ToolRules => ({ allow: [], deny });
  const { policy, groupChat, sandboxed, subagent } = input;
  const byProvider = Object.fromEntries(Object.entries(policy.byProvider).map(([key, rules]) => [key, denying(rules)]));
  const refusal =
    checkRules(tool, "global", denying(policy.global)) ||
    checkProvider(tool, { ...input, policy: { ...policy, byProvider } }) ||
    checkRules(tool, "agent", denying(policy.agent)) ||
    (groupChat && checkRules(tool, "group", denying(policy.group))) ||
    (sandboxed && checkRules(tool, "sandbox", denying(policy.sandbox))) ||
    (subagent && checkRules(tool, "subagent", denying(policy.subagent)));
  return refusal || admit(tool, "caller", "tools", "came with the task");
}

/** Whether a tool is available, and why. The first layer that removes it is the one reported. */
export function decideTool(name: string, input: PolicyInput): ToolDecision {
  const tool = canonicalToolName(name);
  const { policy } = input;
  const byProfile = checkProfile(tool, policy);
  if (!byProfile.allowed) return byProfile;

  const refusal =
    checkRules(tool, "global", policy.global) ||
    checkProvider(tool, input) ||
    checkRules(tool, "agent", policy.agent) ||
    (input.groupChat && checkRules(tool, "group", policy.group)) ||
    (input.sandboxed && checkRules(tool, "sandbox", policy.sandbox)) ||
    (input.subagent && checkSubagent(tool, policy.subagent)) ||
    checkCaller(tool, input);
  if (refusal) return refusal;
  if (!restrictionsOf(tool).offUntilNamed) return byProfile;

  const grants = { profile: policy.alsoAllow, global: policy.global.allow, agent: policy.agent.allow };
  for (const [layer, lists] of Object.entries(grants)) {
    const naming = findNaming(lists, tool);
    if (naming) return admit(tool, layer, naming.path, `is allowed by name in ${naming.path}`);
  }
  return refuse(tool, "default", "tools.alsoAllow", "is off until tools.alsoAllow or an allow list names it");
}
