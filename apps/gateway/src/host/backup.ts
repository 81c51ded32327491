// A backup is a tar file of a manifest, the database's dump, and one archive each for the home and what lies outside it.
import { existsSync, realpathSync } from "node:fs";
import { chmod, mkdtemp, readdir, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { dumpDatabase } from "./database-dump.ts";
import { HOME_FILES } from "./home.ts";
import { version } from "./install-paths.ts";
import { isWithin, readOutsidePaths } from "./outside-paths.ts";
import { readSettings, type Settings } from "./settings.ts";
import { StartError } from "./start-error.ts";
import { tar } from "./tar.ts";

export interface Manifest {
  format: 1;
  version: string;
  /** Where the archives `outside-0.tar.gz`, `outside-1.tar.gz` and so on came from. */
  outside: string[];
}

export interface BackupOptions {
  only?: "database" | "files";
}

export const PARTS = { manifest: "manifest.json", database: "database.dump", home: "home.tar.gz" };
export const outsidePart = (at: number): string => `outside-${at}.tar.gz`;

/** What the dump stands for, what belongs to this machine, and what a gateway makes again. */
const NOT_SAVED = new Set<string>([
  HOME_FILES.cluster,
  HOME_FILES.clusterLog,
  HOME_FILES.oldClusterLog,
  HOME_FILES.login,
  HOME_FILES.restoring,
  HOME_FILES.service,
  "authorities.pem",
  "browser",
  "confined",
  "gateway.log",
  "installed-skills",
  "lost+found",
  "mirrors",
]);

/** Returns what the user should know. */
async function packFiles(settings: Settings, staging: string): Promise<string[]> {
  const home = realpathSync(settings.home);
  const { paths, complete } = readOutsidePaths(settings);
  const holders = paths.filter((path) => isWithin(path, home) || isWithin(path, staging));
  const rest = paths.filter((path) => !holders.includes(path));
  const outside = rest.filter((path) => !rest.some((other) => other !== path && isWithin(other, path)));
  const names = (await readdir(home)).filter((name) => !NOT_SAVED.has(name)).map((name) => `./${name}`);
  if (names.length === 0) throw new StartError(`${home} is empty. Set MUSTER_HOME to the gateway's home.`);
  let changed = await tar("-czf", join(staging, PARTS.home), "-C", home, ...names);
  for (const [at, path] of outside.entries())
    if (await tar("-czf", join(staging, outsidePart(at)), "-C", dirname(path), `./${basename(path)}`)) changed = true;
  await writeFile(join(staging, PARTS.manifest), JSON.stringify({ format: 1, version, outside } satisfies Manifest));
  return [
    ...outside.map((path) => `Also saved: ${path}`),
    ...holders.map((path) => `Not saved: ${path}, since the home or the backup is inside it.`),
    ...(complete ? [] : ["Not saved: any workspace outside the home. Start the gateway once, and it will note them."]),
    ...(changed ? ["Some files changed while they were read. For exact copies, stop the gateway first."] : []),
    existsSync(join(home, HOME_FILES.secret)) && !settings.secret
      ? "It holds the secret and every transcript, so guard it as you do the home."
      : "It does not hold MUSTER_SECRET, which a restore needs. Keep that too.",
  ];
}

/** Saves a home, whether or not gateways are running. The file appears whole. Returns what to tell the user. */
export async function backUp(env: NodeJS.ProcessEnv, given: string, { only }: BackupOptions = {}): Promise<string[]> {
  const settings = readSettings(env);
  const file = resolve(given);
  if (existsSync(file)) throw new StartError(`${given} exists. Choose another name.`);
  if (only === "files" && !existsSync(settings.home))
    throw new StartError(`There is no ${settings.home}. Set MUSTER_HOME.`);
  // A machine that only reaches the database has nothing else to save.
  const withFiles = only !== "database" && existsSync(settings.home);
  await using stack = new AsyncDisposableStack();
  const staging = await mkdtemp(`${file}.`).then(
    (path) => realpathSync(path),
    (error: Error) => {
      throw new StartError(`Cannot write ${given} (${error.message}).`);
    },
  );
  stack.defer(() => rm(staging, { recursive: true, force: true }));
  if (withFiles && isWithin(realpathSync(settings.home), staging))
    throw new StartError(`${given} is inside the home, which it is to hold. Choose another folder.`);

  // The files come second, so that all which the database mentions is among them.
  let draft = join(staging, PARTS.database);
  if (only !== "files") await dumpDatabase(settings, env, draft);
  let notes = ["It holds only the database: neither the workspaces nor the secret."];
  if (withFiles) {
    notes = await packFiles(settings, staging);
    const parts = await readdir(staging);
    await tar("-cf", (draft = join(staging, "backup.tar")), "-C", staging, ...parts);
  }
  await chmod(draft, 0o600);
  await rename(draft, file);
  return [`Wrote ${given}.`, ...notes];
}
