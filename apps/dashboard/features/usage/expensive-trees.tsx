import type { TaskTree } from "@muster/protocol";
import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { formatSpend, formatCount } from "../../ui/format.ts";
import { Section } from "../../ui/page.tsx";
import { Loaded } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { TaskName } from "../tasks/task-table.tsx";
import { tokensOf } from "./totals.ts";

const COLUMNS: Column<TaskTree>[] = [
  { header: "Began with", grow: true, cell: ({ root }) => <TaskName task={root} /> },
  { header: "Begun by", from: "md", cell: ({ root }) => root.agentId },
  { header: "Created", from: "sm", end: true, cell: ({ root }) => <RelativeTime at={root.createdAt} /> },
  { header: "Tasks", end: true, cell: ({ tasks }) => tasks },
  { header: "Tokens", from: "sm", end: true, cell: ({ usage }) => formatCount(tokensOf(usage)) },
  { header: "Cost", end: true, cell: (tree) => formatSpend(tree) },
];

interface Props {
  query: UseQueryResult<{ items: TaskTree[] }, unknown>;
  agentId: string | undefined;
}

export function ExpensiveTrees({ query, agentId }: Props): ReactNode {
  const title = "Most expensive task trees";
  return (
    <Section title={title}>
      {agentId && <p className="-mt-2 text-muted">Each counts only the work of {agentId}, whichever agent began it.</p>}
      <Loaded query={query}>
        {({ items }) => <Table label={title} columns={COLUMNS} rows={items} rowKey={(tree) => tree.root.id} />}
      </Loaded>
    </Section>
  );
}
