import { type Fleet, type FleetGateway, MusterError } from "@muster/protocol";
import { agentLimit, authorizeKey, viewFor } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { anyOf, q, secondsFromNow, sql } from "../kernel/sql.ts";
import { inState } from "../sessions/run-states.ts";
import { taskVisibleTo } from "../tasks/read.ts";
import { LISTED_TASKS, toTask } from "../tasks/records.ts";

/** A gateway whose last heartbeat is older than this is silent. */
export const SILENT_SECONDS = 3;
const DEAD_SHOWN = 20;
const TASKS_SHOWN = 20;
const IDLE = { running: 0, parked: 0, awaitingSlot: 0, queued: 0 };

/** The living gateways and their load, and then the dead. It counts every agent's work, so it is not for a key that is limited to some. */
export async function getFleet(ctx: Ctx): Promise<Fleet> {
  authorizeKey(ctx, "oversee");
  if (agentLimit(ctx.actor)) {
    throw new MusterError("forbidden", "The fleet's load needs a key for all agents.", { rule: "key.agents" });
  }
  const { db, config, gatewayId } = ctx.app;
  const [gateways, loads] = await Promise.all([
    db.query(
      q
        .selectFrom("gateways as g")
        .leftJoin("tasks as t", "t.gatewayId", "g.id")
        .select(["g.id", "g.host", "g.version", "g.startedAt", "g.slots", "g.heartbeatAt", "g.draining"])
        .select((each) => [
          each("g.heartbeatAt", "<", secondsFromNow(-SILENT_SECONDS)).as("isSilent"),
          each.fn.countAll<number>().filterWhere("t.kind", "<>", "tool").as("runs"),
          each.fn.countAll<number>().filterWhere("t.kind", "=", "tool").as("directCalls"),
        ])
        .groupBy("g.id")
        .orderBy("g.startedAt")
        .orderBy("g.id"),
    ),
    db.query(
      q
        .selectFrom("tasks as t")
        .select(({ fn }) => [
          "t.agentId",
          fn.countAll<number>().filterWhere(inState("t", "executing")).as("running"),
          fn.countAll<number>().filterWhere(inState("t", "parked")).as("parked"),
          fn.countAll<number>().filterWhere(inState("t", "awaitingSlot")).as("awaitingSlot"),
          fn
            .countAll<number>()
            .filterWhere(inState("t", "behind", "ready"))
            .as("queued"),
        ])
        .where("t.status", "in", [sql.lit("queued" as const), sql.lit("running" as const)])
        .where("t.kind", "<>", "tool")
        .groupBy("t.agentId"),
    ),
  ]);
  // After the living, so that one which dies between the two reads is in both, and never in neither.
  const dead = new Map((await deadGateways(ctx)).map((gateway) => [gateway.id, gateway]));
  const { agents } = config.current;
  const byAgent = new Map(loads.map((load) => [load.agentId, load]));
  return {
    gateways: [
      ...gateways.map(({ isSilent, draining, ...gateway }): FleetGateway => ({
        ...gateway,
        isSelf: gateway.id === gatewayId,
        state: isSilent ? "silent" : draining ? "draining" : "ready",
        takeover: dead.get(gateway.id)?.takeover ?? null,
      })),
      ...dead.values().filter(({ id }) => !gateways.some((living) => living.id === id)),
    ],
    agents: Array.from(new Set([...agents.keys(), ...byAgent.keys()]), (agentId) => ({
      agentId,
      maxConcurrent: agents.get(agentId)?.maxConcurrent ?? null,
      ...IDLE,
      ...byAgent.get(agentId),
    })),
  };
}

/** The latest first. */
async function deadGateways(ctx: Ctx): Promise<FleetGateway[]> {
  const { db } = ctx.app;
  const rows = await db.query(q.selectFrom("deadGateways").selectAll().orderBy("foundAt", "desc").limit(DEAD_SHOWN));
  const dead: FleetGateway[] = [];
  for (const { foundAt: at, runIds, directCallIds, ...gateway } of rows) {
    const ids = [...runIds, ...directCallIds];
    const held = LISTED_TASKS.where("t.id", "=", anyOf(ids)).where(taskVisibleTo(ctx)).orderBy("t.position");
    const tasks = ids.length > 0 ? await viewFor(ctx, (await db.query(held.limit(TASKS_SHOWN))).map(toTask)) : [];
    const takeover = { at, runs: runIds.length, directCalls: directCallIds.length, tasks };
    dead.push({ ...gateway, isSelf: false, state: "dead", runs: 0, directCalls: 0, takeover });
  }
  return dead;
}
