// Local files on their way into a task, and a task's files on their way to disk.
import { createWriteStream, openAsBlob } from "node:fs";
import { mkdir, readdir, rename, rm, stat } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, normalize, relative, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Client, Task } from "@muster/client";
import { shellWord } from "@muster/protocol";
import { EXIT, Failure } from "./failure.ts";
import { note } from "./terminal.ts";

const leaves = (path: string): boolean => isAbsolute(path) || path.split("/")[0] === "..";

/** `given` is `path` or `name=path`, of a file or a folder. A path outside the current folder keeps only its last name. */
async function expand(given: string): Promise<{ path: string; local: string }[]> {
  const named = (await stat(given).catch(() => null)) ? null : /^([^=]+)=(.+)$/.exec(given);
  const local = named?.[2] ?? given;
  const stats = await stat(local).catch(() => null);
  if (!stats?.isFile() && !stats?.isDirectory())
    throw new Failure(`--file: ${local} is no file or folder.`, EXIT.usage);
  const path = named?.[1] ?? (leaves(normalize(local)) ? basename(resolve(local)) : normalize(local));
  if (stats.isFile()) return [{ path, local }];
  const entries = await readdir(local, { recursive: true, withFileTypes: true });
  return entries.flatMap((entry) => {
    const inner = relative(local, join(entry.parentPath, entry.name));
    if (entry.isDirectory() || inner.split("/").includes(".git")) return [];
    if (entry.isFile()) return [{ path: join(path, inner), local: join(local, inner) }];
    note(`[${join(local, inner)} is not a regular file, and is left out.]`);
    return [];
  });
}

export async function uploadFiles(client: Client, given: string[]): Promise<{ path: string; fileId: string }[]> {
  const files = [];
  for (const { path, local } of (await Promise.all(given.map(expand))).flat())
    files.push({ path, fileId: (await client.upload(await openAsBlob(local))).fileId });
  return files;
}

/** Each appears whole or not at all. */
export async function saveFiles(client: Client, { id, files }: Task, folder: string): Promise<void> {
  for (const file of files) {
    if (leaves(normalize(file.path))) throw new Failure(`${file.path} would be outside ${folder}.`);
    const target = join(folder, file.path);
    const draft = join(dirname(target), `.muster-${process.pid}`);
    try {
      await mkdir(dirname(target), { recursive: true });
      await pipeline((await client.download(file)).body ?? [], createWriteStream(draft));
      await rename(draft, target);
    } catch (error) {
      await rm(draft, { force: true }).catch(() => {});
      const again = `To try again: muster tasks wait ${id} --out ${shellWord(folder)}`;
      throw new Failure(`Could not save ${target} (${(error as Error).message}). ${again}`);
    }
    note(`[Saved ${target}]`);
  }
}
