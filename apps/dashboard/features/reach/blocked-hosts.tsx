import type { BlockedHost } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Badge } from "../../ui/badge.tsx";
import { Loaded } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useAgentName } from "../agents/use-agents.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { SessionLink } from "../sessions/session-link.tsx";

const COLUMNS: Column<BlockedHost>[] = [
  { header: "Host", grow: true, cell: (blocked) => <Host blocked={blocked} /> },
  { header: "Last in", from: "md", cell: ({ sessionKey }) => <SessionLink sessionKey={sessionKey} /> },
  { header: "Times", from: "sm", end: true, cell: ({ count }) => count },
  { header: "Last", from: "sm", cell: ({ lastAt }) => <RelativeTime at={lastAt} /> },
  { header: "Actions", end: true, cell: (blocked) => <Allow blocked={blocked} /> },
];

export function BlockedHosts({ agentId }: { agentId?: string }): ReactNode {
  const blocked = useQuery(useTRPC().network.blocked.queryOptions({ agentId }));
  const keyOf = (row: BlockedHost): string => `${row.agentId} ${row.host} ${row.asker}`;
  return (
    <Loaded query={blocked}>
      {({ items }) =>
        items.length === 0 ? (
          <p className="text-muted">No host has been blocked in the last week.</p>
        ) : (
          <Table label="Blocked hosts" columns={COLUMNS} rows={items} rowKey={keyOf} />
        )
      }
    </Loaded>
  );
}

function Host({ blocked: { host, isPrivate, resolvedFrom, agentId, askerName } }: { blocked: BlockedHost }): ReactNode {
  return (
    <>
      <p className="flex flex-wrap items-center gap-x-2">
        <span className="font-mono wrap-anywhere">{host}</span>
        {isPrivate && <Badge tone="warn">private address</Badge>}
      </p>
      <p className="text-xs wrap-anywhere text-muted">
        {useAgentName()(agentId)}, for {askerName ?? "its owners"}
        {resolvedFrom && `, by the name ${resolvedFrom}`}
      </p>
    </>
  );
}

function Allow({ blocked: { agentId, host, asker } }: { blocked: BlockedHost }): ReactNode {
  const allow = useAction("host.allow", useTRPCClient().network.allow.mutate);
  return (
    <ActionButton action={allow} input={{ agentId, host, asker }} aria-label={`Allow ${host}`}>
      Allow
    </ActionButton>
  );
}
