import { cacheHitRate, type UsageInput, type UsageRow } from "@muster/protocol";
import type { ReactNode } from "react";
import { Chart, ShareBar } from "../../ui/chart.tsx";
import { formatCost, formatCount, formatSpend } from "../../ui/format.ts";
import { Link } from "../../ui/link.tsx";
import { type Column, ROW_TARGET, Table } from "../../ui/table.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import type { Period } from "./period.tsx";
import { sumOf, tokensOf } from "./totals.ts";

const COLOURS = ["bg-series-1", "bg-series-2", "bg-series-3", "bg-series-4", "bg-series-5"];
const OTHERS = "bg-edge";
const GROUPS = {
  agent: ["Agent", "agentId"],
  model: ["Model", "model"],
  key: ["Key", "keyId"],
  person: ["Person", null],
  team: ["Team", null],
} as const;

interface Group {
  id: string;
  name: string;
  colour: string;
  rows: UsageRow[];
}

interface Props {
  rows: UsageRow[];
  by: UsageInput["by"];
  period: Period;
  agentId: string | undefined;
  work: string | undefined;
}

const costOf = (row: UsageRow): number => row.cost;
const rowTokens = (row: UsageRow): number => tokensOf(row.usage);

export function Breakdown({ rows, by, period, agentId, work }: Props): ReactNode {
  const nameOf = (id: string, [row]: UsageRow[]): string =>
    by === "agent" || by === "model" ? id : (row?.label ?? (id ? `A removed ${by}` : `No ${by}`));
  const groups = [...Map.groupBy(rows, (row) => row.name)]
    .toSorted(([, a], [, b]) => sumOf(b, costOf) - sumOf(a, costOf))
    .map(([id, own], rank): Group => ({ id, name: nameOf(id, own), colour: COLOURS[rank] ?? OTHERS, rows: own }));
  const rest = groups.slice(COLOURS.length).flatMap((group) => group.rows);
  const series = [
    ...groups.slice(0, COLOURS.length),
    ...(rest.length > 0 ? [{ name: "Others", colour: OTHERS, rows: rest }] : []),
  ];

  const chart = (title: string, measure: (row: UsageRow) => number, format: (value: number) => string): ReactNode => (
    <Chart
      tall
      title={title}
      headline={format(sumOf(rows, measure))}
      format={format}
      series={series}
      columns={period.steps.map(({ label, since, until }) => ({
        label,
        href: hrefOf("/tasks", { agentId, work, since, until }),
        values: series.map((group) => sumOf(group.rows, (row) => (row.at === since ? measure(row) : 0))),
      }))}
    />
  );
  const count = (header: string, from: Column<Group>["from"], measure: (row: UsageRow) => number): Column<Group> => ({
    header,
    from,
    end: true,
    cell: (group) => formatCount(sumOf(group.rows, measure)),
  });
  const [header, filter] = GROUPS[by];
  const total = sumOf(rows, costOf);
  const columns: Column<Group>[] = [
    {
      header,
      grow: true,
      cell: ({ id, name }) =>
        id && filter ? (
          <Link href={hrefOf("/tasks", { agentId, work, [filter]: id, since: period.since })} className={ROW_TARGET}>
            {name}
          </Link>
        ) : (
          name
        ),
    },
    count("Calls", "sm", (row) => row.calls),
    count("Failed", "md", (row) => row.failedCalls),
    count("Tokens in", "sm", (row) => row.usage.inputTokens),
    count("Tokens out", "sm", (row) => row.usage.outputTokens),
    count("From cache", "md", (row) => row.usage.cacheReadTokens),
    {
      header: "Cache hits",
      from: "sm",
      end: true,
      cell: (group) => cacheHitRate(...group.rows.map((row) => row.usage)),
    },
    { header: "Share", cell: (group) => <ShareBar share={sumOf(group.rows, costOf) / total} colour={group.colour} /> },
    { header: "Cost", end: true, cell: (group) => formatSpend(...group.rows) },
  ];
  return (
    <>
      <div className="grid gap-3 md:grid-cols-2">
        {chart("Cost", costOf, formatCost)}
        {chart("Tokens", rowTokens, formatCount)}
      </div>
      <Table label={`Usage by ${by}`} columns={columns} rows={groups} rowKey={(group) => group.id} />
    </>
  );
}
