// Files of a workspace that are not for this caller, such as what its owner's agent remembers.
import { readdir, readFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { fold } from "../files/guard.ts";

/** Each path, its other spellings on disk, and the repository that has a copy of one. */
export async function allWithheld(paths: readonly string[]): Promise<string[]> {
  const found = [...paths];
  for (const [folder, inside] of Map.groupBy(paths, (path) => dirname(path))) {
    const wanted = inside.map((path) => fold(basename(path)));
    const names = await readdir(folder).catch((): string[] => []);
    const spellings = names.filter((name) => wanted.includes(fold(name)));
    found.push(...spellings.map((name) => join(folder, name)));
    if (spellings.length > 0 && names.includes(".git") && (await isTracked(folder, spellings)))
      found.push(join(folder, ".git"));
  }
  return [...new Set(found)];
}

/** In git's index a path follows its length, and in version 4 one more byte. Asking git itself would obey its config. */
async function isTracked(folder: string, names: string[]): Promise<boolean> {
  const index = await readFile(join(folder, ".git", "index"), "latin1").catch(() => "");
  return new RegExp(`\0[^]{1,2}(?:${names.map((name) => RegExp.escape(name)).join("|")})[\0/]`).test(index);
}
