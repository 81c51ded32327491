// A result enters its requester's transcript and counts as delivered in one transaction, under that session's lock. So
// it arrives exactly once: as the answer to a call that waits for it, or else as the input of a new run.
import { type DeliveryStatus, textContent, type UserMessage } from "@muster/protocol";
import type { Expression } from "kysely";
import { v7 as uuid } from "uuid";
import { combineRights, UNLIMITED } from "../access/rights.ts";
import type { App, Rights } from "../kernel/context.ts";
import { addJob } from "../kernel/jobs.ts";
import { aliased, allOf, type Condition, q, sql } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import { notifyOfTask } from "../notifications/record.ts";
import { appendMessage, lockedSession, lockSession } from "../sessions/journal.ts";
import { writeDelivery } from "../tasks/ledger.ts";
import { headOf, type TaskRow, TASKS, toTask } from "../tasks/records.ts";
import { redirectWebhook } from "../webhooks/outbox.ts";
import { joinNotes } from "./chat-notes.ts";
import { enqueueRun, resumeRun } from "./enqueue.ts";
import { answerCall } from "./open-calls.ts";
import { redirectPieces } from "./outbox.ts";
import { askedFor, describeReport, jsonResult, reportOn, type TaskReport } from "./task-report.ts";

const t = aliased<"tasks", "t">();

const NOTHING_TO_WAIT_FOR = {
  status: "idle",
  note: "No result is outstanding for this turn. One that was asked for on another's behalf arrives in a turn of its own.",
};
const NONE_LEFT = "[The results that you were waiting for were dismissed, and will not come. Give your final answer.]";
const ABRIDGED =
  "The result is over limits.toolOutputModelBytes. Its requester got the start and the end, and can read the rest.";
const MORE_TO_COME = "That session has more work under way for this one. Its results will arrive as messages.";

/** If the session is busy this does nothing: its run looks for results when it ends or starts to wait. */
export async function deliverResults(app: App, tx: Tx, sessionKey: string): Promise<void> {
  await lockSession(tx, sessionKey);
  const [head] = await tx.query(headOf(sessionKey).forNoKeyUpdate());
  if (!head?.inputWritten) await joinNotes(app, tx, sessionKey);
  if (head) await answerWithResult(app, tx, head);
  else await wakeWithResult(app, tx, sessionKey);
}

/** Ends a parked run's wait if the result has come, or if it no longer can. */
export async function answerWithResult(app: App, tx: Tx, waiter: TaskRow): Promise<boolean> {
  if (waiter.parked?.on !== "task") return false;
  const awaited = owedTo(waiter, waiter.parked.taskId);
  const done = await nextResult(tx, awaited);
  if (!done && (await anyTask(tx, awaited))) return false;
  if (waiter.openCalls) await endWait(app, tx, waiter, done ? await handOver(app, tx, done) : NOTHING_TO_WAIT_FOR);
  else {
    // It waits between two turns, so there is no call to answer.
    const message: UserMessage = done
      ? await asMessage(app, tx, done)
      : { role: "user", content: textContent(NONE_LEFT) };
    appendMessage(app, tx, waiter.sessionKey, waiter.id, message);
    await resumeRun(tx, waiter);
  }
  return true;
}

async function asMessage(app: App, tx: Tx, done: TaskRow): Promise<UserMessage> {
  return {
    role: "user",
    content: textContent(describeReport(await handOver(app, tx, done))),
    origin: { kind: "result", sessionKey: done.sessionKey, taskId: done.id },
  };
}

export async function endWait(app: App, tx: Tx, waiter: TaskRow, details: object): Promise<void> {
  answerCall(app, tx, waiter, { ...jsonResult(details), isError: false, outcome: "ok" });
  await resumeRun(tx, waiter);
}

/**
 * The undelivered tasks, as `t`, whose results a run may take: those asked for by a run of its session that
 * answers to the same requester. Any other result would end up with someone who did not ask for it.
 */
export function owedTo(run: TaskRow, taskId: string | null): Condition {
  return allOf(pendingFor(run.sessionKey), askedFor(run), taskId && t("t.id", "=", taskId));
}

