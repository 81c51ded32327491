import type { Fleet } from "@muster/protocol";
import { type Ctx, perApp } from "../kernel/context.ts";
import { getFleet } from "./fleet.ts";
import { countBacklog, lifetimeUsage } from "./fleet-totals.ts";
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
  const counter = (name: string, help: string, ...labelNames: string[]): InstanceType<typeof prometheus.Counter> =>
    new prometheus.Counter({ name: `muster_${name}_total`, help, labelNames, registers: [registry] });
  const timer = (name: string, help: string, ...labelNames: string[]): InstanceType<typeof prometheus.Histogram> =>
    new prometheus.Histogram({ name: `muster_${name}_seconds`, help, labelNames, buckets, registers: [registry] });

  const members = gauge("fleet_gateways", "Gateways in the fleet", "state");
  const open = gauge("fleet_runs", "Runs in the fleet that have not ended", "agent", "state");
  const waiting = gauge("fleet_waiting", "Approvals and questions that wait for a person", "kind");
  const undelivered = gauge("fleet_failed_deliveries", "Deliveries that were given up and not dismissed", "kind");
  const tokens = counter("fleet_tokens", "Tokens of the model calls of real work", "agent", "model", "type");
  const cost = counter("fleet_cost_usd", "What those calls cost", "agent", "model");
  const replayCost = counter("fleet_replay_cost_usd", "What replays and their judges cost", "agent", "model");
  const slots = gauge("slots", "This gateway's limits.concurrentRuns");
  const running = gauge("runs", "Runs on this gateway");
  const connections = gauge("database_connections", "This gateway's pooled connections, and waits for one", "state");
  const runs = timer("run", "From a run's claim until it ended, parked or was interrupted", "agent", "outcome");
  const stepTimes = timer("step", "Model replies and tool calls in runs", "agent", "kind", "outcome");
  observersOf(app).add(({ task: { agentId: agent, inReplay }, start, end, outcome, steps }) => {
    if (inReplay) return;
    runs.observe({ agent, outcome }, (end - start) / 1000);
    for (const step of steps) {
      stepTimes.observe(
        { agent, kind: step.kind, outcome: step.failed ? "error" : "ok" },
        (step.end - step.start) / 1000,
      );
    }
  });

  return async ({ gateways, agents }: Fleet): Promise<Metrics> => {
    const [backlog, totals] = await Promise.all([countBacklog(app), lifetimeUsage(app)]);
    for (const kind of ["approval", "question"] as const) waiting.set({ kind }, backlog[kind]);
    for (const kind of ["result", "message", "notification"] as const) undelivered.set({ kind }, backlog[kind]);
    for (const each of [tokens, cost, replayCost]) each.reset();
    for (const { agentId: agent, model, inReplay, usage, cost: dollars } of totals) {
      (inReplay ? replayCost : cost).inc({ agent, model }, dollars);
      if (inReplay) continue;
      tokens.inc({ agent, model, type: "input" }, usage.inputTokens);
      tokens.inc({ agent, model, type: "output" }, usage.outputTokens);
      tokens.inc({ agent, model, type: "cache_read" }, usage.cacheReadTokens);
      tokens.inc({ agent, model, type: "cache_write" }, usage.cacheWriteTokens);
    }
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
