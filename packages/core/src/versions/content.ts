// An agent's version is named by its content, so every gateway gives the same agent the same id without asking.
import type { ToolInfo, Version, VersionContent } from "@muster/protocol";
import type { WorkspaceFile } from "../agents/workspace-files.ts";
import type { AgentConfig } from "../kernel/config.ts";
import { fingerprint } from "../kernel/digest.ts";
import type { Skill } from "../skills/load.ts";
import { modelToolName } from "../tools/names.ts";
import { ownTool } from "../tools/outside/own-tool.ts";
import { decideTool } from "../tools/policy.ts";
import { TOOLS } from "../tools/registry.ts";
import { describeTool, type Tool } from "../tools/tool.ts";

type Files = WorkspaceFile<string>[];

/** An agent, its skills and its files are each the same object until they change. */
const known = new WeakMap<AgentConfig, WeakMap<Skill[], { files: Files; version: Version }>>();

export function named(agentId: string, { files, skills, tools, model, thinking }: VersionContent): Version {
  const content = { agentId, files, skills, tools, model, thinking };
  return { id: fingerprint(content).slice(0, 16), ...content };
}

export function versionOf(agent: AgentConfig, files: Files, skills: Skill[]): Version {
  const bySkills = known.get(agent) ?? new WeakMap();
  const last = bySkills.get(skills);
  if (last?.files === files) return last.version;
  const version = named(agent.id, {
    files: files.flatMap(({ name, text, error }) =>
      text || error ? { name, text: text ?? "", ...(error && { error }) } : [],
    ),
    skills: skills.flatMap(({ name, description, revision = "", error }) =>
      error ? [] : { name, description, revision },
    ),
    tools: toolsOf(agent),
    model: agent.model,
    thinking: agent.thinking,
  });
  known.set(agent, bySkills.set(skills, { files, version }));
  return version;
}

/** An MCP server's tools are left out, since they come and go with the server. A task's prompt has those that it had. */
function toolsOf({ customTools, tools: policy, model }: AgentConfig): ToolInfo[] {
  const own = Object.entries(customTools).map(([name, config]) => ownTool(name, config) as Tool);
  const place = { policy, model, groupChat: false, sandboxed: false, subagent: false, incognito: false, narrowing: [] };
  return [...TOOLS.values(), ...own]
    .filter(({ name }) => decideTool(name, place).allowed)
    .map((tool) => ({ ...describeTool(tool), name: modelToolName(tool.name) }));
}
