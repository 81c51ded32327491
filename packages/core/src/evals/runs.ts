// A run is accepted whole: a copy of each case and a row for each trial are committed before any replay starts.
import { MAX_TRIALS, MusterError, type StartEvalInput } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { authorizeKey } from "../access/authorize.ts";
import { requireAgent, requireModel } from "../agents/find.ts";
import { writeAudit } from "../audit/record.ts";
import type { App, Ctx } from "../kernel/context.ts";
import { fingerprint } from "../kernel/digest.ts";
import { addJob } from "../kernel/jobs.ts";
import { newIdFor } from "../kernel/new-id.ts";
import { anyOf, now, q, sql, storable } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { stopTree } from "../runs/finish.ts";
import { chooseVersion } from "../versions/choose.ts";
import { requireReplayable } from "../versions/replayed.ts";
import { requireCases, setKeyOf } from "./cases.ts";
import { requireUsableSchemas } from "./checks.ts";
import { requireRun } from "./report.ts";
import { insertWritten } from "./written.ts";

export async function startEval(ctx: Ctx, { idempotencyKey, ...request }: StartEvalInput): Promise<{ id: string }> {
  authorizeKey(ctx, "operate");
  const { app, actor } = ctx;
  const { cases: written, repeats, tools } = request;
  const key = setKeyOf(ctx, request);
  const { agentId, set } = key;
  const agent = requireAgent(ctx, agentId);
  requireReplayable(agent);
  const stored = written ? [] : await requireCases(ctx, key);
  const sides = request.baseline ? [true, false] : [false];
  const count = (written ?? stored).length * repeats * sides.length;
  if (count > MAX_TRIALS)
    throw new MusterError(
      "invalid_request",
      `repeats: that makes ${count} trials, and a run has at most ${MAX_TRIALS}.`,
    );
  await requireUsableSchemas(app, written ?? []);
  const id = newIdFor(ctx, idempotencyKey);
  const run = {
    id,
    agentId,
    setName: set,
    keyId: actor.grant.id,
    starter: actor.principal.id,
    requestHash: fingerprint(request),
    candidate: (await chooseVersion(ctx, agent, request.candidate)).id,
    baseline: request.baseline ? (await chooseVersion(ctx, agent, request.baseline)).id : null,
    repeats,
    liveTools: tools === "live",
    judge: request.judge ? await requireModel(app, request.judge) : agent.model,
  };
  return app.db.transaction(actor, async (tx) => {
    const insert = q.insertInto("evalRuns").values(run);
    if ((await tx.query(insert.onConflict((row) => row.doNothing()).returning("id"))).length === 0) {
      const [first] = await tx.query(q.selectFrom("evalRuns").select("requestHash").where("id", "=", id));
      if (first?.requestHash === run.requestHash) return { id };
      throw new MusterError("conflict", `The idempotency key "${idempotencyKey}" was already used for another run.`);
    }
    const originals = stored.map((each) => each.id);
    const caseIds = written ? insertWritten(tx, { agentId, runId: id }, written) : await copyCases(tx, id, originals);
    // The versions take turns, so that a provider's bad minute or a spent budget falls on both alike. Chance says which
    // goes first, since the second can find a warm cache.
    const trials = caseIds.flatMap((caseId) =>
      Array.from({ length: repeats }, () => (Math.random() < 0.5 ? sides : sides.toReversed()))
        .flat()
        .map((isBaseline) => ({ caseId, isBaseline })),
    );
    const lists = sql`${trials.map((each) => each.caseId)}::text[], ${trials.map((each) => each.isBaseline)}::boolean[]`;
    tx.write(
      q
        .insertInto("evalTrials")
        .columns(["runId", "caseId", "isBaseline", "number"])
        .expression(sql`SELECT ${id}::text, * FROM unnest(${lists}) WITH ORDINALITY`),
    );
    addJob(tx, "evaluate", { runId: id });
    const { candidate, baseline } = run;
    const args = { id, candidate, baseline, trials: count, tools };
    writeAudit(ctx, tx, { action: "eval.start", target: set, agentId, arguments: args });
    tx.publish({ topic: "changed", key: "evals" });
    return { id };
  });
}

async function copyCases(tx: Tx, runId: string, ids: string[]): Promise<string[]> {
  const kept = ["agentId", "taskId", "written", "name", "expect"] as const;
  const copies = q
    .selectFrom("evalCases")
    .select(({ ref }) => [
      sql`(${ids.map(() => uuid())}::text[])[array_position(${ids}::text[], ${ref("id")})]`.as("id"),
      sql`${runId}::text`.as("runId"),
      ...kept,
    ])
    .where("id", "=", anyOf(ids))
    .orderBy("position");
  const insert = q.insertInto("evalCases").columns(["id", "runId", ...kept]);
  return (await tx.query(insert.expression(copies).returning("id"))).map(({ id }) => id);
}

export async function cancelEval(ctx: Ctx, { id }: { id: string }): Promise<{ id: string }> {
  authorizeKey(ctx, "operate");
  const { agentId, set } = await requireRun(ctx, id);
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    if (await stopRun(ctx.app, tx, id, "It was cancelled."))
      writeAudit(ctx, tx, { action: "eval.cancel", target: set, agentId, arguments: { id } });
  });
  return { id };
}

/** False if it had ended. A trial starts only under a lock on the open run, so none starts behind this. */
export async function stopRun(app: App, tx: Tx, id: string, why: string): Promise<boolean> {
  const error = storable(why);
  const open = q.updateTable("evalRuns").where("id", "=", id).where("finishedAt", "is", null);
  if ((await tx.query(open.set({ finishedAt: now, error }).returning("id"))).length === 0) return false;
  const atWork = q
    .selectFrom("evalTrials as x")
    .innerJoin("tasks as t", (join) => join.on((x) => x("t.id", "=", x.fn.coalesce("x.judgeId", "x.taskId"))))
    .select(["t.id as taskId", "t.sessionKey"])
    .where("x.runId", "=", id)
    .where("t.finishedAt", "is", null);
  const ending = { status: "cancelled", error: "Cancelled with its evaluation." } as const;
  for (const ref of await tx.query(atWork)) await stopTree(app, tx, ref, ending, true);
  const left = q.updateTable("evalTrials").where("runId", "=", id).where("outcome", "is", null);
  tx.write(left.set({ outcome: "unscored", reason: "The run was stopped." }));
  tx.publish({ topic: "changed", key: "evals" });
  return true;
}
