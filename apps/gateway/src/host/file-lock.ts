import { spawnSync } from "node:child_process";
import { closeSync, constants, openSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { StartError } from "./start-error.ts";

type LockKind = "exclusive" | "shared";

/** O_EXLOCK and O_SHLOCK. */
const DARWIN_FLAGS: Record<LockKind, number> = { exclusive: 0x20, shared: 0x10 };

/**
 * Locks a file or folder, and returns its descriptor, or null if it stayed locked for `waitMs`. The kernel holds the
 * lock until every process that has the descriptor closes it or dies, so a lock is never stale.
 */
export async function lockPath(path: string, waitMs: number, kind: LockKind = "exclusive"): Promise<number | null> {
  const deadline = performance.now() + waitMs;
  for (;;) {
    const fd = process.platform === "darwin" ? openLocked(path, kind) : openAndFlock(path, kind);
    if (fd !== null || performance.now() >= deadline) return fd;
    await sleep(10);
  }
}

function openLocked(path: string, kind: LockKind): number | null {
  try {
    return openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | DARWIN_FLAGS[kind]);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EAGAIN") return null;
    throw error;
  }
}

/** Node has no flock(2). The lock belongs to the open file, so it outlives the program that takes it for us. */
function openAndFlock(path: string, kind: LockKind): number | null {
  const fd = openSync(path, "r");
  const { status, stderr, error } = spawnSync("flock", [kind === "shared" ? "-s" : "-x", "-n", "3"], {
    stdio: ["ignore", "ignore", "pipe", fd],
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
    encoding: "utf8",
  });
  if (status === 0) return fd;
  closeSync(fd);
  if (error) throw new StartError(`Cannot lock ${path}: ${error.message}. Install flock, from util-linux.`);
  if (stderr) throw new StartError(`Cannot lock ${path}: ${stderr.trim()}. Set MUSTER_HOME to a local folder.`);
  return null;
}
