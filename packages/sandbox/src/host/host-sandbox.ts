import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { sparing } from "../confined/guarded-files.ts";
import { MountedFiles } from "../docker/mounted-files.ts";
import { guardWrites } from "../files/guard.ts";
import { fileOperations, findWorkdir } from "../files/operations.ts";
import { absolutePath, type Workspace } from "../files/workspace.ts";
import type { Sandbox } from "../sandbox.ts";
import { exec } from "./exec.ts";
import { destination, type HostOptions, realPaths } from "./workspace.ts";

export async function openWorkspace(options: HostOptions): Promise<Workspace> {
  const { root, hidden, withheld } = await realPaths(options);
  // A confined command may be at work in the same folder, whoever this is for.
  const files = new MountedFiles([{ source: root, target: root, readOnly: false }], options.owner);
  return {
    root,
    owner: options.owner,
    home: homedir(),
    // /proc shows the gateway's environment, and with it the keys.
    protectedPaths: [...hidden, ...withheld, "/proc"],
    withheld,
    destination,
    onHost: (path) => path,
    hold: (path, purpose) => files.hold(path, purpose),
    ripgrep: async () => (await import("@vscode/ripgrep")).rgPath,
    exec: options.search ?? exec,
    [Symbol.dispose]() {},
  };
}

/** The absolute name of the folder in which a command with this `workdir` would start. It may be outside the workspace. */
export function hostWorkdir(root: string, workdir: string): string {
  const path = absolutePath({ root, home: homedir(), onHost: (each) => each }, workdir);
  try {
    // After a link, only the system knows where `..` leads.
    return path.split("/").includes("..") ? realpathSync.native(path) : resolve(path);
  } catch {
    return resolve(path);
  }
}

/** File operations are confined to the workspace. Commands start in it, and can reach all that the gateway's user can. */
export function hostSandbox(options: HostOptions): Sandbox {
  return {
    ...fileOperations(async () => guardWrites(await openWorkspace(options), options.locked)),
    async exec(request) {
      const workspace = await openWorkspace({ workspace: options.workspace });
      const workdir = await findWorkdir(workspace, request.workdir);
      return sparing(workspace, () => exec({ ...request, workdir }));
    },
  };
}
