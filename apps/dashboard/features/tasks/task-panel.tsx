import type { TaskAttempt, TaskDetail, Waterfall } from "@muster/protocol";
import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { lazy, type ReactNode, Suspense } from "react";
import { buttonStyle } from "../../ui/button.tsx";
import { Code, CodeBlock, FoldedId } from "../../ui/code.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { formatCost, formatCount, formatSpend, formatTime, words } from "../../ui/format.ts";
import { Link } from "../../ui/link.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Facts, Section } from "../../ui/page.tsx";
import { Loaded, Loading } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { Elapsed, RelativeTime } from "../../ui/time.tsx";
import { hrefOf, useUrlState } from "../../ui/url-state.ts";
import { TaskReview } from "../evals/task-review.tsx";
import { gatewayTag } from "../fleet/gateway-tag.ts";
import { useMay, useTRPC } from "../gateway/api.ts";
import { SessionLink } from "../sessions/session-link.tsx";
import { shortId, versionHref } from "../versions/use-versions.ts";
import { ExpensiveTasks } from "./expensive-tasks.tsx";
import { TaskActions } from "./task-actions.tsx";
import { DeliveryBadge, StatusBadge } from "./task-badges.tsx";
import { TaskLink } from "./task-link.tsx";
import { TaskFiles } from "./task-files.tsx";
import { TaskNotices } from "./task-notices.tsx";
import { titleOf } from "./task-table.tsx";
import { Timeline } from "./timeline.tsx";

const Markdown = lazy(async () => ({ default: (await import("../../ui/markdown.tsx")).Markdown }));

function outcomeOf({ outcome }: TaskAttempt): string {
  if (outcome === "interrupted") return "interrupted: its gateway died";
  if (outcome === "released") return "released: its gateway shut down";
  return words(outcome ?? "in progress");
}

const ATTEMPT_COLUMNS: Column<TaskAttempt>[] = [
  { header: "#", cell: (attempt) => attempt.number },
  { header: "Outcome", grow: true, cell: outcomeOf },
  {
    header: "Gateway",
    from: "sm",
    cell: ({ gatewayId }) => <span className="text-muted">{gatewayTag(gatewayId)}</span>,
  },
  { header: "Started", from: "sm", end: true, cell: (attempt) => <RelativeTime at={attempt.startedAt} /> },
  { header: "Duration", end: true, cell: (attempt) => <Elapsed from={attempt.startedAt} to={attempt.endedAt} /> },
];

/** The task that the address names in `id`, if any. */
export function TaskPanel(): ReactNode {
  const { params, set } = useUrlState();
  return params.id && <OpenPanel id={params.id} onClose={() => set({ id: "" })} />;
}

function OpenPanel({ id, onClose }: { id: string; onClose: () => void }): ReactNode {
  const trpc = useTRPC();
  const query = useQuery(trpc.tasks.detail.queryOptions({ id }));
  const waterfall = useQuery(trpc.ledger.waterfall.queryOptions({ id }));
  return (
    <Dialog place="right" title={query.data ? titleOf(query.data.task) : "Task"} onClose={onClose}>
      <Loaded query={query}>{(detail) => <Detail key={id} detail={detail} waterfall={waterfall} />}</Loaded>
    </Dialog>
  );
}

interface DetailProps {
  detail: TaskDetail;
  waterfall: UseQueryResult<Waterfall, unknown>;
}

