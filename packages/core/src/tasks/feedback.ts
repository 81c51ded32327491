import {
  type Feedback,
  type GiveFeedbackInput,
  type ListFeedbackInput,
  MusterError,
  type Page,
} from "@muster/protocol";
import { authorize, authorizeKey, viewFor } from "../access/authorize.ts";
import { principalName } from "../access/names.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { queryPage, toRecordPage } from "../kernel/record-pages.ts";
import { aliased, json, now, q, sql } from "../kernel/sql.ts";
import { lockSession } from "../sessions/journal.ts";
import { requireTask, taskVisibleTo } from "./read.ts";
import { lockTask } from "./records.ts";

const LISTED = 1000;

/** Each asker has one verdict on a task's reply. A later one replaces it, and null takes it back. */
export async function giveFeedback(
  ctx: Ctx,
  { taskId, rating, note }: GiveFeedbackInput,
): Promise<{ items: Feedback[] }> {
  authorizeKey(ctx, "start");
  const { sessionKey, kind, agentId } = await requireTask(ctx, taskId, "start");
  authorize(ctx, "start", agentId);
  if (kind === "tool") throw new MusterError("invalid_request", "A direct call has no reply to give feedback on.");
  const giver = ctx.actor.principal.id;
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    const [session] = await Promise.all([lockSession(tx, sessionKey), lockTask(tx, taskId)]);
    if (session.incognito && note)
      throw new MusterError("invalid_request", "note: the ledger keeps no words about an incognito task.");
    if (rating) {
      const verdict = { rating, note: json(note || null), at: now };
      const insert = q.insertInto("feedback").values({ taskId, giver, ...verdict });
      tx.write(insert.onConflict((row) => row.columns(["taskId", "giver"]).doUpdateSet(verdict)));
    } else tx.write(q.deleteFrom("feedback").where((row) => row.and({ taskId, giver })));
    writeAudit(ctx, tx, { action: "task.feedback", target: taskId, taskId, session, arguments: { rating } });
    tx.publish({ topic: "changed", key: "tasks", sessionKey });
  });
  return listFeedback(ctx, { taskId });
}

/** Newest first. It is seen by those who see its task. */
export async function listFeedback(
  ctx: Ctx,
  { taskId, sessionKey, limit = LISTED, cursor }: ListFeedbackInput,
): Promise<Page<Feedback>> {
  authorizeKey(ctx, "follow");
  const f = aliased<"feedback", "f">();
  // Not the giver's id itself, which a cursor would give away.
  const place = sql<string>`${f.ref("f.taskId")} || md5(${f.ref("f.giver")})`;
  const visible = q
    .selectFrom("feedback as f")
    .innerJoin("tasks as t", "t.id", "f.taskId")
    .select((row) => [
      "f.taskId",
      "f.rating",
      "f.note",
      "f.at",
      row.fn.coalesce(principalName(row.ref("f.giver")), "f.giver").as("by"),
      sql<boolean>`${row("f.giver", "=", ctx.actor.principal.id)}`.as("own"),
      place.as("place"),
    ])
    .where((row) => row.and({ "t.id": taskId, "t.sessionKey": sessionKey }))
    .where(taskVisibleTo(ctx));
  const rows = await ctx.app.db.list(queryPage({ limit, cursor }, visible, [f.ref("f.at"), place], "desc"));
  const page = toRecordPage(
    rows,
    { limit },
    ({ place: _place, ...item }) => item,
    (row) => [row.at, row.place],
  );
  return { ...page, items: await viewFor(ctx, page.items) };
}
