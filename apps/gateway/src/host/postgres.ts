import { closeSync, existsSync, openSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Home } from "./home.ts";
import {
  type Cluster,
  clusterFailure,
  type ClusterProcess,
  diskIsFull,
  openCluster,
  runInCluster,
} from "./postgres-cluster.ts";
import { StartError } from "./start-error.ts";

export interface PrivatePostgres {
  /** Connects as the superuser, to the database `postgres`. */
  url: string;
  diskIsFull: () => Promise<boolean>;
  stop(): Promise<void>;
}

const SOCKET = ".s.PGSQL.5432";
const MAX_SOCKET_PATH_BYTES = 103;
const RESTART_PAUSE_MS = 1000;
const SERVER_SETTINGS = [
  "listen_addresses=",
  "port=5432",
  "unix_socket_permissions=0700",
  "fsync=on",
  "max_connections=300",
  "shared_buffers=32MB",
  "jit=off",
  "log_checkpoints=off",
  // A failed statement's text may hold a message or a credential.
  "log_min_error_statement=panic",
];

/** Starts the home's own Postgres, creating it on first use, and keeps it running until `stop` or this process's end. */
export async function startPostgres(home: Pick<Home, "path">): Promise<PrivatePostgres> {
  const cluster = openCluster(home.path);
  if (!existsSync(join(cluster.dir, "data"))) await initialize(cluster);
  const first = await startServer(cluster);
  const socketDir = shortPathTo(cluster.dir);
  const stopping = new AbortController();
  const supervised = supervise(cluster, first, stopping.signal).finally(socketDir.close);
  return {
    url: `postgres://muster@localhost/postgres?host=${encodeURIComponent(socketDir.path)}&port=5432&sslmode=disable`,
    diskIsFull: () => diskIsFull(cluster),
    stop: (): Promise<void> => {
      stopping.abort();
      return supervised;
    },
  };
}

/** `data` appears only when complete, so an interrupted first start leaves nothing that looks like a database. */
async function initialize(cluster: Cluster): Promise<void> {
  const staging = join(cluster.dir, "initializing");
  const locale = process.platform === "darwin" ? "en_US.UTF-8" : "C.UTF-8";
  const options = [
    "--username=muster",
    "--encoding=UTF8",
    `--locale=${locale}`,
    "--auth-local=trust",
    "--auth-host=reject",
  ];
  const initdb = await runInCluster(cluster, ["initdb", ...options, join(cluster.innerDir, "initializing")], () =>
    rmSync(staging, { recursive: true, force: true }),
  );
  if ((await initdb.exited) !== 0) throw await clusterFailure(cluster, "Could not create the database");
  renameSync(staging, join(cluster.dir, "data"));
}

async function startServer(cluster: Cluster): Promise<ClusterProcess> {
  const settings = [...SERVER_SETTINGS, `unix_socket_directories="${cluster.innerDir}"`];
  const args = ["-D", join(cluster.innerDir, "data"), ...settings.flatMap((setting) => ["-c", setting])];
  const server = await runInCluster(cluster, ["postgres", ...args], () => {
    // After a crash these name a process id that may since be reused, and Postgres would then refuse to start. A server
    // that someone started by hand has its socket elsewhere, and keeps its claim.
    if (readPidFile(cluster).socketDir === cluster.innerDir) rmSync(pidFile(cluster));
    rmSync(join(cluster.dir, `${SOCKET}.lock`), { force: true });
  });
  while (server.running()) {
    const { pid, status } = readPidFile(cluster);
    if (pid === server.pid && status === "ready") return server;
    await sleep(3);
  }
  throw await clusterFailure(cluster, "Postgres did not start");
}

async function supervise(cluster: Cluster, first: ClusterProcess, stopping: AbortSignal): Promise<void> {
  const stopped = new Promise((resolve) => stopping.addEventListener("abort", resolve));
  let server = first;
  let lastFailure = "";
  for (;;) {
    await Promise.race([server.exited, stopped]);
    if (stopping.aborted) return server.stop();
    if (!lastFailure) console.error(`Postgres stopped unexpectedly, and is being restarted. See ${cluster.log}.`);
    try {
      server = await startServer(cluster);
      lastFailure = "";
    } catch (error) {
      const { message } = error as Error;
      if (message !== lastFailure) console.error(message);
      lastFailure = message;
      await Promise.race([sleep(RESTART_PAUSE_MS), stopped]);
    }
  }
}

function pidFile(cluster: Cluster): string {
  return join(cluster.dir, "data/postmaster.pid");
}

/** The same file that pg_ctl watches. It is absent, then partial, while the server starts. */
function readPidFile(cluster: Cluster): { pid?: number; socketDir?: string; status?: string } {
  try {
    const lines = readFileSync(pidFile(cluster), "utf8").split("\n");
    return { pid: Number(lines[0]), socketDir: lines[4], status: lines[7]?.trim() };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return {};
    throw new StartError(`Cannot read the database: ${(error as Error).message}.`);
  }
}

/** A socket's path has a small limit. Past it, clients reach the folder through a descriptor, as the server does. */
function shortPathTo(dir: string): { path: string; close: () => void } {
  if (Buffer.byteLength(join(dir, SOCKET)) <= MAX_SOCKET_PATH_BYTES) return { path: dir, close: (): void => {} };
  const fd = openSync(dir, "r");
  return { path: `/proc/${process.pid}/fd/${fd}`, close: (): void => closeSync(fd) };
}
