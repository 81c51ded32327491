// The skills that an agent has from outside its workspace.
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import type { AgentConfig } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import { isGranted } from "../secrets/store.ts";
import { installedCopies } from "./installed.ts";

/** File tools and commands can read all of it, and change none of it. */
export interface SharedFolder {
  /** `installed` is one skill, `shared` holds skills, and `linked` is where a link among skills may lead. */
  kind: "installed" | "shared" | "linked";
  folder: string;
  /** The name that it was installed under. */
  name?: string;
  /** Where a container has it. */
  mount: string;
}

const MOUNTS = "/shared-skills";

/** Of two skills with one name, that of the earlier folder counts. */
export function sharedFolders(app: App, { id, skillFolders }: AgentConfig): SharedFolder[] {
  const numbered = (kind: "shared" | "linked"): SharedFolder[] =>
    skillFolders[kind]
      .map((folder, at) => ({ kind, folder, mount: join(MOUNTS, `${kind}-${at}`) }))
      .filter(({ folder }) => existsSync(folder));
  const installed = installedCopies(app)
    .filter((copy) => isGranted(copy, id))
    .map(({ name, folder }) => ({ kind: "installed" as const, name, folder, mount: join(MOUNTS, basename(folder)) }));
  return [...installed, ...numbered("shared"), ...numbered("linked")];
}

/** The rest of `path` after `folder`, or null if it is not in it. */
export function pathIn(folder: string, path: string): string | null {
  return `${path}/`.startsWith(join(folder, "/")) ? path.slice(folder.length + 1) || "." : null;
}
