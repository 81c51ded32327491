// The files that a write may not change: those that a program on the host runs unasked, and those that the caller locks.
import { constants, type Dirent, type Stats } from "node:fs";
import { lstat, open, readdir } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { MusterError } from "@muster/protocol";
import { contains, from, type Workspace } from "./workspace.ts";

/** The `rule` of the refusal to change a locked file. */
export const LOCKED_RULE = "workspace.locked";

/** In any folder, and with all that is beneath them. */
const RUN_BY_HOST = [
  // Version control, and the managers of its hooks
  ".git git~1 .gitattributes .gitconfig .gitmodules .githooks .config/git .hg .husky .pre-commit-config.yaml",
  "lefthook.yml lefthook.yaml .lefthook.yml .lefthook.yaml lefthook-local.yml .lefthook",
  // Shells and sign-ins
  ".bashrc .bash_profile .bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin .zlogout",
  ".config/fish .config/autostart .config/systemd .ssh .envrc .direnv mise.toml .mise.toml",
  // Package managers, interpreters and debuggers
  ".npmrc .yarnrc .yarnrc.yml .yarn/plugins .yarn/releases .pnpmfile.cjs .pnp.cjs bunfig.toml .cargo/config",
  ".cargo/config.toml sitecustomize.py usercustomize.py .gdbinit .lldbinit .ripgreprc",
  // Editors and other agents
  ".vscode .idea .zed .devcontainer .devcontainer.json .vimrc .exrc .nvim.lua .dir-locals.el",
  ".mcp.json .claude .codex .cursor .gemini",
].flatMap((line) => line.split(" "));

/** How far beneath a guarded folder links are looked for. */
const LINK_DEPTH = 4;
const GIT_CONFIG_BYTES = 256 * 1024;

interface Target {
  real: string;
  /** Present if the file has hard links. */
  linked: Stats | undefined;
}

/** As the most lenient file system reads a path: in any case, with no invisible characters, stream or trailing dots. */
export function fold(path: string): string {
  const plain = path.normalize("NFKC").replaceAll(/\p{Default_Ignorable_Code_Point}/gu, "");
  return plain.toLowerCase().replaceAll(/(?<=[^/. ])[. ]*(?::[^/]*)?(?=\/|$)/g, "");
}

/** `path` is relative to the workspace. */
export function isRunByHost(path: string): boolean {
  const folded = `/${fold(path)}/`;
  return RUN_BY_HOST.some((name) => folded.includes(`/${name}/`)) || folded.endsWith(".code-workspace/");
}

/** `locked` holds files and folders, relative to the workspace. They need not exist. */
export function guardWrites(workspace: Workspace, locked: readonly string[] = []): Workspace {
  const { root } = workspace;
  // A workspace is opened for one operation, so these are the names by which it asked for its file.
  const names: string[] = [];
  return {
    ...workspace,
    destination(path) {
      if (contains(root, resolve(path))) names.push(resolve(path));
      return workspace.destination(path);
    },
    async hold(real, purpose) {
      if (purpose === "read") return workspace.hold(real, purpose);
      const stats = await look(workspace, real);
      const target = { real, linked: stats && stats.nlink > 1 ? stats : undefined };
      const path = relative(root, real);
      if (
        [real, ...names].some((name) => isRunByHost(relative(root, name))) ||
        (await isRunByAnotherName(workspace, target))
      ) {
        const message = `${path} is a file that git, a shell or another program on the host acts on unasked, so file tools do not write it`;
        throw new MusterError("forbidden", message, { rule: "workspace.runByHost" });
      }
      for (const entry of locked) {
        if (await isLockedBy(workspace, join(root, entry), target))
          throw new MusterError("forbidden", `${path} steers work that has more rights`, { rule: LOCKED_RULE });
      }
      return workspace.hold(real, purpose);
    },
  };
}

function look(workspace: Workspace, real: string): Promise<Stats | undefined> {
  return lstat(workspace.onHost(real)).catch(() => undefined);
}

