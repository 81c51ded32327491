// An agent obeys its prompt files and skills with all its rights, so work that has fewer changes them only by approval.
import { join, relative } from "node:path";
import { actsAsFreely, UNLIMITED } from "../access/rights.ts";
import { WORKSPACE_FILES } from "../agents/workspace-files.ts";
import type { AgentConfig } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import { type CallSite, callSite, toolsAt, withOutsideTools } from "./call-site.ts";

/** What this work may not change unasked, relative to its workspace, which can be or hold other agents' workspaces. */
export async function lockedPaths(app: App, site: CallSite): Promise<string[]> {
  const { workspace } = site.agent;
  const locked = new Set<string>();
  for (const agent of app.config.current.agents.values()) {
    const folder = relative(workspace, agent.workspace);
    if (folder.split("/")[0] === ".." || (await hasRightsOf(app, site, agent))) continue;
    for (const name of [...WORKSPACE_FILES, "skills"]) locked.add(join(folder, name));
  }
  return [...locked];
}

/** Whether the work can do all that the agent can when an admin talks to it in its main session. */
async function hasRightsOf(app: App, site: CallSite, agent: AgentConfig): Promise<boolean> {
  const { rights } = site;
  if (rights.trust !== "owner" || !(rights.agents?.includes(agent.id) ?? true)) return false;
  const main = { ...site.session, kind: "main", incognito: false, sandboxed: false, model: null } as const;
  const full = await withOutsideTools(app, callSite(agent, main, UNLIMITED, null));
  const own = new Set(toolsAt({ ...site, caller: null }).map(({ name }) => name));
  return actsAsFreely(rights, full.rights) && toolsAt(full).every(({ name }) => own.has(name));
}
