"use client";
import type { TaskFilter } from "@muster/protocol";
import { useInfiniteQuery } from "@tanstack/react-query";
import { Ban, BellOff, ListChecks, RotateCw } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button } from "../../ui/button.tsx";
import { ExportLinks } from "../../ui/export-links.tsx";
import { Page } from "../../ui/page.tsx";
import { BY_CURSOR, Empty, Failure, Loaded } from "../../ui/states.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { VirtualTable } from "../../ui/virtual-table.tsx";
import { useMay, useTRPC } from "../gateway/api.ts";
import { type BulkAction, BulkDialog } from "./bulk-dialog.tsx";
import { exportQueryOf, filterOf, isFiltered, TaskFilters } from "./task-filters.tsx";
import { TaskPanel } from "./task-panel.tsx";
import { TASK_COLUMNS } from "./task-table.tsx";

export function TasksPage(): ReactNode {
  const filter = filterOf(useUrlState().params);
  const mayOperate = useMay("operate");
  const [bulk, setBulk] = useState<BulkAction>();
  return (
    <Page
      title="Tasks"
      summary="All accepted work: how it ran, and whether its result arrived."
      actions={
        <div className="flex flex-wrap gap-2">
          {mayOperate && (
            <>
              <Button icon={RotateCw} onClick={() => setBulk("retry")}>
                Retry matching
              </Button>
              {filter.only && filter.only !== "badReplies" && (
                <Button icon={BellOff} onClick={() => setBulk("dismissFailures")}>
                  Dismiss matching
                </Button>
              )}
              <Button icon={Ban} onClick={() => setBulk("cancel")}>
                Cancel matching
              </Button>
            </>
          )}
          <ExportLinks path="/v1/tasks/export" filterOf={exportQueryOf} />
        </div>
      }
    >
      <TaskFilters filter={filter} />
      <Ledger key={JSON.stringify(filter)} filter={filter} />
      {bulk && <BulkDialog action={bulk} filter={filter} onClose={() => setBulk(undefined)} />}
      <TaskPanel />
    </Page>
  );
}

function Ledger({ filter }: { filter: TaskFilter }): ReactNode {
  const query = useInfiniteQuery(useTRPC().tasks.list.infiniteQueryOptions(filter, BY_CURSOR));
  // Asking for the next page would cancel a refresh that is under way.
  const mayReadOn = query.hasNextPage && !query.isFetching && !query.isFetchNextPageError;
  return (
    <Loaded query={query}>
      {({ pages }) => {
        const tasks = pages.flatMap((page) => page.items);
        if (tasks.length === 0) {
          return isFiltered(filter) ? (
            <Empty icon={ListChecks} title="No task matches these filters" />
          ) : (
            <Empty icon={ListChecks} title="No tasks yet">
              Each message, sub-agent and direct call that changes something is recorded here.
            </Empty>
          );
        }
        return (
          <>
            <VirtualTable
              label="Tasks"
              columns={TASK_COLUMNS}
              rows={tasks}
              rowKey={(task) => task.id}
              rowHeight={54}
              onEnd={mayReadOn ? query.fetchNextPage : undefined}
            />
            {query.isFetchNextPageError && <Failure error={query.error} retry={query.fetchNextPage} />}
          </>
        );
      }}
    </Loaded>
  );
}
