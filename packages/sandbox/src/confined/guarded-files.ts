// Keeps commands from the files that a host program runs. A mount can cover only what exists, so what a command has
// made is found when it ends, and is set aside.
import { randomBytes } from "node:crypto";
import { readdir, rename } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { gitPaths, isRunByHost, readGitConfig } from "../files/guard.ts";
import { replaceFile } from "../files/replace-file.ts";
import { contains, type Workspace } from "../files/workspace.ts";
import { look, realPathOf } from "./programs.ts";

const MAX_DEPTH = 4;
const MAX_FOLDERS = 2000;
const MAX_LISTINGS = 20_000;
/** A folder that changed this lately could change again and keep its time. */
const SETTLED_MS = 2000;
const SET_ASIDE = ".blocked-";
/** In a repository's config, which no command can write in one that lacks it. */
const MADE_CONFINED = "[muster]\n\tconfined = true\n";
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
  /** Git's folders, each with its config. */
  repositories: Map<string, string>;
  covered: string[];
  fixed: string[];
}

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
export async function survey(workspace: Workspace): Promise<Survey> {
  const { root } = workspace;
  const found: Survey = { files: new Map(), repositories: new Map(), covered: [], fixed: [] };
  const note = (path: string, covered: boolean): void => {
    const stats = look(path);
    if (!stats) return;
    found.files.set(path, covered && !stats.isSymbolicLink() ? `${stats.ino}` : `${stats.ino} ${stats.ctimeMs}`);
    const real = covered && realPathOf(path);
    if (real && real !== root && contains(root, real)) found.covered.push(real);
  };

  /** Whether it is the agent's own. */
  async function noteRepository(folder: string): Promise<boolean> {
    const config = await readGitConfig(workspace, folder).catch(() => "");
    found.repositories.set(folder, config);
    const isOwn = treeOf(folder) !== root && config.includes(MADE_CONFINED);
    for (const name of ["commondir", "config.worktree"]) note(join(folder, name), !isOwn);
    const hooks = join(folder, "hooks");
    if (look(hooks)?.isDirectory()) {
      for (const name of await readdir(hooks).catch(() => []))
        if (!name.endsWith(".sample") && !name.includes(SET_ASIDE)) note(join(hooks, name), false);
    } else note(hooks, false);
    if (!config) note(join(folder, "config"), false);
    if (isOwn) return true;
    found.fixed.push(folder);
    const obeyed = [...(await gitPaths(workspace, folder)), join(folder, "modules")].map(realPathOf);
    found.covered.push(
      ...obeyed.filter((real) => real !== undefined).filter((real) => contains(join(root, "/"), real)),
    );
    return false;
  }

  const queue = [{ folder: root, depth: 0 }];
  for (const { folder, depth } of queue) {
    const { guarded, folders, isGitFolder } = await list(root, folder);
    const git = isGitFolder ? folder : folders.find((path) => path === join(folder, ".git"));
    if (git && (await noteRepository(git))) continue;
    for (const path of guarded) note(path, true);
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

/** Disarms what has appeared since `before`, and names it. Nothing is deleted, as a person may have made it meanwhile. */
export async function setAsideNew(workspace: Workspace, before: Survey): Promise<string[]> {
  const { root } = workspace;
  const now = await survey(workspace);
  const identities = new Set(before.files.values());
  const names: string[] = [];
  const adopted: string[] = [];
  for (const [folder, config] of now.repositories) {
    const earlier = before.repositories.get(folder);
    // A covered config is as it was, or as a person made it.
    if (earlier && before.fixed.includes(folder)) continue;
    const tree = treeOf(folder);
    const mayAdopt = tree !== root && earlier === undefined && !before.covered.some((path) => contains(tree, path));
    const safe = harmless(
      mayAdopt || earlier?.includes(MADE_CONFINED) ? config : config.replaceAll(MADE_CONFINED, ""),
      earlier ?? "",
    );
    if (safe.split("# blocked").length > config.split("# blocked").length)
      names.push(`settings in ${relative(root, folder)}/config`);
    if (mayAdopt) adopted.push(tree);
    const wanted = mayAdopt && !safe.includes(MADE_CONFINED) ? `${safe.trimEnd()}\n${MADE_CONFINED}` : safe;
    if (wanted === config || !config) continue;
    await using held = await workspace.hold(join(folder, "config"), "change");
    await replaceFile(held.path, Buffer.from(wanted));
  }
  for (const [path, identity] of now.files) {
    // An editor replaces the file that it saves, and no command could have done that to a covered one.
    if (identities.has(identity) || (before.files.has(path) && before.covered.some((each) => contains(each, path))))
      continue;
    const isGits = [...now.repositories.keys()].some((folder) => contains(folder, path));
    if (!isGits && adopted.some((tree) => contains(tree, path))) continue;
    await using held = await workspace.hold(path, "change");
    await rename(held.path, held.path + SET_ASIDE + randomBytes(3).toString("hex"));
    names.push(relative(root, path));
  }
  return names;
}
