import { type ListOutboxInput, MusterError, type OutboxMessage, type Page } from "@muster/protocol";
import { authorizeKey, viewFor } from "../access/authorize.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { addJob } from "../kernel/jobs.ts";
import { toPage, withinPageBytes } from "../kernel/paging.ts";
import { allOf, equals, raw, sql, type Sql } from "../kernel/sql.ts";
import { dismissDelivery, redeliverTask } from "../runs/review.ts";
import { reachableBy } from "./records.ts";

type Row = OutboxMessage & { position: number; isReply: boolean };

const COLUMNS = raw(`o.id, o.position, o.is_reply AS "isReply", o.conversation_id AS "conversationRef",
  o.task_id AS "taskId", o.text, o.status, o.attempts, o.error, o.created_at AS "createdAt", o.delivered_at AS "deliveredAt",
  CASE WHEN o.status = 'pending' AND o.sender_gateway_id IS NULL THEN o.next_try_at END AS "nextTryAt"`);

function select(ctx: Ctx, filter: Sql, limit: number): Promise<Row[]> {
  const newest = sql`
    SELECT ${COLUMNS} FROM outbox o JOIN conversations c ON c.id = o.conversation_id
    WHERE ${reachableBy(ctx)} AND ${filter} ORDER BY o.position DESC LIMIT ${limit}`;
  return ctx.app.db.list<Row>(withinPageBytes(newest, "text"));
}

function toMessage({ position: _position, isReply: _isReply, ...message }: Row): OutboxMessage {
  return message;
}

/** Newest first. */
export async function listOutbox(ctx: Ctx, input: ListOutboxInput): Promise<Page<OutboxMessage>> {
  authorizeKey(ctx, "read");
  const filter = allOf(
    equals("o.conversation_id", input.conversationRef),
    equals("o.task_id", input.taskId),
    equals("o.status", input.status),
    input.cursor && sql`o.position < ${input.cursor}`,
  );
  const rows = await select(ctx, filter, input.limit + 1);
  const page = toPage(rows, input.limit, toMessage, (row) => row.position);
  return { ...page, items: await viewFor(ctx, page.items) };
}

export function redeliverMessage(ctx: Ctx, { id }: { id: string }): Promise<OutboxMessage> {
  return redirect(ctx, id, "pending");
}

export function dismissMessage(ctx: Ctx, { id }: { id: string }): Promise<OutboxMessage> {
  return redirect(ctx, id, "dismissed");
}

/** A piece of a task's reply goes with the rest of that reply. */
async function redirect(ctx: Ctx, id: string, status: "pending" | "dismissed"): Promise<OutboxMessage> {
  authorizeKey(ctx, "operate");
  const read = async (): Promise<Row> => {
    const [row] = await select(ctx, sql`o.id = ${id}`, 1);
    if (!row) throw new MusterError("not_found", `There is no message "${id}".`);
    return row;
  };
  const { isReply, taskId, conversationRef, status: was } = await read();
  if (was === "delivered" || was === status) throw new MusterError("conflict", `The message is already ${was}.`);
  if (isReply) await (status === "pending" ? redeliverTask : dismissDelivery)(ctx, { id: taskId });
  else {
    await ctx.app.db.transaction(ctx.actor, async (tx) => {
      tx.write(sql`
        UPDATE outbox SET status = ${status}, attempts = 0, next_try_at = now(), pending_since = now()
        WHERE id = ${id} AND status = ${was}`);
      addJob(tx, "send", { conversationId: conversationRef });
      writeAudit(ctx, tx, { action: status === "pending" ? "task.redeliver" : "task.dismiss", target: id, taskId });
      tx.publish({ topic: "changed", key: "conversations" });
    });
  }
  return viewFor(ctx, toMessage(await read()));
}
