// Takes a run as far as it can go now: scores what has ended, and starts what has room. Each step is one conditional
// commit, and the end of each of the run's tasks leaves a job that comes back here. So any gateway can go on with it.
import { DIVERGED, isFinal, MusterError, textOf, toolCallsOf, type TrialOutcome } from "@muster/protocol";
import type { InferResult } from "kysely";
import { authorize } from "../access/authorize.ts";
import { actorOfKey } from "../access/credentials.ts";
import { rightsOf } from "../access/rights.ts";
import { requireAgent } from "../agents/find.ts";
import { type App, type Ctx, type KeyActor, perApp, SYSTEM } from "../kernel/context.ts";
import { Gone } from "../kernel/failures.ts";
import { inRounds } from "../kernel/rounds.ts";
import { now, q, type RowOf, sql, storable } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { lockSession } from "../sessions/journal.ts";
import { isBudgetError } from "../tasks/budgets.ts";
import { wasProvidersFault } from "../tasks/explain-failure.ts";
import { readInput, type TaskRow, TASKS } from "../tasks/records.ts";
import { messagesOf, repliesOf } from "../tasks/replies.ts";
import { requireVersion } from "../versions/choose.ts";
import { faultsOf } from "./checks.ts";
import { judgeInput, rubricOf, type Verdict } from "./judge.ts";
import { requireSource } from "./original.ts";
import { enqueueInReplaySession, enqueueReplay, liveFolder } from "./replay.ts";
import { treeCost } from "./report.ts";
import { stopRun } from "./runs.ts";
import { asOriginal, readWritten } from "./written.ts";

/** Few, so that a run leaves the gateway's slots and the provider's rate limit to real work. */
const AT_ONCE = 8;
const REASON_CHARS = 400;

const OPEN_TRIALS = q
  .selectFrom("evalTrials as x")
  .innerJoin("evalCases as c", "c.id", "x.caseId")
  .leftJoin("tasks as t", (join) => join.on((x) => x("t.id", "=", x.fn.coalesce("x.judgeId", "x.taskId"))))
  .select(["x.runId", "x.number", "x.caseId", "x.isBaseline", "x.taskId", "x.judgeId"])
  .select(["c.name", "c.expect", "c.taskId as sourceId", "t.status"])
  .where("x.outcome", "is", null)
  .orderBy("x.number");
type Trial = InferResult<typeof OPEN_TRIALS>[number];
type Run = RowOf<"evalRuns">;
type Changes = Partial<Pick<RowOf<"evalTrials">, "taskId" | "judgeId" | "outcome" | "reason">>;

const roundsOf = perApp((app) => inRounds(([runId]: [string, ...string[]]) => advance(app, runId)));

export function advanceEval(app: App, { runId }: { runId: string }): Promise<void> {
  return roundsOf(app)(runId, runId);
}

async function advance(app: App, runId: string): Promise<void> {
  for (;;) {
    const [[run], trials] = await Promise.all([
      app.db.query(q.selectFrom("evalRuns").selectAll().where("id", "=", runId).where("finishedAt", "is", null)),
      // They start in order, so those at work are among the first that are open.
      app.db.query(OPEN_TRIALS.where("x.runId", "=", runId).limit(AT_ONCE)),
    ]);
    const due = trials.filter(({ status }) => status === null || isFinal(status));
    if (!run || (trials.length > 0 && due.length === 0)) return;
    if (trials.length === 0) return finish(app, runId);
    try {
      const ctx = { app, actor: await actorOfKey(app, run.keyId) };
      authorize(ctx, "operate", requireAgent(ctx, run.agentId).id);
      for (const trial of due) await step(ctx, run, trial);
    } catch (error) {
      if (!isLasting(error)) throw error;
      await app.db.transaction(SYSTEM, (tx) => stopRun(app, tx, runId, error.message));
    }
  }
}

/** After any other failure the job is tried again. */
function isLasting(error: unknown): error is Error {
  return (
    error instanceof Gone || (error instanceof MusterError && !["rate_limited", "unavailable"].includes(error.type))
  );
}

async function step(ctx: Ctx<KeyActor>, run: Run, trial: Trial): Promise<void> {
  try {
    if (trial.judgeId) await takeVerdict(ctx.app, trial, trial.judgeId);
    else await (trial.taskId ? check(ctx, run, trial, trial.taskId) : start(ctx, run, trial));
  } catch (error) {
    if (!isLasting(error)) throw error;
    await score(ctx.app, trial, "unscored", error.message);
  }
}

