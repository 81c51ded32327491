import { execFile } from "node:child_process";
import { hash, randomBytes } from "node:crypto";
import { existsSync, readdirSync, renameSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import type { Layout } from "./layout.ts";

const DOOMED = "doomed-";

/** It is renamed before this returns, so that no sandbox is given a folder that is half gone. */
export async function removeFolder(folder: string): Promise<void> {
  if (!existsSync(folder)) return;
  const path = join(dirname(folder), DOOMED + randomBytes(8).toString("hex"));
  renameSync(folder, path);
  const remove = (): Promise<void> => rm(path, { recursive: true, force: true });
  // A command may have left folders that even their owner cannot write to.
  await remove().catch(() => promisify(execFile)("chmod", ["-R", "u+rwX", path]).then(remove));
}

/**
 * A folder outlives its container, and its gateway, for as long as unfinished work needs it. Its name has two parts:
 * by the first, the next container of the same layout finds it, and by the second, work tells it from a replacement.
 */
export class ScratchFolders {
  readonly root: string;
  readonly #needed: (names: string[]) => Promise<string[]>;
  readonly #taken = new Map<string, number>();
  #removal: Promise<unknown> = Promise.resolve();

  constructor(root: string, needed: (names: string[]) => Promise<string[]>) {
    this.root = root;
    this.#needed = needed;
  }

  /** The folder may not exist yet. It is not removed until this is disposed of. */
  take(layout: Layout): { name: string; path: string } & Disposable {
    // The proxy has a new socket after each start, and the folder must be found again.
    const prefix = `${hash("sha256", JSON.stringify({ ...layout, proxySocket: undefined })).slice(0, 32)}-`;
    const known = [...this.#taken.keys(), ...this.#list()].find((name) => name.startsWith(prefix));
    const name = known ?? prefix + randomBytes(8).toString("hex");
    const count = (change: number): void => {
      const takers = (this.#taken.get(name) ?? 0) + change;
      if (takers > 0) this.#taken.set(name, takers);
      else this.#taken.delete(name);
    };
    count(1);
    return { name, path: join(this.root, name), [Symbol.dispose]: () => count(-1) };
  }

  /** Removes the folders that no container has and no work needs. */
  removeUnused(): Promise<void> {
    const removal = this.#removal.then(() => this.#removeUnused());
    this.#removal = removal.catch(() => {});
    return removal;
  }

  async #removeUnused(): Promise<void> {
    const idle = this.#list().filter((name) => !this.#taken.has(name));
    const needed = new Set(idle.length > 0 ? await this.#needed(idle) : []);
    const unused = idle.filter((name) => !needed.has(name) && !this.#taken.has(name));
    await Promise.all(unused.map((name) => removeFolder(join(this.root, name))));
  }

  #list(): string[] {
    return existsSync(this.root) ? readdirSync(this.root) : [];
  }
}
