import { lstat, readlink } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { MusterError } from "@muster/protocol";
import {
  contains,
  countLink,
  from,
  type Held,
  type Owner,
  type Workspace,
  WORKSPACE_MOUNT,
} from "../files/workspace.ts";
import { unlessMissing } from "../system-error.ts";
import { holdFolder, makeFolder } from "./held-folder.ts";
import type { Mount } from "./layout.ts";

const [READ, ENTER] = [4, 1];

/** A container's workspace, reached from the host's side of its mounts. */
export class MountedFiles {
  readonly #mounts: Mount[];
  readonly #owner: Owner | undefined;

  /** An inner mount comes after the one that it is in. `owner` is the container's user, if not the gateway's. */
  constructor(mounts: Mount[], owner: Owner | undefined) {
    this.#mounts = mounts;
    this.#owner = owner;
  }

  /** Follows links as the container would, except that `alias`, the host's name for the workspace, leads there too. */
  async destination(path: string, alias: string, links = { followed: 0 }): Promise<string> {
    const aliased = contains(alias, path) && !contains(WORKSPACE_MOUNT, path);
    let reached = aliased ? WORKSPACE_MOUNT : "/";
    for (const name of path.slice(aliased ? alias.length : 0).split("/")) {
      reached = join(reached, name);
      if (!name || !contains(WORKSPACE_MOUNT, reached)) continue;
      const target = await readlink(this.onHost(reached)).catch(() => null);
      if (target === null) continue;
      countLink(links);
      reached = await this.destination(from(dirname(reached), target), alias, links);
    }
    return reached;
  }

  onHost(path: string): string {
    const { source, target } = this.#mountOf(path);
    return join(source, relative(target, path));
  }

  inside(hostPaths: string[]): string[] {
    return this.#mounts.flatMap(({ source, target }) =>
      hostPaths.flatMap((path) => {
        if (contains(source, path)) return [join(target, relative(source, path))];
        return contains(path, source) ? [target] : [];
      }),
    );
  }

  async hold(path: string, purpose: Parameters<Workspace["hold"]>[1]): Promise<Held> {
    const { source, target, readOnly } = this.#mountOf(path);
    if (readOnly && purpose !== "read") {
      throw new MusterError("forbidden", `${path} is read-only in this sandbox`, { rule: "sandbox.workspaceAccess" });
    }
    await using stack = new AsyncDisposableStack();
    let reached = source;
    for (const name of relative(target, path).split("/").filter(Boolean)) {
      if (purpose === "create") await makeFolder(reached, this.#owner);
      const folder = stack.use(await holdFolder(reached));
      await this.#permit(`${folder.path}/.`, ENTER, path);
      reached = `${folder.path}/${name}`;
    }
    if (purpose === "read") await this.#permit(reached, READ, path);
    const held = stack.move();
    return { path: reached, [Symbol.asyncDispose]: () => held.disposeAsync() };
  }

  /** A gateway that runs as root must not read for the container what its user cannot. */
  async #permit(real: string, bit: number, path: string): Promise<void> {
    const stats = this.#owner && (await lstat(real).catch(unlessMissing));
    if (!stats) return;
    const shift = stats.uid === this.#owner?.uid ? 6 : stats.gid === this.#owner?.gid ? 3 : 0;
    if (!((stats.mode >> shift) & bit)) throw new MusterError("tool_error", `${path}: permission denied`);
  }

  #mountOf(path: string): Mount {
    const mount = this.#mounts.findLast(({ target }) => contains(target, path));
    if (!mount) throw new Error(`${path} is in no mount`);
    return mount;
  }
}
