// Keeps commands from the files that a host program runs. A mount can cover only what exists, so what a command has
// made is found when it ends, and is set aside.
import { randomBytes } from "node:crypto";
import { chmod, readdir, rename } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { fold, gitPaths, isRunByHost, readGitConfig } from "../files/guard.ts";
import { replaceFile } from "../files/replace-file.ts";
import { contains, type Workspace } from "../files/workspace.ts";
import { hasCode } from "../system-error.ts";
import { look, realPathOf } from "./programs.ts";

const MAX_DEPTH = 4;
const MAX_FOLDERS = 2000;
const MAX_LISTINGS = 20_000;
/** A folder that changed this lately could change again and keep its time. */
const SETTLED_MS = 2000;
const SET_ASIDE = ".blocked-";
/** In a repository's config, which no command can write in one that lacks it. */
const MADE_CONFINED = "[muster]\n\tconfined = true\n";
const MAKES_REPOSITORY = /\/(?:\.git|git~1|head)$/;
const HARMLESS_SECTION = /^\[(core|remote|branch|user|submodule|extensions|pull|push|init|muster)( "[^"\\]*")?\]$/;
const HARMLESS_SETTING = new RegExp(
  "^\\s*(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol|" +
    "sparsecheckout|url|pushurl|fetch|tagopt|mirror|promisor|partialclonefilter|remote|merge|rebase|ff|default|" +
    "autosetupremote|defaultbranch|name|email|active|objectformat|refstorage|confined) = [^\\\\]*$",
  "i",
);

interface Listing {
  stamp: string;
  guarded: string[];
  folders: string[];
  isGitFolder: boolean;
}

/** The guarded files beneath a folder, at one moment. */
export interface Survey {
  /** Each with what tells it from a replacement. */
  files: Map<string, string>;
  /** Git's folders. */
  repositories: Map<string, { config: string; inode: number | undefined }>;
  /** Each with the inode of its folder, which a command can move away, cover and all. */
  covered: Map<string, number | undefined>;
  fixed: string[];
}

type Guarded = Workspace & { throwaway?: boolean | undefined };

const listings = new Map<string, Listing>();

async function list(root: string, folder: string): Promise<Listing> {
  const stats = look(folder);
  const stamp = `${root} ${stats?.ino} ${stats?.ctimeMs}`;
  const known = listings.get(folder);
  if (known?.stamp === stamp) return known;
  const settled = Date.now() - (stats?.ctimeMs ?? Infinity) > SETTLED_MS;
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  const isGitFolder =
    folder !== root &&
    (basename(folder) === ".git" || ["HEAD", "objects"].every((name) => entries.some((each) => each.name === name)));
  const listing: Listing = { stamp, guarded: [], folders: [], isGitFolder };
  for (const entry of isGitFolder ? [] : entries) {
    const path = join(folder, entry.name);
    const isGuarded = isRunByHost(join(basename(folder), entry.name)) || (folder === root && entry.name === "HEAD");
    if (isGuarded && !(entry.name === ".git" && entry.isDirectory())) listing.guarded.push(path);
    else if (entry.isDirectory() && entry.name !== "node_modules" && !entry.name.includes(SET_ASIDE))
      listing.folders.push(path);
  }
  if (listings.size >= MAX_LISTINGS) listings.clear();
  if (settled) listings.set(folder, listing);
  return listing;
}

/** The folder that a repository's files are in. */
const treeOf = (gitFolder: string): string => (basename(gitFolder) === ".git" ? dirname(gitFolder) : gitFolder);

/** A repository that a confined command made is the agent's own: it can change it and remove it, and git's files are watched. */
async function survey(workspace: Guarded): Promise<Survey> {
  const { root } = workspace;
  const found: Survey = { files: new Map(), repositories: new Map(), covered: new Map(), fixed: [] };
  const cover = (path: string): string | undefined => {
    const real = realPathOf(path);
    if (!real || real === root || !contains(root, real)) return undefined;
    found.covered.set(real, look(dirname(real))?.ino);
    return real;
  };
  const note = (path: string, covered: boolean): void => {
    const stats = look(path);
    if (!stats) return;
    found.files.set(path, covered && !stats.isSymbolicLink() ? `${stats.ino}` : `${stats.ino} ${stats.ctimeMs}`);
    const real = covered && cover(path);
    if (real && real !== path) note(real, true);
  };

  /** Whether it is the agent's own. */
  async function noteRepository(folder: string): Promise<boolean> {
    const config = await readGitConfig(workspace, folder).catch(() => "");
    found.repositories.set(folder, { config, inode: look(folder)?.ino });
    const isOwn = treeOf(folder) !== root && config.includes(MADE_CONFINED);
    for (const name of ["commondir", "config.worktree"]) note(join(folder, name), !isOwn);
    const hooks = join(folder, "hooks");
    if (look(hooks)?.isDirectory()) {
      for (const name of await readdir(hooks).catch(() => []))
        if (!name.endsWith(".sample") && !name.includes(SET_ASIDE)) note(join(hooks, name), false);
    } else note(hooks, false);
    // One that was not read whole cannot be judged.
    if (look(join(folder, "config"))?.size !== Buffer.byteLength(config)) note(join(folder, "config"), false);
    if (isOwn) return true;
    found.fixed.push(folder);
    for (const path of [...(await gitPaths(workspace, folder)), join(folder, "modules")].map((each) => resolve(each))) {
      if (contains(folder, path)) cover(path);
      else if (contains(join(root, "/"), path)) note(path, true);
    }
    return false;
  }

  const queue = [{ folder: root, depth: 0 }];
  for (const { folder, depth } of queue) {
    const { guarded, folders, isGitFolder } = await list(root, folder);
    const git = isGitFolder ? folder : folders.find((path) => path === join(folder, ".git"));
    if (git && (await noteRepository(git))) continue;
    for (const path of guarded) if (!workspace.throwaway || MAKES_REPOSITORY.test(fold(path))) note(path, true);
    const inner = depth < MAX_DEPTH ? folders.filter((path) => path !== git) : [];
    queue.push(...inner.slice(0, MAX_FOLDERS - queue.length).map((path) => ({ folder: path, depth: depth + 1 })));
  }
  return found;
}

/** With each new line that could make git run a program turned into a comment. */
function harmless(config: string, earlier: string): string {
  const known = new Set<string>();
  const judge = (text: string, each: (line: string, section: string) => string): string => {
    let section = "";
    return text.replaceAll(/^.+$/gm, (line) => each(line, /^\s*\[/.test(line) ? (section = line) : section));
  };
  judge(earlier, (line, section) => (known.add(section + line), line));
  return judge(config, (line, section) => {
    const isSafe = HARMLESS_SECTION.test(section) && (line === section || HARMLESS_SETTING.test(line));
    return isSafe || known.has(section + line) || /^\s*[#;]/.test(line) ? line : `# blocked: ${line}`;
  });
}

/** A command may have taken the right to write from the file or its folder. */
async function disarm(workspace: Workspace, path: string, change: (held: string) => Promise<void>): Promise<void> {
  await using held = await workspace.hold(path, "change");
  await change(held.path).catch(async (error: unknown) => {
    if (!hasCode(error, "EACCES")) throw error;
    await chmod(dirname(held.path), 0o755);
    await change(held.path);
  });
}

async function setAside(path: string): Promise<void> {
  await rename(path, path + SET_ASIDE + randomBytes(3).toString("hex"));
}

/** Disarms what has appeared since `before`, and names it. Nothing is deleted, as a person may have made it meanwhile. */
async function setAsideNew(workspace: Guarded, before: Survey): Promise<string[]> {
  const { root } = workspace;
  const now = await survey(workspace);
  const identities = new Set(before.files.values());
  const covers = [...before.covered].filter(([path, inode]) => look(dirname(path))?.ino === inode);
  // What has changed under a cover is a person's doing.
  const isOld = ([path, identity]: [string, string]): boolean =>
    identities.has(identity) || covers.some(([cover]) => contains(cover, path));
  const oldPaths = [...now.files].filter(isOld).map(([path]) => path);
  const names: string[] = [];
  const adopted: string[] = [];
  const attempt = (name: string, work: Promise<void>): Promise<unknown> =>
    work.then(
      () => name && names.push(name),
      (error: unknown) => hasCode(error, "ENOENT") || names.push(`${name} (which failed: remove it)`),
    );

  for (const [folder, { config, inode }] of now.repositories) {
    const earlier = before.repositories.get(folder)?.config;
    // A covered config is as it was, or as a person made it, wherever its folder has been moved.
    if (before.fixed.some((each) => before.repositories.get(each)?.inode === inode && earlier !== "")) continue;
    const tree = treeOf(folder);
    const isNew = tree !== root && !earlier && !oldPaths.some((path) => contains(tree, path));
    if (isNew) adopted.push(tree);
    const isOwn = isNew || earlier?.includes(MADE_CONFINED);
    const unmarked = isOwn ? config : config.replaceAll(MADE_CONFINED, "");
    const safe = harmless(unmarked, earlier ?? "");
    const wanted = isOwn && !safe.includes(MADE_CONFINED) ? `${safe.trimEnd()}\n${MADE_CONFINED}` : safe;
    if (!config || wanted === config) continue;
    const path = join(folder, "config");
    const rewrite = (held: string): Promise<void> => replaceFile(held, Buffer.from(wanted)).catch(() => setAside(held));
    await attempt(safe === unmarked ? "" : `settings in ${relative(root, path)}`, disarm(workspace, path, rewrite));
  }
  for (const [path] of [...now.files].filter((file) => !isOld(file))) {
    const isGits = [...now.repositories.keys()].some((folder) => contains(folder, path));
    if (isGits || !adopted.some((tree) => contains(tree, path)))
      await attempt(relative(root, path), disarm(workspace, path, setAside));
  }
  return names;
}

const watches = new Set<{ root: string; before: Survey }>();

/** Runs a confined command, which is given what to cover. `onSetAside` hears of what it made, however it ended. */
export async function guarding<T>(
  workspace: Guarded,
  command: (found: Survey) => Promise<T>,
  onSetAside: (names: string[]) => void,
): Promise<T> {
  const watch = { root: workspace.root, before: await survey(workspace) };
  watches.add(watch);
  try {
    return await command(watch.before);
  } finally {
    watches.delete(watch);
    const names = await setAsideNew(workspace, watch.before);
    if (names.length > 0) onSetAside(names);
  }
}

/** Runs a command on the host. What it makes is not put down to a confined one that runs meanwhile, such as a server. */
export async function sparing<T>(workspace: Workspace, command: () => Promise<T>): Promise<T> {
  const others = [...watches].filter(({ root }) => root === workspace.root);
  if (others.length === 0) return command();
  const start = await survey(workspace);
  try {
    return await command();
  } finally {
    const end = await survey(workspace);
    for (const { before } of others) {
      for (const [path, identity] of end.files)
        if (start.files.get(path) !== identity) before.files.set(path, identity);
      for (const [folder, repository] of end.repositories)
        if (start.repositories.get(folder)?.config !== repository.config) before.repositories.set(folder, repository);
    }
  }
}
