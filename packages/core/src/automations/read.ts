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
import { allOf, equals, sql } from "../kernel/sql.ts";
import { selectFirings } from "./history.ts";
import {
  type AutomationRow,
  automationVisibleTo,
  obstacleTo,
  requireAutomation,
  selectAutomations,
} from "./records.ts";
import { upcomingTimes } from "./schedule.ts";

export async function getAutomation(ctx: Ctx, { id }: { id: string }): Promise<Automation> {
  authorizeKey(ctx, "read");
  const row = await requireAutomation(ctx, ctx.app.db, id);
  return viewFor(ctx, automationView(ctx, row, await lastFirings(ctx, [row])));
}

/** Newest first. */
export async function listAutomations(ctx: Ctx, input: ListAutomationsInput): Promise<Page<Automation>> {
  authorizeKey(ctx, "read");
  const { agentId, cursor, limit } = input;
  const filter = allOf(automationVisibleTo(ctx), equals("a.agent_id", agentId), cursor && sql`a.position < ${cursor}`);
  const rows = await selectAutomations(ctx.app.db, sql`${filter} ORDER BY a.position DESC LIMIT ${limit + 1}`);
  const firings = await lastFirings(ctx, rows);
  const page = toPage(
    rows,
    limit,
    (row) => automationView(ctx, row, firings),
    (row) => row.position,
  );
  return { ...page, items: await viewFor(ctx, page.items) };
}

/** Newest first. */
export async function listFirings(ctx: Ctx, { id, cursor, limit }: ListFiringsInput): Promise<Page<Firing>> {
  authorizeKey(ctx, "read");
  await requireAutomation(ctx, ctx.app.db, id);
  const filter = allOf(equals("f.automation_id", id), cursor && sql`f.id < ${cursor}`);
  const firings = await selectFirings(ctx, sql`${filter} ORDER BY f.id DESC LIMIT ${limit + 1}`);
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
  const firings = await selectFirings(
    ctx,
    sql`f.id IN (SELECT (SELECT max(id) FROM automation_firings WHERE automation_id = wanted)
      FROM unnest(${rows.map((row) => row.id)}::text[]) wanted)`,
  );
  return new Map(firings.map((firing) => [firing.automationId, firing]));
}

/** An obstacle shows as soon as it arises, before a firing runs into it. */
function automationView(ctx: Ctx, row: AutomationRow, firings: Map<string, Firing>): Automation {
  const { position: _position, keyLapse: _keyLapse, rights: _rights, lastTaskId: _lastTaskId, paused, ...shown } = row;
  const isOver = !paused && !row.nextAt && !row.stoppedReason;
  const stoppedReason = isOver ? null : (obstacleTo(ctx.app, row) ?? row.stoppedReason);
  return {
    ...shown,
    state: isOver ? "finished" : stoppedReason ? "stopped" : paused ? "paused" : "active",
    stoppedReason,
    nextAt: stoppedReason ? null : row.nextAt,
    lastFiring: firings.get(row.id) ?? null,
  };
}
