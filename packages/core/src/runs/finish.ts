import { isFinal } from "@muster/protocol";
import type { App } from "../kernel/context.ts";
import { addJob, type TaskRef } from "../kernel/jobs.ts";
import { aliased, q, sql } from "../kernel/sql.ts";
import { type Given, template } from "../kernel/template.ts";
import type { Tx } from "../kernel/transaction.ts";
import { notifyOfTask } from "../notifications/record.ts";
import { lockedSession, lockSession } from "../sessions/journal.ts";
import { applyReset } from "../sessions/reset.ts";
import { inState, stateOf } from "../sessions/run-states.ts";
import { type Ending, endTask, promoteNext } from "../tasks/ledger.ts";
import { closeQuestion } from "../tasks/question-records.ts";
import { lockTask, type TaskRow, TASKS, toTask } from "../tasks/records.ts";
import { postWebhook } from "../webhooks/outbox.ts";
import { joinNotes, notesFor } from "./chat-notes.ts";
import { anyTask, pendingFor, setDelivery, wakeWithResult } from "./delivery.ts";
import { scheduleRun } from "./enqueue.ts";
import { abandonCalls, cancelApprovals } from "./open-calls.ts";
import { postOutcome } from "./outbox.ts";
import { learnLive, markUnanswered, unfinishedReply } from "./stop-mark.ts";

/** Ends a task, sends its result on its way, and lets the session's next run start. Both are locked by the caller. */
export async function finishTask(app: App, tx: Tx, task: TaskRow, ending: Ending): Promise<TaskRow> {
  const { sessionKey } = task;
  // A task is final only when its tree is, and nobody is left to take what that work would give.
  if (task.whole && task.answeredCalls > 0 && (await hasOpenChildren(tx, task.id)))
    await stopBeneath(app, tx, { taskId: task.id, sessionKey }, false);
  const mayBeAsking = task.openCalls ?? app.config.current.agents.get(task.agentId)?.runtime.type === "acp";
  if (mayBeAsking) await cancelApprovals(tx, task);
  if (task.parked?.on === "question") closeQuestion(tx, task, { status: "cancelled" });
  const answered = await abandonCalls(app, tx, task, "the task ended", false);
  await markUnanswered(app, tx, answered, ending);
  const { incognito, folderId, ancestors } = lockedSession(tx, sessionKey);
  // A run that ends by itself has kept its files. A child's are kept by the task whose folder it works in.
  const wasStopped = task.attempts > 0 && ending.status !== "succeeded" && ending.status !== "failed";
  const filesDue = wasStopped && folderId !== null && ancestors.length === 0;
  if (filesDue) addJob(tx, "keepFiles", { taskId: task.id, sessionKey, folderId });
  const [ended, othersWait] = await Promise.all([
    endTask(app, tx, answered, incognito, { ...ending, filesDue }),
    task.head && hasWaitingWork(tx, sessionKey),
  ]);
  if (ended.status !== "succeeded" && ended.status !== "cancelled" && !ended.inReplay)
    await notifyOfTask(app, tx, ended, "task.failed", {}, { error: ended.error });
  if (ended.conversationId) await postOutcome(app, tx, ended, ended.conversationId, ending.unsent);
  else if (ended.callbackUrl) postCallback(app, tx, ended, ended.callbackUrl);
  else if (ended.deliveryStatus === "pending") addJob(tx, "deliver", { sessionKey: ended.requesterSessionKey });
  if (ended.kind === "replay" && ended.metadata?.evaluation)
    addJob(tx, "evaluate", { runId: String(ended.metadata.evaluation) });
  if (task.steered) {
    const joined = await tx.query(TASKS.where("t.steersTaskId", "=", task.id).where(inState("t", "joined")));
    const { result, partial } = ended;
    for (const each of joined) await finishTask(app, tx, each, { ...ending, result, partial });
  }
  if (task.head && lockedSession(tx, sessionKey).resetPending) applyReset(tx, sessionKey);
  if (othersWait) await startNextRun(app, tx, sessionKey);
  return ended;
}

