// Where a task's folder is on disk. Its tools reach `work` alone; what is beside that is the gateway's.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { AgentConfig } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";

/** Among the workspaces, which a fleet may share, under a name that no agent can have. */
export function foldersRoot({ homePath }: Pick<App, "homePath">): string {
  return join(homePath, "workspaces", ".tasks");
}

export function mirrorsRoot({ homePath }: Pick<App, "homePath">): string {
  return join(homePath, "mirrors");
}

export interface Places {
  root: string;
  work: string;
  /** The gateway's own repository for the checkout. It never reads the one in `work`, whose config a model can write. */
  git: string;
  /** Holds the `FolderState`. It is written last and removed first, so a folder that has one is whole. */
  state: string;
}

export function placesIn(root: string): Places {
  return { root, work: join(root, "work"), git: join(root, "git"), state: join(root, "state.json") };
}

export function placesOf(app: App, folderId: string): Places {
  return placesIn(join(foldersRoot(app), folderId));
}

export interface FolderState {
  stamp: string;
  /** The checkout's commit, and the tree that it made with the input files. */
  base: { commit: string; tree: string } | null;
  /** The digests of the files that were under `outputs/` from the start, and so are no result of the task. */
  given: Record<string, string>;
}

export async function readState(places: Places): Promise<FolderState | null> {
  try {
    return JSON.parse(await readFile(places.state, "utf8")) as FolderState;
  } catch (error) {
    if (error instanceof SyntaxError || (error as NodeJS.ErrnoException).code === "ENOENT") return null;
    throw error;
  }
}

/** The agent as it works in a started task's tree. Its own files are out of reach there, so nothing need be read-only. */
export function agentIn(app: App, agent: AgentConfig, folderId: string): AgentConfig {
  const sandbox = { ...agent.sandbox, workspaceAccess: "rw" } as const;
  return { ...agent, workspace: placesOf(app, folderId).work, guestWrites: "workspace", sandbox, configured: agent };
}
