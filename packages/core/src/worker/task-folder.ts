// A run's side of its task's folder: it is there before the model is asked, and the model knows what it holds.
import { AsyncResource } from "node:async_hooks";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { MusterError, OUTPUTS_FOLDER, textContent, textOf } from "@muster/protocol";
import { makeFolder } from "../folders/disk.ts";
import { placesOf, readState } from "../folders/places.ts";
import { type Folder, readFolder } from "../folders/records.ts";
import { accessTo, RemoteDown } from "../folders/remote.ts";
import { type App, perApp } from "../kernel/context.ts";
import { addJob, type JobPayloads } from "../kernel/jobs.ts";
import { inRounds } from "../kernel/rounds.ts";
import { now, q } from "../kernel/sql.ts";
import { LEASE_LOST } from "../kernel/transaction.ts";
import { resumeRun } from "../runs/enqueue.ts";
import { appendMessage } from "../sessions/journal.ts";
import { withLease } from "../tasks/holds.ts";
import { parkTask, setCheckout } from "../tasks/ledger.ts";
import type { ActiveRun } from "./active-run.ts";

const LONGEST_PAUSE_SECONDS = 30;

/** Runs that share a folder take turns, so that one makes it and the others find it. */
const turnsOf = perApp(() =>
  inRounds(async (works: (() => Promise<void>)[]) => {
    for (const work of works) await work();
  }),
);

/** Null if the run now waits for its git remote. */
export async function openFolder(run: ActiveRun, id: string): Promise<Folder | null> {
  const opened = Promise.withResolvers<Folder | null>();
  void turnsOf(run.app)(
    id,
    AsyncResource.bind(() => findOrMake(run, id).then(opened.resolve, opened.reject)),
  );
  return opened.promise;
}

async function findOrMake(run: ActiveRun, id: string): Promise<Folder | null> {
  const { app, signal, task } = run;
  const places = placesOf(app, id);
  const [folder, state] = await Promise.all([readFolder(app.db, id), readState(places)]);
  if (state && state.stamp === folder.stamp) return folder;
  const { remote } = folder.source;
  try {
    const agentId = folder.agentId;
    using held = new DisposableStack();
    const access = remote ? await accessTo(app, remote, { ...task.rights, agentId, taskId: id }, signal, held) : {};
    const { stamp, base } = await makeFolder(app, folder, access, signal);
    await run.commit(async (tx) => {
      const made = { stamp, downSince: null, ...(folder.stamp && { remadeAt: now }) };
      tx.write(q.updateTable("taskFolders").set(made).where("id", "=", id));
      if (remote && base && !folder.commit)
        setCheckout(tx, id, { url: remote.url, ref: remote.ref, commit: base.commit });
    });
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof RemoteDown) return waitForRemote(run, folder, error);
    if (error === LEASE_LOST || !(error instanceof MusterError || (error as NodeJS.ErrnoException).path)) throw error;
    throw new MusterError("run_failed", `Its folder could not be set up. ${(error as Error).message}`);
  }
  if (remote && existsSync(join(places.work, ".gitmodules"))) await run.notify("Submodules are not checked out.");
  return readFolder(app.db, id);
}

async function waitForRemote(run: ActiveRun, { id, downSince }: Folder, { message }: RemoteDown): Promise<null> {
  const limit = run.app.config.current.limits.gitOutageSeconds;
  const waited = downSince ? (Date.now() - Date.parse(downSince)) / 1000 : 0;
  const isOver = waited >= limit;
  await run.commit(async (tx, task) => {
    const down = { downSince: isOver ? null : (downSince ?? now) };
    tx.write(q.updateTable("taskFolders").set(down).where("id", "=", id));
    if (isOver) return;
    const { lease } = await parkTask(tx, task, { on: "git", reason: message });
    const pause = Math.min(Math.max(1, waited / 2), LONGEST_PAUSE_SECONDS, limit - waited);
    addJob(tx, "tryRemote", { taskId: task.id, sessionKey: task.sessionKey, lease }, pause);
  });
  if (!isOver) return null;
  throw new MusterError(
    "run_failed",
    `The repository did not answer for ${limit} s (limits.gitOutageSeconds): ${message}`,
  );
}

export async function tryRemote(app: App, { taskId: id, ...held }: JobPayloads["tryRemote"]): Promise<void> {
  await withLease(app, { id, ...held }, resumeRun).catch((error: unknown) => {
    if (error !== LEASE_LOST) throw error;
  });
}

/** If the session has worked in a folder that is gone, its model and its asker hear that. Call it with no call open. */
export async function tellOfLoss(run: ActiveRun, { remadeAt }: Folder): Promise<void> {
  if (!remadeAt) return;
  const { app, context } = run;
  const sessionKey = run.claim.session.key;
  const text =
    `[Muster] At ${remadeAt} this task's folder was set up again as it was at the start, because the earlier one is gone. ` +
    `All that was written or changed before then is lost, ${OUTPUTS_FOLDER}/ included. Look, and make again what is needed.`;
  if (context.entries.some(({ message }) => message.role === "user" && textOf(message.content) === text)) return;
  const results = q.selectFrom("sessionEvents").select("seq").where("sessionKey", "=", sessionKey);
  const [called] = await app.db.query(results.where("role", "=", "toolResult").where("at", "<", remadeAt).limit(1));
  if (!called) return;
  await run.notify("The task's folder was gone, and was set up again. The model was told that its files were lost.");
  const message = { role: "user", content: textContent(text) } as const;
  const seq = await run.commit(async (tx, task) => appendMessage(app, tx, sessionKey, task.id, message));
  context.entries.push({ seq, message });
}
