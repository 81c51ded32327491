// Any key that starts tasks can name a public repository, and git itself has no limit on what it fetches or checks out.
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { MusterError } from "@muster/protocol";
import type { App } from "../kernel/context.ts";
import { git, type GitCall } from "./git.ts";

const WATCH_MS = 500;
/** What a file or a folder takes on disk at least. */
const BLOCK_BYTES = 4096;

export class TooLarge extends MusterError {
  constructor(what: string, limit: number) {
    const rule = "limits.repositoryBytes";
    super("too_large", `The repository's ${what} would take over ${limit} bytes (${rule}).`, { rule });
  }
}

async function bytesIn(folder: string): Promise<number> {
  const names = await readdir(folder, { recursive: true }).catch(() => []);
  const found = await Promise.all(names.map((name) => stat(join(folder, name)).catch(() => null)));
  return found.reduce((sum, stats) => sum + (stats?.isFile() ? stats.size : 0), 0);
}

/** Runs a fetch into the mirror, and stops it once the mirror's objects are over the limit. */
export async function whileSmall(
  app: App,
  mirror: string,
  fetch: (signal: AbortSignal) => Promise<unknown>,
): Promise<void> {
  const limit = app.config.current.limits.repositoryBytes;
  const over = new AbortController();
  const measure = async (): Promise<void> => {
    if ((await bytesIn(join(mirror, "objects"))) > limit) over.abort(new TooLarge("history", limit));
  };
  using _watch = setInterval(() => void measure(), WATCH_MS);
  await fetch(over.signal).then(measure, (error: unknown) => over.abort(error));
  over.signal.throwIfAborted();
}

/** A small pack can hold very many files, or very large ones. So they are counted before any is written. */
export async function refuseLargeTree(app: App, commit: string, call: GitCall): Promise<void> {
  const limit = app.config.current.limits.repositoryBytes;
  const over = new AbortController();
  let [bytes, rest] = [0, ""];
  await git(app, ["ls-tree", "-r", "-t", "--format=%(objectsize)", commit], {
    ...call,
    signal: AbortSignal.any([call.signal, over.signal]),
    onOutput(chunk) {
      const sizes = (rest + chunk.toString()).split("\n");
      rest = sizes.pop() ?? "";
      for (const size of sizes) bytes += Math.max(Number(size) || 0, BLOCK_BYTES);
      if (bytes > limit) over.abort(new TooLarge("files", limit));
    },
  }).catch((error: unknown) => over.abort(error));
  over.signal.throwIfAborted();
}
