import type { ExplainToolsInput, ToolDecision } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { Ban, Check } from "lucide-react";
import type { ReactNode } from "react";
import { Badge } from "../../ui/badge.tsx";
import { Code } from "../../ui/code.tsx";
import { Loaded } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { useTRPC } from "../gateway/api.ts";

const COLUMNS: Column<ToolDecision>[] = [
  {
    header: "Tool",
    grow: true,
    cell: ({ tool, reason }) => (
      <div className="wrap-anywhere">
        <p className="font-medium">{tool}</p> <p className="text-xs text-muted">{reason}</p>
      </div>
    ),
  },
  {
    header: "Decision",
    cell: ({ allowed }) =>
      allowed ? (
        <Badge tone="good" icon={Check}>
          allowed
        </Badge>
      ) : (
        <Badge tone="bad" icon={Ban}>
          denied
        </Badge>
      ),
  },
  { header: "Layer", from: "md", cell: ({ layer }) => layer },
  { header: "Rule", from: "md", cell: ({ rule }) => <Code>{rule}</Code> },
];

export function ExplainTable({ input }: { input: ExplainToolsInput }): ReactNode {
  const query = useQuery(useTRPC().tools.explain.queryOptions(input));
  return (
    <Loaded query={query}>
      {({ items }) => (
        <Table
          label="Tool policy"
          columns={COLUMNS}
          rows={items.toSorted((a, b) => Number(b.allowed) - Number(a.allowed))}
          rowKey={(row) => row.tool}
        />
      )}
    </Loaded>
  );
}
