"use client";
import { useQuery } from "@tanstack/react-query";
import { ChartColumn } from "lucide-react";
import type { ReactNode } from "react";
import { SelectFilter } from "../../ui/filters.tsx";
import { Page } from "../../ui/page.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { Tabs } from "../../ui/tabs.tsx";
import { oneOf, useUrlState } from "../../ui/url-state.ts";
import { useAgentIds } from "../agents/use-agents.ts";
import { useTRPC } from "../gateway/api.ts";
import { TaskPanel } from "../tasks/task-panel.tsx";
import { Breakdown } from "./breakdown.tsx";
import { Budgets } from "./budgets.tsx";
import { ExpensiveTrees } from "./expensive-trees.tsx";
import { PeriodSelect, usePeriod } from "./period.tsx";

export function UsagePage(): ReactNode {
  const { view, agentId, work } = useUrlState().params;
  const agentIds = useAgentIds();
  const period = usePeriod("week");
  const { since, interval } = period;
  const by = oneOf(["model", "key", "person", "team"], view) ?? "agent";
  const replays = work === "replays" || undefined;
  const query = useQuery(useTRPC().usage.summary.queryOptions({ since, interval, by, agentId, replays }));
  const trees = useQuery(useTRPC().usage.trees.queryOptions({ since, agentId, limit: 10 }, { enabled: !replays }));
  return (
    <Page
      title="Usage"
      summary="What the models cost, and what it was spent on."
      actions={
        <>
          <SelectFilter name="agentId" label="Agent" blank="All agents" options={agentIds} />
          <SelectFilter name="work" label="Work" blank="Real work" options={[{ value: "replays", label: "Replays" }]} />
          <PeriodSelect period={period} />
        </>
      }
    >
      <Tabs views={{ "": "By agent", model: "By model", key: "By key", person: "By person", team: "By team" }} />
      {by === "team" && <p className="text-muted">Work that belongs to several teams counts for each.</p>}
      <Loaded query={query}>
        {({ items }) =>
          items.length > 0 ? (
            <>
              <Breakdown rows={items} by={by} period={period} agentId={agentId} work={work} />
              {!replays && <ExpensiveTrees query={trees} agentId={agentId} />}
            </>
          ) : (
            <Empty icon={ChartColumn} title="No model was called in this period">
              Each call's tokens and cost appear here as it ends.
            </Empty>
          )
        }
      </Loaded>
      <Budgets />
      <TaskPanel />
    </Page>
  );
}
