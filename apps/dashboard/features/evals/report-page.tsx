import {
  type CaseReport,
  describeComparison,
  describeCostAndTime,
  describeUnscored,
  type EvalReport,
  NOT_COMPARED,
  type Score,
  type Trial,
} from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { Ban } from "lucide-react";
import type { ReactNode } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Badge, type Tone } from "../../ui/badge.tsx";
import { buttonStyle } from "../../ui/button.tsx";
import { CodeBlock } from "../../ui/code.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { Disclosure } from "../../ui/disclosure.tsx";
import { formatCost, formatDuration, plural } from "../../ui/format.ts";
import { Link } from "../../ui/link.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Facts, Page, Section } from "../../ui/page.tsx";
import { Loaded } from "../../ui/states.tsx";
import { type Column, ROW_TARGET, Table } from "../../ui/table.tsx";
import { hrefOf, useUrlState } from "../../ui/url-state.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { TaskPanel } from "../tasks/task-panel.tsx";
import { shortId, useVersions, versionHref } from "../versions/use-versions.ts";
import { MakeCurrent, VersionChanges } from "../versions/version-dialogs.tsx";

const TONES: Record<string, Tone> = { better: "good", passed: "good", worse: "bad", failed: "bad", diverged: "warn" };

type Row = CaseReport & { at: number };

export function ReportPage({ id }: { id: string }): ReactNode {
  const query = useQuery(useTRPC().evals.report.queryOptions({ id }));
  const run = query.data?.run;
  const sets = useQuery(useTRPC().evals.sets.queryOptions()).data?.items;
  const stored = sets?.find(({ agentId, set }) => agentId === run?.agentId && set === run.set);
  return (
    <Page
      title={run ? `${run.set} on ${run.agentId}` : "Evaluation"}
      summary={
        query.data &&
        `${plural(query.data.cases.length, "case")}, ${plural(query.data.run.repeats, "repeat")}, ${run?.tools} tools. It cost ${formatCost(query.data.cost)}.`
      }
      actions={
        <>
          <Link href="/evals" className={buttonStyle("ghost")}>
            All evaluations
          </Link>
          {stored && (
            <Link href={hrefOf("/evals", { agentId: stored.agentId, set: stored.set })} className={buttonStyle()}>
              Open its set
            </Link>
          )}
        </>
      }
    >
      <Loaded query={query}>{(report) => <Report {...report} />}</Loaded>
      <TaskPanel />
    </Page>
  );
}

/** What got worse comes first, then what got better, then what fails. */
function rankOf({ change, candidate }: CaseReport): number {
  return change === "worse" ? 0 : change === "better" ? 1 : candidate.passed < candidate.trials.length ? 2 : 3;
}

const share = (score: Score | null): string => (score?.scored ? `${score.passed}/${score.scored}` : "—");

function Report(report: EvalReport): ReactNode {
  const { run, baseline, candidate, cases } = report;
  const { params, href } = useUrlState();
  const all = cases.map((each, at) => ({ ...each, at }));
  const rows = run.status === "running" ? all : all.toSorted((a, b) => rankOf(a) - rankOf(b));
  const opened = params.id ? undefined : cases[Number(params.case)];
  const columns: (Column<Row> | null)[] = [
    {
      header: "Case",
      grow: true,
      cell: ({ name, at, candidate: { trials } }) => (
        <>
          <Link href={href({ case: String(at) })} className={ROW_TARGET}>
            {name || "Unnamed"}
          </Link>
          <p className="truncate text-xs text-muted">{trials.find(({ outcome }) => outcome !== "passed")?.reason}</p>
        </>
      ),
    },
    {
      header: "Scored by",
      from: "md",
      cell: (row) =>
        row.candidate.modelJudged + (row.baseline?.modelJudged ?? 0) > 0 ? <Badge>model-judged</Badge> : "checks",
    },
    baseline && { header: "Baseline", from: "sm", end: true, cell: (row) => share(row.baseline) },
    { header: baseline ? "Candidate" : "Passed", end: true, cell: (row) => share(row.candidate) },
    baseline && { header: "Change", cell: ({ change }) => change && <Badge tone={TONES[change]}>{change}</Badge> },
  ];
  return (
    <>
      <Outcome {...report} />
      <div className="grid gap-3 sm:grid-cols-2">
        {baseline && run.baseline && <Side title="Baseline" id={run.baseline} score={baseline} report={report} />}
        <Side title={baseline ? "Candidate" : "Version"} id={run.candidate} score={candidate} report={report} />
      </div>
      {run.baseline && (
        <Disclosure summary="What differs between them">
          <div className="space-y-3">
            <VersionChanges from={run.baseline} to={run.candidate} />
          </div>
        </Disclosure>
      )}
      <Table label="Cases" columns={columns.filter((each) => each !== null)} rows={rows} rowKey={(row) => row.at} />
      {opened && <CasePanel {...opened} />}
    </>
  );
}

