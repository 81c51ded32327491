// Writes to the outbox, in the transaction of whatever produced the text. conversations/send.ts empties it.
import { v7 as uuid } from "uuid";
import { type ChannelAccount, findAccount } from "../kernel/channels.ts";
import type { App } from "../kernel/context.ts";
import { addJob } from "../kernel/jobs.ts";
import { json, sql } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import type { TaskRow } from "../tasks/records.ts";
import { splitText } from "./split-text.ts";

export interface Post {
  conversationId: string;
  taskId: string;
  isReply: boolean;
}

/** Undefined if the account has left the config. Its messages then fail, and can be redelivered once it is back. */
export async function accountOf(app: App, reader: Reader, conversationId: string): Promise<ChannelAccount | undefined> {
  const [name] = await reader.query<{ channel: string; account: string }>(
    sql`SELECT channel, account FROM conversations WHERE id = ${conversationId}`,
  );
  return name && findAccount(app.config.current.channels, name);
}

/** Returns the ids of its pieces. */
export async function postText(app: App, tx: Tx, post: Post, text: string): Promise<string[]> {
  const limit = (await accountOf(app, tx, post.conversationId))?.textLimit ?? Infinity;
  return postPieces(tx, post, splitText(app.secrets.text(text), limit));
}

/** The rest of a reply that has failed or was dismissed is stored as such, so that redelivery sends it whole. */
export function postPieces(tx: Tx, { conversationId, taskId, isReply }: Post, pieces: string[]): string[] {
  // The lock keeps two writers' pieces apart, and commits them in the order of their positions.
  tx.write(sql`SELECT FROM conversations WHERE id = ${conversationId} FOR NO KEY UPDATE`);
  const ids = pieces
    .filter((piece) => piece.trim())
    .map((piece) => {
      const id = uuid();
      tx.write(sql`
        INSERT INTO outbox (id, conversation_id, task_id, is_reply, text, status)
        VALUES (${id}, ${conversationId}, ${taskId}, ${isReply}, ${json(piece)}, coalesce((SELECT delivery_status FROM tasks
          WHERE id = ${taskId} AND ${isReply} AND delivery_status IN ('failed', 'dismissed')), 'pending'))`);
      return id;
    });
  if (ids.length > 0) addJob(tx, "send", { conversationId });
  tx.publish({ topic: "changed", key: "conversations" });
  return ids;
}

/** Sends an ended task's outcome to the conversation that asked. `unsent` is what block streaming left of the result. */
export async function postOutcome(
  app: App,
  tx: Tx,
  task: TaskRow,
  conversationId: string,
  unsent: string | undefined,
): Promise<void> {
  // An error can name hosts and settings, so it stays in the ledger.
  const failure = task.status === "cancelled" ? "" : `This could not be completed (task ${task.id}: ${task.status}).`;
  const text = task.status === "succeeded" ? (unsent ?? task.result) : failure;
  if (text) await postText(app, tx, { conversationId, taskId: task.id, isReply: true }, text);
  settleDelivery(tx, task.id);
}

export function failPieces(tx: Tx, taskId: string): void {
  tx.write(sql`UPDATE outbox SET status = 'failed' WHERE task_id = ${taskId} AND is_reply AND status = 'pending'`);
}

/** A task's delivery follows from its pieces. The caller has locked the task. */
export function settleDelivery(tx: Tx, taskId: string): void {
  tx.write(sql`
    UPDATE tasks t SET delivery_error = o.error, delivery_status = CASE
      WHEN o.failed THEN 'failed' WHEN o.pending OR t.finished_at IS NULL THEN 'pending'
      WHEN o.dismissed THEN 'dismissed' WHEN o.pieces > 0 THEN 'delivered' ELSE 'not_applicable' END
    FROM (
      SELECT count(*) AS pieces, bool_or(status = 'failed') AS failed, bool_or(status = 'pending') AS pending,
        bool_or(status = 'dismissed') AS dismissed, max(error) FILTER (WHERE status IN ('pending', 'failed')) AS error
      FROM outbox WHERE task_id = ${taskId} AND is_reply
    ) o WHERE t.id = ${taskId} AND t.conversation_id IS NOT NULL AND t.delivery_status <> 'dismissed'`);
}

/** Makes a task's undelivered pieces follow an operator's decision about the task. */
export function redirectPieces(tx: Tx, taskId: string, conversationId: string, status: "pending" | "dismissed"): void {
  tx.write(sql`
    UPDATE outbox SET status = ${status}, attempts = 0, next_try_at = now(), pending_since = now()
    WHERE task_id = ${taskId} AND is_reply AND status NOT IN ('delivered', ${status})`);
  addJob(tx, "send", { conversationId });
  tx.publish({ topic: "changed", key: "conversations" });
}
