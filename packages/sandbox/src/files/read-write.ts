import { constants, type Stats } from "node:fs";
import { access, lstat, open, type FileHandle } from "node:fs/promises";
import { dirname } from "node:path";
import { MusterError } from "@muster/protocol";
import { explainPath } from "./near-path.ts";
import { replaceFile } from "./replace-file.ts";
import { hasCode, unlessMissing } from "../system-error.ts";
import { confine, isMention, type OpenWorkspace, type Owner, type Workspace } from "./workspace.ts";

const CHUNK_BYTES = 64 * 1024;

/** The last write queued for each file. */
const queues = new Map<string, Promise<unknown>>();

export function requireRegular(stats: Stats, path: string): void {
  if (stats.isFile()) return;
  throw new MusterError("tool_error", `${path} is ${stats.isDirectory() ? "a folder" : "not a regular file"}`);
}

/** Looks first, since merely opening a device can act on it. The flags cover a FIFO or link put there in between. */
async function openToRead(real: string, path: string): Promise<FileHandle> {
  requireRegular(await lstat(real), path);
  return open(real, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
}

export async function* readFile(enter: OpenWorkspace, path: string, signal: AbortSignal): AsyncGenerator<Buffer> {
  try {
    using workspace = await enter(signal);
    await using held = await workspace.hold(await confine(workspace, path), "read");
    await using file = await openToRead(held.path, path);
    for (;;) {
      signal.throwIfAborted();
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(CHUNK_BYTES));
      if (bytesRead === 0) return;
      yield buffer.subarray(0, bytesRead);
    }
  } catch (error) {
    throw await explainPath(enter, error, path);
  }
}

/** A new file has only its name to say what is meant. */
export function requirePlainName(workspace: Workspace, path: string): void {
  if (path.endsWith("/")) throw new MusterError("tool_error", `${path} names a folder`);
  if (/^@[^/~]+\//.test(path) && isMention(workspace, path)) {
    throw new MusterError("tool_error", `${path} could mean ${path.slice(1)} or ./${path}; give one of those`);
  }
}

/** Runs `run` after all that was queued under the same key. */
export async function inOrder(key: string, run: () => Promise<void>): Promise<void> {
  const turn = queues.get(key)?.then(run, run) ?? run();
  queues.set(key, turn);
  await turn.finally(() => queues.get(key) === turn && queues.delete(key));
}

async function findTarget(
  workspace: Workspace,
  path: string,
  purpose: "change" | "create",
): Promise<{ real: string; stats: Stats | undefined }> {
  const real = await confine(workspace, path);
  const stats = await lstat(workspace.onHost(real)).catch(unlessMissing);
  if (stats) requireRegular(stats, path);
  else if (purpose === "create") requirePlainName(workspace, path);
  return { real, stats };
}

export async function checkWrite(enter: OpenWorkspace, path: string): Promise<void> {
  try {
    using workspace = await enter();
    const { real } = await findTarget(workspace, path, "create");
    // This meets the same guards as "create", and makes no folder.
    await using _held = await workspace.hold(real, "change").catch(unlessMissing);
    await requireWritable(workspace.onHost(real));
  } catch (error) {
    throw await explainPath(enter, error, path);
  }
}

/** The file or, if it is new, the nearest folder above it that exists. */
function requireWritable(path: string): Promise<void> {
  return access(path, constants.W_OK).catch((error: unknown) => {
    if (!hasCode(error, "ENOENT")) throw error;
    return requireWritable(dirname(path));
  });
}

/** Runs `work` after every earlier write to the same file, by whichever name. */
async function inTurn(
  enter: OpenWorkspace,
  path: string,
  purpose: "change" | "create",
  work: (real: string, owner?: Owner) => Promise<void>,
): Promise<void> {
  try {
    using workspace = await enter();
    const { real, stats } = await findTarget(workspace, path, purpose);
    // Only a file with hard links is sure to keep its inode from one write to the next.
    const key = stats && stats.nlink > 1 ? `${stats.dev}:${stats.ino}` : workspace.onHost(real);
    const run = async (): Promise<void> => {
      await using held = await workspace.hold(real, purpose);
      await work(held.path, workspace.owner);
    };
    await inOrder(key, run);
  } catch (error) {
    throw await explainPath(enter, error, path);
  }
}

export function writeFile(enter: OpenWorkspace, path: string, data: Buffer): Promise<void> {
  return inTurn(enter, path, "create", (real, owner) => replaceFile(real, data, owner));
}

export async function readToEdit(real: string, path: string, maxBytes: number): Promise<Buffer> {
  await using file = await openToRead(real, path);
  const { size } = await file.stat();
  if (size > maxBytes) {
    throw new MusterError("tool_error", `${path} is ${size} bytes, over the limit of ${maxBytes} for an edit`);
  }
  return await file.readFile();
}

export function updateFile(
  enter: OpenWorkspace,
  path: string,
  maxBytes: number,
  change: (data: Buffer) => Buffer | Promise<Buffer>,
): Promise<void> {
  return inTurn(enter, path, "change", async (real) => {
    await replaceFile(real, await change(await readToEdit(real, path, maxBytes)));
  });
}
