import type { SessionInput, SessionStatus } from "@muster/protocol";
import { describeModel } from "@muster/runtime";
import { authorize, viewFor } from "../access/authorize.ts";
import { modelSources } from "../agents/find.ts";
import type { Ctx } from "../kernel/context.ts";
import { sql } from "../kernel/sql.ts";
import { requireSession } from "../sessions/find.ts";
import { readSessionView } from "../sessions/records.ts";
import { askedBy, taskVisibleTo } from "./read.ts";
import { selectListedTasks, toTask } from "./records.ts";

const LINKED_TASKS = 5;

export async function getSessionStatus(ctx: Ctx, { sessionKey }: SessionInput): Promise<SessionStatus> {
  authorize(ctx, "read");
  const { app } = ctx;
  const row = await requireSession(ctx, sessionKey, "existence");
  const { agents, limits } = app.config.current;
  const model = row.model ?? agents.get(row.agentId)?.model ?? null;
  const [session, own, asked, [queue], described] = await Promise.all([
    readSessionView(app.db, sessionKey),
    selectListedTasks(app.db, sql`t.session_key = ${sessionKey} ORDER BY t.position DESC LIMIT ${LINKED_TASKS}`),
    selectListedTasks(
      app.db,
      sql`${askedBy(sessionKey)} AND ${taskVisibleTo(ctx)} ORDER BY t.position DESC LIMIT ${LINKED_TASKS}`,
    ),
    app.db.query<{ queued: number; stalled: boolean }>(sql`
      SELECT (SELECT count(*) FROM tasks WHERE session_key = ${sessionKey} AND status = 'queued') AS queued,
        EXISTS (SELECT FROM tasks WHERE session_key = ${sessionKey} AND head AND parked IS NULL
          AND last_progress_at < now() - make_interval(secs => ${limits.stalledSeconds})) AS stalled`),
    model ? describeModel(model, modelSources(app)) : null,
  ]);
  return {
    session: await viewFor(ctx, session),
    state: queue?.stalled ? "stalled" : session.state,
    model,
    context: { usedTokens: row.contextTokens, windowTokens: described?.contextWindow ?? null },
    queued: queue?.queued ?? 0,
    tasks: await viewFor(ctx, [...own, ...asked].toSorted((a, b) => b.position - a.position).map(toTask)),
  };
}
