import { hash } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { join, posix } from "node:path";
import { MusterError, SKILL_PATH, VERSION_FILES } from "@muster/protocol";
import { hostSandbox } from "@muster/sandbox";
import { refuseStale, staleError } from "../kernel/revision.ts";
import { type DependOn, WorkspaceCache } from "./workspace-cache.ts";
import { causeOf, listFolder, MAX_FILE_BYTES, readHead, spellingOf, textOfFile } from "./workspace-reader.ts";
import type { Place } from "./workspace-reader.ts";

export const WORKSPACE_FILES = ["AGENTS.md", "SOUL.md", "TOOLS.md"] as const;
/** It joins the prompt before them, and has no starter. */
export const IDENTITY_FILE = "IDENTITY.md";
type FileName = (typeof WORKSPACE_FILES)[number];

export interface WorkspaceFile<Name = FileName> {
  name: Name;
  /** Null if the file is missing or unreadable. Beside an `error`, it is only the file's start. */
  text: string | null;
  /** Null unless the whole file was read, so that saving a part cannot destroy the rest. */
  revision: string | null;
  error?: string;
}

const STARTERS: Record<FileName, string> = {
  "AGENTS.md": "# How to work\n\nFinish the task and check the result. Ask before doing what cannot be undone.\n",
  "SOUL.md": "# Voice\n\nBe direct and brief. Say when you are unsure.\n",
  "TOOLS.md": "# Tools\n\nRead a file before you change it. Keep what you make in the workspace.\n",
};

const cache = new WorkspaceCache<WorkspaceFile<string>[]>();

function revisionOf(bytes: Buffer): string {
  return hash("sha256", bytes);
}

/** False if the name is taken, even by a link, which is not followed. */
async function create(workspace: string, name: string, text: string): Promise<boolean> {
  try {
    await mkdir(workspace, { recursive: true });
    await writeFile(join(workspace, name), text, { flag: "wx" });
    return true;
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (code === "EEXIST" && syscall === "open") return false;
    throw new MusterError("unavailable", `Cannot create ${name} in the workspace ${workspace} (${code})`);
  }
}

/** A folder that holds anything is somebody's project, and is left as it is. */
export async function ensureStarters(workspace: string): Promise<void> {
  if ((await listFolder({ workspace, protectedPaths: [] }, ".")).length > 0) return;
  await Promise.all(WORKSPACE_FILES.map((name) => create(workspace, name, STARTERS[name])));
}

/** The file's path as it is spelled on disk, if it is there. */
async function findFile(place: Place, name: string): Promise<string | undefined> {
  const folder = posix.dirname(name);
  const file = spellingOf(posix.basename(name), await listFolder(place, folder));
  return file && posix.join(folder, file);
}

const beingCreated = new Set<string>();

/** As `create`, but confined as the `write` tool is, since the agent can make any folder of the path a link. */
async function createInFolder(place: Place, name: string, bytes: Buffer): Promise<boolean> {
  const path = join(place.workspace, name);
  if (beingCreated.has(path)) return false;
  beingCreated.add(path);
  try {
    if (await findFile(place, name)) return false;
    await hostSandbox(place).write(name, bytes);
    return true;
  } finally {
    beingCreated.delete(path);
  }
}

export async function readWorkspaceFile<Name extends string>(
  place: Place,
  name: Name,
  dependOn?: DependOn,
): Promise<WorkspaceFile<Name>> {
  let revision: string | null = null;
  try {
    const path = await findFile(place, name);
    if (!path) return { name, text: null, revision };
    dependOn?.(join(place.workspace, path));
    const head = await readHead(place, path);
    if (!head.cut) revision = revisionOf(head.bytes);
    const text = textOfFile(head, path);
    const error = `${path} is over the limit of ${MAX_FILE_BYTES} bytes, and was cut there`;
    return { name, text, revision, ...(head.cut && { error }) };
  } catch (error) {
    return { name, text: null, revision, error: causeOf(error) };
  }
}

export function readWorkspaceFiles(
  workspace: string,
  protectedPaths: readonly string[] = [],
  names: readonly string[] = WORKSPACE_FILES,
): Promise<WorkspaceFile<string>[]> {
  return cache.get([workspace, protectedPaths, names], (dependOn) => {
    dependOn(workspace);
    return Promise.all(names.map((name) => readWorkspaceFile({ workspace, protectedPaths }, name, dependOn)));
  });
}

/**
 * `name` is a prompt file's, or a skill's path. `baseRevision` is null to create the file. Returns the new revision.
 * `beforeWrite` runs once the edit is known to be sound, and stops it by failing.
 */
export async function writeWorkspaceFile(
  workspace: string,
  { name, text, baseRevision }: { name: string; text: string; baseRevision: string | null },
  protectedPaths: readonly string[] = [],
  beforeWrite?: (revision: string) => Promise<void>,
): Promise<string> {
  const known = VERSION_FILES.find((each) => each === name);
  if (!known && !SKILL_PATH.test(name)) {
    throw new MusterError("invalid_request", `name: must be one of ${VERSION_FILES.join(", ")}`);
  }
  if (text.includes("\0")) throw new MusterError("invalid_request", "text: cannot hold a NUL character");
  const bytes = Buffer.from(text);
  if (bytes.length > MAX_FILE_BYTES) {
    throw new MusterError("too_large", `${name} would be ${bytes.length} bytes, over the limit of ${MAX_FILE_BYTES}`);
  }

  const place = { workspace, protectedPaths };
  const path = await findFile(place, name);
  const head = path ? await readHead(place, path) : null;
  if (head?.cut) throw new MusterError("too_large", `${path} is over the limit of ${MAX_FILE_BYTES} bytes`);
  refuseStale(name, baseRevision, head && revisionOf(head.bytes));
  const revision = revisionOf(bytes);
  await beforeWrite?.(revision);
  // Checked again as it is written, since another edit can have come between.
  if (path) {
    await hostSandbox(place).update(path, MAX_FILE_BYTES, (current) => {
      refuseStale(name, baseRevision, revisionOf(current));
      return bytes;
    });
  } else if (!(await (known ? create(workspace, known, text) : createInFolder(place, name, bytes)))) {
    throw staleError(name);
  }
  return revision;
}
