import { type ListOutboxInput, MusterError, type OutboxMessage, type OutboxProblem, type Page } from "@muster/protocol";
import { authorizeKey, viewFor } from "../access/authorize.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { addJob } from "../kernel/jobs.ts";
import { toPage, withinPageBytes } from "../kernel/paging.ts";
import { aliased, allOf, type Condition, now, q, type RowOf, secondsFromNow, sql } from "../kernel/sql.ts";
import { dismissDelivery, redeliverTask } from "../runs/review.ts";
import { reachableBy } from "./records.ts";

type Row = OutboxMessage & Pick<RowOf<"outbox">, "position" | "isReply">;

const o = aliased<"outbox", "o">();
const STUCK_SECONDS = 60;

function select(ctx: Ctx, filter: Condition, limit: number): Promise<Row[]> {
  const newest = q
    .selectFrom("outbox as o")
    .innerJoin("conversations as c", "c.id", "o.conversationId")
    .select((eb) => [
      "o.id",
      "o.position",
      "o.isReply",
      "o.conversationId as conversationRef",
      "o.taskId",
      "o.text",
      "o.status",
      "o.attempts",
      "o.error",
      "o.createdAt",
      "o.deliveredAt",
      eb
        .case()
        .when(eb.and([eb("o.status", "=", "pending"), eb("o.senderGatewayId", "is", null)]))
        .then(eb.ref("o.nextTryAt"))
        .end()
        .as("nextTryAt"),
    ])
    .where(reachableBy(ctx))
    .where(filter)
    .orderBy("o.position", "desc")
    .limit(limit);
  return ctx.app.db.list(withinPageBytes(newest, "text"));
}

function toMessage({ position: _position, isReply: _isReply, ...message }: Row): OutboxMessage {
  return message;
}

/** Newest first. */
export async function listOutbox(ctx: Ctx, input: ListOutboxInput): Promise<Page<OutboxMessage>> {
  authorizeKey(ctx, "read");
  const filter = allOf(
    input.conversationRef && o("o.conversationId", "=", input.conversationRef),
    input.taskId && o("o.taskId", "=", input.taskId),
    input.status && o("o.status", "=", input.status),
    input.cursor && o("o.position", "<", Number(input.cursor)),
  );
  const rows = await select(ctx, filter, input.limit + 1);
  const page = toPage(rows, input.limit, toMessage, (row) => row.position);
  return { ...page, items: await viewFor(ctx, page.items) };
}

export async function listOutboxProblems(ctx: Ctx): Promise<{ items: OutboxProblem[] }> {
  authorizeKey(ctx, "read");
  const errors = o.fn
    .agg("array_agg", ["o.error"])
    .orderBy("o.position", "desc")
    .filterWhere("o.error", "is not", null);
  const items = await ctx.app.db.list(
    q
      .selectFrom("outbox as o")
      .innerJoin("conversations as c", "c.id", "o.conversationId")
      .select([
        "o.status",
        o.fn.countAll<number>().as("messages"),
        o.fn.min("o.pendingSince").as("since"),
        sql<string | null>`(${errors})[1]`.as("error"),
      ])
      .where(reachableBy(ctx))
      .where("o.status", "in", ["failed", "pending"])
      .where(
        o.or([
          o("o.status", "=", "failed"),
          o("o.error", "is not", null),
          o("o.pendingSince", "<", secondsFromNow(-STUCK_SECONDS)),
        ]),
      )
      .$narrowType<{ status: OutboxProblem["status"] }>()
      .groupBy("o.status")
      .orderBy("o.status"),
  );
  return viewFor(ctx, { items });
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
    const [row] = await select(ctx, allOf(o("o.id", "=", id), reachableBy(ctx, "operate")), 1);
    if (!row) throw new MusterError("not_found", `There is no message "${id}".`);
    return row;
  };
  const { isReply, taskId, conversationRef, status: was } = await read();
  if (was === "delivered" || was === status) throw new MusterError("conflict", `The message is already ${was}.`);
  if (isReply && taskId) await (status === "pending" ? redeliverTask : dismissDelivery)(ctx, { id: taskId });
  else {
    await ctx.app.db.transaction(ctx.actor, async (tx) => {
      tx.write(
        q
          .updateTable("outbox")
          .set({ status, attempts: 0, nextTryAt: now, pendingSince: now })
          .where("id", "=", id)
          .where("status", "=", was),
      );
      addJob(tx, "send", { conversationId: conversationRef });
      writeAudit(ctx, tx, {
        action: status === "pending" ? "task.redeliver" : "task.dismiss",
        target: id,
        ...(taskId && { taskId }),
      });
      tx.publish({ topic: "changed", key: "conversations" });
    });
  }
  return viewFor(ctx, toMessage(await read()));
}