function Outcome(report: EvalReport): ReactNode {
  const { run, comparison, cases, unscored } = report;
  const cancel = useAction("eval.cancel", useTRPCClient().evals.cancel.mutate);
  if (run.status === "running") {
    const button = (
      <ActionButton icon={Ban} action={cancel} input={{ id: run.id }}>
        Cancel
      </ActionButton>
    );
    return <Notice action={button}>{`${run.done} of ${plural(run.trials, "trial")} are done.`}</Notice>;
  }
  if (run.error)
    return (
      <Notice tone="warn" title="The run was stopped, so it has no verdict">
        {run.error}
      </Notice>
    );
  const count = (change: string): number => cases.filter((each) => each.change === change).length;
  const tone = comparison?.verdict === "better" ? "good" : comparison?.verdict === "worse" ? "warn" : "neutral";
  return (
    <>
      {comparison && (
        <Notice tone={tone} title={describeComparison(comparison)}>
          {`${plural(count("better"), "case")} got better, ${count("worse")} got worse, and ${count("same")} stayed the same.`}
          <p>{describeCostAndTime(comparison)}</p>
        </Notice>
      )}
      {run.baseline && !comparison && <Notice tone="warn">{NOT_COMPARED}</Notice>}
      {unscored > 0 && <Notice tone="warn">{describeUnscored(report)}</Notice>}
    </>
  );
}

function Side({
  title,
  id,
  score,
  report,
}: {
  title: string;
  id: string;
  score: Score;
  report: EvalReport;
}): ReactNode {
  const { agentId, judge, candidate, status } = report.run;
  const { passed, scored, modelJudged, meanCost, medianMs } = score;
  const version = useVersions(agentId).data?.items.find((each) => each.id === id);
  return (
    <section aria-label={title} className="space-y-3 rounded-lg border p-3.5">
      <div className="flex min-h-8 flex-wrap items-center gap-2">
        <h2 className="font-semibold">{title}</h2>
        <Link href={versionHref(agentId, id)}>{shortId(id)}</Link>
        <span className="mr-auto">
          {version?.current ? <Badge tone="accent">current</Badge> : version?.draft && <Badge>draft</Badge>}
        </span>
        {id === candidate && status === "finished" && <MakeCurrent agentId={agentId} id={id} label="Roll it out…" />}
      </div>
      <p className="text-muted">
        <span className="text-2xl font-semibold text-ink tabular-nums">
          {scored > 0 ? `${Math.floor((100 * passed) / scored)}%` : "—"}
        </span>{" "}
        {passed} of {plural(scored, "trial")} passed
      </p>
      <Facts
        facts={{
          Model: version?.model,
          "Mean cost": meanCost !== null && formatCost(meanCost),
          "Median time": medianMs !== null && formatDuration(medianMs),
          "Model-judged": modelJudged > 0 && `${plural(modelJudged, "trial")}, by ${judge}`,
        }}
      />
    </section>
  );
}

function CasePanel({ name, taskId, baseline, candidate }: CaseReport): ReactNode {
  const { set } = useUrlState();
  return (
    <Dialog title={name || "Unnamed"} place="right" onClose={() => set({ case: "" })}>
      {taskId && <Link href={hrefOf("/tasks", { id: taskId })}>The task that it replays</Link>}
      <div className={baseline ? "grid gap-4 sm:grid-cols-2" : undefined}>
        {Object.entries({ Baseline: baseline, Candidate: candidate }).map(
          ([title, side]) =>
            side && (
              <Section key={title} title={title} action={share(side)}>
                {side.trials.map((trial, at) => (
                  <TrialView key={at} {...trial} />
                ))}
              </Section>
            ),
        )}
      </div>
    </Dialog>
  );
}

function TrialView({ taskId, outcome, reason, modelJudged }: Trial): ReactNode {
  const { href } = useUrlState();
  const task = useQuery(useTRPC().tasks.get.queryOptions({ id: taskId ?? "" }, { enabled: taskId !== null })).data;
  return (
    <div className="space-y-2 border-t pt-2.5">
      <div className="flex flex-wrap items-center gap-1.5">
        <Badge tone={TONES[outcome ?? ""]}>{outcome ?? "waiting"}</Badge>
        <span className="mr-auto">{modelJudged && <Badge>model-judged</Badge>}</span>
        {taskId && <Link href={href({ id: taskId })}>Open</Link>}
      </div>
      {reason && <p className="wrap-anywhere text-muted">{reason}</p>}
      {task?.result && <CodeBlock label="reply" text={task.result} />}
    </div>
  );
}
