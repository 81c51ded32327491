// An agent obeys its prompt files and skills with all its rights, and some scripts run with nobody asked. So work that
// has fewer rights changes these only by approval.
import { stat } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import { actsAsFreely, UNLIMITED } from "../access/rights.ts";
import { IDENTITY_FILE, WORKSPACE_FILES } from "../agents/workspace-files.ts";
import type { AgentConfig } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";
import { copiesRoot } from "../skills/installed.ts";
import { NOTES_FOLDER, PROMPT_FILES, seesOwnersMemory } from "./memory/owners.ts";
import { callSite, toolsAt, withOutsideTools } from "./call-site.ts";
import { confinesAt } from "./confinement.ts";
import type { CallSite } from "./tool.ts";
import { guestFolderAt } from "./guest-folder.ts";

const SCRIPT = /\.(?:(?:ba|z)?sh|py|[cm]?[jt]s|rb|pl|php)$/i;
/** Programs that take their commands from a file that they are not told of. */
const MANIFESTS = new Map([
  ...["npm", "pnpm", "yarn", "bun"].map((runner): [string, string] => [runner, "package.json"]),
  ["make", "Makefile"],
  ["just", "justfile"],
]);

/** What this work may not change unasked, relative to its workspace, which can be or hold other agents' workspaces. */
export async function lockedPaths(app: App, site: CallSite): Promise<string[]> {
  const { workspace } = site.agent;
  const locked = new Set<string>();
  for (const agent of app.config.current.agents.values()) {
    const folder = relative(workspace, agent.workspace);
    if (leavesFolder(folder) || (await hasRightsOf(app, site, agent))) continue;
    // Notes join no prompt, so an owner's work may add to them whatever its tools.
    const memory = agent.memory.enabled ? [...PROMPT_FILES, ...(seesOwnersMemory(site) ? [] : [NOTES_FOLDER])] : [];
    for (const name of [...WORKSPACE_FILES, IDENTITY_FILE, ...memory, "skills"]) locked.add(join(folder, name));
  }
  // Every agent obeys the shared skills, and an installed one is pinned.
  const { shared, linked } = site.agent.skillFolders;
  for (const folder of [copiesRoot(app), ...shared, ...linked].map((each) => relative(workspace, each))) {
    if (!leavesFolder(folder)) locked.add(folder || ".");
  }
  // An owner's confined work would reach the host through such a script. It keeps its manifests, which it needs to install.
  const owner = site.rights.trust === "owner";
  if (!owner || (await confinesAt(app, site))) {
    const folders = [workspace, guestFolderAt(site) ?? workspace];
    for (const file of await unaskedScripts(app, folders, !owner)) locked.add(relative(workspace, file));
  }
  return [...locked];
}

function leavesFolder(path: string): boolean {
  return path.split("/")[0] === "..";
}

/** The scripts in these folders that a standing approval, an own tool or an MCP server names. What they load is not followed. */
async function unaskedScripts(app: App, folders: string[], withManifests: boolean): Promise<string[]> {
  const { agents, mcpServers } = app.config.current;
  const standing = await app.db.query(q.selectFrom("standingApprovals").select("subject").orderBy("id"));
  const commands = [
    ...standing.map(({ subject }) => subject),
    ...agents.values().flatMap((agent) =>
      Object.values(agent.customTools).map(({ command }) => ({
        command: command.join(" "),
        workdir: agent.workspace,
      })),
    ),
    ...Object.values(mcpServers).map(({ command, args, cwd = "." }) => ({
      command: [command, ...args].join(" "),
      workdir: cwd,
    })),
  ];
  const scripts = new Set<string>();
  for (const { command, workdir } of commands) {
    for (const word of new Set(command.match(/[^\s"'`;&|<>()=]+/g))) {
      const manifest = withManifests ? MANIFESTS.get(word) : undefined;
      const file = resolve(workdir, manifest ?? word);
      const stats = folders.every((folder) => leavesFolder(relative(folder, file)))
        ? null
        : await stat(file).catch(() => null);
      if (stats?.isFile() && (manifest !== undefined || SCRIPT.test(word) || stats.mode & 0o111)) scripts.add(file);
    }
  }
  return [...scripts];
}

/** Whether the work can do all that the agent can when an admin talks to it in its main session. */
async function hasRightsOf(app: App, site: CallSite, agent: AgentConfig): Promise<boolean> {
  const { rights } = site;
  if (rights.trust !== "owner" || !(rights.agents?.includes(agent.id) ?? true)) return false;
  const main = {
    ...site.session,
    kind: "main",
    incognito: false,
    sandboxed: false,
    model: null,
    voices: null,
  } as const;
  const full = await withOutsideTools(app, callSite(agent, main, UNLIMITED, null));
  const own = new Set(toolsAt({ ...site, caller: null }).map(({ name }) => name));
  return actsAsFreely(rights, full.rights) && toolsAt(full).every(({ name }) => own.has(name));
}
