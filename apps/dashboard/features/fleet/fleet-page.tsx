"use client";
import type { AgentLoad, FleetGateway } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Badge } from "../../ui/badge.tsx";
import { formatTime, plural } from "../../ui/format.ts";
import { Page, Section } from "../../ui/page.tsx";
import { Loaded } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useTRPC } from "../gateway/api.ts";
import { TaskPanel } from "../tasks/task-panel.tsx";
import { TaskTable } from "../tasks/task-table.tsx";
import { gatewayTag } from "./gateway-tag.ts";

const TONES = { ready: "good", draining: "neutral", silent: "warn", dead: "bad" } as const;
/** A gateway that falls silent announces nothing, so the page has to ask. */
const LOOK_MS = 1000;

const GATEWAY_COLUMNS: Column<FleetGateway>[] = [
  {
    header: "Gateway",
    grow: true,
    cell: ({ id, host, state, isSelf, heartbeatAt }) => (
      <>
        <p className="flex flex-wrap items-center gap-x-2">
          <span className="truncate font-medium">{host}</span>
          <Badge tone={TONES[state]}>{state}</Badge>
          {isSelf && <Badge tone="neutral">serving this page</Badge>}
        </p>
        <p className="text-xs text-muted">
          {gatewayTag(id)}
          {(state === "silent" || state === "dead") && `, last heard ${formatTime(heartbeatAt)}`}
        </p>
      </>
    ),
  },
  { header: "Version", from: "md", cell: ({ version }) => version },
  { header: "Started", from: "sm", cell: ({ startedAt }) => <RelativeTime at={startedAt} /> },
  {
    header: "Direct calls",
    from: "sm",
    end: true,
    cell: ({ state, directCalls }) => (state === "dead" ? "—" : directCalls),
  },
  { header: "Runs", end: true, cell: ({ state, runs, slots }) => (state === "dead" ? "—" : `${runs} of ${slots}`) },
];

const AGENT_COLUMNS: Column<AgentLoad>[] = [
  { header: "Agent", grow: true, cell: ({ agentId }) => <p className="truncate font-medium">{agentId}</p> },
  {
    header: "Running",
    end: true,
    cell: ({ running, maxConcurrent }) => (maxConcurrent === null ? running : `${running} of ${maxConcurrent}`),
  },
  { header: "Parked", from: "sm", end: true, cell: ({ parked }) => parked },
  { header: "No slot", end: true, cell: ({ awaitingSlot }) => awaitingSlot },
  { header: "Queued", end: true, cell: ({ queued }) => queued },
];

export function FleetPage(): ReactNode {
  const fleet = useQuery(useTRPC().system.gateways.queryOptions(undefined, { refetchInterval: LOOK_MS }));
  return (
    <Page title="Fleet" summary="The gateways on this database, and the work that they hold or that waits for them.">
      <Loaded query={fleet}>
        {({ gateways, agents }) => (
          <>
            <Section title="Gateways">
              <Table label="Gateways" columns={GATEWAY_COLUMNS} rows={gateways} rowKey={({ id }) => id} />
            </Section>
            <Section title="Queue depth">
              <Table label="Queue depth" columns={AGENT_COLUMNS} rows={agents} rowKey={({ agentId }) => agentId} />
            </Section>
            {gateways.map((gateway) => (
              <TakenOver key={gateway.id} gateway={gateway} />
            ))}
          </>
        )}
      </Loaded>
      <TaskPanel />
    </Page>
  );
}

function TakenOver({ gateway: { id, host, state, takeover } }: { gateway: FleetGateway }): ReactNode {
  if (!takeover || takeover.runs + takeover.directCalls === 0) return null;
  const { at, runs, directCalls, tasks } = takeover;
  const title = `Taken over from ${host} ${gatewayTag(id)}`;
  return (
    <Section title={title}>
      <p className="text-muted">
        It was found dead at {formatTime(at)}
        {state !== "dead" && ", and has since come back"}. It held {plural(runs, "run")}
        {directCalls > 0 && ` and ${plural(directCalls, "direct call")}. A direct call is not run again`}.
        {tasks.length < runs + directCalls && ` The list has ${tasks.length} of them.`}
      </p>
      {tasks.length > 0 && <TaskTable label={title} tasks={tasks} />}
    </Section>
  );
}
