import type { Conversation } from "@muster/protocol";
import { ChannelError, describeChannelFailure, findAccount } from "../kernel/channels.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { addJob } from "../kernel/jobs.ts";
import { sql } from "../kernel/sql.ts";
import { failPieces, settleDelivery } from "../runs/outbox.ts";
import { lockTask } from "../tasks/records.ts";
import { CONVERSATION_VIEW } from "./records.ts";
import { closure, type Peer, peerOf } from "./standing.ts";

const TRY_SECONDS = 30;
const RECHECK_SECONDS = 2;
const LONGEST_BACKOFF_SECONDS = 600;

type Destination = Conversation & { peer: Peer };

interface Piece {
  id: string;
  taskId: string;
  isReply: boolean;
  text: string;
  attempts: number;
  pendingSince: string;
}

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
      tx.query<Destination>(
        sql`SELECT ${CONVERSATION_VIEW}, ${peerOf()} AS peer FROM conversations c WHERE id = ${conversationId} FOR NO KEY UPDATE`,
      ),
      tx.query<Piece & { due: boolean; sender: "none" | "alive" | "dead" }>(sql`
        SELECT id, task_id AS "taskId", is_reply AS "isReply", text, attempts + 1 AS attempts,
          pending_since AS "pendingSince", next_try_at <= now() AS due,
          CASE WHEN sender_gateway_id IS NULL THEN 'none' WHEN sender_gateway_id IN (SELECT id FROM gateways) THEN 'alive'
            ELSE 'dead' END AS sender
        FROM outbox WHERE conversation_id = ${conversationId} AND status = 'pending' ORDER BY position LIMIT 1`),
    ]);
    if (!conversation || !first) return null;
    if (!first.due && first.sender !== "dead") {
      // A wait after a failure has its own job. A try that is under way may die with the job that makes it.
      if (first.sender === "alive")
        addJob(tx, "send", { conversationId }, RECHECK_SECONDS, `recheck ${conversationId}`);
      return null;
    }
    tx.write(sql`
      UPDATE outbox SET attempts = attempts + 1, sender_gateway_id = ${app.gatewayId},
        next_try_at = now() + make_interval(secs => ${TRY_SECONDS + 5}) WHERE id = ${first.id}`);
    return { conversation, piece: first };
  });
}

async function trySending(
  app: App,
  conversation: Destination,
  { id, taskId, text }: Piece,
): Promise<ChannelError | null> {
  const { channel, account: name, kind, peerId, threadId } = conversation;
  const account = findAccount(app.config.current.channels, conversation);
  if (!account)
    return new ChannelError(`The ${channel} account "${name}" is no longer in the config.`, { permanent: true });
  const closed = closure(app, conversation.peer);
  if (closed) return new ChannelError(closed, { permanent: true });
  try {
    const adapter = await app.channelAdapter(channel);
    const signal = AbortSignal.timeout(TRY_SECONDS * 1000);
    await adapter.send(account, { address: { kind, peerId, threadId }, text, idempotencyKey: id, taskId, signal });
    return null;
  } catch (error) {
    return error instanceof ChannelError ? error : new ChannelError(describeChannelFailure(error));
  }
}

async function recordTry(app: App, conversationId: string, piece: Piece, failure: ChannelError | null): Promise<void> {
  const backoff = Math.min(2 ** (piece.attempts - 1), LONGEST_BACKOFF_SECONDS);
  const wait = failure ? Math.max(backoff, (failure.retryAfterMs ?? 0) / 1000) : 0;
  const outOfTime =
    (Date.now() - Date.parse(piece.pendingSince)) / 1000 + wait > app.config.current.limits.deliverySeconds;
  const status = failure ? (failure.permanent || outOfTime ? "failed" : "pending") : "delivered";
  const error = failure && app.redactor.text(failure.message).slice(0, 500).toWellFormed();
  await app.db.transaction(SYSTEM, async (tx) => {
    const task = await lockTask(tx, piece.taskId);
    // A success counts whenever it comes. A failure counts only for the latest try of a message that is still wanted.
    const counted = await tx.query(sql`
      UPDATE outbox SET status = ${status}, error = ${error}, sender_gateway_id = NULL,
        next_try_at = now() + make_interval(secs => ${wait}), delivered_at = CASE WHEN ${!failure} THEN now() END
      WHERE id = ${piece.id} AND (${!failure} OR (status = 'pending' AND attempts = ${piece.attempts})) RETURNING 1`);
    // The rest of a reply makes no sense without this piece, and is redelivered with it.
    if (counted.length > 0 && status === "failed" && piece.isReply) failPieces(tx, piece.taskId);
    if (status === "pending") addJob(tx, "send", { conversationId }, wait + 0.01);
    settleDelivery(tx, task.id);
    tx.publish({ topic: "changed", key: "conversations" });
    tx.publish({ topic: "changed", key: "tasks", sessionKey: task.sessionKey });
  });
}