/** Starts a run in a free session with the oldest result that waits for it. */
export async function wakeWithResult(app: App, tx: Tx, sessionKey: string): Promise<boolean> {
  const session = lockedSession(tx, sessionKey);
  let done = await nextResult(tx, pendingFor(sessionKey));
  while (done && !app.config.current.agents.has(session.agentId)) {
    const error = `The requester's agent "${session.agentId}" is no longer in the config.`;
    setDelivery(tx, done, "failed", error);
    await notifyOfTask(app, tx, done, "delivery.failed", { to: "session" }, { error });
    done = await nextResult(tx, pendingFor(sessionKey));
  }
  if (!done) return false;

  // The new run carries on for the task that asked: with its rights, and with its own result's destination.
  const [asker] = await tx.query(TASKS.where("t.id", "=", done.askerTaskId));
  const passesOn = asker && asker.requesterSessionKey !== sessionKey && asker.deliveryStatus !== "dismissed";
  const id = uuid();
  const message = await asMessage(app, tx, done);
  await enqueueRun(app, tx, {
    id,
    kind: !asker || asker.kind === "tool" || asker.kind === "api" ? "chat" : asker.kind,
    session,
    rights: asker ? wakeUpRights(asker.rights, done.rights) : done.rights,
    title: `Result of: ${done.title.replace(/^Result of: /, "")}`,
    input: { message },
    inputWritten: true,
    parentTaskId: done.askerTaskId,
    deliverTo: passesOn ? { sessionKey: asker.requesterSessionKey, askerTaskId: asker.askerTaskId } : null,
    conversationId: asker?.conversationId ?? null,
    hops: done.hops,
    wakeUps: done.wakeUps + 1,
    timeoutSeconds: asker?.timeoutSeconds ?? null,
  });
  appendMessage(app, tx, sessionKey, id, message);
  return true;
}

export function setDelivery(tx: Tx, task: TaskRow, status: DeliveryStatus, error: string | null = null): TaskRow {
  writeDelivery(tx, task.id, { status, error });
  tx.publish({ topic: "changed", key: "tasks", sessionKey: task.sessionKey });
  if (status === "pending" || status === "dismissed") {
    if (task.conversationId) redirectPieces(tx, task.id, task.conversationId, status);
    else if (task.callbackUrl) redirectWebhook(tx, task.id, status);
    // Also when it is dismissed: a run may be parked on this result, and must learn that it will not come.
    else addJob(tx, "deliver", { sessionKey: task.requesterSessionKey });
  }
  return { ...task, deliveryStatus: status, deliveryError: error };
}

/** If another key retried or redelivered the work, that key starts this run too, and its limits apply as well. */
function wakeUpRights(asker: Rights, done: Rights): Rights {
  const { trust, keyId, agents, sessions, conversations } = done;
  if (keyId === asker.keyId) return asker;
  const narrowing = done.narrowing.filter(({ layer }) => layer === "key");
  return combineRights(asker, { ...UNLIMITED, trust, keyId, agents, sessions, conversations, narrowing });
}

/** A child that ends its turn to wait for children of its own has not said its last word, and the report says so. */
async function handOver(app: App, tx: Tx, done: TaskRow): Promise<TaskReport> {
  const report = reportOn(app, toTask(done));
  setDelivery(tx, done, "delivered", report.truncated ? ABRIDGED : null);
  const queued = allOf(pendingFor(done.requesterSessionKey), t("t.sessionKey", "=", done.sessionKey));
  const goesOn = await anyTask(tx, t.or([queued, owedTo(done, null)]));
  return goesOn ? reportOn(app, toTask(done), MORE_TO_COME) : report;
}

export function pendingFor(sessionKey: string | Expression<string>): Condition {
  return allOf(
    t("t.requesterSessionKey", "=", sessionKey),
    t("t.deliveryStatus", "=", sql.lit("pending")),
    t("t.conversationId", "is", null),
    t("t.callbackUrl", "is", null),
  );
}

export async function anyTask(reader: Reader, condition: Condition): Promise<boolean> {
  return (await reader.query(q.selectFrom("tasks as t").select("t.id").where(condition).limit(sql.lit(1)))).length > 0;
}

async function nextResult(tx: Tx, among: Condition): Promise<TaskRow | undefined> {
  const [task] = await tx.query(
    TASKS.where(among)
      .where("t.finishedAt", "is not", null)
      .orderBy("t.finishedAt")
      .orderBy("t.position")
      .limit(sql.lit(1))
      .forNoKeyUpdate(),
  );
  return task;
}
