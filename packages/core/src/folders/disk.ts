// Makes folders on this gateway's disk, and removes them.
import { execFile } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { createReadStream, createWriteStream, type Dirent } from "node:fs";
import { lstat, mkdir, opendir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { MusterError, OUTPUTS_FOLDER } from "@muster/protocol";
import { readChunks } from "../files/store.ts";
import type { App } from "../kernel/context.ts";
import { q, secondsFromNow } from "../kernel/sql.ts";
import type { FolderSource } from "../tasks/records.ts";
import { checkOut, recordBase } from "./checkout.ts";
import { type FolderState, foldersRoot, mirrorsRoot, placesIn, placesOf } from "./places.ts";
import type { Folder } from "./records.ts";

const MIRROR_HOURS = 7 * 24;

/** It is made aside and then moved, so a gateway that dies meanwhile leaves nothing that passes for the folder. */
export async function makeFolder(
  app: App,
  { id, source: { files, remote }, commit: recorded }: Folder,
  access: Record<string, string>,
  signal: AbortSignal,
): Promise<FolderState> {
  const stamp = randomUUID();
  const { root } = placesOf(app, id);
  const places = placesIn(`${root}.${stamp}`);
  try {
    await mkdir(places.root, { recursive: true, mode: 0o700 });
    await mkdir(places.work, { mode: 0o755 });
    const commit = remote && (await checkOut(app, places, { remote, commit: recorded, access }, signal));
    for (const file of files) await placeFile(app, places.work, file, signal);
    const inputs = files.map(({ path }) => path).filter((path) => !path.startsWith(`${OUTPUTS_FOLDER}/`));
    const base = commit ? { commit, tree: await recordBase(app, places, inputs, signal) } : null;
    const given: FolderState["given"] = {};
    if (!(await lstat(join(places.work, OUTPUTS_FOLDER)).catch(() => null)))
      await mkdir(join(places.work, OUTPUTS_FOLDER));
    for await (const { path, entry } of outputsIn(places.work))
      if (entry.isFile()) given[path] = await digestOf(createReadStream(join(places.work, path)));
    const state = { stamp, base, given };
    await writeFile(places.state, JSON.stringify(state));
    signal.throwIfAborted();
    await removeFolder(root);
    await rename(places.root, root);
    return state;
  } catch (error) {
    await removeFolder(places.root);
    throw error;
  }
}

/** A repository can hold links to anywhere, so none is followed. */
async function placeFile(
  app: App,
  work: string,
  file: FolderSource["files"][number],
  signal: AbortSignal,
): Promise<void> {
  const names = file.path.split("/");
  for (let depth = 1; depth <= names.length; depth++) {
    const path = names.slice(0, depth).join("/");
    const stats = await lstat(join(work, path)).catch(() => null);
    const needsFolder = depth < names.length;
    if (stats && stats.isDirectory() !== needsFolder) {
      const there = needsFolder ? "a file or a link" : "a folder";
      throw new MusterError(
        "invalid_request",
        `"${file.path}" cannot be written: ${path} is ${there} in the repository.`,
      );
    }
    if (!needsFolder) await rm(join(work, path), { force: true });
    else if (!stats) await mkdir(join(work, path));
  }
  await pipeline(readChunks(app, file), createWriteStream(join(work, file.path), { flags: "wx" }), { signal });
}

/** All under `outputs/` but its folders. A link is not followed, and neither is `outputs` if it is one. */
export async function* outputsIn(work: string): AsyncGenerator<{ path: string; entry: Pick<Dirent, "isFile"> }> {
  const top = await lstat(join(work, OUTPUTS_FOLDER)).catch(() => null);
  if (top && !top.isDirectory()) yield { path: OUTPUTS_FOLDER, entry: top };
  const folders = top?.isDirectory() ? [OUTPUTS_FOLDER] : [];
  for (const folder of folders) {
    const entries = await opendir(join(work, folder)).catch(() => null);
    if (!entries) yield { path: folder, entry: { isFile: () => false } };
    for await (const entry of entries ?? []) {
      const path = `${folder}/${entry.name}`;
      if (entry.isDirectory()) folders.push(path);
      else yield { path, entry };
    }
  }
}

export async function digestOf(chunks: AsyncIterable<Buffer>): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest("hex");
}

export async function removeFolder(root: string): Promise<void> {
  await rm(placesIn(root).state, { force: true });
  await rm(root, { recursive: true, force: true }).catch(async () => {
    // Some build tools leave folders that their owner may not write.
    await promisify(execFile)("chmod", ["-R", "u+rwX", root]);
    await rm(root, { recursive: true, force: true });
  });
}

async function namesOlderThan(root: string, hours: number): Promise<string[]> {
  const old: string[] = [];
  for (const name of await readdir(root).catch(() => [])) {
    const stats = await lstat(join(root, name)).catch(() => null);
    if (stats && stats.mtimeMs < Date.now() - hours * 3_600_000) old.push(name);
  }
  return old;
}

/** Removes the folders whose sessions have all been idle for `limits.retainFolderHours`, and the mirrors that nothing uses. */
export async function removeIdleFolders(app: App, stop: AbortSignal): Promise<void> {
  const hours = app.config.current.limits.retainFolderHours;
  for (const name of await namesOlderThan(mirrorsRoot(app), Math.max(hours, MIRROR_HOURS)))
    await removeFolder(join(mirrorsRoot(app), name));
  const inUse = q
    .selectFrom("sessions as s")
    .select("s.folderId")
    .where((s) => {
      const tasks = s.selectFrom("tasks").select("id").whereRef("sessionKey", "=", "s.key");
      return s("s.lastActiveAt", ">", secondsFromNow(-hours * 3600)).or(
        s.exists(tasks.where("finishedAt", "is", null)),
      );
    });
  // Asked for each in turn, since removing one can take long.
  for (const name of await namesOlderThan(foldersRoot(app), hours)) {
    if (stop.aborted) return;
    const used = await app.db.query(inUse.where("s.folderId", "=", name));
    if (used.length === 0) await removeFolder(join(foldersRoot(app), name));
  }
}
