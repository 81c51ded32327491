import { lstat, readdir, realpath, stat } from "node:fs/promises";
import { join, relative } from "node:path";
import { contains, type Owner, WORKSPACE_MOUNT } from "../files/workspace.ts";
import { destination, type HostOptions, realPaths } from "../host/workspace.ts";
import type { Egress } from "../relay.ts";
import { coversOf } from "./covers.ts";

export const NOBODY = 65534;

export interface ContainerSettings {
  image?: string;
  memory?: string;
  cpus?: number;
  pidsLimit?: number;
  network?: string;
}

export interface DockerOptions extends HostOptions {
  /** Callers with the same value share a container, if their layouts are identical too. */
  share: string;
  access: "none" | "ro" | "rw";
  settings: ContainerSettings;
  /** Another workspace, whose skills commands can read at `/skills`. */
  skillsOf?: string | undefined;
  /** More folders for commands to read. */
  lent?: Pick<Mount, "source" | "target">[] | undefined;
  /** Commands reach it at `PROXY_PORT`. */
  egress?: Egress | undefined;
  /** Hears of the build or pull of an image that this caller waits for. */
  onProgress?(line: string): void;
  /** Hears which scratch folder an operation is about to use, and can stop it by throwing. */
  onScratch?(name: string): Promise<void>;
}

export interface Mount {
  source: string;
  target: string;
  readOnly: boolean;
  /** A mount stays with its folder, so a folder that was replaced needs a new container. */
  inode?: number;
}

/** A mask falls off a file that is replaced, so the new file gets a new container. */
export interface Mask {
  target: string;
  isFolder: boolean;
  inode: number;
}

/** All that tells one container from another. */
export interface Layout {
  share: string;
  settings: ContainerSettings;
  user: Owner;
  proxySocket: string | undefined;
  /** With none at `WORKSPACE_MOUNT`, a scratch folder goes there. */
  mounts: Mount[];
  /** Laid over the mounts, for commands. Null makes all of the workspace read-only to them. */
  covers: Mount[] | null;
  /** The gateway's own files that the mounts hold, as the host names them. */
  exposed: string[];
  /** What is withheld and in the mounts, likewise. */
  withheld: string[];
  /** Laid over those of them that exist. */
  masks: Mask[];
}

async function skillsMounts(root: string, into = WORKSPACE_MOUNT): Promise<Mount[]> {
  const names = (await readdir(root)).filter((name) => name.toLowerCase() === "skills");
  const name = names.includes("skills") ? "skills" : names[0];
  if (!name) return [];
  const source = await destination(join(root, name));
  const stats = await stat(source).catch(() => null);
  // A link could otherwise have any folder of the host mounted.
  if (!stats?.isDirectory() || source === root || !contains(root, source)) return [];
  return [{ source, target: join(into, name), readOnly: true, inode: stats.ino }];
}

/** The gateway's own user. In root's place, the workspace's owner or else nobody. */
function userFor(workspace: Owner): Owner {
  const [uid, gid] = [process.getuid?.() ?? NOBODY, process.getgid?.() ?? NOBODY];
  if (uid !== 0) return { uid, gid };
  return { uid: workspace.uid || NOBODY, gid: (workspace.uid && workspace.gid) || NOBODY };
}

async function masksOf(root: string, paths: string[]): Promise<Mask[]> {
  const masks: Mask[] = [];
  for (const path of new Set(paths)) {
    const stats = await lstat(path).catch(() => null);
    const target = join(WORKSPACE_MOUNT, relative(root, path));
    if (stats) masks.push({ target, isFolder: stats.isDirectory(), inode: stats.ino });
  }
  return masks;
}

export async function layoutOf(options: DockerOptions): Promise<Layout> {
  const { share, access } = options;
  const { image, memory, cpus, network, pidsLimit } = options.settings;
  const { root, hidden, withheld: closed } = await realPaths(options);
  const stats = await stat(root);
  const mounts =
    access === "none"
      ? await skillsMounts(root)
      : [{ source: root, target: WORKSPACE_MOUNT, readOnly: access === "ro", inode: stats.ino }];
  const lender = options.skillsOf && (await realpath(options.skillsOf).catch(() => null));
  if (lender) mounts.push(...(await skillsMounts(lender, "/")));
  for (const { source, target } of options.lent ?? []) {
    const folder = await stat(source).catch(() => null);
    if (folder?.isDirectory())
      mounts.push({ source: await realpath(source), target, readOnly: true, inode: folder.ino });
  }
  const exposed = hidden.filter((path) =>
    mounts.some(({ source }) => contains(source, path) || contains(path, source)),
  );
  const user = userFor(stats);
  const covers =
    access === "rw" && exposed.length === 0 ? await coversOf(root, options.locked ?? [], user, options.throwaway) : [];
  const proxySocket = options.egress?.socket;
  const withheld = access === "none" ? [] : closed;
  const masks = await masksOf(root, withheld);
  const settings = { image, memory, cpus, network, pidsLimit };
  return { share, settings, user, proxySocket, mounts, covers, exposed, withheld, masks };
}
