import type { EvalRun, EvalSet } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Badge } from "../../ui/badge.tsx";
import { Code } from "../../ui/code.tsx";
import { Link } from "../../ui/link.tsx";
import { Section } from "../../ui/page.tsx";
import { Loaded } from "../../ui/states.tsx";
import { type Column, ROW_TARGET, Table } from "../../ui/table.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import { useTRPC } from "../gateway/api.ts";
import { shortId } from "../versions/use-versions.ts";

const COLUMNS: Column<EvalRun>[] = [
  {
    header: "Run",
    grow: true,
    cell: ({ id, set, agentId }) => (
      <Link href={hrefOf("/evals", { run: id })} className={ROW_TARGET}>
        {set} on {agentId}
      </Link>
    ),
  },
  {
    header: "Versions",
    from: "sm",
    cell: ({ baseline, candidate }) => (
      <Code>{`${baseline ? `${shortId(baseline)} → ` : ""}${shortId(candidate)}`}</Code>
    ),
  },
  {
    header: "Status",
    cell: ({ status, done, trials }) =>
      status === "running" ? <Badge tone="accent">{`${done} of ${trials}`}</Badge> : <Badge>{status}</Badge>,
  },
  { header: "Started", from: "sm", end: true, cell: ({ createdAt }) => <RelativeTime at={createdAt} /> },
];

export function RunList({ of }: { of?: Omit<EvalSet, "cases"> }): ReactNode {
  const query = useQuery(useTRPC().evals.runs.queryOptions(of ?? {}));
  return (
    <Loaded query={query}>
      {({ items }) =>
        items.length > 0 && (
          <Section title="Latest runs">
            <Table label="Runs" columns={COLUMNS} rows={items} rowKey={(row) => row.id} />
          </Section>
        )
      }
    </Loaded>
  );
}
