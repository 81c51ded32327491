import { spawn } from "node:child_process";
import { chownSync, closeSync, existsSync, mkdirSync, openSync, readFileSync, renameSync, statSync } from "node:fs";
import { statfs } from "node:fs/promises";
import { join } from "node:path";
import { lockPath } from "./file-lock.ts";
import { HOME_FILES } from "./home.ts";
import { type Account, postgresAccount } from "./postgres-account.ts";
import { postgresBinaries } from "./postgres-binaries.ts";
import { StartError } from "./start-error.ts";

/** A folder, closed to other users, that holds the socket and `data/`. */
export interface Cluster {
  dir: string;
  /** `dir` as Postgres's own programs name it. */
  innerDir: string;
  log: string;
  binaries: string;
  account: Account | undefined;
}

export interface ClusterProcess {
  pid: number | undefined;
  running(): boolean;
  /** The exit code, null after a signal. */
  exited: Promise<number | null>;
  stop(): Promise<void>;
}

const MAX_LOG_BYTES = 10_000_000;
/** One segment of the write-ahead log. If Postgres cannot make the next, it stops. */
const LEAST_FREE_BYTES = 16 * 2 ** 20;
const SHUTDOWN_WAIT_MS = 60_000;

/**
 * The shell becomes the program, leaving a watchdog on its stdin. That pipe closes when the gateway ends, however it
 * ends, and the watchdog then asks its own process group for a fast, clean shutdown.
 */
const WATCHDOG = `exec 4<&0; (read _ <&4; kill -INT 0) 3<&- & exec "$@" </dev/null 4<&-`;

export function openCluster(homePath: string): Cluster {
  const dir = join(homePath, HOME_FILES.cluster);
  const account = postgresAccount(dir);
  const versionFile = join(dir, "data/PG_VERSION");
  const dataMajor = existsSync(versionFile) ? Number(readFileSync(versionFile, "utf8")) : null;
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  if (account) chownSync(dir, account.uid, account.gid);
  else if (statSync(dir).uid !== process.getuid?.()) {
    throw new StartError(`${dir} belongs to another user. Start Muster as that user, or set MUSTER_HOME.`);
  }
  return {
    dir,
    // Through an inherited descriptor, an unprivileged Postgres reaches its folder with no right to those above it.
    innerDir: process.platform === "linux" ? "/proc/self/fd/3" : dir,
    log: join(homePath, HOME_FILES.clusterLog),
    binaries: postgresBinaries(dataMajor, account),
    account,
  };
}

/**
 * Runs one of Postgres's programs once no process of an earlier one is left, calling `prepare` just before. Every
 * process of the cluster inherits the lock on its folder, which is how the next start knows.
 */
export async function runInCluster(
  cluster: Cluster,
  [program, ...args]: [string, ...string[]],
  prepare: () => void,
): Promise<ClusterProcess> {
  const lock = await lockPath(cluster.dir, SHUTDOWN_WAIT_MS);
  if (lock === null) {
    throw new StartError(
      `An earlier Postgres still uses ${cluster.dir}. Stop the process in data/postmaster.pid there.`,
    );
  }
  let log: number | undefined;
  try {
    prepare();
    log = openLog(cluster.log);
    const child = spawn("/bin/sh", ["-c", WATCHDOG, "muster-watchdog", join(cluster.binaries, program), ...args], {
      ...cluster.account,
      cwd: "/",
      env: { PATH: "/usr/bin:/bin", LC_ALL: "C", TZ: "UTC", LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
      // Its own session, so that Ctrl-C reaches the gateway alone and the database outlasts the drain.
      detached: true,
      stdio: ["pipe", log, log, lock],
    });
    let running = true;
    const exited = new Promise<number | null>((resolve) => {
      child.once("exit", resolve).once("error", () => resolve(null));
    }).finally(() => (running = false));
    const stop = async (): Promise<void> => {
      child.kill("SIGINT");
      await exited;
    };
    return { pid: child.pid, running: () => running, exited, stop };
  } finally {
    closeSync(lock);
    if (log !== undefined) closeSync(log);
  }
}

export async function diskIsFull({ dir }: Cluster): Promise<boolean> {
  const { blocks, bavail, bsize } = await statfs(dir);
  // Some network file systems report no size.
  return blocks > 0 && bavail * bsize < LEAST_FREE_BYTES;
}

export async function clusterFailure(cluster: Cluster, what: string): Promise<StartError> {
  // Then its log cannot tell.
  if (await diskIsFull(cluster)) return new StartError(`${what}: the disk that holds ${cluster.dir} is full.`);
  const lines = readFileSync(cluster.log, "utf8").trim().split("\n").slice(-10);
  const cause = lines.findLast((line) => /FATAL|PANIC|error/.test(line)) ?? lines.at(-1);
  return new StartError(`${what}: ${cause?.replaceAll(cluster.innerDir, cluster.dir)}. See ${cluster.log}.`);
}

function openLog(file: string): number {
  if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES) renameSync(file, `${file}.old`);
  return openSync(file, "a", 0o600);
}
