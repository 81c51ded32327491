import { type AuditAction, type BulkInput, type BulkResult, MusterError } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { recordAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { toPage } from "../kernel/paging.ts";
import { aliased, allOf, anyOf, type Condition, now, q, sql } from "../kernel/sql.ts";
import { HAS_FAILED } from "../tasks/filter.ts";
import { pageOfTasks } from "../tasks/read.ts";
import { cancelTask } from "./cancel.ts";
import { dismissFailure, retryTask } from "./review.ts";

const t = aliased<"tasks", "t">();
const UNFINISHED = (["queued", "running"] as const).map((status) => sql.lit(status));
const UNSUCCESSFUL = (["failed", "timed_out", "lost", "cancelled"] as const).map((status) => sql.lit(status));
const unsuccessfulAbove = t
  .selectFrom("tasks as above")
  .select("above.id")
  .where("above.id", "in", [t.ref("t.parentTaskId"), t.ref("t.rootTaskId")])
  .where("above.status", "in", UNSUCCESSFUL);

const CHANGED = "It has changed since it was chosen, or is not there.";

interface Action {
  name: AuditAction;
  appliesTo: Condition;
  order: "asc" | "desc";
  act(id: string): Promise<unknown>;
}

/** Newest first, so that ending a run does not start the next one in its queue. */
export function cancelTasks(ctx: Ctx, input: BulkInput): Promise<BulkResult> {
  return applyToAll(ctx, input, {
    name: "task.bulk_cancel",
    appliesTo: t("t.status", "in", UNFINISHED),
    order: "desc",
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
    order: "asc",
    act: (id) => retryTask(ctx, { id }),
  });
}

export function dismissFailures(ctx: Ctx, input: BulkInput): Promise<BulkResult> {
  return applyToAll(ctx, input, {
    name: "task.bulk_dismiss",
    appliesTo: allOf(HAS_FAILED, t("t.retriedAs", "is", null), t("t.failureDismissedBy", "is", null)),
    order: "desc",
    act: (id) => dismissFailure(ctx, { id }),
  });
}

/** The part of the ledger that a series of calls works through: what had been accepted, and had ended, at its start. */
type Window = [above: number, below: number, endedByMs: number];

async function windowOf({ app }: Ctx, cursor: BulkInput["cursor"]): Promise<Window> {
  if (cursor) return cursor.split("-").map(Number) as Window;
  const [start] = await app.db.query(
    q
      .selectFrom("tasks")
      .select(({ fn }) => [fn.max("position").as("last"), sql<string>`${now}::timestamptz(3)`.as("at")]),
  );
  return [0, (start?.last ?? 0) + 1, Date.parse(start?.at ?? "")];
}

/** Each task changes in a transaction of its own, with its own audit entry, so one refusal does not stop the rest. */
async function applyToAll(ctx: Ctx, input: BulkInput, action: Action): Promise<BulkResult> {
  authorizeKey(ctx, "operate");
  const { filter, limit, dryRun } = input;
  const window = await windowOf(ctx, input.cursor);
  const [above, below, endedByMs] = window;
  const chosen = allOf(
    action.appliesTo,
    input.ids && t("t.id", "=", anyOf(input.ids)),
    t("t.position", ">", above),
    t("t.position", "<", below),
    t("t.finishedAt", "is", null).or("t.finishedAt", "<=", new Date(endedByMs).toISOString()),
  );
  const page = await pageOfTasks(ctx, { ...filter, limit }, chosen, action.order);
  const rows = await ctx.app.db.list(page.select(["t.id", "t.position"]));
  const { items: ids, nextCursor } = toPage(
    rows,
    limit,
    (row) => row.id,
    (row) => window.with(action.order === "asc" ? 0 : 1, row.position).join("-"),
  );
  const refused = [...new Set(input.ids).difference(new Set(ids))].map((id) => ({ id, reason: CHANGED }));
  const result: BulkResult = { matched: ids.length, ids, done: 0, refused, cursor: window.join("-"), nextCursor };
  if (dryRun) return result;
  await recordAudit(ctx, { action: action.name, target: "tasks", arguments: { filter, matched: ids.length } });
  for (const [index, id] of ids.entries()) {
    try {
      await action.act(id);
      result.done++;
    } catch (error) {
      if (!(error instanceof MusterError)) throw error;
      // A full queue empties as it goes, and a later task would then get in ahead of this one.
      const halts = error.type === "rate_limited";
      for (const each of halts ? ids.slice(index) : [id]) refused.push({ id: each, reason: error.message });
      if (halts) return { ...result, halted: true, nextCursor: null };
    }
  }
  return result;
}
