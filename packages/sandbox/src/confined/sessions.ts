// What lasts from one of a session's commands to the next: its network while it is in use, and its folders for longer.
import { hash } from "node:crypto";
import { existsSync, lchownSync, mkdirSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { removeFolder } from "../docker/scratch-folders.ts";
import type { Owner } from "../files/workspace.ts";
import type { Egress } from "../relay.ts";
import { MAX_TIMER_MS } from "../within.ts";
import { bubblewrapJail } from "./bubblewrap.ts";
import type { Jail } from "./jail.ts";
import { seatbeltJail } from "./seatbelt.ts";

const LABEL = "label";

export interface SessionsOptions {
  /** This gateway's alone. */
  root: string;
  idleMs(): number;
  /** This gateway no longer has the folders of this `share`. */
  onVacant?(share: string): void;
}

export interface SessionOptions {
  /** Callers with the same value share a home, a `/tmp` and a network. */
  share: string;
  /** What a sweep knows the folders by. It is empty for those that are no session's. */
  label: string;
  /** Without it, commands reach nothing but each other. */
  egress?: Egress | undefined;
}

export interface Lease extends Disposable {
  jail: Jail;
  home: string;
  tmp: string;
}

export interface Stored {
  label: string;
  usedAt: number;
}

interface Live {
  jail: Promise<Jail>;
  users: number;
  egress?: Egress | undefined;
  timer?: NodeJS.Timeout;
}

export class Sessions {
  readonly #options: SessionsOptions;
  readonly #live = new Map<string, Live>();
  #stored: Map<string, Stored & { share: string }> | undefined;

  constructor(options: SessionsOptions) {
    this.#options = options;
  }

  async lease({ share, label, egress }: SessionOptions, user: Owner | undefined): Promise<Lease> {
    const name = hash("sha256", share).slice(0, 32);
    const live = this.#live.get(name) ?? this.#start(name);
    live.egress = egress ?? live.egress;
    live.users++;
    clearTimeout(live.timer);
    const stored = { label, share, usedAt: Date.now() };
    this.#folders.set(name, stored);
    using stack = new DisposableStack();
    stack.defer(() => {
      stored.usedAt = Date.now();
      if (--live.users > 0) return;
      live.timer = setTimeout(() => this.#end(name, live), Math.min(this.#options.idleMs(), MAX_TIMER_MS)).unref();
    });
    const jail = await live.jail;
    const [home, tmp] = ["home", "tmp"].map((each) => {
      const path = join(this.#options.root, name, each);
      if (mkdirSync(path, { recursive: true, mode: 0o700 }))
        writeFileSync(join(path, "..", LABEL), JSON.stringify({ label, share }));
      if (user) lchownSync(path, user.uid, user.gid);
      return realpathSync.native(path);
    }) as [string, string];
    const held = stack.move();
    return { jail, home, tmp, [Symbol.dispose]: () => held.dispose() };
  }

  /** Removes the folders that no command is using, unless `needed` returns them. */
  async sweep(needed: (stored: Stored[]) => Promise<Stored[]>): Promise<void> {
    const all = [...this.#folders];
    const kept = new Set(all.length > 0 ? await needed(all.map(([, stored]) => stored)) : []);
    for (const [name, stored] of all) {
      const live = this.#live.get(name);
      if (kept.has(stored) || live?.users || this.#folders.get(name) !== stored) continue;
      if (live) this.#end(name, live);
      this.#folders.delete(name);
      this.#options.onVacant?.(stored.share);
      await removeFolder(join(this.#options.root, name));
    }
  }

  close(): void {
    for (const [name, live] of this.#live) this.#end(name, live);
  }

  /** At first, those that an earlier gateway left in this home. */
  get #folders(): Map<string, Stored & { share: string }> {
    const { root } = this.#options;
    const read = (name: string): Stored & { share: string } => {
      try {
        return { ...JSON.parse(readFileSync(join(root, name, LABEL), "utf8")), usedAt: Date.now() };
      } catch {
        return { label: "", share: name, usedAt: 0 };
      }
    };
    return (this.#stored ??= new Map((existsSync(root) ? readdirSync(root) : []).map((name) => [name, read(name)])));
  }

  #start(name: string): Live {
    const makeJail = process.platform === "darwin" ? seatbeltJail : bubblewrapJail;
    const live: Live = { jail: makeJail(() => live.egress?.socket), users: 0 };
    live.jail.catch(() => this.#end(name, live));
    this.#live.set(name, live);
    return live;
  }

  #end(name: string, live: Live): void {
    clearTimeout(live.timer);
    if (this.#live.get(name) !== live) return;
    this.#live.delete(name);
    live.jail.then(
      (jail) => jail[Symbol.dispose](),
      () => {},
    );
  }
}
