import {
  cacheHitRate,
  promptTokensOf,
  type Branch,
  FAILED_STATUSES,
  type Step,
  type Waterfall,
} from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import clsx from "clsx";
import { ChevronRight, FoldVertical, Hourglass, type LucideIcon, Sparkles, Wrench } from "lucide-react";
import { type ReactNode, useState } from "react";
import { formatCost, formatCount, words } from "../../ui/format.ts";
import { Link } from "../../ui/link.tsx";
import { Loaded } from "../../ui/states.tsx";
import { Elapsed, useClock } from "../../ui/time.tsx";
import { hrefOf, useUrlState } from "../../ui/url-state.ts";
import { useTRPC } from "../gateway/api.ts";
import { titleOf } from "./task-table.tsx";

const KINDS: Record<Step["kind"], { icon: LucideIcon; colour: string }> = {
  model: { icon: Sparkles, colour: "bg-series-1" },
  tool: { icon: Wrench, colour: "bg-series-2" },
  wait: { icon: Hourglass, colour: "bg-edge" },
  compaction: { icon: FoldVertical, colour: "bg-series-4" },
};

/** The stretch of time that the bars share, in milliseconds, and how deep a row is in the tree. */
interface Place {
  from: number;
  to: number;
  depth: number;
}

/** A task's steps and children on one axis. A child unfolds into its own. */
export function Timeline({ waterfall }: { waterfall: Waterfall }): ReactNode {
  const to = Date.parse(useClock((now) => waterfall.endedAt ?? new Date(now).toISOString()));
  return (
    <div className="@container overflow-hidden rounded-lg border">
      <Rows waterfall={waterfall} place={{ from: Date.parse(waterfall.task.createdAt), to, depth: 0 }} />
    </div>
  );
}

function Rows({
  waterfall: { task, steps, children, truncated },
  place,
}: {
  waterfall: Waterfall;
  place: Place;
}): ReactNode {
  // A step takes its place from the end of the one before, so a child follows the call that started it.
  const rows = [
    ...steps.map((step, index) => ({
      at: steps[index - 1]?.endedAt ?? "",
      row: <StepRow key={index} step={step} sessionKey={task.sessionKey} place={place} />,
    })),
    ...children.map((child) => ({
      at: child.task.createdAt,
      row: <ChildRow key={child.task.id} child={child} place={place} />,
    })),
  ];
  return (
    <ol className="-mt-px">
      {rows.toSorted((a, b) => a.at.localeCompare(b.at)).map(({ row }) => row)}
      {truncated && <li className="border-t px-3 py-2 text-muted">There is more in its session and in the ledger.</li>}
    </ol>
  );
}

function StepRow({ step, sessionKey, place }: { step: Step; sessionKey: string; place: Place }): ReactNode {
  const { kind, name, detail, usage, failed, messageId } = step;
  const { icon: Icon, colour } = KINDS[kind];
  const tokens =
    usage &&
    !failed &&
    `${formatCount(promptTokensOf(usage))} in${usage.cacheReadTokens > 0 ? ` (${cacheHitRate(usage)} cached)` : ""}, ${formatCount(usage.outputTokens)} out`;
  return (
    <li>
      <Row
        {...step}
        place={place}
        colour={colour}
        lead={
          <Icon
            role="img"
            aria-hidden={false}
            aria-label={failed ? `failed ${kind}` : kind}
            className="mx-1 text-muted"
          />
        }
        detail={[tokens, detail].filter(Boolean).join(" · ")}
      >
        {messageId ? (
          <Link href={hrefOf("/sessions", { key: sessionKey, message: messageId })} className="hover:underline">
            {name}
          </Link>
        ) : (
          name
        )}
      </Row>
    </li>
  );
}

function ChildRow({ child: { task, tasks, cost, endedAt }, place }: { child: Branch; place: Place }): ReactNode {
  const { href } = useUrlState();
  const [open, setOpen] = useState(false);
  const query = useQuery(useTRPC().ledger.waterfall.queryOptions({ id: task.id }, { enabled: open }));
  return (
    <li>
      <Row
        place={place}
        startedAt={task.createdAt}
        endedAt={endedAt}
        cost={cost}
        colour="bg-series-3"
        failed={FAILED_STATUSES.some((status) => status === task.status)}
        detail={`${task.agentId} · ${words(task.status)}${tasks > 1 ? ` · ${tasks} tasks` : ""}`}
        lead={
          <button
            type="button"
            aria-label={`Steps of ${titleOf(task)}`}
            aria-expanded={open}
            className="shrink-0 rounded p-1 hover:bg-hover"
            onClick={() => setOpen(!open)}
          >
            <ChevronRight className={open ? "rotate-90" : undefined} />
          </button>
        }
      >
        <Link href={href({ id: task.id })}>{titleOf(task)}</Link>
      </Row>
      {open && (
        <Loaded query={query}>
          {(waterfall) => <Rows waterfall={waterfall} place={{ ...place, depth: place.depth + 1 }} />}
        </Loaded>
      )}
    </li>
  );
}

interface RowProps extends Pick<Step, "startedAt" | "endedAt" | "cost" | "failed" | "detail"> {
  place: Place;
  colour: string;
  lead: ReactNode;
  children: ReactNode;
}

function Row({
  place: { from, to, depth },
  startedAt,
  endedAt,
  cost,
  failed,
  detail,
  colour,
  lead,
  children,
}: RowProps): ReactNode {
  const percentAt = (at: string | null): number =>
    at ? 100 * Math.min(1, Math.max(0, (Date.parse(at) - from) / Math.max(1, to - from))) : 100;
  const left = Math.min(percentAt(startedAt), 99);
  return (
    <div className="grid grid-cols-[minmax(0,1fr)_3.25rem_3.5rem] items-center gap-x-2 border-t py-1.5 pr-3 pl-2 hover:bg-sunken @lg:grid-cols-[minmax(0,1fr)_32%_3.25rem_3.5rem]">
      <div className="flex min-w-0 items-center gap-1.5" style={{ paddingLeft: depth * 16 }}>
        {lead}
        <div className="min-w-0">
          <p className="truncate font-medium">{children}</p>
          <p title={detail} className={clsx("truncate text-xs", failed ? "text-bad" : "text-muted")}>
            {detail}
          </p>
        </div>
      </div>
      <div aria-hidden className="@max-lg:order-last @max-lg:col-span-3 @max-lg:mt-1">
        <div
          className={clsx(
            "h-2.5 rounded-xs @max-lg:h-1",
            failed ? "bg-bad" : colour,
            !endedAt && "motion-safe:animate-pulse",
          )}
          style={{ marginLeft: `${left}%`, width: `${Math.max(1, percentAt(endedAt) - left)}%` }}
        />
      </div>
      <p className="text-right text-xs text-muted tabular-nums">
        <Elapsed from={startedAt} to={endedAt} />
      </p>
      <p className="text-right text-xs tabular-nums">{cost !== null && formatCost(cost)}</p>
    </div>
  );
}
