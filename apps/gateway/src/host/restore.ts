// Reads what backup.ts writes, and the bare dump that 0.1.0 and pg_dump write.
import { closeSync, existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { mkdir, open, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { type BackupOptions, type Manifest, outsidePart, PARTS } from "./backup.ts";
import { openEmptyDatabase } from "./database-dump.ts";
import { HOME_FILES, lockHome } from "./home.ts";
import { readSettings } from "./settings.ts";
import { StartError } from "./start-error.ts";
import { tar } from "./tar.ts";

const DUMP_MAGIC = "PGDMP";

async function isDump(file: string): Promise<boolean> {
  await using handle = await open(file);
  return (await handle.read(Buffer.alloc(DUMP_MAGIC.length))).buffer.toString() === DUMP_MAGIC;
}

function readIfThere(file: string): string | null {
  return existsSync(file) ? readFileSync(file, "utf8").trim() : null;
}

function isUsed(path: string): boolean {
  try {
    return readdirSync(path).some((name) => name !== "lost+found");
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ENOENT";
  }
}

async function unpack(file: string, parts: string): Promise<Manifest> {
  const fault = await tar("-xf", file, "-C", parts).then(
    () => "it has no manifest",
    (error: Error) => error.message,
  );
  const manifest = JSON.parse(readIfThere(join(parts, PARTS.manifest)) ?? "null") as Manifest | null;
  if (!manifest || fault !== "it has no manifest")
    throw new StartError(`${file} is not a whole backup of Muster (${fault}).`);
  if (manifest.format !== 1)
    throw new StartError(`Muster ${manifest.version} made ${file}. Restore it with that version.`);
  return manifest;
}

/** Nothing outside the home is written over: where its place is taken, a copy goes into the home. */
async function restoreOutside({ outside }: Manifest, parts: string, home: string): Promise<string[]> {
  const notes: string[] = [];
  for (const [at, path] of outside.entries()) {
    async function extract(into: string): Promise<string> {
      await mkdir(into, { recursive: true });
      await tar("-xzpf", join(parts, outsidePart(at)), "-C", into);
      return join(into, basename(path));
    }
    const inPlace = !isUsed(path) && (await extract(dirname(path)).catch(() => null));
    const copy = inPlace || (await extract(join(home, "restored", String(at))));
    notes.push(
      inPlace ? `Also restored: ${path}` : `${path} is in use or cannot be written. Its saved copy is ${copy}`,
    );
  }
  return notes;
}

/** Fills a new home and an empty database. One that fails can be run again. Returns what to tell the user. */
export async function restore(env: NodeJS.ProcessEnv, given: string, { only }: BackupOptions = {}): Promise<string[]> {
  const settings = readSettings(env);
  const { home } = settings;
  const file = resolve(given);
  const bare = await isDump(file);
  if (bare && only === "files") throw new StartError(`${given} holds only a database.`);
  await using stack = new AsyncDisposableStack();
  mkdirSync(home, { recursive: true, mode: 0o700 });
  stack.adopt(await lockHome(home), closeSync);

  // The marker is there from the first file that is written until all is done.
  const [parts, marker] = [join(home, HOME_FILES.restoring, "parts"), join(home, HOME_FILES.restoring, "begun")];
  stack.defer(() => rm(existsSync(marker) ? parts : dirname(parts), { recursive: true, force: true }));
  await rm(parts, { recursive: true, force: true });
  await mkdir(parts, { recursive: true, mode: 0o700 });
  const manifest = bare ? null : await unpack(file, parts);
  const files = only === "database" ? null : manifest;
  const dump = bare ? file : join(parts, PARTS.database);
  if (only === "database" && !existsSync(dump)) throw new StartError(`${given} holds only files.`);
  const database = only !== "files" && existsSync(dump) ? await openEmptyDatabase(settings, env, stack) : null;
  const own = [HOME_FILES.secret, HOME_FILES.adminKey, "workspaces"];
  if (files && !existsSync(marker) && own.some((name) => isUsed(join(home, name))))
    throw new StartError(`${home} is in use. Restore into a new MUSTER_HOME, or add: --only database`);

  const archive = join(parts, PARTS.home);
  // A home whose secret came from its environment has no such file.
  if (files) await tar("-xzf", archive, "-C", parts, `./${HOME_FILES.secret}`).catch(() => {});
  await database?.checkSecret(dump, settings.secret ?? readIfThere(join(files ? parts : home, HOME_FILES.secret)));
  if (files) {
    await writeFile(marker, "");
    await tar("-xzpf", archive, "-C", home);
  }
  const notes = files ? await restoreOutside(files, parts, home) : [];
  await database?.load(dump);
  await rm(marker, { force: true });
  return [`Restored ${given}.`, ...notes];
}
