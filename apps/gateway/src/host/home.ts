import { createHash, randomBytes } from "node:crypto";
import { closeSync, existsSync, mkdirSync, readFileSync, realpathSync, renameSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { lockPath } from "./file-lock.ts";
import { checkKey, type Settings } from "./settings.ts";
import { StartError } from "./start-error.ts";

export interface Home {
  path: string;
  /** Stable for this home on this machine. No two live gateways have the same one. */
  id: string;
  adminKey: string;
  secret: string;
  /** What no file tool may reach, even from a workspace that contains the home. */
  protectedPaths: string[];
  release(): void;
}

export const HOME_FILES = {
  adminKey: "admin.key",
  secret: "secret.key",
  /** Only while the secret is being rotated. */
  nextSecret: "secret.key.next",
  /** Only while a backup is being restored. */
  restoring: "restoring",
  /** The variables of `muster gateway install`. */
  service: "service.env",
  outsidePaths: "outside-paths.json",
  /** The CLI's, from `muster login`. */
  login: "login.json",
  id: "home.id",
  cluster: "postgres",
  clusterLog: "postgres.log",
  oldClusterLog: "postgres.log.old",
} as const;

/** A killed process holds its lock until the kernel has torn it down, which a quick restart can outrun. */
const DYING_GATEWAY_MS = 1000;

/** Creates the home if need be, and takes it for this process alone. */
export async function openHome(settings: Settings): Promise<Home> {
  try {
    mkdirSync(settings.home, { recursive: true, mode: 0o700 });
    return await takeHome(realpathSync(settings.home), settings);
  } catch (error) {
    if (!(error instanceof Error && "syscall" in error)) throw error;
    throw new StartError(`Cannot use ${settings.home} (${error.message}). Set MUSTER_HOME to a folder that you own.`);
  }
}

/** Returns the descriptor that holds the lock. */
export async function lockHome(path: string): Promise<number> {
  const lock = await lockPath(path, DYING_GATEWAY_MS);
  if (lock !== null) return lock;
  throw new StartError(`Another gateway is already running on ${path}. Stop it, or set MUSTER_HOME to another folder.`);
}

async function takeHome(path: string, settings: Settings): Promise<Home> {
  let lock: number | null = await lockHome(path);
  const release = (): void => {
    if (lock !== null) closeSync(lock);
    lock = null;
  };
  try {
    const keyFile = join(path, HOME_FILES.adminKey);
    // The host and path tell a copied home from its original.
    const identity = [hostname(), path, readOrGenerate(join(path, HOME_FILES.id))];
    return {
      path,
      id: createHash("sha256").update(identity.join("\0")).digest("hex").slice(0, 16),
      adminKey: settings.adminKey ?? checkKey(readOrGenerate(keyFile), keyFile),
      secret: settings.secret ?? readOrGenerate(join(path, HOME_FILES.secret)),
      protectedPaths: Object.values(HOME_FILES).map((name) => join(path, name)),
      release,
    };
  } catch (error) {
    release();
    throw error;
  }
}

/** The file appears whole, and only its owner can read it. */
export function writePrivate(file: string, text: string): void {
  writeFileSync(`${file}.new`, text, { mode: 0o600, flush: true });
  renameSync(`${file}.new`, file);
}

export function readOrGenerate(file: string): string {
  if (!existsSync(file)) writePrivate(file, `${randomBytes(32).toString("hex")}\n`);
  const value = readFileSync(file, "utf8").trim();
  if (!value) throw new StartError(`${file} is empty. Restore it, or delete it to have a new one generated.`);
  return value;
}
