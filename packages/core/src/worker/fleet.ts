import { type Fleet, MusterError } from "@muster/protocol";
import { agentLimit, authorizeKey } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { q, secondsFromNow, sql } from "../kernel/sql.ts";
import { inState } from "../sessions/run-states.ts";

/** A gateway whose last heartbeat is older than this is silent. */
export const SILENT_SECONDS = 3;
const IDLE = { running: 0, parked: 0, awaitingSlot: 0, queued: 0 };

/** The gateways and their load. It counts every agent's work, so it is not for a key that is limited to some. */
export async function getFleet(ctx: Ctx): Promise<Fleet> {
  authorizeKey(ctx, "read");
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
  const { agents } = config.current;
  const byAgent = new Map(loads.map((load) => [load.agentId, load]));
  return {
    gateways: gateways.map(({ isSilent, draining, ...gateway }) => ({
      ...gateway,
      isSelf: gateway.id === gatewayId,
      state: isSilent ? "silent" : draining ? "draining" : "ready",
    })),
    agents: Array.from(new Set([...agents.keys(), ...byAgent.keys()]), (agentId) => ({
      agentId,
      maxConcurrent: agents.get(agentId)?.maxConcurrent ?? null,
      ...IDLE,
      ...byAgent.get(agentId),
    })),
  };
}
