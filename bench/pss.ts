import { readdir, readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";

const SAMPLE_MS = 500;

export function megabytes(bytes: number): string {
  return `${Math.round(bytes / 1e6)} MB`;
}

/** The proportional set size of one process, which counts a shared page as its share of it. */
export async function pss(pid: number): Promise<number> {
  return (await procField(pid, "smaps_rollup", "Pss")) * 1024;
}

/** Of these processes and all their descendants. */
export async function treePss(...roots: number[]): Promise<number> {
  const pids = (await readdir("/proc")).map(Number).filter(Boolean);
  const parents = await Promise.all(pids.map((pid) => procField(pid, "status", "PPid")));
  const tree = [...roots];
  for (const parent of tree) tree.push(...pids.filter((_, index) => parents[index] === parent));
  return (await Promise.all(tree.map(pss))).reduce((sum, each) => sum + each);
}

/** Readings from now until `work` ends. */
export async function sampleDuring<T>(work: Promise<unknown>, read: () => Promise<T>): Promise<T[]> {
  const ended = work.then(() => true);
  // It may fail while a reading is being taken. The race below then throws.
  ended.catch(() => {});
  const samples: T[] = [];
  do samples.push(await read());
  while (!(await Promise.race([ended, sleep(SAMPLE_MS, false)])));
  return samples;
}

/** Zero for a process that has just ended. Any other failure is thrown, since it would understate the total. */
async function procField(pid: number, file: string, name: string): Promise<number> {
  const text = await readFile(`/proc/${pid}/${file}`, "utf8").catch((error: NodeJS.ErrnoException) => {
    if (error.code === "ENOENT" || error.code === "ESRCH") return "";
    throw error;
  });
  return Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(text)?.[1] ?? 0);
}