function Detail({ detail: { task, attempts }, waterfall }: DetailProps): ReactNode {
  const { href } = useUrlState();
  const mayOperate = useMay("operate");
  const mayAudit = useMay("administer");
  const { explanation, tasks = 1, cost = task.cost } = waterfall.data ?? {};
  const evaluation = task.kind === "replay" && task.metadata.evaluation;
  const { inputTokens, outputTokens, cacheReadTokens, estimated } = task.usage;
  return (
    <>
      <div className="flex flex-wrap items-center gap-2">
        <StatusBadge task={task} />
        <span className="mr-auto text-muted">
          {task.agentId} · <RelativeTime at={task.createdAt} /> · {formatCost(cost)}
          {tasks > 1 && ` across ${tasks} tasks`}
        </span>
        {mayOperate && <TaskActions task={task} />}
      </div>
      {task.error && (
        <Notice tone={task.status === "cancelled" ? "neutral" : "bad"} title={explanation?.cause}>
          {explanation && <p className="mb-1.5">{explanation.advice}</p>}
          {explanation ? <Code>{task.error}</Code> : task.error}
        </Notice>
      )}
      <TaskNotices task={task} />
      {task.retriedAs && (
        <Notice
          action={
            <Link href={href({ id: task.retriedAs })} className={buttonStyle()}>
              Open the retry
            </Link>
          }
        >
          It has been run again.
        </Notice>
      )}
      {task.failureDismissedBy && <Notice>{task.failureDismissedBy} dismissed this failure.</Notice>}
      {task.deliveryError && (
        <Notice tone="warn" title="Delivery">
          {task.deliveryError}
        </Notice>
      )}
      {waterfall.data && tasks > 1 && cost > 0 && <ExpensiveTasks waterfall={waterfall.data} />}
      <Section
        title="Timeline"
        action={
          tasks > 1 && (
            <Link href={hrefOf("/tasks", { [task.parentTaskId ? "parentTaskId" : "treeId"]: task.id })}>
              Show in the ledger
            </Link>
          )
        }
      >
        <Loaded query={waterfall}>
          {(whole) =>
            whole.steps.length + whole.children.length > 0 ? (
              <Timeline waterfall={whole} />
            ) : (
              <p className="text-muted">Its steps are private to the key that began it.</p>
            )
          }
        </Loaded>
      </Section>
      <Facts
        facts={{
          Session: <SessionLink sessionKey={task.sessionKey} />,
          "Requested by": task.requesterSessionKey !== task.sessionKey && (
            <SessionLink sessionKey={task.requesterSessionKey} />
          ),
          "Parent task": task.parentTaskId && (
            <TaskLink id={task.parentTaskId} href={href({ id: task.parentTaskId })} />
          ),
          Delivery: <DeliveryBadge task={task} />,
          Kind: task.kind,
          "Replay of": task.replayOf && <TaskLink id={task.replayOf} href={href({ id: task.replayOf })} />,
          Evaluation: evaluation && <Link href={hrefOf("/evals", { run: String(evaluation) })}>Its run</Link>,
          Version: task.version && mayOperate && (
            <Link href={versionHref(task.agentId, task.version)}>{shortId(task.version)}</Link>
          ),
          Metadata: !evaluation && Object.keys(task.metadata).length > 0 && (
            <span className="flex flex-wrap gap-x-3 gap-y-1">
              {Object.entries(task.metadata).map(([name, value]) => (
                <Link key={name} href={hrefOf("/tasks", { metadata: `${name}=${value}` })}>
                  <Code>{`${name}=${value}`}</Code>
                </Link>
              ))}
            </span>
          ),
          Model: task.model && (
            <Link href={hrefOf("/tasks", { model: task.model })}>
              <Code>{task.model}</Code>
            </Link>
          ),
          Repository: task.git && <Code>{task.git.url}</Code>,
          Checkout: task.git && (
            <Code>{[task.git.ref, task.git.commit?.slice(0, 12)].filter(Boolean).join(" at ")}</Code>
          ),
          Created: formatTime(task.createdAt),
          Duration: task.startedAt && <Elapsed from={task.startedAt} to={task.finishedAt} />,
          "Last progress": task.status === "running" && task.lastProgressAt && (
            <RelativeTime at={task.lastProgressAt} />
          ),
          "Own cost": formatSpend(task),
          Tokens: `${formatCount(inputTokens)} in, ${formatCount(outputTokens)} out, ${formatCount(cacheReadTokens)} from cache${estimated ? ", partly estimated" : ""}`,
          Id: <FoldedId id={task.id} />,
          Audit: mayAudit && <Link href={hrefOf("/audit", { taskId: task.id })}>Entries for this task</Link>,
        }}
      />
      {task.output !== undefined && (
        <Section title="Output">
          <CodeBlock label="output" text={JSON.stringify(task.output, null, 2)} />
        </Section>
      )}
      {task.result && task.output === undefined && (
        <Section title={task.partial ? "Partial result" : "Result"}>
          {task.kind === "tool" ? (
            <CodeBlock label="result" text={task.result} />
          ) : (
            <div className="rounded-lg border p-3">
              <Suspense fallback={<Loading />}>
                <Markdown text={task.result} />
              </Suspense>
            </div>
          )}
        </Section>
      )}
      <TaskFiles files={task.files} />
      <TaskReview task={task} />
      {attempts.length > 0 && (
        <Section title="Attempts">
          <Table label="Attempts" columns={ATTEMPT_COLUMNS} rows={attempts} rowKey={(row) => row.number} />
        </Section>
      )}
    </>
  );
}
