import { DELIVERY_STATUSES, periodStart, RATINGS, TASK_KINDS, TASK_STATUSES, type TaskFilter } from "@muster/protocol";
import type { ReactNode } from "react";
import { Select } from "../../ui/field.tsx";
import { FilterChip } from "../../ui/filter-chip.tsx";
import { FilterBar, SelectFilter, TextFilter } from "../../ui/filters.tsx";
import { formatTime, wordOptions } from "../../ui/format.ts";
import { oneOf, type Params, useUrlState } from "../../ui/url-state.ts";
import { useAgentIds } from "../agents/use-agents.ts";
import { useGateway, useMay } from "../gateway/api.ts";
import { KeyFilter } from "../keys/key-filter.tsx";
import { SessionLink } from "../sessions/session-link.tsx";
import { NAMED_PERIODS } from "../usage/period.tsx";
import { shortId } from "../versions/use-versions.ts";
import { TaskLink } from "./task-link.tsx";

const GROUPS = [
  { value: "attention", label: "needs attention" },
  { value: "failures", label: "any failure" },
  { value: "unapproved", label: "approval refused" },
  { value: "badReplies", label: "bad, not yet a case" },
];
const SPANS = [{ value: "hour", label: "Last hour" }, ...NAMED_PERIODS];

function startOf(span: string): string {
  const period = NAMED_PERIODS.find(({ value }) => value === span);
  return period ? periodStart(period, Date.now()) : new Date(Date.now() - 3_600_000).toISOString();
}

/** A name with no value matches no task, so that a slip cannot widen a bulk action. */
function metadataOf(entry: string): Record<string, string> {
  const [name = "", ...value] = entry.split("=");
  return { [name.trim()]: value.join("=").trim() };
}

/** The same filter, as the export's query. */
export function exportQueryOf(params: Params): Params {
  const { metadata = {}, ...filter } = filterOf(params);
  const named = Object.entries(metadata).map(([name, value]) => [`metadata.${name}`, String(value) || " "]);
  return { ...filter, ...Object.fromEntries(named) };
}

/** One evaluation has hundreds of replays, so they are listed only if they are asked for, or hold a slot. */
function workOf({ work, kind, status, search = "", ...params }: Params): TaskFilter["work"] {
  const isNamed = params.metadata ?? params.sessionKey ?? params.treeId ?? params.parentTaskId;
  const isOpen = status === "queued" || status === "running";
  if (work === "replays") return work;
  return kind === "replay" || isOpen || isNamed || /^[\da-f-]{36}$/i.test(search.trim()) ? undefined : "real";
}

export function isFiltered({ work, ...filter }: TaskFilter): boolean {
  return work === "replays" || Object.values(filter).some(Boolean);
}

/** The address holds the filter under the API's own names. */
export function filterOf(params: Params): TaskFilter {
  const { search, agentId, sessionKey, parentTaskId, treeId, keyId, model, since, until } = params;
  return {
    status: oneOf(TASK_STATUSES, params.status),
    only: oneOf(["attention", "failures", "unapproved", "badReplies"], params.only),
    feedback: oneOf(RATINGS, params.feedback),
    version: params.version,
    work: workOf(params),
    deliveryStatus: oneOf(DELIVERY_STATUSES, params.deliveryStatus),
    kind: oneOf(TASK_KINDS, params.kind),
    search,
    agentId,
    sessionKey,
    parentTaskId,
    treeId,
    keyId,
    model,
    metadata: params.metadata ? metadataOf(params.metadata) : undefined,
    since,
    until,
  };
}

export function TaskFilters({ filter }: { filter: TaskFilter }): ReactNode {
  const { set } = useUrlState();
  const agentIds = useAgentIds();
  const { you } = useGateway();
  const listsKeys = useMay("administer");
  return (
    <FilterBar names={Object.keys(filter)}>
      <TextFilter name="search" label="Search tasks, or an id" />
      <Select
        aria-label="Execution"
        blank="Any status"
        options={[...GROUPS, ...wordOptions(TASK_STATUSES)]}
        value={filter.status ?? filter.only ?? ""}
        onChange={({ target: { value } }) =>
          set(oneOf(TASK_STATUSES, value) ? { status: value, only: "" } : { status: "", only: value })
        }
      />
      <SelectFilter
        name="deliveryStatus"
        label="Delivery"
        blank="Any delivery"
        options={wordOptions(DELIVERY_STATUSES)}
      />
      <SelectFilter
        name="kind"
        label="Kind"
        blank={filter.work === "real" ? "Any but replays" : "Any kind"}
        options={TASK_KINDS}
      />
      <SelectFilter name="feedback" label="Feedback" blank="Any feedback" options={RATINGS} />
      <SelectFilter name="agentId" label="Agent" blank="Any agent" options={agentIds} />
      {listsKeys && (
        <div className="sm:w-28">
          <KeyFilter blank="Any key" />
        </div>
      )}
      <Select
        aria-label="Time"
        blank={(filter.since ?? filter.until) ? "Change time" : "Any time"}
        options={SPANS}
        value=""
        onChange={(event) => set({ since: startOf(event.target.value), until: "" })}
      />
      <TextFilter name="metadata" label="Metadata: name=value" />
      <FilterChip name="since" label="From" show={formatTime} />
      <FilterChip name="until" label="Before" show={formatTime} />
      <FilterChip name="work" label="Work" />
      <FilterChip name="model" label="Model" />
      <FilterChip name="version" label="Version" show={shortId} />
      {!listsKeys && (
        <FilterChip name="keyId" label="Key" show={(id) => (id === you.id ? you.name : "of someone else")} />
      )}
      <FilterChip name="sessionKey" label="Session" show={(key) => <SessionLink sessionKey={key} />} />
      <FilterChip name="parentTaskId" label="Children of" show={(id) => <TaskLink id={id} />} />
      <FilterChip name="treeId" label="Tree of" show={(id) => <TaskLink id={id} />} />
    </FilterBar>
  );
}
