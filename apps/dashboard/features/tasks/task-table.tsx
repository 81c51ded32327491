import type { Task } from "@muster/protocol";
import type { ReactNode } from "react";
import { formatSpend } from "../../ui/format.ts";
import { Link } from "../../ui/link.tsx";
import { type Column, ROW_TARGET, Table } from "../../ui/table.tsx";
import { Elapsed, RelativeTime } from "../../ui/time.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { DeliveryBadge, StatusBadge } from "./task-badges.tsx";

/** An incognito session's tasks have no title. */
export function titleOf(task: Task): string {
  return task.title || "Private task";
}

/** Any page that renders a `TaskPanel` opens the task in place. */
export function TaskName({ task }: { task: Task }): ReactNode {
  const { href } = useUrlState();
  // A narrow table has no column for the delivery.
  const fault = task.error ?? (task.deliveryStatus === "failed" && `Not delivered. ${task.deliveryError ?? ""}`);
  return (
    <>
      <Link href={href({ id: task.id })} className={ROW_TARGET}>
        {titleOf(task)}
      </Link>
      <p className="truncate text-xs text-muted">
        {task.retriedAs && "Retried · "}
        {task.failureDismissedBy && !task.retriedAs && "Dismissed · "}
        {fault ? <span className="text-bad">{fault}</span> : (task.result?.slice(0, 200) ?? task.agentId)}
      </p>
    </>
  );
}

export const TASK_COLUMNS: Column<Task>[] = [
  { header: "Task", grow: true, cell: (task) => <TaskName task={task} /> },
  { header: "Agent", from: "md", cell: (task) => task.agentId },
  { header: "Kind", from: "lg", cell: (task) => <span className="text-muted">{task.kind}</span> },
  { header: "Execution", cell: (task) => <StatusBadge task={task} /> },
  { header: "Delivery", from: "sm", cell: (task) => <DeliveryBadge task={task} /> },
  {
    header: "Duration",
    from: "sm",
    end: true,
    cell: (task) => task.startedAt && <Elapsed from={task.startedAt} to={task.finishedAt} />,
  },
  { header: "Cost", from: "sm", end: true, cell: (task) => formatSpend(task) },
  { header: "Created", from: "md", end: true, cell: (task) => <RelativeTime at={task.createdAt} /> },
];

export function TaskTable({ label, tasks }: { label: string; tasks: Task[] }): ReactNode {
  return <Table label={label} columns={TASK_COLUMNS} rows={tasks} rowKey={(task) => task.id} />;
}
