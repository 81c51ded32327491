import { type Agent, type AskMode, THINKING_LEVELS } from "@muster/protocol";
import type { Option } from "../../ui/field.tsx";

export const ASK: Record<AskMode, string> = {
  off: "Run on the host without approval",
  elevated: "Run confined; wait for approval to run on the host",
  "on-miss": "Wait for approval, unless always allowed",
  always: "Wait for approval every time",
};
export const SANDBOX: Record<Agent["sandboxMode"], string> = {
  off: "Off",
  "non-main": "All but the main session",
  all: "Every session",
};
export const VISIBILITY: Record<Agent["visibility"], string> = {
  self: "Each session sees only itself",
  tree: "Each session sees its own tree",
  agent: "Each session sees this agent's sessions",
  all: "Each session sees all sessions",
};

export interface AgentField {
  label: string;
  /** Where it is in the agent's block, and then its other spelling. The one that is already written is kept. */
  paths: [string, string?];
  kind?: "model" | "list" | "amount";
  options?: readonly Option[];
  hint?: string;
  /** What holds while the agent sets nothing. */
  inherited?: (agent: Agent) => string | null;
}

function optionsOf(labels: Record<string, string>): Option[] {
  return Object.entries(labels).map(([value, label]) => ({ value, label }));
}

export const FIELD_GROUPS: { title: string; about: string; fields: AgentField[] }[] = [
  {
    title: "General",
    about: "An empty field takes the gateway's default.",
    fields: [
      { label: "Name", paths: ["name"], inherited: (agent) => agent.id },
      { label: "Workspace", paths: ["workspace"], inherited: (agent) => agent.workspace },
      { label: "Skills", paths: ["skills"], kind: "list", hint: "Names, separated by commas. [] is none." },
      {
        label: "May start",
        paths: ["subagents.allowAgents"],
        kind: "list",
        hint: "Other agents, as sub-agents. * is all.",
      },
    ],
  },
  {
    title: "Model",
    about: "When a model fails, the next one takes over in the same run.",
    fields: [
      { label: "Model", paths: ["model.primary"], kind: "model", inherited: (agent) => agent.model },
      {
        label: "Thinking",
        paths: ["thinkingLevel", "thinkingDefault"],
        options: THINKING_LEVELS,
        inherited: (agent) => agent.thinking,
      },
      {
        label: "Fallbacks",
        paths: ["model.fallbacks"],
        kind: "list",
        hint: "In order, separated by commas. An agent with its own model inherits none.",
        inherited: (agent) => agent.fallbacks.join(", ") || "None",
      },
    ],
  },
  {
    title: "Tool policy",
    about: "Names or patterns, such as read, sessions_* or group:fs. A denial always wins.",
    fields: [
      { label: "Profile", paths: ["tools.profile"], options: ["minimal", "messaging", "coding", "full"] },
      { label: "Add to the profile", paths: ["tools.alsoAllow"], kind: "list" },
      { label: "Allow only", paths: ["tools.allow"], kind: "list" },
      { label: "Deny", paths: ["tools.deny"], kind: "list" },
      {
        label: "Commands",
        paths: ["tools.exec.ask", "tools.bash.ask"],
        options: optionsOf(ASK),
        inherited: (agent) => ASK[agent.ask],
      },
      {
        label: "Allowed hosts",
        paths: ["tools.exec.allowedHosts", "tools.bash.allowedHosts"],
        kind: "list",
        hint: "For commands, such as api.example.com, *.example.com, @npm or @github. [] is none.",
      },
      {
        label: "Visibility",
        paths: ["tools.sessions.visibility"],
        options: optionsOf(VISIBILITY),
        inherited: (agent) => VISIBILITY[agent.visibility],
      },
    ],
  },
  {
    title: "Sandbox",
    about: "Runs commands and file tools in a Docker container.",
    fields: [
      {
        label: "Sandboxed sessions",
        paths: ["sandbox.mode"],
        options: optionsOf(SANDBOX),
        inherited: (agent) => SANDBOX[agent.sandboxMode],
      },
      {
        label: "One container for",
        paths: ["sandbox.scope"],
        options: optionsOf({ session: "Each session", agent: "The agent", shared: "All agents" }),
      },
      {
        label: "Access to the workspace",
        paths: ["sandbox.workspaceAccess"],
        options: optionsOf({ none: "None", ro: "Read", rw: "Read and write" }),
      },
      { label: "Image", paths: ["sandbox.docker.image"] },
    ],
  },
  {
    title: "Budget",
    about: "Hard limits. Days and months are UTC's, and a task includes all that it starts.",
    fields: [
      { label: "Dollars a day", paths: ["budget.dailyUsd"], kind: "amount" },
      { label: "Tokens a day", paths: ["budget.dailyTokens"], kind: "amount" },
      { label: "Dollars a month", paths: ["budget.monthlyUsd"], kind: "amount" },
      { label: "Tokens a month", paths: ["budget.monthlyTokens"], kind: "amount" },
      { label: "Dollars a task", paths: ["budget.taskUsd"], kind: "amount" },
      { label: "Tokens a task", paths: ["budget.taskTokens"], kind: "amount" },
    ],
  },
];
