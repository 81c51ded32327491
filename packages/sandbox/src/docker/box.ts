import { randomBytes } from "node:crypto";
import { mkdir } from "node:fs/promises";
import { join, relative } from "node:path";
import { contains, type Owner, WORKSPACE_MOUNT } from "../files/workspace.ts";
import { explain } from "../system-error.ts";
import { containerOptions } from "./container-options.ts";
import { Container } from "./container.ts";
import { stampOf } from "./covers.ts";
import { connect, traitsOf, unavailable } from "./engine.ts";
import { handOver, makeFolder } from "./held-folder.ts";
import { DEFAULT_IMAGE, type Images } from "./images.ts";
import { type Layout, type Mount, NOBODY } from "./layout.ts";
import { type LentRelay, lentRelay } from "./lent-relay.ts";
import { MountedFiles } from "./mounted-files.ts";
import type { ScratchFolders } from "./scratch-folders.ts";

/** On Linux the gateway's own ripgrep is lent to the container. Elsewhere it is built for the wrong system. */
export const RIPGREP = process.platform === "linux" ? "/.muster/rg" : "rg";

const NO_LIMITS =
  "This Docker engine has no cgroups, so a sandbox's memory, CPU and processes are not limited. A rootless one needs cgroups v2 and systemd.";

export interface BoxHost {
  folders: ScratchFolders;
  labels(): Promise<Record<string, string>>;
  images: Images;
  log(line: string): void;
}

/** One layout's container and scratch folder. A container that dies is replaced, and the folder is kept. */
export class Box {
  readonly id = `muster-${randomBytes(8).toString("hex")}`;
  readonly layout: Layout;
  readonly files: MountedFiles;
  readonly relay: LentRelay | null;
  readonly scratch: ReturnType<ScratchFolders["take"]> | null;
  /** The container's user, if not the gateway's. */
  readonly owner: Owner | undefined;
  /** The name of the container that runs or is being made. */
  containerName: string | undefined;
  readonly progressListeners = new Set<(line: string) => void>();
  readonly #host: BoxHost;
  readonly #mounts: Mount[];
  #container: Container | undefined;
  #starting: Promise<Container> | undefined;
  #starts = 0;
  #removed = false;

  constructor(host: BoxHost, layout: Layout) {
    this.#host = host;
    this.layout = layout;
    this.relay = layout.proxySocket ? lentRelay(layout.proxySocket) : null;
    this.owner = process.getuid?.() === 0 ? layout.user : undefined;
    this.scratch = layout.mounts[0]?.target === WORKSPACE_MOUNT ? null : host.folders.take(layout);
    const scratch = this.scratch ? [{ source: this.scratch.path, target: WORKSPACE_MOUNT, readOnly: false }] : [];
    this.#mounts = [...scratch, ...layout.mounts];
    this.files = new MountedFiles(this.#mounts, this.owner);
  }

  get everRan(): boolean {
    return this.#container !== undefined;
  }

  async container(): Promise<Container> {
    if (this.#container?.alive) return this.#container;
    return (this.#starting ??= this.#start().finally(() => (this.#starting = undefined)));
  }

  /** It does not wait for an image, which can take minutes. */
  async remove(): Promise<void> {
    this.#removed = true;
    try {
      if (this.containerName) await this.#starting?.catch(() => {});
      await this.#container?.remove();
    } finally {
      this.scratch?.[Symbol.dispose]();
    }
    if (this.scratch) await this.#host.folders.removeUnused();
  }

  async #start(): Promise<Container> {
    const { images } = this.#host;
    this.containerName = undefined;
    const docker = await connect();
    await this.#container?.remove().catch(() => {});
    await images.ensure(docker, this.layout.settings.image ?? DEFAULT_IMAGE, (line) =>
      this.progressListeners.forEach((listener) => listener(line)),
    );
    if (this.#removed) throw new Error("The sandbox was removed before it had started");
    const name = (this.containerName = `${this.id}-${++this.#starts}`);
    await this.#prepareFolders().catch((error: unknown) => {
      throw explain(error, "Cannot prepare the sandbox's workspace");
    });
    const { rgPath } = await import("@vscode/ripgrep");
    const lent = RIPGREP.startsWith("/") ? [{ source: rgPath, target: RIPGREP, readOnly: true }] : [];
    lent.push(...(this.relay?.mounts ?? []));
    const { covers } = this.layout;
    const mounts = covers ? [...this.#mounts, ...covers] : this.#mounts.map((each) => ({ ...each, readOnly: true }));
    const [engine, Labels] = await Promise.all([traitsOf(docker), this.#host.labels()]);
    if (!engine.limits) this.#host.log(NO_LIMITS);
    const options = { ...containerOptions(this.layout, [...mounts, ...lent], engine), Labels };
    const stamp = await stampOf(covers ?? []);
    const container = await Container.start(docker, name, options);
    if (stamp !== null && stamp === (await stampOf(covers ?? []))) return (this.#container = container);
    await container.remove();
    throw unavailable("A guarded file of the workspace changed while the sandbox was starting. Try again.");
  }

  async #prepareFolders(): Promise<void> {
    const { mounts, exposed } = this.layout;
    // Its presence also tells the next gateway in this home that there may be containers to remove.
    await mkdir(this.#host.folders.root, { recursive: true, mode: 0o700 });
    if (this.scratch) await makeFolder(this.scratch.path, this.owner);
    for (const { source, target, readOnly } of mounts) {
      // The engine would make a missing mount point as root, and the gateway could not then remove it.
      if (this.scratch && contains(WORKSPACE_MOUNT, target))
        await makeFolder(join(this.scratch.path, relative(WORKSPACE_MOUNT, target)), this.owner);
      if (!readOnly && this.owner?.uid === NOBODY && exposed.length === 0) await handOver(source, this.owner);
    }
  }
}
