import { opendir } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { unescape } from "node:querystring";
import { MusterError } from "@muster/protocol";
import { skeletonOf, spellOut } from "../look-alike.ts";
import { explain, hasCode } from "../system-error.ts";
import { confine, isProtected, type OpenWorkspace, shownPath, type Workspace } from "./workspace.ts";

const MAX_ENTRIES = 20_000;
const MAX_MATCHES = 3;

/** `near` holds the paths that exist and look like the missing one, ready to be shown. It may be empty. */
export class MissingPath extends MusterError {
  readonly near: string;

  constructor(subject: string, paths: string[]) {
    const near = paths.map(spellOut).join(" or ");
    super("tool_error", `${subject}: no such file or directory${near && `. Did you mean ${near}?`}`);
    this.near = near;
  }
}

/** The entries of a folder that look like `name`, or `name` alone if it is there. */
async function entriesLike(workspace: Workspace, folder: string, name: string): Promise<string[]> {
  await using _readable = await workspace.hold(folder, "read");
  await using held = await workspace.hold(join(folder, name), "read");
  const wanted = skeletonOf(name);
  const found: string[] = [];
  let seen = 0;
  for await (const entry of await opendir(dirname(held.path), { bufferSize: 256 })) {
    if (entry.name === name) return [name];
    if (skeletonOf(entry.name) === wanted && !isProtected(workspace, join(folder, entry.name))) found.push(entry.name);
    if (++seen === MAX_ENTRIES) break;
  }
  return found.toSorted();
}

async function pathsLike(workspace: Workspace, path: string): Promise<string[]> {
  let reached = [workspace.root];
  for (const name of relative(workspace.root, await confine(workspace, path)).split("/")) {
    const next: string[] = [];
    for (const each of reached) {
      const folder = await confine(workspace, each).catch(() => null);
      const names = folder ? await entriesLike(workspace, folder, name).catch(() => []) : [];
      next.push(...names.map((entry) => join(each, entry)));
    }
    reached = next.slice(0, MAX_MATCHES);
  }
  return reached.map((each) => shownPath(workspace, each));
}

/** The path as it is, and as it would be had it been copied from a shell, a link, Windows or a search's result. */
function readings(path: string): Set<string> {
  const bare = path.trim().replace(/^(["'`])(.*)\1$|^@(.*)/s, "$2$3");
  const unquoted = [bare.replace(/\\(.)/g, "$1"), bare.replaceAll("\\", "/"), unescape(bare)];
  return new Set([path, ...unquoted, bare.replace(/(:\d+){1,2}:?$/, "")]);
}

export async function nearPaths(workspace: Workspace, path: string): Promise<string[]> {
  for (const reading of readings(path)) {
    const found = await pathsLike(workspace, reading).catch(() => []);
    if (found.length > 0) return found;
  }
  return [];
}

/** As `explain`, and names what a missing path may have been meant for. No such guess is ever acted on. */
export async function explainPath(enter: OpenWorkspace, error: unknown, path: string): Promise<unknown> {
  if (!hasCode(error, "ENOENT")) return explain(error, path);
  using workspace = await enter();
  return new MissingPath(path, await nearPaths(workspace, path));
}
