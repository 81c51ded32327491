import { type FSWatcher, statSync, watch } from "node:fs";
import { dirname } from "node:path";
import { setImmediate } from "node:timers/promises";
import { LRUCache } from "lru-cache";

/** Names a file or folder that a value depends on, before it is read. It need not exist. */
export type DependOn = (path: string) => void;

/** Up to this many paths are simply checked on every call. */
const FEW_PATHS = 24;
/** The kernel reports no edit that another machine makes to a shared volume. */
const TRUST_WATCHERS_MS = 10_000;
/** File times move in ticks, so a file this fresh could change again and keep its stamp. */
const TICK_MS = 20;
const ABSENT = "absent";

/** Changes with the file. Null while that cannot be relied on. */
export function stampOf(path: string): string | null {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return ABSENT;
    return Math.abs(Date.now() - stats.ctimeMs) < TICK_MS ? null : `${stats.ino}:${stats.size}:${stats.ctimeMs}`;
  } catch {
    return ABSENT;
  }
}

class Dependencies {
  readonly #stamps = new Map<string, string | null>();
  #watchers: FSWatcher[] | undefined;
  #trustedUntil = 0;

  add(path: string): void {
    if (!this.#stamps.has(path)) this.#stamps.set(path, stampOf(path));
  }

  async unchanged(): Promise<boolean> {
    if (performance.now() < this.#trustedUntil) {
      // An edit's event is queued by the time the edit returns, and two turns of the loop are sure to span a poll.
      await setImmediate();
      await setImmediate();
      if (this.#trustedUntil > 0) return true;
    }
    // Other systems deliver their events late.
    if (!this.#watchers && process.platform === "linux" && this.#stamps.size > FEW_PATHS) this.#watch();
    for (const [path, stamp] of this.#stamps) if (stamp === null || stamp !== stampOf(path)) return false;
    if (this.#watchers?.length) this.#trustedUntil = performance.now() + TRUST_WATCHERS_MS;
    return true;
  }

  close(): void {
    for (const watcher of this.#watchers ?? []) watcher.close();
    this.#watchers = [];
    this.#trustedUntil = 0;
  }

  #watch(): void {
    const distrust = (): void => void (this.#trustedUntil = 0);
    this.#watchers = [];
    try {
      for (const [path, stamp] of this.#stamps) {
        let target = path;
        if (stamp === ABSENT) while (stampOf(target) === ABSENT) target = dirname(target);
        this.#watchers.push(watch(target, { persistent: false }, distrust).on("error", () => this.close()));
      }
    } catch {
      // As when the system is out of watches. Every call then checks every path.
      this.close();
    }
  }
}

/** Keeps values that were read from files until one of those files changes. */
export class WorkspaceCache<T> {
  readonly #entries = new LRUCache<string, { value: Promise<T>; dependencies: Dependencies }>({
    max: 1000,
    dispose: ({ dependencies }) => dependencies.close(),
  });

  /** `key` holds all else that the value depends on. Calls that overlap share one load. */
  async get(key: unknown[], load: (dependOn: DependOn) => Promise<T>): Promise<T> {
    const id = JSON.stringify(key);
    const held = this.#entries.get(id);
    const loaded = await held?.value.then(
      () => true,
      () => false,
    );
    if (held && loaded && (await held.dependencies.unchanged())) return held.value;
    // A load that began after this call did has seen every edit that this call must.
    const newer = this.#entries.get(id);
    if (newer && newer !== held) return newer.value;
    const dependencies = new Dependencies();
    const value = load((path) => dependencies.add(path));
    this.#entries.set(id, { value, dependencies });
    return value;
  }
}
