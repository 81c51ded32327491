import type { LedgerCounts } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import clsx from "clsx";
import { Activity, CircleDashed, CircleX, type LucideIcon, MailWarning, MailX, ShieldAlert } from "lucide-react";
import type { ReactNode } from "react";
import { buttonStyle } from "../../ui/button.tsx";
import { Link } from "../../ui/link.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Section } from "../../ui/page.tsx";
import { Failure, Loading } from "../../ui/states.tsx";
import { ApprovalCard } from "../approvals/approval-card.tsx";
import { usePendingApprovals } from "../approvals/use-pending.ts";
import { useTRPC } from "../gateway/api.ts";
import { TaskTable } from "../tasks/task-table.tsx";
import { sumOf } from "../usage/totals.ts";
import { useAlerts, useOutboxProblems } from "./use-alerts.ts";

const SHOWN = 5;

interface Tile {
  count: Exclude<keyof LedgerCounts, "outages"> | "unsent";
  label: string;
  icon: LucideIcon;
  href: string;
  /** The colour of any count but zero. */
  alarm?: string;
}

const TILES: Tile[] = [
  { count: "approvals", label: "To approve", icon: ShieldAlert, href: "/approvals", alarm: "text-warn" },
  { count: "failures", label: "Failed, last day", icon: CircleX, href: "/tasks?only=attention", alarm: "text-bad" },
  { count: "undelivered", label: "Undelivered", icon: MailX, href: "/tasks?deliveryStatus=failed", alarm: "text-bad" },
  {
    count: "unsent",
    label: "Unsent",
    icon: MailWarning,
    href: "/conversations?view=outbox",
    alarm: "text-bad",
  },
  { count: "running", label: "Running", icon: Activity, href: "/tasks?status=running" },
  { count: "queued", label: "Queued", icon: CircleDashed, href: "/tasks?status=queued" },
];

export function Counts(): ReactNode {
  const { data: counts, error, refetch } = useQuery(useTRPC().ledger.counts.queryOptions());
  const problems = useOutboxProblems().data?.items;
  const data = { ...counts, unsent: problems && sumOf(problems, ({ messages }) => messages) };
  return (
    <>
      <div className="grid grid-cols-2 gap-3 md:grid-cols-3 xl:grid-cols-6">
        {TILES.map(({ count, label, icon: Icon, href, alarm }) => (
          <Link key={count} href={href} className="rounded-lg border px-3.5 py-2.5 hover:bg-sunken">
            <span className="flex items-center justify-between text-muted">
              {label}
              <Icon />
            </span>
            <span className={clsx("block text-2xl font-semibold tabular-nums", data[count] && alarm)}>
              {data[count]?.toLocaleString() ?? "–"}
            </span>
          </Link>
        ))}
      </div>
      <Failure error={error} retry={refetch} />
    </>
  );
}

export function Attention(): ReactNode {
  const { list } = useTRPC().tasks;
  const approvals = usePendingApprovals();
  const failed = useQuery(list.queryOptions({ only: "attention", limit: SHOWN }));
  const undelivered = useQuery(list.queryOptions({ deliveryStatus: "failed", limit: SHOWN }));
  const { alerts, sources: alertSources } = useAlerts();
  const sources = [approvals, failed, undelivered, ...alertSources];
  const failure = sources.find((query) => query.error);
  const both = [...(failed.data?.items ?? []), ...(undelivered.data?.items ?? [])];
  const tasks = [...new Map(both.map((task) => [task.id, task])).values()];
  const waiting = approvals.data?.items.slice(0, SHOWN) ?? [];

  return (
    <Section title="Needs attention">
      {failure && <Failure error={failure.error} retry={failure.refetch} />}
      {sources.some((query) => query.isPending) && <Loading />}
      {tasks.length > 0 && <TaskTable label="Failed or undelivered" tasks={tasks} />}
      {alerts.map(({ title, text, href }) => (
        <Notice
          key={title + href}
          tone="warn"
          title={title}
          action={
            <Link href={href} aria-label={`Review: ${title}`} className={buttonStyle()}>
              Review
            </Link>
          }
        >
          {text}
        </Notice>
      ))}
      {waiting.map((approval) => (
        <ApprovalCard key={approval.id} approval={approval} />
      ))}
      {sources.every((query) => query.isSuccess) && waiting.length + tasks.length + alerts.length === 0 && (
        <Notice tone="good">
          No approval is waiting, no delivery has failed or is stuck, no automation has stopped, and no failure of the
          last day is left to deal with.
        </Notice>
      )}
    </Section>
  );
}
