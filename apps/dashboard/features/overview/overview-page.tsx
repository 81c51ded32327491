"use client";
import { useQuery } from "@tanstack/react-query";
import { ListChecks, MessagesSquare } from "lucide-react";
import type { ReactNode } from "react";
import { buttonStyle } from "../../ui/button.tsx";
import { Link } from "../../ui/link.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Page, Section } from "../../ui/page.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { ConfigProblems } from "../agents/config-problems.tsx";
import { ProviderSetup } from "../agents/provider-setup.tsx";
import { useAgents } from "../agents/use-agents.ts";
import { useMay, useTRPC } from "../gateway/api.ts";
import { sessionHref, useDefaultSession } from "../sessions/session-link.tsx";
import { TaskPanel } from "../tasks/task-panel.tsx";
import { TaskTable } from "../tasks/task-table.tsx";
import { Attention, Counts } from "./attention.tsx";
import { MemberHome } from "./member-home.tsx";
import { Readiness } from "./readiness.tsx";
import { Trends } from "./trends.tsx";

export function OverviewPage(): ReactNode {
  return useMay("oversee") ? <Overview /> : <MemberHome />;
}

function Overview(): ReactNode {
  const agents = useAgents();
  const [mayChat, defaultSession] = [useMay("chat"), useDefaultSession()];
  const recent = useQuery(useTRPC().tasks.list.queryOptions({ limit: 10 }));
  const ready = agents.find((agent) => !agent.modelProblem);
  const broken = agents.filter((agent) => agent.modelProblem);
  return (
    <Page
      title="Overview"
      summary="What needs a person now, and the latest work."
      actions={
        ready &&
        mayChat && (
          <Link href={sessionHref(defaultSession(ready.id))} className={buttonStyle("primary")}>
            <MessagesSquare className="size-3.5" />
            Talk to {ready.name}
          </Link>
        )
      }
    >
      <Readiness />
      <ConfigProblems />
      {ready
        ? broken.map((agent) => (
            <Notice key={agent.id} tone="warn" title={`${agent.name} cannot reach a model`}>
              {agent.modelProblem}
            </Notice>
          ))
        : broken[0]?.modelProblem && <ProviderSetup problem={broken[0].modelProblem} />}
      <Counts />
      <Attention />
      <Trends />
      <Section title="Recent work" action={<Link href="/tasks">Open the ledger</Link>}>
        <Loaded query={recent}>
          {({ items }) =>
            items.length > 0 ? (
              <TaskTable label="Recent work" tasks={items} />
            ) : (
              <Empty icon={ListChecks} title="No work yet">
                Send an agent a message, and its task appears here.
              </Empty>
            )
          }
        </Loaded>
      </Section>
      <TaskPanel />
    </Page>
  );
}
