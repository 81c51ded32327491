import { type Conversation, MusterError } from "@muster/protocol";
import {
  afterTry,
  ChannelError,
  describeChannelFailure,
  FILE_TRY_SECONDS,
  GroupMoved,
  TRY_SECONDS,
} from "../channels/adapter.ts";
import { adapterOf, findAccount } from "../channels/registry.ts";
import { readWhole } from "../files/store.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { addJob } from "../kernel/jobs.ts";
import { now, q, type RowOf, secondsFromNow, sql } from "../kernel/sql.ts";
import { notifyOfTask } from "../notifications/record.ts";
import { failPieces, postText, settleDelivery } from "../runs/outbox.ts";
import { lockTask } from "../tasks/records.ts";
import { followGroup } from "./moved-groups.ts";
import { CONVERSATION_VIEW } from "./records.ts";
import { closure, type Peer, peerOf } from "./standing.ts";

const RECHECK_SECONDS = 2;

type Destination = Conversation & { peer: Peer };

type Piece = Pick<
  RowOf<"outbox">,
  "id" | "taskId" | "isReply" | "text" | "buttons" | "file" | "attempts" | "pendingSince"
>;

const trySeconds = ({ file }: Piece): number => (file ? FILE_TRY_SECONDS : TRY_SECONDS);

const FIRST_PENDING = q
  .selectFrom("outbox")
  .select((eb) => [
    "id",
    "taskId",
    "isReply",
    "text",
    "buttons",
    "file",
    "pendingSince",
    "senderGatewayId",
    eb("attempts", "+", 1).as("attempts"),
    eb("nextTryAt", "<=", now).as("due"),
    eb("senderGatewayId", "in", eb.selectFrom("gateways").select("gateways.id")).as("senderIsAlive"),
  ])
  .where("status", "=", sql.lit("pending"))
  .orderBy("position")
  .limit(sql.lit(1));

/** Sends a conversation's messages in order: none is tried until the one before it is delivered or given up. */
export async function sendPending(app: App, { conversationId }: { conversationId: string }): Promise<void> {
  for (let next = await claimNext(app, conversationId); next; next = await claimNext(app, conversationId)) {
    const failure = await trySending(app, next.conversation, next.piece);
    await recordTry(app, conversationId, next.piece, failure);
  }
}

function claimNext(app: App, conversationId: string): Promise<{ conversation: Destination; piece: Piece } | null> {
  return app.db.transaction(SYSTEM, async (tx) => {
    const [[conversation], [first]] = await Promise.all([
      tx.query(
        q
          .selectFrom("conversations as c")
          .select(CONVERSATION_VIEW)
          .select(peerOf().as("peer"))
          .where("c.id", "=", conversationId)
          .forNoKeyUpdate(),
      ),
      tx.query(FIRST_PENDING.where("conversationId", "=", conversationId)),
    ]);
    if (!conversation || !first) return null;
    const senderDied = first.senderGatewayId !== null && !first.senderIsAlive;
    if (!first.due && !senderDied) {
      // A wait after a failure has its own job. A try that is under way may die with the job that makes it.
      if (first.senderIsAlive) addJob(tx, "send", { conversationId }, RECHECK_SECONDS, `recheck ${conversationId}`);
      return null;
    }
    tx.write(
      q
        .updateTable("outbox")
        .set((eb) => ({
          attempts: eb("attempts", "+", 1),
          senderGatewayId: app.gatewayId,
          nextTryAt: secondsFromNow(trySeconds(first) + 5),
        }))
        .where("id", "=", first.id),
    );
    return { conversation, piece: first };
  });
}

async function trySending(app: App, conversation: Destination, piece: Piece): Promise<ChannelError | null> {
  const { id, taskId, text, buttons, file } = piece;
  const { channel, account: name, kind, peerId, threadId } = conversation;
  const account = findAccount(app.config.current.channels, conversation);
  if (!account)
    return new ChannelError(`The ${channel} account "${name}" is no longer in the config.`, { permanent: true });
  const closed = closure(app, conversation.peer);
  if (closed) return new ChannelError(closed, { permanent: true });
  try {
    const adapter = await adapterOf(channel);
    const signal = AbortSignal.timeout(trySeconds(piece) * 1000);
    const data = file && (await readWhole(app, file));
    const sendTo = (to: string): Promise<void> => {
      const outgoing = { address: { kind, peerId: to, threadId }, idempotencyKey: id, taskId, signal };
      return file && data
        ? adapter.sendFile(account, { ...outgoing, name: file.name, data })
        : adapter.send(account, { ...outgoing, text, buttons });
    };
    await sendTo(peerId).catch(async (error: unknown) => {
      if (!(error instanceof GroupMoved)) throw error;
      await followGroup(app, account, peerId, error.to);
      await sendTo(error.to);
    });
    return null;
  } catch (error) {
    const permanent = error instanceof MusterError && error.type === "not_found";
    return error instanceof ChannelError ? error : new ChannelError(describeChannelFailure(error), { permanent });
  }
}

async function recordTry(app: App, conversationId: string, piece: Piece, failure: ChannelError | null): Promise<void> {
  const { status, error, wait } = afterTry(app, piece, failure);
  await app.db.transaction(SYSTEM, async (tx) => {
    const task = piece.taskId && (await lockTask(tx, piece.taskId));
    // A success counts whenever it comes. A failure counts only for the latest try of a message that is still wanted.
    const counted = await tx.query(
      q
        .updateTable("outbox")
        .set({
          status,
          error,
          senderGatewayId: null,
          nextTryAt: secondsFromNow(wait),
          deliveredAt: failure ? null : now,
        })
        .where("id", "=", piece.id)
        .$if(failure !== null, (update) =>
          update.where("status", "=", "pending").where("attempts", "=", piece.attempts),
        )
        .returning("id"),
    );
    if (status === "pending") addJob(tx, "send", { conversationId }, wait + 0.01);
    tx.publish({ topic: "changed", key: "conversations" });
    // A notification that fails makes no further one.
    if (!task) return tx.publish({ topic: "changed", key: "notifications" });
    if (counted.length > 0 && status === "failed") {
      // The rest of a reply makes no sense without this piece, and is redelivered with it.
      if (piece.isReply && !piece.file) failPieces(tx, task.id);
      // The chat may well take text, and has been promised the file.
      if (piece.file) {
        const post = { conversationId, taskId: task.id, isReply: false };
        await postText(app, tx, post, `The file ${piece.file.name} could not be sent (task ${task.id}).`);
      }
      await notifyOfTask(
        app,
        tx,
        task,
        "delivery.failed",
        { to: "conversation", conversationRef: conversationId },
        { error },
      );
    }
    settleDelivery(tx, task.id);
    tx.publish({ topic: "changed", key: "tasks", sessionKey: task.sessionKey });
  });
}