/** Does nothing if the run has been stopped, or if another gateway has taken this step. */
function commit(app: App, trial: Trial, work: (tx: Tx) => Promise<Changes>): Promise<void> {
  const { runId, number, taskId, judgeId } = trial;
  return app.db.transaction(SYSTEM, async (tx) => {
    const [[open], [asRead]] = await Promise.all([
      tx.query(
        q.selectFrom("evalRuns").select("id").where("id", "=", runId).where("finishedAt", "is", null).forShare(),
      ),
      tx.query(
        q
          .selectFrom("evalTrials")
          .select("number")
          .where((row) => row.and({ runId, number }))
          .where("outcome", "is", null)
          .where("taskId", "is not distinct from", taskId)
          .where("judgeId", "is not distinct from", judgeId)
          .forNoKeyUpdate(),
      ),
    ]);
    if (!open || !asRead) return;
    const update = q.updateTable("evalTrials").where((row) => row.and({ runId, number }));
    tx.write(update.set(await work(tx)));
    tx.publish({ topic: "changed", key: "evals" });
  });
}

function score(app: App, trial: Trial, outcome: TrialOutcome, why: string | null): Promise<void> {
  const text = why && app.redactor.brief(why);
  const reason = text && text.length > REASON_CHARS ? `${text.slice(0, REASON_CHARS)}…` : text;
  return commit(app, trial, async () => ({ outcome, reason: storable(reason?.toWellFormed() ?? null) }));
}

async function start(ctx: Ctx<KeyActor>, run: Run, trial: Trial): Promise<void> {
  const source = trial.sourceId ? await requireSource(ctx, trial.sourceId) : null;
  const plan = {
    agentId: run.agentId,
    from: source ?? { ...asOriginal(await readWritten(ctx.app.db, trial.caseId)), title: trial.name ?? "" },
    version: await requireVersion(ctx, (trial.isBaseline && run.baseline) || run.candidate),
    folder: run.liveTools ? await liveFolder(ctx, source) : undefined,
    terms: { metadata: { evaluation: run.id } },
  };
  await commit(ctx.app, trial, async (tx) => ({ taskId: (await enqueueReplay(ctx, tx, plan)).taskId }));
}

async function readTask(app: App, id: string): Promise<TaskRow & { treeCost: number }> {
  const [task] = await app.db.query(TASKS.select(treeCost(sql.val(id)).as("treeCost")).where("t.id", "=", id));
  if (!task) throw new Gone("Its task was deleted.");
  return task;
}

/** Scoring these as failures would blame a version for an outage, or for a budget that ran out halfway. */
async function saysNothingOfVersion(app: App, { id, status, error, modelCalls }: TaskRow): Promise<boolean> {
  if (status === "succeeded") return false;
  if (status === "cancelled" || status === "lost" || modelCalls === 0 || isBudgetError(error)) return true;
  const refusals = (await messagesOf(app.db, id)).flatMap(({ message }) =>
    message.role === "assistant" && !message.local ? [message.refusal] : [],
  );
  return wasProvidersFault(error, refusals.at(-1));
}

async function check(ctx: Ctx<KeyActor>, run: Run, trial: Trial, taskId: string): Promise<void> {
  const { app } = ctx;
  const task = await readTask(app, taskId);
  const { status, error } = task;
  if (await saysNothingOfVersion(app, task)) return score(app, trial, "unscored", error);
  if (status !== "succeeded") return score(app, trial, error?.startsWith(DIVERGED) ? "diverged" : "failed", error);
  const called = (await repliesOf(app.db, taskId)).flatMap(toolCallsOf).map(({ name }) => name);
  const reply = task.result ?? "";
  const faults = await faultsOf(app, trial.expect, { reply, called, cost: task.treeCost });
  if (faults.length > 0) return score(app, trial, "failed", faults.join(" "));
  if (!(await rubricOf(app.db, trial.sourceId, trial.expect))) return score(app, trial, "passed", null);
  const asked = await readInput(app.db, taskId);
  const request = textOf(asked?.message.content ?? []);
  await commit(app, trial, async (tx) => {
    // Under the lock, so that an erasure either comes first or finds the judge's copy.
    const { copyOf } = await lockSession(tx, task.sessionKey);
    const original = copyOf ? await lockSession(tx, copyOf) : undefined;
    const rubric = (await rubricOf(tx, trial.sourceId, trial.expect)) ?? "";
    const judge = await enqueueInReplaySession(
      ctx,
      tx,
      { agentId: run.agentId, model: run.judge, original },
      {
        title: `Judge: ${task.title}`,
        rights: rightsOf(ctx, run.agentId),
        metadata: { evaluation: run.id },
        input: judgeInput({ rubric, called, reply }, asked?.earlier ?? [], request),
      },
    );
    return { judgeId: judge.taskId };
  });
}

async function takeVerdict(app: App, trial: Trial, judgeId: string): Promise<void> {
  const { status, result, error } = await readTask(app, judgeId);
  if (status !== "succeeded" || !result) return score(app, trial, "unscored", `The judge gave no verdict. ${error}`);
  const { pass, reason } = JSON.parse(result) as Verdict;
  return score(app, trial, pass ? "passed" : "failed", reason);
}

function finish(app: App, id: string): Promise<void> {
  return app.db.transaction(SYSTEM, async (tx) => {
    tx.write(q.updateTable("evalRuns").set({ finishedAt: now }).where("id", "=", id).where("finishedAt", "is", null));
    tx.publish({ topic: "changed", key: "evals" });
  });
}
