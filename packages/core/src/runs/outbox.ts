// Writes to the outbox, in the transaction of whatever produced the text. conversations/send.ts empties it.
import type { ChatButton, ChatFile, DeliveryStatus } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import type { Address } from "../channels/adapter.ts";
import { findAccount } from "../channels/registry.ts";
import { useFiles } from "../files/store.ts";
import type { ChannelAccount } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import { addJob } from "../kernel/jobs.ts";
import { aliased, type Condition, json, now, q, sql } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import { setFiles, setNotices, writeDelivery } from "../tasks/ledger.ts";
import type { TaskRow } from "../tasks/records.ts";
import { noteInChat } from "./chat-notes.ts";
import { splitText } from "./split-text.ts";

const MAX_NOTICES = 20;
const ALL_CLEAR_CHARS = 300;

export interface Post {
  conversationId: string;
  /** Null for a notification. */
  taskId: string | null;
  isReply: boolean;
  /** Names the approval or question that it puts to the chat. This and the buttons go with its last piece. */
  about?: string | undefined;
  buttons?: ChatButton[] | undefined;
  notificationId?: string;
  /** Goes in place of the text. */
  file?: ChatFile;
}

export interface Place {
  account: ChannelAccount;
  address: Address;
}

/** Undefined if the account has left the config. Its messages then fail, and can be redelivered once it is back. */
export async function placeOf(app: App, reader: Reader, conversationId: string): Promise<Place | undefined> {
  const [row] = await reader.query(
    q
      .selectFrom("conversations")
      .select(["channel", "account", "kind", "peerId", "threadId"])
      .where("id", "=", conversationId),
  );
  const account = row && findAccount(app.config.current.channels, row);
  return account && { account, address: { kind: row.kind, peerId: row.peerId, threadId: row.threadId || null } };
}

/** Returns the ids of its pieces. */
export async function postText(app: App, tx: Tx, post: Post, text: string): Promise<string[]> {
  const limit = (await placeOf(app, tx, post.conversationId))?.account.textLimit ?? Infinity;
  return postPieces(tx, post, splitText(app.secrets.text(text), limit));
}

/** The rest of a reply that has failed or was dismissed is stored as such, so that redelivery sends it whole. */
export function postPieces(tx: Tx, { about, buttons, file, ...post }: Post, pieces: string[]): string[] {
  const { conversationId, taskId, isReply } = post;
  // The lock keeps two writers' pieces apart, and commits them in the order of their positions.
  tx.write(q.selectFrom("conversations").select("id").where("id", "=", conversationId).forNoKeyUpdate());
  const halted = q
    .selectFrom("tasks")
    .select("deliveryStatus")
    .where("id", "=", taskId)
    .where("deliveryStatus", "in", ["failed", "dismissed"]);
  const status = isReply ? sql<"failed" | "dismissed" | "pending">`coalesce(${halted}, 'pending')` : "pending";
  const ids = pieces
    .filter((piece) => piece.trim())
    .map((piece, at, all) => {
      const ending = at === all.length - 1 && { about: about ?? null, buttons: json(buttons), file: json(file) };
      const id = uuid();
      tx.write(q.insertInto("outbox").values({ ...post, id, text: json(piece), status, ...ending }));
      return id;
    });
  if (ids.length > 0) addJob(tx, "send", { conversationId });
  tx.publish({ topic: "changed", key: "conversations" });
  return ids;
}

/** Lists files among a task's own, which keeps them and lets its asker download them. The caller has locked it. */
export function keepSentFiles(tx: Tx, task: TaskRow, files: ChatFile[]): TaskRow {
  if (files.length === 0) return task;
  const kept = files.map(({ name, ...stored }) => ({ path: name, ...stored }));
  useFiles(
    tx,
    task.id,
    kept.map(({ fileId }) => fileId),
    true,
  );
  return setFiles(tx, task, [...(task.files ?? []), ...kept]);
}

export function postFiles(tx: Tx, post: Post, files: ChatFile[]): void {
  for (const file of files) postPieces(tx, { ...post, file }, [file.name]);
}

