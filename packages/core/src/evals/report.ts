// A run quotes its replays, so it is seen by those who see them: its starter, and whoever sees all of the agent's sessions.
import {
  agentsFor,
  type CaseReport,
  type Difference,
  type EvalReport,
  type EvalRun,
  type ListRunsInput,
  MusterError,
  type Score,
  type Trial,
} from "@muster/protocol";
import type { Expression, RawBuilder } from "kysely";
import { authorizeKey, viewFor } from "../access/authorize.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { aliased, allOf, anyOf, type Condition, q, sql } from "../kernel/sql.ts";
import { seesOthersReplays } from "../sessions/visibility.ts";
import { CASE_NAME, CASES_WITH_TASKS } from "./cases.ts";
import { compareAmounts, compareVersions, sum } from "./noise.ts";

const LISTED = 50;

const r = aliased<"evalRuns", "r">();

/** With live tools, a replay can have work beneath it. */
export function treeCost(id: Expression<string | null>): RawBuilder<number> {
  const tree = q.selectFrom("tasks as each").where((row) => row("each.id", "=", id).or("each.rootTaskId", "=", id));
  return sql`coalesce(${tree.select(({ fn }) => fn.sum("each.cost").as("cost"))}, 0)`;
}

async function findRuns({ app, actor }: Ctx<KeyActor>, which: Condition): Promise<EvalRun[]> {
  const { grant, principal } = actor;
  const agents = agentsFor(grant, "operate");
  // A person's key that has a list of sessions does not get the person's other runs with it.
  const own = r.and({ "r.starter": principal.id, "r.keyId": grant.sessions ? grant.id : undefined });
  const trials = q.selectFrom("evalTrials as x").where("x.runId", "=", r.ref("r.id"));
  const rows = await app.db.query(
    q
      .selectFrom("evalRuns as r")
      .select(["r.id", "r.agentId", "r.setName as set", "r.candidate", "r.baseline", "r.repeats", "r.judge"])
      .select(["r.error", "r.createdAt", "r.finishedAt", "r.liveTools"])
      .select(trials.select(r.fn.countAll<number>().as("n")).$asScalar().as("trials"))
      .select(
        trials
          .select(({ fn }) => fn.count<number>("x.outcome").as("n"))
          .$asScalar()
          .as("done"),
      )
      .where(allOf(which, agents && r("r.agentId", "=", anyOf(agents)), !seesOthersReplays(grant) && own))
      .orderBy("r.createdAt", "desc")
      .limit(LISTED),
  );
  return rows.map(({ finishedAt, liveTools, ...run }) => ({
    ...run,
    tools: liveTools ? "live" : "recorded",
    status: run.error ? "stopped" : finishedAt ? "finished" : "running",
  }));
}

/** The latest, newest first. */
export async function listEvalRuns(ctx: Ctx, { agentId, set }: ListRunsInput): Promise<{ items: EvalRun[] }> {
  authorizeKey(ctx, "operate");
  return { items: await findRuns(ctx, r.and({ "r.agentId": agentId, "r.setName": set })) };
}

export async function requireRun(ctx: Ctx<KeyActor>, id: string): Promise<EvalRun> {
  const [run] = await findRuns(ctx, r("r.id", "=", id));
  if (!run) throw new MusterError("not_found", `There is no evaluation "${id}".`);
  return run;
}

interface Measured extends Trial {
  isBaseline: boolean;
  /** Its replay's. */
  status: string | null;
  cost: number;
  ms: number;
}

const isScored = ({ outcome }: Trial): boolean => outcome !== null && outcome !== "unscored";

/** A replay that diverged or failed was cut short, which would make its version look cheap and quick. */
const isWhole = (trial: Measured): boolean => isScored(trial) && trial.status === "succeeded";

function scoreOf(trials: Measured[]): Score {
  const [scored, whole] = [trials.filter(isScored), trials.filter(isWhole)];
  const times = whole.map(({ ms }) => ms).toSorted((a, b) => a - b);
  return {
    passed: scored.filter(({ outcome }) => outcome === "passed").length,
    scored: scored.length,
    modelJudged: scored.filter(({ modelJudged }) => modelJudged).length,
    meanCost: whole.length > 0 ? sum(whole.map(({ cost }) => cost)) / whole.length : null,
    medianMs: times[(times.length - 1) >> 1] ?? null,
  };
}

