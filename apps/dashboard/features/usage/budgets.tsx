import { type BudgetStatus, isNearlySpent } from "@muster/protocol";
import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { ShareBar } from "../../ui/chart.tsx";
import { Select } from "../../ui/field.tsx";
import { formatCost, formatCount } from "../../ui/format.ts";
import { Section } from "../../ui/page.tsx";
import { BY_CURSOR, Paged } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useMay, useTRPC } from "../gateway/api.ts";
import { BudgetDialog } from "./budget-dialog.tsx";

const KINDS: Record<string, string> = { team: " (team)", key: " (key)" };

export function describeSpent({ unit, used, limit }: BudgetStatus): string {
  return unit === "usd"
    ? `${formatCost(used)} of ${formatCost(limit)}`
    : `${formatCount(used)} of ${formatCount(limit)} tokens`;
}

const COLUMNS: Column<BudgetStatus>[] = [
  {
    header: "For",
    grow: true,
    cell: ({ holder, period }) => (
      <>
        <p className="truncate first-letter:uppercase">{holder}</p>
        <p className="text-xs text-muted">{period === "day" ? "Today" : "This month"}</p>
      </>
    ),
  },
  { header: "Resets", from: "md", cell: ({ resetsAt }) => <RelativeTime at={resetsAt} /> },
  {
    header: "Share",
    from: "sm",
    cell: (budget) => (
      <ShareBar
        share={budget.limit > 0 ? budget.used / budget.limit : 1}
        colour={isNearlySpent(budget) ? "bg-warn" : undefined}
      />
    ),
  },
  { header: "Used", end: true, cell: describeSpent },
];

export function Budgets(): ReactNode {
  const budgets = useInfiniteQuery(useTRPC().usage.budgets.infiniteQueryOptions({ limit: 50 }, BY_CURSOR));
  const isAdmin = useMay("administer");
  if (!budgets.data?.pages[0]?.items.length && !isAdmin) return null;
  return (
    <Section title="Budgets">
      {isAdmin && <SetBudget />}
      <Paged query={budgets} empty={null}>
        {(rows) => (
          <Table label="Budgets" columns={COLUMNS} rows={rows} rowKey={({ subject, rule }) => `${subject} ${rule}`} />
        )}
      </Paged>
    </Section>
  );
}

function SetBudget(): ReactNode {
  const holders = useQuery(useTRPC().budgets.list.queryOptions()).data?.items ?? [];
  const [subject, setSubject] = useState("");
  return (
    <div className="flex flex-wrap items-center gap-x-3 gap-y-1.5">
      <Select
        aria-label="Set a budget for"
        className="w-64"
        blank="Set a budget for…"
        value={subject}
        onChange={(event) => setSubject(event.target.value)}
        options={holders.map((each) => ({
          value: each.subject,
          label: each.name + (KINDS[each.subject.split(":")[0] ?? ""] ?? ""),
        }))}
      />
      <p className="text-xs text-muted">An agent's is in its settings, and that of all agents is in the config.</p>
      {subject && <BudgetDialog subject={subject} onClose={() => setSubject("")} />}
    </div>
  );
}
