// A task that is stopped from outside ends at once, wherever its folder is. What it had made by then follows, and its
// callback with that.
import { attachFiles, type Gathered, gatherFiles } from "../folders/keep.ts";
import { holderOfFolder, readFolder } from "../folders/records.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { isDatabaseAway, logFailure } from "../kernel/failures.ts";
import type { JobPayloads } from "../kernel/jobs.ts";
import { remote } from "../kernel/remote.ts";
import { postCallback } from "../runs/finish.ts";
import { tryLockSession } from "../sessions/journal.ts";
import { lockTask, TASKS } from "../tasks/records.ts";

type Job = JobPayloads["keepFiles"];

const NEVER = new AbortController().signal;

/** Null if there is nothing to add, as when the folder was never made. */
export const gatherLate = remote("folder.gather", async (app, { taskId, folderId }: Job): Promise<Gathered | null> => {
  const [task] = await app.db.query(TASKS.where("t.id", "=", taskId));
  if (!task?.filesDue || !(await readFolder(app.db, folderId)).stamp) return null;
  return gatherFiles(app, task, folderId, NEVER);
});

export async function keepFilesLate(app: App, job: Job): Promise<void> {
  const holder = (await holderOfFolder(app, job.folderId)) ?? app.gatewayId;
  const gathered = await gatherLate(app, holder, job, NEVER).catch((error: unknown) => {
    if (isDatabaseAway(error)) throw error;
    logFailure(app, "Could not keep a stopped task's files", error);
    return { files: null, notice: "Its latest files could not be kept." };
  });
  await app.db.transaction(SYSTEM, async (tx) => {
    const task = (await tryLockSession(tx, job.sessionKey)) && (await lockTask(tx, job.taskId));
    if (!task?.filesDue) return;
    const files = gathered?.files ?? task.files ?? [];
    const whole = await attachFiles(app, tx, task, { files, notice: gathered?.notice ?? null });
    if (whole.callbackUrl) postCallback(app, tx, whole, whole.callbackUrl);
  });
}
