"use client";
import type { ToolScopeInput } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { SquareTerminal } from "lucide-react";
import type { ReactNode } from "react";
import { Select } from "../../ui/field.tsx";
import { FilterBar, SelectFilter, TextFilter } from "../../ui/filters.tsx";
import { Link } from "../../ui/link.tsx";
import { Page } from "../../ui/page.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { Tabs } from "../../ui/tabs.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { useMay, useTRPC } from "../gateway/api.ts";
import { KeyFilter } from "../keys/key-filter.tsx";
import { CallForm } from "./call-form.tsx";
import { ExplainTable } from "./explain-table.tsx";

export function ToolsPage(): ReactNode {
  const { view, agentId, sessionKey, keyId, via } = useUrlState().params;
  const agents = useQuery(useTRPC().agents.list.queryOptions());
  const mayAdminister = useMay("administer");
  const explaining = view === "explain";
  const items = agents.data?.items ?? [];
  // A key that lacks the default agent starts on its first. A whole session key names its own agent.
  const first = items.find((each) => each.isDefault) ?? items[0];
  const scope = { agentId: agentId ?? (sessionKey?.startsWith("agent:") ? undefined : first?.id), sessionKey };
  return (
    <Page title="Tools" summary="Call a tool directly, or find the rule that allows or denies it.">
      <Tabs views={{ "": "Console", explain: "Policy" }} />
      <FilterBar names={["agentId", "sessionKey", "keyId", "via"]}>
        <SelectFilter
          name="agentId"
          label="Agent"
          blank={first?.id ?? "Agent"}
          options={items.flatMap((each) => (each === first && each.id !== agentId ? [] : each.id))}
        />
        <TextFilter name="sessionKey" label="Session key" />
        {explaining && mayAdminister && <KeyFilter blank="Your key" />}
        {explaining && (
          <SelectFilter
            name="via"
            label="Caller"
            blank="Called directly"
            options={[{ value: "model", label: "Called by the model" }]}
          />
        )}
      </FilterBar>
      <Loaded query={agents}>
        {() =>
          explaining ? (
            <ExplainTable input={{ ...scope, keyId, via: via === "model" ? "model" : "direct" }} />
          ) : (
            <Console scope={scope} />
          )
        }
      </Loaded>
    </Page>
  );
}

function Console({ scope }: { scope: ToolScopeInput }): ReactNode {
  const { params, href, set } = useUrlState();
  const query = useQuery(useTRPC().tools.list.queryOptions(scope));
  return (
    <Loaded query={query}>
      {({ tools }) => {
        const tool = tools.find(({ name }) => name === params.tool) ?? tools[0];
        if (!tool)
          return (
            <Empty icon={SquareTerminal} title="Your key may call no tool here">
              <Link href={href({ view: "explain" })}>See why</Link>
            </Empty>
          );
        return (
          <div className="grid items-start gap-6 md:grid-cols-[10rem_minmax(0,1fr)]">
            <Select
              aria-label="Tool"
              className="md:hidden"
              options={tools.map(({ name }) => name)}
              value={tool.name}
              onChange={(event) => set({ tool: event.target.value })}
            />
            <nav aria-label="Tools" className="flex flex-col gap-0.5 max-md:hidden">
              {tools.map(({ name }) => (
                <Link
                  key={name}
                  href={href({ tool: name })}
                  aria-current={name === tool.name}
                  className="truncate rounded-md px-2 py-1.5 font-mono text-xs hover:bg-hover aria-[current=true]:bg-accent/10 aria-[current=true]:text-accent"
                >
                  {name}
                </Link>
              ))}
            </nav>
            <CallForm key={tool.name} tool={tool} scope={scope} />
          </div>
        );
      }}
    </Loaded>
  );
}
