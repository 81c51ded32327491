import type { Agent, Reach } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Code } from "../../ui/code.tsx";
import { Link } from "../../ui/link.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Facts, Section } from "../../ui/page.tsx";
import { Loaded } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { ASK, SANDBOX, VISIBILITY } from "../agents/agent-fields.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { BlockedHosts } from "./blocked-hosts.tsx";
import { LastUse, SecretName } from "./secrets-page.tsx";

const SECRET_COLUMNS: Column<Reach["secrets"][number]>[] = [
  {
    header: "Name",
    grow: true,
    cell: (secret) => (
      <>
        <SecretName secret={secret} />
        {secret.closedHosts.length > 0 && (
          <p className="text-xs wrap-anywhere text-warn">
            Not among the allowed hosts: {secret.closedHosts.join(", ")}
          </p>
        )}
      </>
    ),
  },
  { header: "Last used", cell: (secret) => <LastUse secret={secret} /> },
];

/** All that an agent's work can touch, on one screen. */
export function AgentReach({ agent }: { agent: Agent }): ReactNode {
  const trpc = useTRPC();
  const reach = useQuery(trpc.network.reach.queryOptions({ agentId: agent.id }));
  const tools = useQuery(trpc.tools.explain.queryOptions({ agentId: agent.id, via: "model" })).data?.items;
  return (
    <Loaded query={reach}>
      {({ unconfined, allowedHosts, approvedHosts, secrets }) => (
        <>
          {unconfined && <Notice tone="warn">{unconfined}</Notice>}
          <Facts
            facts={{
              Files: <Code>{agent.workspace}</Code>,
              Commands: agent.sandboxMode !== "all" && ASK[agent.ask],
              Container: agent.sandboxMode !== "off" && SANDBOX[agent.sandboxMode],
              Sessions: VISIBILITY[agent.visibility],
              Tools: tools && (tools.flatMap(({ tool, allowed }) => (allowed ? tool : [])).join(", ") || "None"),
              Hosts: allowedHosts.length > 0 ? <Code>{allowedHosts.join(", ")}</Code> : "None in its settings",
              Browser:
                tools?.some(({ tool, allowed }) => tool === "browser" && allowed) &&
                "Every public site. The list of hosts is for commands.",
              "Also allowed": approvedHosts.length > 0 && <ApprovedHosts hosts={approvedHosts} />,
            }}
          />
          <Section title="Secrets" action={<Link href="/secrets">All secrets</Link>}>
            {secrets.length === 0 ? (
              <p className="text-muted">No secret is granted to this agent.</p>
            ) : (
              <Table label="Secrets" columns={SECRET_COLUMNS} rows={secrets} rowKey={({ name }) => name} />
            )}
          </Section>
          <Section title="Blocked hosts">
            <BlockedHosts agentId={agent.id} />
          </Section>
        </>
      )}
    </Loaded>
  );
}

function ApprovedHosts({ hosts }: { hosts: Reach["approvedHosts"] }): ReactNode {
  const forget = useAction("host.forget", useTRPCClient().approvals.forget.mutate);
  return (
    <ul className="space-y-1">
      {hosts.map(({ id, host, askerName }) => (
        <li key={id} className="flex flex-wrap items-center gap-x-2">
          <Code>{host}</Code>
          <span className="text-muted">for {askerName ?? "its owners"}</span>
          <ActionButton action={forget} input={{ id }} aria-label={`Forget ${host}`}>
            Forget
          </ActionButton>
        </li>
      ))}
    </ul>
  );
}
