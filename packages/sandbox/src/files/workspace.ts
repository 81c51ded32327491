// What a path means, for every tool and driver.
import { existsSync, lstatSync } from "node:fs";
import { isAbsolute, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { MusterError } from "@muster/protocol";
import type { Sandbox } from "../sandbox.ts";

export const WORKSPACE_MOUNT = "/workspace";
const MAX_PATH_BYTES = 4096;
const MAX_LINKS = 40;

export interface Owner {
  uid: number;
  gid: number;
}

/** `path` is for the gateway's own system calls, until this is disposed of. */
export interface Held extends AsyncDisposable {
  path: string;
}

/** What file operations need of a driver, for one operation. Paths are as its commands see them, with no links. */
export interface Workspace extends Disposable {
  root: string;
  home: string;
  protectedPaths: string[];
  /** Those of them that are not the gateway's, but the workspace's owners'. */
  withheld: string[];
  /** Whose new files are, if not the gateway's. */
  owner?: Owner;
  /** Where an absolute path leads, whether or not anything is there. */
  destination(path: string): Promise<string>;
  /** Good for looking at a file's type. Opening it takes `hold`. */
  onHost(path: string): string;
  /** `create` makes the missing folders. */
  hold(path: string, purpose: "read" | "change" | "create"): Promise<Held>;
  ripgrep(): Promise<string>;
  exec: Sandbox["exec"];
}

export type OpenWorkspace = (signal?: AbortSignal) => Promise<Workspace>;

type Place = Pick<Workspace, "root" | "home" | "onHost">;

export function contains(folder: string, path: string): boolean {
  return path === folder || path.startsWith(join(folder, "/"));
}

/** Leaves `..` in place: after a link it means the parent of the link's target. */
export function from(folder: string, path: string): string {
  return isAbsolute(path) ? path : `${folder}/${path}`;
}

function opensWithEntry({ root, onHost }: Place, path: string): boolean {
  try {
    return Boolean(lstatSync(`${onHost(root)}/${path.split("/", 1)[0]}`));
  } catch {
    return false;
  }
}

/** Whether a leading `@` is the mark that chats put before a file, and not part of a name such as `@types`. */
export function isMention(place: Place, path: string): boolean {
  if (!path.startsWith("@") || path === "@" || opensWithEntry(place, path)) return false;
  return /^@(~|\.\.)?\//.test(path) || opensWithEntry(place, path.slice(1));
}

function fromFileUrl(url: string): string {
  try {
    // A file has no query or fragment, so these are part of its name.
    return fileURLToPath(url.replace(/[?#]|%(?![\da-f]{2})/gi, encodeURIComponent));
  } catch {
    throw new MusterError("tool_error", `${url} is not the URL of a local file`);
  }
}

export function absolutePath(place: Place, written: string, folder = place.root): string {
  const bare = folder === place.root && isMention(place, written) ? written.slice(1) : written;
  const path = /^file:\//i.test(bare) ? fromFileUrl(bare) : bare.replace(/^~(?=\/|$)/, () => place.home);
  // The sandbox's name for the workspace serves on the host too, unless a command there would find something else.
  const aliased = contains(WORKSPACE_MOUNT, path) && place.root !== WORKSPACE_MOUNT && !existsSync(WORKSPACE_MOUNT);
  return aliased ? place.root + path.slice(WORKSPACE_MOUNT.length) : from(folder, path);
}

/** The shortest spelling that `absolutePath` takes back to `real`. */
export function shownPath({ root }: Place, real: string): string {
  return relative(root, real).replace(/^(?=~(\/|$)|file:\/)/i, "./");
}

export function countLink(links: { followed: number }): void {
  if (++links.followed > MAX_LINKS) throw new MusterError("tool_error", "The path has a loop of symbolic links");
}

export function isProtected(workspace: Workspace, real: string): boolean {
  return workspace.protectedPaths.some((hidden) => contains(hidden, real));
}

export function isWithheld(workspace: Workspace, real: string): boolean {
  return workspace.withheld.some((hidden) => contains(hidden, real));
}

/** The real path to use in place of `path`. The refusal is the same whether or not anything exists outside. */
export async function confine(workspace: Workspace, path: string, folder?: string): Promise<string> {
  if (path.includes("\0")) throw new MusterError("tool_error", "A path cannot contain a NUL character");
  if (Buffer.byteLength(path) > MAX_PATH_BYTES) {
    throw new MusterError("tool_error", `A path cannot be longer than ${MAX_PATH_BYTES} bytes`);
  }
  const wanted = absolutePath(workspace, path, folder);
  const real = wanted === workspace.root ? wanted : await workspace.destination(wanted);
  if (!contains(workspace.root, real)) {
    throw new MusterError("forbidden", `${path} is outside the workspace`, { rule: "workspace" });
  }
  if (isProtected(workspace, real)) {
    const whose = isWithheld(workspace, real) ? "is for the owners' private sessions" : "belongs to the gateway";
    throw new MusterError("forbidden", `${path} ${whose} and is protected`, { rule: "workspace" });
  }
  return real;
}
