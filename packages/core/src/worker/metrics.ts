import type { Fleet } from "@muster/protocol";
import { type Ctx, perApp } from "../kernel/context.ts";
import { getFleet } from "./fleet.ts";
import { observersOf } from "./observe.ts";

export interface Metrics {
  contentType: string;
  text: string;
}

const buckets = [0.01, 0.05, 0.25, 1, 5, 15, 60, 300, 1800];

/** For whoever may see the fleet. Histograms start at the first call. */
export async function readMetrics(ctx: Ctx): Promise<Metrics> {
  const fleet = await getFleet(ctx);
  return (await rendererOf(ctx.app))(fleet);
}

const rendererOf = perApp(async (app) => {
  const { default: prometheus } = await import("prom-client");
  const registry = new prometheus.Registry();
  prometheus.collectDefaultMetrics({ register: registry });
  const gauge = (name: string, help: string, ...labelNames: string[]): InstanceType<typeof prometheus.Gauge> =>
    new prometheus.Gauge({ name: `muster_${name}`, help, labelNames, registers: [registry] });
  const timer = (name: string, help: string, ...labelNames: string[]): InstanceType<typeof prometheus.Histogram> =>
    new prometheus.Histogram({ name: `muster_${name}_seconds`, help, labelNames, buckets, registers: [registry] });

  const members = gauge("fleet_gateways", "Gateways in the fleet", "state");
  const open = gauge("fleet_runs", "Runs in the fleet that have not ended", "agent", "state");
  const slots = gauge("slots", "This gateway's limits.concurrentRuns");
  const running = gauge("runs", "Runs on this gateway");
  const connections = gauge("database_connections", "This gateway's pooled connections, and waits for one", "state");
  const runs = timer("run", "From a run's claim until it ended, parked or was interrupted", "agent", "outcome");
  const stepTimes = timer("step", "Model replies and tool calls in runs", "agent", "kind", "outcome");
  observersOf(app).add(({ task: { agentId: agent }, start, end, outcome, steps }) => {
    runs.observe({ agent, outcome }, (end - start) / 1000);
    for (const step of steps) {
      stepTimes.observe(
        { agent, kind: step.kind, outcome: step.failed ? "error" : "ok" },
        (step.end - step.start) / 1000,
      );
    }
  });

  return async ({ gateways, agents }: Fleet): Promise<Metrics> => {
    for (const state of ["ready", "draining", "silent"]) {
      members.set({ state }, gateways.filter((each) => each.state === state).length);
    }
    open.reset();
    for (const load of agents) {
      const counts = {
        running: load.running,
        parked: load.parked,
        awaiting_slot: load.awaitingSlot,
        queued: load.queued,
      };
      for (const [state, count] of Object.entries(counts)) open.set({ agent: load.agentId, state }, count);
    }
    slots.set(app.config.current.limits.concurrentRuns);
    running.set(gateways.find((each) => each.isSelf)?.runs ?? 0);
    const { totalCount, idleCount, waitingCount } = app.db.pool;
    connections.set({ state: "busy" }, totalCount - idleCount);
    connections.set({ state: "idle" }, idleCount);
    connections.set({ state: "awaited" }, waitingCount);
    return { contentType: registry.contentType, text: await registry.metrics() };
  };
});
