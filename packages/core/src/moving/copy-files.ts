// Copies a folder's files, and never over one that is there.
import { constants, type Dirent } from "node:fs";
import { cp, lstat, mkdir, readdir, readFile, readlink, rename, rm, symlink } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { v7 as uuid } from "uuid";
import { writeAudit } from "../audit/record.ts";
import { pathIn } from "../skills/shared.ts";
import { counted, leaveMarks, marked, markOf, type Move } from "./move.ts";

/** Where an entry goes: under `root`, at `path`. A folder that is `whole` comes in one piece or not at all. */
export type Target = { root: string; path: string; whole?: boolean } | { leftOut: string } | null;

export interface Copy {
  /** For the report. It also tells one copy's marks from another's. */
  what: string;
  from: string;
  agentId?: string;
  /** `path` starts from `from`. Null passes an entry over in silence. */
  target(path: string, entry: Dirent): Target | Promise<Target>;
}

interface Item {
  source: string;
  entry: Dirent;
  root: string;
  path: string;
  mark: string;
}

const FILES_AT_ONCE = 200;

async function* itemsOf(move: Move, copy: Copy, folder = ""): AsyncGenerator<Item> {
  const entries = await readdir(join(copy.from, folder), { withFileTypes: true }).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code !== "ENOENT")
        move.report.left.push(`${join(copy.from, folder)}: it cannot be listed (${error.code})`);
      return [];
    },
  );
  for (const entry of entries) {
    const path = join(folder, entry.name);
    const source = join(copy.from, path);
    const isPlain = entry.isFile() || entry.isDirectory() || entry.isSymbolicLink();
    const target = isPlain ? await copy.target(path, entry) : { leftOut: "it is neither a file nor a folder" };
    if (!target) continue;
    if ("leftOut" in target) move.report.left.push(`${source}: ${target.leftOut}`);
    else if (entry.isDirectory() && !target.whole) yield* itemsOf(move, copy, path);
    else yield { source, entry, ...target, mark: markOf("file", copy.what, path) };
  }
}

/** An agent may have put a link on the way, which would lead the copy elsewhere. */
async function hasPlainFolders(root: string, path: string): Promise<boolean> {
  if (dirname(path) === ".") return true;
  const folder = await lstat(join(root, dirname(path))).catch(() => null);
  return (folder?.isDirectory() ?? true) && hasPlainFolders(root, dirname(path));
}

async function isSameFile(one: string, other: string): Promise<boolean> {
  const [a, b] = await Promise.all([lstat(one), lstat(other)]);
  return a.isFile() && b.isFile() && a.size === b.size && (await readFile(one)).equals(await readFile(other));
}

/** Returns why it is left out, or null. */
async function place(
  { dryRun, report }: Move,
  from: string,
  { source, entry, root, path }: Item,
): Promise<string | null> {
  const to = join(root, path);
  if (!(await hasPlainFolders(root, path))) return `a link or a file is in the way of ${to}`;
  if (await lstat(to).catch(() => null)) return (await isSameFile(source, to)) ? null : `${to} exists, and is kept`;
  const linked = entry.isSymbolicLink() ? resolve(dirname(source), await readlink(source)) : null;
  const leadsOut = linked !== null && pathIn(from, linked) === null;
  if (leadsOut) report.todo.push(`${to} is a link to ${linked}. File tools do not follow it: copy what it leads to.`);
  if (dryRun) return null;
  await mkdir(dirname(to), { recursive: true });
  // Under another name until it is whole, so that a crash leaves no half of a file to be kept.
  const partial = join(dirname(to), `.${basename(to).slice(0, 50)}.${uuid()}`);
  try {
    const options = {
      recursive: true,
      verbatimSymlinks: true,
      preserveTimestamps: true,
      mode: constants.COPYFILE_FICLONE,
    };
    if (linked) await symlink(leadsOut ? linked : relative(dirname(source), linked) || ".", partial);
    else await cp(source, partial, options);
    await rename(partial, to);
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
  return null;
}

export async function copyFiles(move: Move, copy: Copy): Promise<void> {
  const { ctx, report } = move;
  const items = await Array.fromAsync(itemsOf(move, copy));
  const counts = { brought: 0, before: 0 };
  for (let start = 0; start < items.length; start += FILES_AT_ONCE) {
    const batch = items.slice(start, start + FILES_AT_ONCE);
    const earlier = await marked(
      ctx.app.db,
      batch.map(({ mark }) => mark),
    );
    const marks: string[] = [];
    for (const item of batch.filter(({ mark }) => !earlier.has(mark))) {
      const why = await place(move, copy.from, item).catch((error: Error) => error.message);
      if (why) report.left.push(`${item.source}: ${why}`);
      else marks.push(item.mark);
    }
    counts.before += earlier.size;
    counts.brought += marks.length;
    if (move.dryRun || marks.length === 0) continue;
    await ctx.app.db.transaction(ctx.actor, async (tx) => {
      await leaveMarks(tx, marks);
      const details = { from: copy.from, files: marks.length };
      writeAudit(ctx, tx, { action: "workspace.import", target: copy.what, agentId: copy.agentId, arguments: details });
    });
  }
  if (counts.brought > 0) report.brought.push(`${copy.what}: ${counted(counts.brought, "item")} from ${copy.from}`);
  if (counts.before > 0) report.before.push(`${copy.what}: ${counted(counts.before, "item")}`);
}
