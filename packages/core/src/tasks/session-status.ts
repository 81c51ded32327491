import type { SessionInput, SessionStatus } from "@muster/protocol";
import { describeModel } from "@muster/runtime";
import { authorize, viewFor } from "../access/authorize.ts";
import { modelSources } from "../agents/find.ts";
import type { Ctx } from "../kernel/context.ts";
import { q, secondsFromNow, sql } from "../kernel/sql.ts";
import { openIfOwn } from "../sessions/create.ts";
import { findSession } from "../sessions/find.ts";
import { readSessionView } from "../sessions/records.ts";
import { inState } from "../sessions/run-states.ts";
import { askedBy, taskVisibleTo } from "./read.ts";
import { LISTED_TASKS, toTask } from "./records.ts";

const LINKED_TASKS = 5;

export async function getSessionStatus(ctx: Ctx, { sessionKey }: SessionInput): Promise<SessionStatus> {
  authorize(ctx, "read");
  const { app } = ctx;
  const row = (await findSession(ctx, sessionKey, "existence")) ?? (await openIfOwn(ctx, sessionKey));
  const { agents, limits } = app.config.current;
  const model = row.model ?? agents.get(row.agentId)?.model ?? null;
  const latest = LISTED_TASKS.orderBy("t.position", "desc").limit(LINKED_TASKS);
  const tasks = q.selectFrom("tasks as t").where("t.sessionKey", "=", sessionKey);
  const queued = tasks.select(q.fn.countAll<number>().as("count")).where("t.status", "=", sql.lit("queued"));
  const stalled = tasks
    .select("t.id")
    .where((eb) => eb.ref("t.head"))
    .where(inState("t", "ready", "awaitingSlot", "executing"))
    .where("t.lastProgressAt", "<", secondsFromNow(-limits.stalledSeconds));
  const running = tasks
    .select("t.model")
    .where((eb) => eb.ref("t.head"))
    .where(inState("t", "executing"));
  const [session, own, asked, [queue], described] = await Promise.all([
    readSessionView(app.db, sessionKey),
    app.db.query(latest.where("t.sessionKey", "=", sessionKey)),
    app.db.query(latest.where(askedBy(sessionKey)).where(taskVisibleTo(ctx))),
    app.db.query(q.selectNoFrom((eb) => [queued.as("queued"), running.as("model"), eb.exists(stalled).as("stalled")])),
    model ? describeModel(model, modelSources(app)) : null,
  ]);
  return {
    session: await viewFor(ctx, session),
    state: queue?.stalled ? "stalled" : session.state,
    model,
    runningModel: queue?.model ?? null,
    context: { usedTokens: row.contextTokens, windowTokens: described?.contextWindow ?? null },
    queued: queue?.queued ?? 0,
    tasks: await viewFor(ctx, [...own, ...asked].toSorted((a, b) => b.position - a.position).map(toTask)),
  };
}