/** While the task's files are due, the job that fetches them posts it. */
export function postCallback(app: App, tx: Tx, task: TaskRow, url: string): void {
  if (task.filesDue) return;
  const { id, status, finishedAt, rights, deliveryStatus } = task;
  const event = { type: `task.${status}`, timestamp: finishedAt ?? "", data: { taskId: id, ...toTask(task) } };
  postWebhook(app, tx, { id, url, signer: rights.asker ?? "", taskId: id }, event, deliveryStatus === "pending");
}

function hasOpenChildren(tx: Tx, taskId: string): Promise<boolean> {
  const t = aliased<"tasks", "t">();
  const open = t("t.finishedAt", "is", null).or("t.deliveryStatus", "=", "pending");
  return anyTask(tx, t("t.parentTaskId", "=", taskId).and(open));
}

const WAITING_WORK = template(({ sessionKey }: Given<{ sessionKey: string }>) => {
  const queued = q
    .selectFrom("tasks")
    .select("id")
    .where("sessionKey", "=", sessionKey)
    .where("status", "=", sql.lit("queued"));
  const results = q.selectFrom("tasks as t").select("t.id").where(pendingFor(sessionKey));
  const waiting = [queued, results, notesFor(sessionKey)];
  return q.selectNoFrom((eb) => eb.or(waiting.map((each) => eb.exists(each))).as("waits"));
});

/** Most often there is none, and then the task's end takes no further round trip. */
async function hasWaitingWork(tx: Tx, sessionKey: string): Promise<boolean> {
  const [row] = await tx.query(WAITING_WORK({ sessionKey }));
  return Boolean(row?.waits);
}

/** Results that waited for the session go ahead of its queue. */
async function startNextRun(app: App, tx: Tx, sessionKey: string): Promise<void> {
  await joinNotes(app, tx, sessionKey);
  if (await wakeWithResult(app, tx, sessionKey)) return;
  const next = await promoteNext(tx, sessionKey);
  if (next) scheduleRun(tx, next);
}

/** With `dismiss`, not even the requester hears of it. */
export async function stopTree(app: App, tx: Tx, ref: TaskRef, ending: Ending, dismiss: boolean): Promise<TaskRow> {
  await stopBeneath(app, tx, ref, dismiss);
  return stop(app, tx, ref.taskId, ending);
}

async function stopBeneath(app: App, tx: Tx, ref: TaskRef, dismiss: boolean): Promise<void> {
  const tree = await lockTree(tx, ref);
  const beneath = tree.slice(1).toSorted((a, b) => b.position - a.position);
  // Silenced first: ending any task frees its session, which would then take up a result that was still pending.
  for (const task of dismiss ? tree : beneath)
    if (task.deliveryStatus === "pending") setDelivery(tx, task, "dismissed");
  const cause = { status: "cancelled", error: "Cancelled with the task that started it." } as const;
  for (const task of beneath) if (!isFinal(task.status)) await stop(app, tx, task.id, cause);
}

/**
 * Locks from the top down, so that no child can be started, or its result delivered, behind the walk. Each session is
 * locked before its task, as a running child does it, so that the two do not deadlock.
 */
async function lockTree(tx: Tx, root: TaskRef): Promise<TaskRow[]> {
  const tree: TaskRow[] = [];
  const refs = [root];
  for (const { sessionKey, taskId } of refs) {
    const [, task, children] = await Promise.all([
      lockSession(tx, sessionKey),
      lockTask(tx, taskId),
      tx.query(
        q
          .selectFrom("tasks")
          .select(["id as taskId", "sessionKey"])
          .where("parentTaskId", "=", taskId)
          .orderBy("position"),
      ),
    ]);
    tree.push(task);
    refs.push(...children);
  }
  return tree;
}

async function stop(app: App, tx: Tx, taskId: string, ending: Ending): Promise<TaskRow> {
  // Read again, since stopping another task can have made this one its session's head.
  const task = await lockTask(tx, taskId);
  if (isFinal(task.status)) return task;
  const wasUnapproved = await cancelApprovals(tx, task);
  const executing = stateOf(task) === "executing";
  if (executing) await learnLive(app, tx, task);
  const cause = `the task ${ending.status === "cancelled" ? "was cancelled" : "timed out"}`;
  const answered = await abandonCalls(app, tx, task, cause, executing && !wasUnapproved);
  const { text } = unfinishedReply(app, task);
  return finishTask(app, tx, answered, text ? { ...ending, result: text, partial: true } : ending);
}
