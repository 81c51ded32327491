// What a task hands back: the files under `outputs/`, and the changes to its checkout.
import { createReadStream } from "node:fs";
import { mkdtemp, stat } from "node:fs/promises";
import { join } from "node:path";
import { DIFF_PATH, MusterError } from "@muster/protocol";
import { hostSandbox } from "@muster/sandbox";
import { storeFile, useFiles } from "../files/store.ts";
import type { App } from "../kernel/context.ts";
import { isDatabaseAway, logFailure } from "../kernel/failures.ts";
import { q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { addNotice } from "../runs/outbox.ts";
import { setFiles } from "../tasks/ledger.ts";
import type { KeptFile, TaskRow } from "../tasks/records.ts";
import { writeDiff } from "./checkout.ts";
import { digestOf, outputsIn, removeFolder } from "./disk.ts";
import { placesOf, readState } from "./places.ts";
import { readFolder } from "./records.ts";

export interface Gathered {
  files: KeptFile[];
  notice: string | null;
}

const NAMED_IN_NOTICE = 10;

async function* withoutSecrets(app: App, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const mask = app.secrets.stream();
  for await (const chunk of chunks) yield mask.push(chunk);
  yield mask.end();
}

/** Puts them in the store. What cannot be kept is named in the notice. */
export async function gatherFiles(app: App, task: TaskRow, folderId: string, signal: AbortSignal): Promise<Gathered> {
  const places = placesOf(app, folderId);
  const [state, { stamp }] = await Promise.all([readState(places), readFolder(app.db, folderId)]);
  if (!state || state.stamp !== stamp)
    return { files: task.files ?? [], notice: "No files were kept: the task's folder is gone." };
  const { taskFiles, taskFilesBytes } = app.config.current.limits;
  const sandbox = hostSandbox({ workspace: places.work });
  const read = (path: string): AsyncIterable<Buffer> => sandbox.read(`./${path}`, signal);
  const files: KeptFile[] = [];
  const left: string[] = [];
  let room = taskFilesBytes;
  const leaveOut = (path: string, why: string): void => void left.push(`${path} (${why.replace(/\.$/, "")})`);

  async function* withinRoom(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    let bytes = 0;
    for await (const chunk of chunks) {
      if ((bytes += chunk.length) > room) throw new MusterError("too_large", "over limits.taskFilesBytes");
      yield chunk;
    }
  }

  async function keep(path: string, chunks: AsyncIterable<Buffer>): Promise<void> {
    const file = { owner: task.rights.asker, uploaded: false, name: path };
    const stored = await storeFile(app, file, withinRoom(withoutSecrets(app, chunks)));
    room -= stored.bytes;
    files.push({ path, ...stored });
  }

  async function orLeaveOut(path: string, work: () => Promise<void>): Promise<void> {
    await work().catch((error: unknown) => {
      signal.throwIfAborted();
      if (isDatabaseAway(error)) throw error;
      if (!(error instanceof MusterError)) logFailure(app, "Could not keep a task's file", error);
      leaveOut(path, error instanceof MusterError ? error.message : "it could not be read");
    });
  }

  const { base, given } = state;
  if (base) {
    await orLeaveOut(DIFF_PATH, async () => {
      await using stack = new AsyncDisposableStack();
      const scratch = stack.adopt(await mkdtemp(join(places.root, "diff-")), removeFolder);
      const patch = await writeDiff(app, places, { base, scratch, read, leaveOut, signal });
      if (patch && (await stat(patch)).size > 0) await keep(DIFF_PATH, createReadStream(patch));
    });
  }
  for await (const { path } of outputsIn(places.work)) {
    if (files.length >= taskFiles || left.length >= taskFiles) {
      left.unshift(`all files past the first ${taskFiles} (limits.taskFiles)`);
      break;
    }
    await orLeaveOut(path, async () => {
      if (given[path] === undefined || given[path] !== (await digestOf(read(path)))) await keep(path, read(path));
    });
  }
  const more = left.length > NAMED_IN_NOTICE ? `; and ${left.length - NAMED_IN_NOTICE} more` : "";
  const named = app.secrets.text(left.slice(0, NAMED_IN_NOTICE).join("; "));
  return {
    files: files.toSorted((a, b) => (a.path < b.path ? -1 : 1)),
    notice: named ? `Not kept with the task: ${named}${more}.` : null,
  };
}

/** They take the place of those that the task had. The caller has locked it. */
export async function attachFiles(app: App, tx: Tx, task: TaskRow, { files, notice }: Gathered): Promise<TaskRow> {
  tx.write(q.deleteFrom("fileUses").where("taskId", "=", task.id).where("isOutput", "=", true));
  const fileIds = files.map(({ fileId }) => fileId);
  useFiles(tx, task.id, fileIds, true);
  const kept = setFiles(tx, task, files);
  return notice ? addNotice(app, tx, kept, notice) : kept;
}
