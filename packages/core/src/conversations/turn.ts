// `conversations_turn`: a message, and a wait for the first one that comes back once it has gone out.
import { type ContentBlock, MusterError } from "@muster/protocol";
import type { InboundMessage } from "../channels/adapter.ts";
import { type App, type Ctx, type SessionActor, SYSTEM } from "../kernel/context.ts";
import { addJob, type JobPayloads } from "../kernel/jobs.ts";
import { json, q } from "../kernel/sql.ts";
import { LEASE_LOST, type Tx } from "../kernel/transaction.ts";
import { Wakeup } from "../kernel/wakeup.ts";
import { resumeRun } from "../runs/enqueue.ts";
import { answerCall } from "../runs/open-calls.ts";
import { postText } from "../runs/outbox.ts";
import { jsonResult } from "../runs/task-report.ts";
import { lockSession } from "../sessions/journal.ts";
import { stateOf } from "../sessions/run-states.ts";
import { parkTask } from "../tasks/ledger.ts";
import { lockTask, type TaskRow } from "../tasks/records.ts";

export interface Turn {
  conversationId: string;
  message: string;
  seconds: number;
}

/** A wait counts only while its task still has the lease under which it began. */
const LIVE_WAITS = q
  .selectFrom("replyWaits as w")
  .innerJoin("tasks as t", (join) => join.onRef("t.id", "=", "w.taskId").onRef("t.lease", "=", "w.lease"))
  .select(["w.taskId", "t.sessionKey"]);

/** The message and the wait commit together, so that no reply can come between them. */
export async function parkUntilReply(app: App, tx: Tx, task: TaskRow, turn: Turn): Promise<void> {
  const parked = await parkTask(tx, task, { on: "reply" });
  await ask(app, tx, parked, turn);
  addJob(tx, "stopAwaitingReply", { taskId: task.id, sessionKey: task.sessionKey, lease: parked.lease }, turn.seconds);
}

/** For a direct call, whose caller is on the line. */
export async function waitForReply(ctx: Ctx<SessionActor>, turn: Turn, signal: AbortSignal): Promise<object> {
  const {
    app,
    actor: { task },
  } = ctx;
  if (!task) throw LEASE_LOST;
  const deadline = AbortSignal.timeout(turn.seconds * 1000);
  using wakeup = new Wakeup(AbortSignal.any([signal, deadline]));
  using _replies = app.bus.on("reply", task.id, wakeup.notify);
  using _resyncs = app.bus.on("resync", null, wakeup.notify);
  await app.db.transaction(ctx.actor, async (tx) => {
    await ask(app, tx, task, turn);
  });
  const unanswered = q
    .selectFrom("replyWaits")
    .select("taskId")
    .where("taskId", "=", task.id)
    .where("reply", "is", null);
  do await wakeup.next();
  while (!signal.aborted && !deadline.aborted && (await app.db.query(unanswered)).length > 0);
  return app.db.transaction(ctx.actor, (tx) => endWait(tx, task.id));
}

export async function stopAwaitingReply(
  app: App,
  { taskId, sessionKey, lease }: JobPayloads["stopAwaitingReply"],
): Promise<void> {
  await app.db.transaction(SYSTEM, async (tx) => {
    const [, task] = await Promise.all([lockSession(tx, sessionKey), lockTask(tx, taskId)]);
    if (task.lease === lease) await resume(app, tx, task, []);
    else tx.write(q.deleteFrom("replyWaits").where("taskId", "=", taskId).where("lease", "=", lease));
  });
}

/** Gives an inbound message to the call that waits for it, so that it starts no run. Returns that call's task. */
export async function answerWaitingTurn(
  app: App,
  tx: Tx,
  conversationId: string,
  message: InboundMessage,
  attachments: ContentBlock[],
): Promise<string | null> {
  const [wait] = await tx.query(
    LIVE_WAITS.where("w.conversationId", "=", conversationId)
      .innerJoin("outbox as o", "o.id", "w.outboxId")
      .where("w.reply", "is", null)
      .where((eb) => eb("o.status", "=", "delivered").or("o.senderGatewayId", "is not", null)),
  );
  if (!wait) return null;
  const [, task] = await Promise.all([lockSession(tx, wait.sessionKey), lockTask(tx, wait.taskId)]);
  const reply = { status: "replied", reply: message.text, sender: message.sender };
  const stored = await tx.query(
    q
      .updateTable("replyWaits")
      .set({ reply: json(reply) })
      .where("taskId", "=", task.id)
      .where("lease", "=", task.lease)
      .where("reply", "is", null)
      .returning("taskId"),
  );
  if (stored.length === 0) return null;
  if (stateOf(task) === "parked") await resume(app, tx, task, attachments);
  else tx.publish({ topic: "reply", key: task.id });
  return task.id;
}

async function ask(
  app: App,
  tx: Tx,
  task: { id: string; lease: number },
  { conversationId, message }: Turn,
): Promise<void> {
  const ids = await postText(app, tx, { conversationId, taskId: task.id, isReply: false }, message);
  const others = await tx.query(LIVE_WAITS.where("w.conversationId", "=", conversationId));
  if (others.length > 0) {
    throw new MusterError(
      "conflict",
      "Another call is waiting for a reply there, and one reply cannot answer both. Nothing was sent.",
    );
  }
  tx.write(q.deleteFrom("replyWaits").where("taskId", "=", task.id));
  tx.write(
    q.insertInto("replyWaits").values({ taskId: task.id, lease: task.lease, conversationId, outboxId: ids.at(-1)! }),
  );
}

async function endWait(tx: Tx, taskId: string): Promise<object> {
  const [wait] = await tx.query(
    q
      .deleteFrom("replyWaits as w")
      .using("outbox as o")
      .where("w.taskId", "=", taskId)
      .whereRef("o.id", "=", "w.outboxId")
      .returning(["w.reply", "o.status as delivery"]),
  );
  return (
    wait?.reply ?? {
      status: "timeout",
      reply: null,
      delivery: wait?.delivery,
      note: "A later reply arrives as an ordinary message.",
    }
  );
}

async function resume(app: App, tx: Tx, task: TaskRow, attachments: ContentBlock[]): Promise<void> {
  const { content, details } = jsonResult(await endWait(tx, task.id));
  answerCall(app, tx, task, { content: [...content, ...attachments], details, isError: false, outcome: "ok" });
  await resumeRun(tx, task);
}
