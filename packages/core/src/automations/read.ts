import type {
  Automation,
  Firing,
  ListAutomationsInput,
  ListFiringsInput,
  Page,
  PreviewScheduleInput,
} from "@muster/protocol";
import { authorizeKey, viewFor } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { toPage } from "../kernel/paging.ts";
import { anyOf, q, type RowOf, type Select, sql } from "../kernel/sql.ts";
import { taskVisibleTo } from "../tasks/read.ts";
import { LISTED_TASKS, toTask } from "../tasks/records.ts";
import { treeTotals } from "../tasks/usage.ts";
import {
  type AutomationRow,
  AUTOMATIONS,
  automationRevision,
  automationVisibleTo,
  isArmed,
  obstacleTo,
  requireAutomation,
} from "./records.ts";
import { upcomingTimes } from "./schedule.ts";

const FIRINGS = q.selectFrom("automationFirings").selectAll();

export async function getAutomation(ctx: Ctx, { id }: { id: string }): Promise<Automation> {
  authorizeKey(ctx, "read");
  const row = await requireAutomation(ctx, ctx.app.db, id);
  return viewFor(ctx, automationView(ctx, row, await lastFirings(ctx, [row])));
}

/** Newest first. */
export async function listAutomations(ctx: Ctx, input: ListAutomationsInput): Promise<Page<Automation>> {
  authorizeKey(ctx, "read");
  const { agentId, cursor, limit } = input;
  let newest = AUTOMATIONS.where(automationVisibleTo(ctx))
    .orderBy("a.position", "desc")
    .limit(limit + 1);
  if (agentId) newest = newest.where("a.agentId", "=", agentId);
  if (cursor) newest = newest.where("a.position", "<", sql<number>`${cursor}`);
  const rows = await ctx.app.db.query(newest);
  const firings = await lastFirings(ctx, rows);
  const page = toPage(
    rows,
    limit,
    (row) => automationView(ctx, row, firings),
    (row) => row.position,
  );
  return { ...page, items: await viewFor(ctx, page.items) };
}

/** Those that should fire and cannot. One that is paused is left out, so pausing is how to leave it for later. */
export async function listStoppedAutomations(
  ctx: Ctx,
): Promise<{ items: Pick<Automation, "id" | "name" | "stoppedReason">[] }> {
  authorizeKey(ctx, "read");
  const expected = AUTOMATIONS.where(automationVisibleTo(ctx))
    .where("a.paused", "=", false)
    .where((row) =>
      row("a.nextAt", "is not", null).or("a.stoppedReason", "is not", null).or("a.secret", "is not", null),
    );
  const items = (await ctx.app.db.query(expected.orderBy("a.position", "desc")))
    .map((row) => automationView(ctx, row))
    .flatMap(({ id, name, state, stoppedReason }) => (state === "stopped" ? { id, name, stoppedReason } : []));
  return viewFor(ctx, { items });
}

/** Newest first. */
export async function listFirings(ctx: Ctx, input: ListFiringsInput): Promise<Page<Firing>> {
  authorizeKey(ctx, "read");
  await requireAutomation(ctx, ctx.app.db, input.id);
  return readFirings(ctx, input);
}

/** For an automation that the caller has been found to see. */
export async function readFirings(ctx: Ctx, { id, cursor, limit }: ListFiringsInput): Promise<Page<Firing>> {
  const newest = FIRINGS.where("automationId", "=", id)
    .orderBy("id", "desc")
    .limit(limit + 1);
  const firings = await selectFirings(ctx, cursor ? newest.where("id", "<", sql<number>`${cursor}`) : newest);
  const page = toPage(
    firings,
    limit,
    (firing) => firing,
    (firing) => firing.id,
  );
  return { ...page, items: await viewFor(ctx, page.items) };
}

/** The times at which a schedule would fire if it were saved now. */
export function previewSchedule(ctx: Ctx, { schedule, count }: PreviewScheduleInput): { times: string[] } {
  authorizeKey(ctx, "read");
  return { times: upcomingTimes(schedule, Date.now(), count).map((time) => new Date(time).toISOString()) };
}

async function lastFirings(ctx: Ctx, rows: AutomationRow[]): Promise<Map<string, Firing>> {
  const latestIds = q
    .selectFrom("automations as a")
    .select((eb) =>
      eb
        .selectFrom("automationFirings as f")
        .select((f) => f.fn.max("f.id").as("id"))
        .whereRef("f.automationId", "=", "a.id")
        .as("id"),
    )
    .where("a.id", "=", anyOf(rows.map((row) => row.id)));
  const firings = await selectFirings(ctx, FIRINGS.where("id", "in", latestIds));
  return new Map(firings.map((firing) => [firing.automationId, firing]));
}

/** Each comes with its task, if the caller may see that. */
async function selectFirings(ctx: Ctx, query: Select<RowOf<"automationFirings">>): Promise<Firing[]> {
  const { db } = ctx.app;
  const rows = await db.query(query);
  const taskIds = rows.flatMap((row) => row.taskId ?? []);
  const tasks = await db.query(LISTED_TASKS.where("t.id", "=", anyOf(taskIds)).where(taskVisibleTo(ctx)));
  const byId = new Map<string | null, Firing["task"]>(tasks.map((task) => [task.id, toTask(task)]));
  const trees = await treeTotals(
    ctx,
    tasks.map((task) => task.id),
  );
  return rows.map(({ taskId, deliveryId: _deliveryId, ...row }) => ({
    ...row,
    id: String(row.id),
    task: byId.get(taskId) ?? null,
    tree: trees.get(taskId ?? "") ?? null,
  }));
}

/** An obstacle shows as soon as it arises, before a firing runs into it. */
export function automationView(ctx: Ctx, row: AutomationRow, firings = new Map<string, Firing>()): Automation {
  const {
    position: _position,
    keyLapse: _keyLapse,
    rights: _rights,
    lastTaskId: _lastTaskId,
    peer: _peer,
    secret,
    isolated,
    task,
    paused,
    ...shown
  } = row;
  const isOver = !paused && !isArmed(row) && !row.stoppedReason;
  const stoppedReason = isOver ? null : (obstacleTo(ctx.app, row) ?? row.stoppedReason);
  return {
    ...shown,
    sessionKey: isolated ? null : row.sessionKey,
    task: task?.settings ?? null,
    hookPath: secret && `/hooks/automations/${row.id}`,
    revision: automationRevision(row),
    state: isOver ? "finished" : stoppedReason ? "stopped" : paused ? "paused" : "active",
    stoppedReason,
    nextAt: stoppedReason ? null : row.nextAt,
    lastFiring: firings.get(row.id) ?? null,
  };
}