const ofSide = (trials: Measured[], isBaseline: boolean): Measured[] =>
  trials.filter((each) => each.isBaseline === isBaseline);

function withTrials(trials: Measured[]): CaseReport["candidate"] {
  const shown = trials.map(({ taskId, outcome, reason, modelJudged }) => ({ taskId, outcome, reason, modelJudged }));
  return { ...scoreOf(trials), trials: shown };
}

function changeOf(candidate: Score, baseline: Score | null): CaseReport["change"] {
  if (!baseline?.scored || !candidate.scored) return null;
  const gain = candidate.passed * baseline.scored - baseline.passed * candidate.scored;
  return gain > 0 ? "better" : gain < 0 ? "worse" : "same";
}

function comparisonOf(cases: Measured[][]): EvalReport["comparison"] {
  const sides = <T>(measure: (trials: Measured[]) => T): { candidate: T; baseline: T }[] =>
    cases.map((own) => ({ candidate: measure(ofSide(own, false)), baseline: measure(ofSide(own, true)) }));
  const scores = sides(scoreOf);
  if (!scores.some(({ candidate, baseline }) => changeOf(candidate, baseline))) return null;
  const by = (amount: "cost" | "ms"): Difference | null => {
    // A cost of zero is that of a model with no price, which need not be cheap.
    const known = sides((trials) => trials.filter(isWhole).flatMap((each) => each[amount] || []));
    return known.some(({ candidate, baseline }) => candidate.length > 0 && baseline.length > 0)
      ? compareAmounts(known)
      : null;
  };
  return { ...compareVersions(scores), cost: by("cost"), time: by("ms") };
}

export async function getEvalReport(ctx: Ctx, { id }: { id: string }): Promise<EvalReport> {
  authorizeKey(ctx, "operate");
  const run = await requireRun(ctx, id);
  const rows = await ctx.app.db.query(
    CASES_WITH_TASKS.innerJoin("evalTrials as x", "x.caseId", "c.id")
      .leftJoin("tasks as replay", "replay.id", "x.taskId")
      .select([CASE_NAME, "c.taskId as sourceId", "replay.status", "replay.startedAt", "replay.finishedAt"])
      .select(["x.caseId", "x.isBaseline", "x.taskId", "x.judgeId", "x.outcome", "x.reason"])
      .select(({ ref }) => [treeCost(ref("x.taskId")).as("cost"), treeCost(ref("x.judgeId")).as("judgeCost")])
      .where("x.runId", "=", id)
      .orderBy("x.number"),
  );
  const trials = rows.map((row) => ({
    ...row,
    modelJudged: row.judgeId !== null && (row.outcome === "passed" || row.outcome === "failed"),
    ms: row.startedAt && row.finishedAt ? Date.parse(row.finishedAt) - Date.parse(row.startedAt) : 0,
  }));
  const byCase = [...Map.groupBy(trials, ({ caseId }) => caseId).values()];
  const cases = byCase.map((own): CaseReport => {
    const candidate = withTrials(ofSide(own, false));
    const baseline = run.baseline ? withTrials(ofSide(own, true)) : null;
    const { name = "", sourceId: taskId = null } = own[0] ?? {};
    return { name, taskId, candidate, baseline, change: changeOf(candidate, baseline) };
  });
  return viewFor(ctx, {
    run,
    candidate: scoreOf(ofSide(trials, false)),
    baseline: run.baseline ? scoreOf(ofSide(trials, true)) : null,
    // Not before the end, since stopping a run at a lucky moment would pass noise off as a difference.
    comparison: run.status === "finished" ? comparisonOf(byCase) : null,
    unscored: trials.filter(({ outcome }) => outcome === "unscored").length,
    cost: sum(trials.map(({ cost, judgeCost }) => cost + judgeCost)),
    cases,
  });
}
