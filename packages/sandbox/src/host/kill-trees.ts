import { readdirSync, readFileSync } from "node:fs";
import { setImmediate as afterInput, setTimeout as sleep } from "node:timers/promises";

/** How to find a command's processes. */
export interface Tree {
  /** The shell, which leads a session and a process group. Absent until it has started. */
  pid?: number | undefined;
  /** `NAME=value`, unique to the command, in the environment that its processes inherit. */
  marker: string;
}

// A process may end, or prove to be another user's, at any step.

function read(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "latin1");
  } catch {
    return "";
  }
}

function signal(pid: number, name: NodeJS.Signals): boolean {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}

/** State, parent, group and session follow the name, which may itself hold parentheses. */
function status(pid: number): string[] {
  const stat = read(pid, "stat");
  return stat.slice(stat.lastIndexOf(")") + 2).split(" ", 4);
}

/** Far cheaper than `killTree`, and all that most commands need. */
export function killGroup(pid: number): void {
  signal(-pid, "SIGKILL");
}

/**
 * Kills each tree's process group and, on Linux, every process in its session, with its marker, or descended from one
 * of those. All are stopped before any is killed, so that none can fork or be orphaned out of sight.
 */
async function killTrees(trees: Tree[]): Promise<void> {
  const deadline = performance.now() + 1500;
  const leaders = new Set(trees.flatMap(({ pid }) => (pid ? [pid] : [])));
  const markers = new Set(trees.map(({ marker }) => marker));
  const found = new Set<number>();
  for (const pid of leaders) signal(-pid, "SIGSTOP");
  try {
    for (let known = -1; process.platform === "linux" && known < found.size && performance.now() < deadline;) {
      known = found.size;
      for (const pid of readdirSync("/proc").map(Number)) {
        if (!pid || found.has(pid)) continue;
        const [, parent, , session] = status(pid).map(Number);
        // Session 0 holds the kernel's threads.
        if (!session) continue;
        if (!leaders.has(session) && !found.has(parent ?? 0)) {
          const environment = read(pid, "environ").split("\0");
          if (!environment.some((entry) => markers.has(entry))) continue;
        }
        found.add(pid);
        signal(pid, "SIGSTOP");
      }
    }
  } finally {
    for (const pid of leaders) signal(-pid, "SIGKILL");
    for (const pid of found) if (!signal(pid, "SIGKILL")) found.delete(pid);
  }
  for (const pid of found) {
    while (!["", "Z", "X"].includes(status(pid)[0] ?? "") && performance.now() < deadline) await sleep(2);
  }
}

let next: { trees: Tree[]; killed: Promise<void> } | undefined;

/** The trees that are named in one turn of the event loop share one search, since it reads every process there is. */
export function killTree(tree: Tree): Promise<void> {
  if (!next) {
    const trees: Tree[] = [];
    next = { trees, killed: afterInput().then(() => ((next = undefined), killTrees(trees))) };
  }
  next.trees.push(tree);
  return next.killed;
}
