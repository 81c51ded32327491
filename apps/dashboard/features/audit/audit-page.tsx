"use client";
import { AUDIT_ACTIONS, AUDIT_OUTCOMES, type AuditFilter } from "@muster/protocol";
import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { ScrollText } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "../../ui/button.tsx";
import { ExportLinks } from "../../ui/export-links.tsx";
import { Input } from "../../ui/field.tsx";
import { FilterChip } from "../../ui/filter-chip.tsx";
import { FilterBar, SelectFilter, TextFilter } from "../../ui/filters.tsx";
import { formatTime, wordOptions } from "../../ui/format.ts";
import { Notice } from "../../ui/notice.tsx";
import { Page } from "../../ui/page.tsx";
import { BY_CURSOR, Empty, Paged } from "../../ui/states.tsx";
import { oneOf, type Params, useUrlState } from "../../ui/url-state.ts";
import { useAgentIds } from "../agents/use-agents.ts";
import { useTRPC } from "../gateway/api.ts";
import { KeyFilter } from "../keys/key-filter.tsx";
import { SessionLink } from "../sessions/session-link.tsx";
import { TaskLink } from "../tasks/task-link.tsx";
import { type AuditEntry, AuditTable } from "./audit-table.tsx";

/** A moment of a day in the reader's time zone. */
function momentOf(day: string | undefined, time: string): string | undefined {
  const date = new Date(`${day}T${time}`);
  return Number.isNaN(date.getTime()) ? undefined : date.toISOString();
}

function filterOf(params: Params): AuditFilter {
  return {
    search: params.search,
    principal: params.principal,
    action: oneOf(AUDIT_ACTIONS, params.action),
    outcome: oneOf(AUDIT_OUTCOMES, params.outcome),
    keyId: params.keyId,
    agentId: params.agentId,
    target: params.target,
    sessionKey: params.sessionKey,
    taskId: params.taskId,
    since: momentOf(params.since, "00:00:00"),
    until: momentOf(params.until, "23:59:59.999"),
  };
}

export function AuditPage(): ReactNode {
  const filter = filterOf(useUrlState().params);
  const agentIds = useAgentIds();
  const query = useInfiniteQuery(useTRPC().audit.list.infiniteQueryOptions(filter, BY_CURSOR));
  const searchedTo = query.data?.pages.at(-1)?.searchedTo;
  return (
    <Page
      title="Audit"
      summary="Every tool call, refusal, approval and change, and who was behind it."
      actions={<ExportLinks path="/v1/audit/export" filterOf={filterOf} />}
    >
      <FilterBar names={Object.keys(filter)}>
        <TextFilter name="search" label="Search entries" />
        <PrincipalFilter chosen={filter.principal} entries={query.data?.pages.flatMap((page) => page.items) ?? []} />
        <SelectFilter name="action" label="Action" blank="Any action" options={AUDIT_ACTIONS} />
        <SelectFilter name="outcome" label="Outcome" blank="Any outcome" options={wordOptions(AUDIT_OUTCOMES)} />
        {filter.keyId && <KeyFilter blank="Any key" />}
        <SelectFilter name="agentId" label="Agent" blank="Any agent" options={agentIds} />
        <DayFilter name="since" label="From" />
        <DayFilter name="until" label="To" />
        <FilterChip name="target" label="Target" />
        <FilterChip name="sessionKey" label="Session" show={(key) => <SessionLink sessionKey={key} />} />
        <FilterChip name="taskId" label="Task" show={(id) => <TaskLink id={id} />} />
      </FilterBar>
      <Paged query={query} empty={!searchedTo && <Empty icon={ScrollText} title="No entry matches" />}>
        {(entries) => <AuditTable entries={entries} />}
      </Paged>
      {searchedTo && (
        <Notice
          action={
            <Button disabled={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
              Search further
            </Button>
          }
        >
          The search has come as far back as {formatTime(searchedTo)}.
        </Notice>
      )}
    </Page>
  );
}

/** Offers the keys, and whoever else the entries on the page name. */
function PrincipalFilter({ chosen, entries }: { chosen: string | undefined; entries: AuditEntry[] }): ReactNode {
  const keys = useQuery(useTRPC().keys.list.queryOptions()).data?.items ?? [];
  const names = new Map([["key:admin", "admin"]]);
  if (chosen && !names.has(chosen)) names.set(chosen, "Someone with no entry here");
  for (const { actorId, actorKind, actorName, asker, askerName } of entries) {
    if (actorId && (actorKind !== "session" || actorId === chosen)) names.set(actorId, actorName);
    if (asker && askerName) names.set(asker, askerName);
  }
  for (const { id, name, prefix } of keys) names.set(`key:${id}`, `${name} (${prefix}…)`);
  const options = Array.from(names, ([value, label]) => ({ value, label }));
  return (
    <div className="sm:w-40">
      <SelectFilter name="principal" label="Actor or asker" blank="Anyone" options={options} />
    </div>
  );
}

function DayFilter({ name, label }: { name: string; label: string }): ReactNode {
  const { params, set } = useUrlState();
  return (
    <label className="flex items-center gap-2 text-muted">
      {label}
      <Input
        key={params[name] ? "set" : "empty"}
        type="date"
        max="9999-12-31"
        className="min-w-0"
        defaultValue={params[name]}
        onChange={(event) => set({ [name]: event.target.value }, "replace")}
      />
    </label>
  );
}
