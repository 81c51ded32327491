// Mounts that keep a container's commands from changing the guarded files at the top of a writable workspace.
import { lchown, lstat, readdir, writeFile } from "node:fs/promises";
import { extname, join } from "node:path";
import { fold, isRunByHost } from "../files/guard.ts";
import { type Owner, WORKSPACE_MOUNT } from "../files/workspace.ts";
import { explain, hasCode, unlessMissing } from "../system-error.ts";
import { makeFolder } from "./held-folder.ts";
import type { Mount } from "./layout.ts";

/** Null if something locked cannot be covered, because it is a link or is spelled otherwise. */
export async function coversOf(
  root: string,
  locked: readonly string[],
  owner: Owner,
  throwaway = false,
): Promise<Mount[] | null> {
  const names = await readdir(root);
  const lockedNames = new Set(locked.map((path) => path.split("/")[0] as string));
  for (const name of lockedNames) {
    if (names.includes(name)) continue;
    if (names.some((each) => fold(each) === fold(name))) return null;
    await makePlaceholder(join(root, name), locked.includes(name) && extname(name) !== "", owner);
  }
  // Work with nothing locked may commit. Its `.git` is still a mount, so that it cannot be moved from under its covers.
  const commits = locked.length === 0;
  const guarded = names.filter((name) => (throwaway ? name === ".git" : isRunByHost(name)));
  const paths = [...lockedNames, ...guarded.filter((name) => !lockedNames.has(name)).toSorted()];
  const covers: Mount[] = [];
  for (const path of paths) {
    const stats = await lstat(join(root, path)).catch(unlessMissing);
    if (!stats?.isFile() && !stats?.isDirectory()) {
      if (lockedNames.has(path)) return null;
      continue;
    }
    const readOnly = !(commits && path === ".git" && stats.isDirectory());
    if (!readOnly) paths.push(".git/config", ".git/hooks");
    covers.push({ source: join(root, path), target: join(WORKSPACE_MOUNT, path), readOnly, inode: stats.ino });
  }
  return covers;
}

/** Only what exists can be covered. An empty file or folder adds nothing to a prompt. */
async function makePlaceholder(path: string, isFile: boolean, owner: Owner): Promise<void> {
  try {
    if (!isFile) return await makeFolder(path, owner);
    await writeFile(path, "", { flag: "wx" });
    await lchown(path, owner.uid, owner.gid);
  } catch (error) {
    if (!hasCode(error, "EEXIST")) throw explain(error, "Cannot prepare the sandbox's workspace");
  }
}

/**
 * Changes if a cover's source is touched, and is null if one is no longer what the layout saw. The engine follows links,
 * so a command in another container that swapped one in during a start could have any folder of the host mounted.
 */
export async function stampOf(covers: Mount[]): Promise<string | null> {
  const found = await Promise.all(covers.map(({ source }) => lstat(source).catch(unlessMissing)));
  const intact = found.every((stats, at) => stats && !stats.isSymbolicLink() && stats.ino === covers[at]?.inode);
  return intact ? found.map((stats) => stats?.ctimeMs).join() : null;
}
