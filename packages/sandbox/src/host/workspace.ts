import { mkdir, readlink, realpath } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { LRUCache } from "lru-cache";
import { contains, countLink, from, type Owner } from "../files/workspace.ts";
import type { Sandbox } from "../sandbox.ts";
import { explain } from "../system-error.ts";
import { allWithheld } from "./withheld.ts";

export interface HostOptions {
  /** Absolute. It is created on first use. */
  workspace: string;
  /** Absolute files and folders that file operations cannot reach, even inside the workspace. */
  protectedPaths?: readonly string[];
  /** Absolute files and folders that neither file operations nor confined commands can reach. They need not exist. */
  withheld?: readonly string[] | undefined;
  /** Files and folders, relative to the workspace, that can be read and not changed. */
  locked?: readonly string[];
  /** All of it is a stranger's, as a task's checkout is. Commands are then kept only from what git obeys. */
  throwaway?: boolean;
  /** Whose new files are, if not the gateway's. */
  owner?: Owner | undefined;
  /** Runs ripgrep, if that is not to run on the host. */
  search?: Sandbox["exec"] | undefined;
}

/** Where a path leads, whether or not anything is there. */
export async function destination(path: string, links = { followed: 0 }): Promise<string> {
  const real = await realpath(path).catch(() => null);
  if (real !== null) return real;
  const parent = await destination(dirname(path), links);
  const entry = join(parent, basename(path));
  const target = await readlink(entry).catch(() => null);
  if (target === null) return entry;
  countLink(links);
  return destination(from(parent, target), links);
}

/** Only an operator moves the gateway's own files, so the calls of one second share the answer to where they are. */
const ownPaths = new LRUCache<string, Promise<string>>({
  max: 1000,
  ttl: 1000,
  memoMethod: (path) => destination(path),
});

async function createRoot(workspace: string): Promise<string> {
  try {
    await mkdir(workspace, { recursive: true });
    return await realpath(workspace);
  } catch (error) {
    throw explain(error, `Cannot create the workspace ${workspace}`);
  }
}

/** The options' paths, with no links in them. */
export async function realPaths(options: HostOptions): Promise<{ root: string; hidden: string[]; withheld: string[] }> {
  const { workspace, protectedPaths = [] } = options;
  const [root, ...hidden] = await Promise.all([
    realpath(workspace).catch(() => createRoot(workspace)),
    ...protectedPaths.map((path) => ownPaths.memo(path)),
  ]);
  const withheld = await Promise.all((await allWithheld(options.withheld ?? [])).map((path) => destination(path)));
  return { root, hidden, withheld: withheld.filter((path) => path !== root && contains(root, path)) };
}
