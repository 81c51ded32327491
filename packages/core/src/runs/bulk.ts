import { type AuditAction, type BulkInput, type BulkResult, MusterError } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { recordAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { toPage } from "../kernel/paging.ts";
import { aliased, allOf, type Condition, sql } from "../kernel/sql.ts";
import { newestTasks } from "../tasks/read.ts";
import { cancelTask } from "./cancel.ts";
import { retryTask } from "./review.ts";

const t = aliased<"tasks", "t">();
const UNFINISHED = (["queued", "running"] as const).map((status) => sql.lit(status));
const UNSUCCESSFUL = (["failed", "timed_out", "lost", "cancelled"] as const).map((status) => sql.lit(status));
const unsuccessfulAbove = t
  .selectFrom("tasks as above")
  .select("above.id")
  .where("above.id", "in", [t.ref("t.parentTaskId"), t.ref("t.rootTaskId")])
  .where("above.status", "in", UNSUCCESSFUL);

interface Action {
  name: AuditAction;
  appliesTo: Condition;
  oldestFirst: boolean;
  act(id: string): Promise<unknown>;
}

/** Newest first, so that ending a run does not start the next one in its queue. */
export function cancelTasks(ctx: Ctx, input: BulkInput): Promise<BulkResult> {
  return applyToAll(ctx, input, {
    name: "task.bulk_cancel",
    appliesTo: t("t.status", "in", UNFINISHED),
    oldestFirst: false,
    act: (id) => cancelTask(ctx, { id }),
  });
}

/**
 * Oldest first, so that a session's messages keep their order. A task is retried once, however often this is called.
 * Work beneath a task that did not succeed either is left to that task's retry, which would start it a second time.
 */
export function retryTasks(ctx: Ctx, input: BulkInput): Promise<BulkResult> {
  return applyToAll(ctx, input, {
    name: "task.bulk_retry",
    appliesTo: allOf(
      t("t.status", "in", UNSUCCESSFUL),
      t("t.retriedAs", "is", null),
      t("t.input", "is not", null),
      t.not(t.exists(unsuccessfulAbove)),
    ),
    oldestFirst: true,
    act: (id) => retryTask(ctx, { id }, { once: true }),
  });
}

/** Each task changes in a transaction of its own, with its own audit entry, so one refusal does not stop the rest. */
async function applyToAll(ctx: Ctx, input: BulkInput, action: Action): Promise<BulkResult> {
  authorizeKey(ctx, "operate");
  const { filter, limit, cursor, dryRun } = input;
  const newest = await newestTasks(ctx, { ...filter, limit, cursor }, action.appliesTo);
  const rows = await ctx.app.db.query(newest.select(["t.id", "t.position"]));
  const { items: ids, nextCursor } = toPage(
    rows,
    limit,
    (row) => row.id,
    (row) => row.position,
  );
  const result: BulkResult = {
    matched: ids.length,
    done: 0,
    refused: [],
    cursor: rows[0] ? String(rows[0].position + 1) : null,
    nextCursor,
  };
  if (dryRun) return result;
  await recordAudit(ctx, { action: action.name, target: "tasks", arguments: { filter, matched: ids.length } });
  for (const id of action.oldestFirst ? ids.toReversed() : ids) {
    try {
      await action.act(id);
      result.done++;
    } catch (error) {
      if (!(error instanceof MusterError)) throw error;
      result.refused.push({ id, reason: error.message });
    }
  }
  return result;
}
