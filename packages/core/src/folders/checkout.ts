// A repository in a task's folder, and later what the task has changed in it.
import { constants, createWriteStream } from "node:fs";
import { appendFile, copyFile, cp, link, lstat, mkdir, readlink, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { MusterError, OUTPUTS_FOLDER } from "@muster/protocol";
import type { App } from "../kernel/context.ts";
import type { Remote } from "../tasks/records.ts";
import { git, type GitCall, GitFailure } from "./git.ts";
import { noteDamage, objectFilesOf, takeSnapshot } from "./mirrors.ts";
import type { Places } from "./places.ts";
import { RemoteDown } from "./remote.ts";
import { refuseLargeTree } from "./size.ts";

const MAX_CHANGED_FILES = 10_000;
const SUBMODULE_MODE = "160000";

const quoted = (text: string): string => `"${text.replaceAll(/["\\]/g, "\\$&")}"`;
const namesIn = (listing: string): string[] => listing.split("\0").slice(0, -1);
const listOf = (names: string[]): string => names.map((name) => `${name}\0`).join("");

/** Makes `work` a clone that needs nothing outside itself, and shares no file with the mirror. Returns its commit. */
export async function checkOut(
  app: App,
  places: Places,
  source: { remote: Remote; commit: string | null; access: Record<string, string> },
  signal: AbortSignal,
): Promise<string> {
  const call = { cwd: places.work, signal };
  const clone = join(places.work, ".git");
  await git(app, ["init", "--quiet", "--template=", "--bare", places.git], call);
  const { commit, branch, refs } = await takeSnapshot(app, { ...source, into: places.git }, signal);
  await git(app, ["init", "--quiet", "--template="], call);
  for (const path of await objectFilesOf(places.git))
    await copyFile(join(places.git, path), join(clone, path), constants.COPYFILE_FICLONE);
  // Each branch is there under both of its names, so that `main` and `origin/main` both work.
  const lines = [...refs].flatMap(([name, id]) =>
    [...new Set([name, name.replace(/^refs\/heads\//, "refs/remotes/origin/")])].map((each) => `${id} ${each}\n`),
  );
  await writeFile(join(clone, "packed-refs"), lines.join(""));
  await appendFile(
    join(clone, "config"),
    `[remote "origin"]\n\turl = ${quoted(source.remote.url)}\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n` +
      "[user]\n\tname = Muster\n\temail = muster@localhost\n",
  );
  await mkdir(join(clone, "info"));
  await writeFile(join(clone, "info/exclude"), `/${OUTPUTS_FOLDER}/\n`);
  const head = branch ? ["-B", branch] : ["--detach"];
  try {
    await refuseLargeTree(app, commit, call);
    // `checkout` alone reports a file that it cannot read, and yet succeeds.
    await git(app, ["read-tree", "--reset", "-u", commit], call);
  } catch (error) {
    throw noteDamage(app, source.remote, error)
      ? new RemoteDown(`Its mirror is being made anew: ${error.message}`)
      : error;
  }
  await git(app, ["checkout", "--quiet", ...head, commit], call);
  await cp(join(clone, "index"), join(places.git, "index"), { preserveTimestamps: true });
  return commit;
}

function inOwnRepository(places: Places, signal: AbortSignal, tree = places.work, env = {}): GitCall {
  const config = { "core.compression": "1" };
  return { cwd: tree, signal, config, env: { GIT_DIR: places.git, GIT_WORK_TREE: tree, ...env } };
}

/** The tree that later changes are counted from. Call it before any model has been in the folder. */
export async function recordBase(app: App, places: Places, inputs: string[], signal: AbortSignal): Promise<string> {
  const call = inOwnRepository(places, signal);
  if (inputs.length > 0)
    await git(app, ["update-index", "--add", "--replace", "-z", "--stdin"], { ...call, input: listOf(inputs) });
  return (await git(app, ["write-tree"], call)).trim();
}

export interface DiffRequest {
  base: { commit: string; tree: string };
  /** An empty folder of the gateway's. */
  scratch: string;
  /** Reads a file of `work`, and never one outside it. */
  read(path: string): AsyncIterable<Buffer>;
  leaveOut(path: string, why: string): void;
  signal: AbortSignal;
}

/**
 * Writes how the files differ from `base`, committed or not, and returns the path of that patch, if any. Git only names the
 * changed files. They are copied out before it reads them, since a command could swap one's folder for a link meanwhile.
 */
export async function writeDiff(app: App, places: Places, request: DiffRequest): Promise<string | null> {
  const { base, scratch, signal } = request;
  const [copies, index, patch] = [join(scratch, "files"), join(scratch, "index"), join(scratch, "patch")];
  // A link keeps the time of the index, by which git knows which files may have changed within the same instant.
  await link(join(places.git, "index"), index);
  await mkdir(copies);
  const inWork = inOwnRepository(places, signal, places.work, { GIT_INDEX_FILE: index });
  await git(app, ["update-index", "-q", "--ignore-submodules", "--refresh"], inWork);
  const [added, tracked, others] = await Promise.all([
    git(app, ["diff-tree", "-r", "--name-only", "--diff-filter=A", "-z", base.commit, base.tree], inWork),
    git(app, ["diff-files", "--raw", "--no-renames", "--ignore-submodules=all", "-z"], inWork),
    git(app, ["ls-files", "--others", "--exclude-standard", `--exclude=/${OUTPUTS_FOLDER}/`, "-z"], inWork),
  ]);
  const [gone, changed] = [[] as string[], namesIn(others)];
  const inputs = new Set(namesIn(added));
  for (const [, mode, status, path = ""] of tracked.matchAll(/:\d+ (\d+) \w+ \w+ (\w)\0([^\0]*)\0/g)) {
    if (status !== "D" && mode !== SUBMODULE_MODE) changed.push(path);
    // The repository never had an input, so a patch that removed one would not apply to it.
    else if (!inputs.has(path)) gone.push(path);
  }
  if (changed.length + gone.length === 0) return null;
  if (changed.length > MAX_CHANGED_FILES)
    throw new GitFailure(`${changed.length} files have changed, and the limit is ${MAX_CHANGED_FILES}.`);
  const copied: string[] = [];
  let room = app.config.current.limits.fileBytes;
  for (const path of changed) {
    try {
      room -= await copyOut(join(places.work, path), join(copies, path), () => request.read(path), room);
      copied.push(path);
    } catch (error) {
      signal.throwIfAborted();
      request.leaveOut(path, error instanceof MusterError ? error.message : "it could not be read");
    }
  }
  const inCopies = inOwnRepository(places, signal, copies, { GIT_INDEX_FILE: index });
  await git(app, ["update-index", "--force-remove", "-z", "--stdin"], { ...inCopies, input: listOf(gone) });
  await git(app, ["update-index", "--add", "--replace", "-z", "--stdin"], { ...inCopies, input: listOf(copied) });
  const options = ["--cached", "--patch", "--binary", "--find-renames", "--no-ext-diff", "--no-textconv"];
  await git(app, ["diff-index", ...options, `--output=${patch}`, base.tree], inCopies);
  return patch;
}

/** Returns the size. A link is copied as a link. */
async function copyOut(from: string, to: string, read: () => AsyncIterable<Buffer>, room: number): Promise<number> {
  const stats = await lstat(from);
  if (stats.isDirectory()) throw new MusterError("tool_error", "it is a repository of its own");
  if (stats.size > room) throw new MusterError("too_large", "the changes would be over limits.fileBytes");
  await mkdir(dirname(to), { recursive: true });
  if (stats.isSymbolicLink()) await symlink(await readlink(from), to);
  else await pipeline(read(), createWriteStream(to, { flags: "wx", mode: stats.mode & 0o100 ? 0o700 : 0o600 }));
  return stats.size;
}
