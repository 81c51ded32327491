import type { Sandbox } from "../sandbox.ts";
import { MAX_TIMER_MS } from "../within.ts";
import { Box, type BoxHost } from "./box.ts";
import { dockerSandbox, type Lease } from "./docker-sandbox.ts";
import { causeOf, connect, inTime, removeContainer, unavailable } from "./engine.ts";
import { Images } from "./images.ts";
import type { DockerOptions, Layout } from "./layout.ts";
import { ScratchFolders } from "./scratch-folders.ts";

const FLEET_LABEL = "muster.fleet";
const GATEWAY_LABEL = "muster.gateway";

export interface DockerSandboxesOptions {
  /** Only containers with this label are ever touched. It is asked for before each is made. */
  fleet(): Promise<string>;
  gateway: string;
  /** This gateway's alone. */
  scratchRoot: string;
  /** Those of these scratch folders that unfinished work has used. They are kept when their containers go. */
  neededScratch(names: string[]): Promise<string[]>;
  idleMs(): number;
  log(line: string): void;
  /** The last container with this `share` has gone. */
  onVacant?(share: string): void;
  ownImage?: ConstructorParameters<typeof Images>[1];
}

interface Entry {
  box: Box;
  users: number;
  timer?: NodeJS.Timeout;
}

/** One gateway's containers: made on first use, and removed when idle. */
export class DockerSandboxes {
  readonly #options: DockerSandboxesOptions;
  readonly #host: BoxHost;
  readonly #entries = new Map<string, Entry>();
  readonly #removals = new Set<Promise<void>>();
  #closed = false;

  constructor(options: DockerSandboxesOptions) {
    this.#options = options;
    this.#host = {
      folders: new ScratchFolders(options.scratchRoot, (names) => options.neededScratch(names)),
      labels: async () => ({ [FLEET_LABEL]: await options.fleet(), [GATEWAY_LABEL]: options.gateway }),
      images: new Images((line) => options.log(line), options.ownImage),
      log: (line) => options.log(line),
    };
  }

  sandbox(options: DockerOptions): Sandbox {
    return dockerSandbox(options, (layout) => this.#lease(layout));
  }

  /** Removes the fleet's containers whose gateway is gone, and what this gateway and its home no longer use. */
  async sweep(liveGateways: () => Promise<string[]>): Promise<void> {
    const { gateway } = this.#options;
    const docker = await connect();
    const filters = { label: [`${FLEET_LABEL}=${await this.#options.fleet()}`] };
    const containers = await inTime(docker.listContainers({ all: true, filters }));
    // Asked second, so that a gateway that has just joined is not taken for dead.
    const live = await liveGateways();
    for (const { Id, Names, Labels } of containers) {
      const maker = Labels[GATEWAY_LABEL] ?? "";
      const used =
        maker === gateway ? this.#boxes.some((box) => Names.includes(`/${box.containerName}`)) : live.includes(maker);
      if (!used) await removeContainer(docker, Id);
    }
    await Promise.all(this.#removals);
    await this.#host.folders.removeUnused();
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const [key, entry] of this.#entries) this.#retire(key, entry);
    await Promise.all(this.#removals);
  }

  get #boxes(): Box[] {
    return Array.from(this.#entries.values(), ({ box }) => box);
  }

  #lease(layout: Layout): Lease {
    if (this.#closed) throw unavailable("The gateway is stopping.");
    const key = JSON.stringify(layout);
    const entry = this.#entries.get(key) ?? { box: new Box(this.#host, layout), users: 0 };
    this.#entries.set(key, entry);
    entry.users++;
    clearTimeout(entry.timer);
    const release = (): void => {
      if (--entry.users > 0 || this.#closed) return;
      if (!entry.box.everRan) return this.#retire(key, entry);
      entry.timer = setTimeout(() => this.#retire(key, entry), Math.min(this.#options.idleMs(), MAX_TIMER_MS)).unref();
    };
    return { box: entry.box, [Symbol.dispose]: release };
  }

  #retire(key: string, { box, timer }: Entry): void {
    clearTimeout(timer);
    this.#entries.delete(key);
    const { share } = box.layout;
    if (!this.#boxes.some(({ layout }) => layout.share === share)) this.#options.onVacant?.(share);
    const removal = box
      .remove()
      .catch((error: unknown) => this.#options.log(`A sandbox will be removed later: ${causeOf(error)}`))
      .finally(() => this.#removals.delete(removal));
    this.#removals.add(removal);
  }
}