/** What was written before a question could be read is no answer to it. */
export async function wasShown(reader: Reader, taskId: string, about: string): Promise<boolean> {
  const sent = await reader.query(
    q
      .selectFrom("outbox")
      .select("id")
      .where((eb) => eb.and({ taskId, about }))
      .where((eb) => eb("status", "=", "delivered").or("senderGatewayId", "is not", null)),
  );
  return sent.length > 0;
}

/** OpenClaw's older word for a quiet heartbeat, which many HEARTBEAT.md files ask for. A remark may go with it. */
function isAllClear(result: string | null): boolean {
  const rest = result?.trim().replace(/^[*`]*HEARTBEAT_OK\b|\bHEARTBEAT_OK[*`.]{0,4}$/, "");
  return rest !== result?.trim() && (rest?.length ?? 0) <= ALL_CLEAR_CHARS;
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
  const said = task.status === "succeeded" && !(task.rights.firedBy && isAllClear(task.result)) && task.result;
  const text = task.status === "succeeded" ? said && (unsent ?? said) : failure;
  if (said && task.kind !== "chat") await noteInChat(app, tx, task, conversationId, said);
  if (text) await postText(app, tx, { conversationId, taskId: task.id, isReply: true }, text);
  settleDelivery(tx, task.id);
}

/**
 * Tells the asker of something that the run left out or did otherwise than asked, once for each task. A chat sender
 * reads it too, so it names no host and no setting's value.
 */
export async function addNotice(app: App, tx: Tx, task: TaskRow, text: string): Promise<TaskRow> {
  const notices = task.notices ?? [];
  if (notices.includes(text) || notices.length >= MAX_NOTICES) return task;
  const { conversationId, id: taskId } = task;
  if (conversationId) await postText(app, tx, { conversationId, taskId, isReply: false }, text);
  return setNotices(tx, task, [...notices, text]);
}

export function failPieces(tx: Tx, taskId: string): void {
  tx.write(q.updateTable("outbox").set({ status: "failed" }).where(replyOf(taskId)).where("status", "=", "pending"));
}

/** A task's delivery follows from its pieces. The caller has locked the task. */
export function settleDelivery(tx: Tx, taskId: string): void {
  const pieces = q
    .selectFrom("outbox")
    .select((piece) => [
      piece.fn.agg<string[] | null>("array_agg", ["status"]).distinct().as("statuses"),
      piece.fn.max("error").filterWhere("status", "in", ["pending", "failed"]).as("error"),
    ])
    .where(replyOf(taskId));
  const delivery = q
    .selectFrom(["tasks as t", pieces.as("pieces")])
    .select((row) => [
      sql<DeliveryStatus>`CASE
        WHEN 'failed' = ANY(${row.ref("pieces.statuses")}) THEN 'failed'
        WHEN 'pending' = ANY(${row.ref("pieces.statuses")}) OR ${row.ref("t.finishedAt")} IS NULL THEN 'pending'
        WHEN 'dismissed' = ANY(${row.ref("pieces.statuses")}) THEN 'dismissed'
        WHEN ${row.ref("pieces.statuses")} IS NOT NULL THEN 'delivered' ELSE 'not_applicable' END`.as("status"),
      "pieces.error",
    ])
    .where("t.id", "=", taskId)
    .where("t.conversationId", "is not", null)
    .where("t.deliveryStatus", "<>", "dismissed");
  writeDelivery(tx, taskId, delivery);
}

/** Makes a task's undelivered pieces follow an operator's decision about the task. */
export function redirectPieces(tx: Tx, taskId: string, conversationId: string, status: "pending" | "dismissed"): void {
  tx.write(
    q
      .updateTable("outbox")
      .set({ status, attempts: 0, nextTryAt: now, pendingSince: now })
      .where(replyOf(taskId))
      .where("status", "not in", ["delivered", status]),
  );
  addJob(tx, "send", { conversationId });
  tx.publish({ topic: "changed", key: "conversations" });
}

function replyOf(taskId: string): Condition {
  const piece = aliased<"outbox", "outbox">();
  return piece("outbox.taskId", "=", taskId).and(piece.ref("outbox.isReply"));
}
