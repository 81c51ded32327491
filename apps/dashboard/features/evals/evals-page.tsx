"use client";
import type { EvalSet } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { FlaskConical } from "lucide-react";
import type { ReactNode } from "react";
import { Code } from "../../ui/code.tsx";
import { Link } from "../../ui/link.tsx";
import { Page } from "../../ui/page.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { type Column, ROW_TARGET, Table } from "../../ui/table.tsx";
import { hrefOf, useUrlState } from "../../ui/url-state.ts";
import { useTRPC } from "../gateway/api.ts";
import { ReportPage } from "./report-page.tsx";
import { RunList } from "./run-list.tsx";
import { SetPage } from "./set-page.tsx";

const COLUMNS: Column<EvalSet>[] = [
  {
    header: "Set",
    grow: true,
    cell: ({ agentId, set }) => (
      <Link href={hrefOf("/evals", { agentId, set })} className={ROW_TARGET}>
        {set}
      </Link>
    ),
  },
  { header: "Agent", cell: ({ agentId }) => agentId },
  { header: "Cases", end: true, cell: ({ cases }) => cases.toLocaleString() },
];

export function EvalsPage(): ReactNode {
  const { run, agentId, set } = useUrlState().params;
  if (run) return <ReportPage key={run} id={run} />;
  return agentId && set ? <SetPage agentId={agentId} set={set} /> : <Sets />;
}

function Sets(): ReactNode {
  const query = useQuery(useTRPC().evals.sets.queryOptions());
  return (
    <Page title="Evaluations" summary="Whether a change makes an agent better, tried on its real work.">
      <Loaded query={query}>
        {({ items }) =>
          items.length > 0 ? (
            <Table label="Sets" columns={COLUMNS} rows={items} rowKey={(row) => `${row.agentId} ${row.set}`} />
          ) : (
            <Empty icon={FlaskConical} title="No sets yet">
              Open a task and choose “Make it a case”, or store a file with <Code>muster eval import</Code>.
            </Empty>
          )
        }
      </Loaded>
      <RunList />
    </Page>
  );
}
