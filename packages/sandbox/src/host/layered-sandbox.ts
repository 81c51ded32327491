// A private folder laid over a workspace: file operations read both, and write only the folder.
import type { Stats } from "node:fs";
import { lstat } from "node:fs/promises";
import { join, relative } from "node:path";
import { MusterError } from "@muster/protocol";
import { guardWrites, LOCKED_RULE } from "../files/guard.ts";
import { explainPath, MissingPath } from "../files/near-path.ts";
import { inOrder, readToEdit, requirePlainName, requireRegular } from "../files/read-write.ts";
import { confine, contains, isWithheld, shownPath, type Workspace } from "../files/workspace.ts";
import type { GrepRequest, Sandbox } from "../sandbox.ts";
import { hasCode, unlessMissing } from "../system-error.ts";
import { hostSandbox, openWorkspace } from "./host-sandbox.ts";
import type { HostOptions } from "./workspace.ts";

export interface LayeredOptions extends HostOptions {
  /** Absolute, and created by the first write. `locked` can name files in it too. */
  folder: string;
  /** A person has allowed this change, so a locked file is changed where it is. */
  approved: boolean;
}

interface Located {
  workspace: Workspace;
  /** Where the path leads in the workspace. */
  real: string;
  /** The same place, as the private folder's operations take it. */
  name: string;
  /** What the private folder has there. */
  own: Stats | undefined;
  /** The workspace's file of that name is withheld, so only the private folder's counts. */
  apart: boolean;
}

function look(path: string): Promise<Stats | undefined> {
  return lstat(path).catch(() => undefined);
}

function moved(path: string, from: string, to: string): string {
  return contains(from, path) ? to + path.slice(from.length) : path;
}

/** A file in the folder hides the workspace's file of that name. Commands start in the workspace, and see it as it is. */
export function layeredSandbox({ folder, approved, ...options }: LayeredOptions): Sandbox {
  const { workspace: root, locked = [] } = options;
  const shared = hostSandbox({ ...options, locked: [] });
  const own = hostSandbox({
    workspace: folder,
    owner: options.owner,
    search: options.search,
    locked: approved ? [] : locked.map((path) => relative(folder, join(root, path))),
  });
  const open = async (): Promise<Workspace> => guardWrites(await openWorkspace(options), locked);
  /** Commands know a private file by its full path, so that names it here too. */
  const inWorkspace = (path: string): string => moved(path, folder, root);

  async function locate(path: string): Promise<Located> {
    const workspace = await open();
    const protectedPaths = workspace.protectedPaths.filter((each) => !workspace.withheld.includes(each));
    const real = await confine({ ...workspace, protectedPaths }, inWorkspace(path));
    const name = shownPath(workspace, real).replace(/^@|^$/, "./$&");
    return { workspace, real, name, own: await look(join(folder, name)), apart: isWithheld(workspace, real) };
  }

  /** Refuses what the workspace's guards refuse, so that a private copy cannot pass for a change to such a file. */
  async function changesWorkspace({ workspace, real }: Located): Promise<boolean> {
    try {
      await using _allowed = await workspace.hold(real, "change");
      return false;
    } catch (error) {
      // The guards have spoken by the time that a folder is found missing.
      if (hasCode(error, "ENOENT")) return false;
      if (approved && error instanceof MusterError && error.toJSON().rule === LOCKED_RULE) return true;
      throw error;
    }
  }

  /** One at a time, or two first edits of a file would each start from the workspace's. */
  function change(path: string, work: (at: Located) => Promise<void>): Promise<void> {
    return inOrder(`layer:${folder}`, async () => work(await locate(path))).catch(async (error: unknown) => {
      throw await explainPath(open, error, path);
    });
  }

  /** Gives `write` the layer that takes this file, and the file's name there. */
  function put(path: string, write: (layer: Sandbox, name: string) => Promise<void>): Promise<void> {
    return change(path, async (at) => {
      if (at.own || at.apart) return write(own, at.name);
      const stats = await lstat(at.real).catch(unlessMissing);
      if (stats) requireRegular(stats, path);
      else requirePlainName(at.workspace, path);
      return (await changesWorkspace(at)) ? write(shared, inWorkspace(path)) : write(own, at.name);
    });
  }

  async function* search<Request extends GrepRequest, Found>(
    request: Request,
    patternKey: "pattern" | "glob",
    run: (sandbox: Sandbox, request: Request) => AsyncIterable<Found>,
    pathOf: (found: Found) => string,
  ): AsyncGenerator<Found> {
    const at = await locate(request.path);
    const pattern = inWorkspace(request[patternKey] ?? "");
    if (at.apart && !at.own) return;
    if (at.own) {
      try {
        yield* run(own, { ...request, path: at.name, [patternKey]: moved(pattern, root, folder) });
      } catch (error) {
        // The pattern's leading folders are for the workspace to judge.
        if (!(error instanceof MissingPath || (error instanceof MusterError && error.type === "forbidden")))
          throw error;
      }
      if (at.apart || at.own.isFile() || !(await look(at.real))) return;
    }
    for await (const found of run(shared, { ...request, path: inWorkspace(request.path), [patternKey]: pattern })) {
      if (!at.own || !(await look(join(folder, pathOf(found))))) yield found;
    }
  }

  return {
    exec: (request) => shared.exec(request),
    glob: (request) => search(request, "pattern", (sandbox, each) => sandbox.glob(each), String),
    grep: (request) =>
      search(
        request,
        "glob",
        (sandbox, each) => sandbox.grep(each),
        (match) => match.path,
      ),

    async *read(path, signal) {
      const at = await locate(path);
      if (at.own || at.apart) return yield* own.read(at.name, signal);
      try {
        yield* shared.read(inWorkspace(path), signal);
      } catch (error) {
        if (!(error instanceof MissingPath) || error.near || !(await look(folder))) throw error;
        // The folder may have a name that is near, or the file that an `@` mentions.
        yield* own.read(at.name.replace(/^\.\/@/, "@"), signal);
      }
    },

    write: (path, data) => put(path, (layer, name) => layer.write(name, data)),
    checkWrite: (path) => put(path, (layer, name) => layer.checkWrite(name)),

    update: (path, maxBytes, edit) =>
      change(path, async (at) => {
        if (at.own || at.apart) return own.update(at.name, maxBytes, edit);
        if (await changesWorkspace(at)) return shared.update(inWorkspace(path), maxBytes, edit);
        return own.write(at.name, await edit(await readToEdit(at.real, path, maxBytes)));
      }),
  };
}