function list(workspace: Workspace, real: string): Promise<Dirent[]> {
  return readdir(workspace.onHost(real), { withFileTypes: true }).catch(() => []);
}

async function isLockedBy(workspace: Workspace, entry: string, target: Target): Promise<boolean> {
  const spellings = (await list(workspace, dirname(entry)))
    .map(({ name }) => join(dirname(entry), name))
    .filter((path) => fold(path) === fold(entry));
  return leadsTo(workspace, [...new Set([entry, ...spellings])], target);
}

/** Whether the target is one of these paths or beneath one, by its own name or by a link of either kind. */
async function leadsTo(workspace: Workspace, paths: string[], target: Target, depth = LINK_DEPTH): Promise<boolean> {
  for (const path of paths) {
    // A loop of links leads nowhere.
    const real = await workspace.destination(path).catch(() => path);
    if (real === workspace.root || !contains(workspace.root, real)) continue;
    if (contains(fold(real), fold(target.real))) return true;
    const stats = await look(workspace, real);
    if (stats && stats.ino === target.linked?.ino && stats.dev === target.linked.dev) return true;
    if (!stats?.isDirectory() || depth === 0) continue;
    const inner = (await list(workspace, real))
      .filter((entry) => (target.linked ?? !entry.isFile()) && entry.name !== "node_modules")
      .map(({ name }) => join(real, name));
    if (await leadsTo(workspace, inner, target, depth - 1)) return true;
  }
  return false;
}

/** Symbolic links are sought in the folders above the file. A hard link can be anywhere, and is rare enough to seek there. */
async function isRunByAnotherName(workspace: Workspace, target: Target): Promise<boolean> {
  const { root } = workspace;
  // Git takes any folder with a HEAD for a repository, whatever its name, and then obeys its config.
  if (fold(basename(target.real)) === "head") return true;
  const folders = new Set([root]);
  for (let folder = dirname(target.real); folder.length > root.length; folder = dirname(folder)) folders.add(folder);
  for (const folder of folders) {
    const entries = await list(workspace, folder);
    const isRepository = entries.some((entry) => entry.name === "HEAD" && !entry.isDirectory());
    if (isRepository && contains(folder, target.real)) return true;
    const guarded = isRepository ? await gitPaths(workspace, folder) : [];
    for (const entry of entries) {
      const path = join(folder, entry.name);
      if (entry.name === ".git") guarded.push(...(await gitPaths(workspace, path)));
      else if (entry.name.startsWith(".") || !entry.isFile() || target.linked) {
        if (isRunByHost(relative(root, path))) guarded.push(path);
        else if (target.linked && entry.isDirectory() && entry.name !== "node_modules") folders.add(path);
      }
    }
    if (await leadsTo(workspace, guarded, target)) return true;
  }
  return false;
}

/** What git obeys in a repository's folder, and the files and folders that its config sends git to. */
export async function gitPaths(workspace: Workspace, gitFolder: string): Promise<string[]> {
  const config = await readGitConfig(workspace, gitFolder).catch(() => "");
  const named = Array.from(
    config.matchAll(/^[ \t]*(hookspath|fsmonitor|attributesfile|path)[ \t]*=[ \t]*"?([^"\r\n#;]+)/gim),
    ([, key = "", value = ""]) => from(key.toLowerCase() === "path" ? gitFolder : dirname(gitFolder), value.trim()),
  );
  return [...["config", "hooks", "info"].map((name) => join(gitFolder, name)), ...named];
}

export async function readGitConfig(workspace: Workspace, gitFolder: string): Promise<string> {
  const real = await workspace.destination(join(gitFolder, "config"));
  if (!contains(workspace.root, real) || !(await look(workspace, real))?.isFile()) return "";
  await using held = await workspace.hold(real, "read");
  await using file = await open(held.path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(GIT_CONFIG_BYTES));
  return buffer.toString("utf8", 0, bytesRead);
}
