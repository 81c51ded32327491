import type { Task, Waterfall } from "@muster/protocol";
import type { ReactNode } from "react";
import { ShareBar } from "../../ui/chart.tsx";
import { formatSpend, formatCount } from "../../ui/format.ts";
import { Link } from "../../ui/link.tsx";
import { Section } from "../../ui/page.tsx";
import { type Column, ROW_TARGET, Table } from "../../ui/table.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { tokensOf } from "../usage/totals.ts";
import { titleOf } from "./task-table.tsx";

export function ExpensiveTasks({ waterfall: { dearest: tasks, cost } }: { waterfall: Waterfall }): ReactNode {
  const { href } = useUrlState();
  const columns: Column<Task>[] = [
    {
      header: "Task",
      grow: true,
      cell: (task) => (
        <Link href={href({ id: task.id })} className={ROW_TARGET}>
          {titleOf(task)}
        </Link>
      ),
    },
    { header: "Model", from: "sm", cell: (task) => <span className="text-muted">{task.model}</span> },
    { header: "Tokens", from: "sm", end: true, cell: (task) => formatCount(tokensOf(task.usage)) },
    { header: "Share", cell: (task) => <ShareBar share={task.cost / cost} /> },
    { header: "Cost", end: true, cell: (task) => formatSpend(task) },
  ];
  return (
    <Section title="Where the cost went">
      <Table label="Most expensive tasks" columns={columns} rows={tasks} rowKey={(task) => task.id} />
    </Section>
  );
}
