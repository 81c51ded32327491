import { closeSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { lockPath } from "../apps/gateway/src/host/file-lock.ts";

/**
 * Removes what is not part of the latest build in `dist`, unless a gateway runs from there: each holds a shared lock on
 * the folder. Call it before a build, not after, so that a command that has just started keeps its chunks too.
 */
export async function pruneChunks(dist) {
  const list = join(dist, ".npmignore");
  if (!existsSync(list)) return;
  const latest = new Set(readFileSync(list, "utf8").split("\n"));
  const old = readdirSync(dist).filter((name) => name !== ".npmignore" && !latest.has(`!${name}`));
  const lock = old.length > 0 ? await lockPath(dist, 0) : null;
  if (lock === null) return;
  for (const name of old) rmSync(join(dist, name), { recursive: true });
  closeSync(lock);
}
