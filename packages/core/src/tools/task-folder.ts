// What is different for tools, and for the model that calls them, where the workspace is a started task's folder.
import { lstatSync } from "node:fs";
import { join, normalize } from "node:path";
import { MusterError, OUTPUTS_FOLDER } from "@muster/protocol";
import { hostSandbox, MissingPath, type Sandbox } from "@muster/sandbox";
import { foldersRoot, mirrorsRoot, placesOf, readState } from "../folders/places.ts";
import type { AgentConfig } from "../kernel/config.ts";
import { readFolder } from "../folders/records.ts";
import type { App } from "../kernel/context.ts";
import type { ToolContext } from "./tool.ts";

const NAMED_IN_PROMPT = 30;

/** A workspace can hold the gateway's home, and with it the tasks' folders. One of those holds no other. */
export function hiddenFrom(app: App, agent: AgentConfig): string[] {
  return agent.configured ? app.protectedPaths : [...app.protectedPaths, foldersRoot(app), mirrorsRoot(app)];
}

/** A run makes its folder. A direct call can come to any gateway at any time, and must not find an empty one. */
export async function requireFolder(app: App, folderId: string): Promise<void> {
  const [state, { stamp }] = await Promise.all([readState(placesOf(app, folderId)), readFolder(app.db, folderId)]);
  if (state && state.stamp === stamp) return;
  const message = "This task's folder is not here: it is not made yet, has been cleaned up, or is on another gateway.";
  throw new MusterError("tool_error", message);
}

/** What holds the agent's `skills` folder, as the commands in a task's folder see it. It ends in a slash. */
export function skillsHomeAt({ agent, rights }: { agent: AgentConfig; rights: { sandboxed: boolean } }): string {
  return rights.sandboxed ? "/" : `${(agent.configured ?? agent).workspace}/`;
}

/** For confined commands to read. A link is left out, since it could lead anywhere. */
export function skillsFolders({ configured }: AgentConfig): string[] {
  const folder = configured && join(configured.workspace, "skills");
  return folder && lstatSync(folder, { throwIfNoEntry: false })?.isDirectory() ? [folder] : [];
}

/** In a task's folder, lets file tools read the agent's skills, and nothing else of its workspace. */
export function withSkills(app: App, agent: AgentConfig, sandboxed: boolean, sandbox: Sandbox): Sandbox {
  const { configured } = agent;
  if (!configured) return sandbox;
  const home = skillsHomeAt({ agent, rights: { sandboxed } });
  const skills = hostSandbox({ workspace: configured.workspace, protectedPaths: hiddenFrom(app, configured) });
  function inSkills(path: string, from = home): string | null {
    const rest = normalize(path).startsWith(from) ? normalize(path).slice(from.length) : "";
    return /^skills(?:\/|$)/i.test(rest) ? rest : null;
  }
  return {
    ...sandbox,
    async *read(path, signal) {
      const [full, short] = [inSkills(path), inSkills(path, "")];
      if (full) return yield* skills.read(full, signal);
      try {
        yield* sandbox.read(path, signal);
      } catch (error) {
        // The agent's prompt files name a skill as it is in the workspace.
        if (!short || !(error instanceof MissingPath)) throw error;
        yield* skills.read(short, signal);
      }
    },
    async *glob(request) {
      const path = inSkills(request.path);
      if (!path) return yield* sandbox.glob(request);
      for await (const found of skills.glob({ ...request, path })) if (inSkills(found, "")) yield home + found;
    },
    async *grep(request) {
      const path = inSkills(request.path);
      if (!path) return yield* sandbox.grep(request);
      for await (const match of skills.grep({ ...request, path }))
        if (inSkills(match.path, "")) yield { ...match, path: home + match.path };
    },
  };
}

/**
 * An own tool runs unasked, so it stays in the agent's workspace: in a task's folder, `./deploy.sh` or `npm test` would
 * be whatever the task put there. Only a container that never had the workspace runs it in the folder.
 */
export function forOwnTool(call: ToolContext): { call: ToolContext; env: Record<string, string> } {
  const { site, agent } = call;
  const { configured } = agent;
  const { sandboxed } = site.rights;
  if (!configured || (sandboxed && configured.sandbox.workspaceAccess === "none")) return { call, env: {} };
  const outside = { ...site, agent: configured, session: { ...site.session, folderId: null } };
  return {
    call: { ...call, site: outside, agent: configured, locked: () => call.locked(outside) },
    env: sandboxed ? {} : { MUSTER_TASK_FOLDER: agent.workspace },
  };
}

/** For the system prompt. */
export async function describeFolder(app: App, folderId: string): Promise<string> {
  const { source, commit } = await readFolder(app.db, folderId);
  const { files, remote } = source;
  const names = files.slice(0, NAMED_IN_PROMPT).map(({ path }) => JSON.stringify(path));
  if (files.length > names.length) names.push(`and ${files.length - names.length} more`);
  return [
    `The workspace belongs to this task and its sub-agents alone. Files that you save under ${OUTPUTS_FOLDER}/ go to whoever asked.`,
    remote &&
      `It is a git checkout of ${remote.url} at ${remote.ref} (${commit}), with its history and all branches. ` +
        "Your changes to it go back as a diff.",
    names.length > 0 && `These files came with the task: ${names.join(", ")}.`,
  ]
    .filter(Boolean)
    .join(" ");
}
