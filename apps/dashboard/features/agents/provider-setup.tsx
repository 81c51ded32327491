import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Loaded } from "../../ui/states.tsx";
import { useMay, useTRPC } from "../gateway/api.ts";
import { ProviderForm } from "../providers/provider-form.tsx";
import { useAgents } from "./use-agents.ts";

export function ProviderSetup({ problem }: { problem: string }): ReactNode {
  const mayAdminister = useMay("administer");
  const providers = useQuery(useTRPC().providers.list.queryOptions(undefined, { enabled: mayAdminister }));
  const agents = useAgents();
  const wanted = agents.find((agent) => agent.modelProblem === problem)?.model?.split("/")[0];
  return (
    <section className="flex flex-col gap-4 rounded-lg border border-accent/30 p-4">
      <div>
        <h2 className="text-base font-semibold">Add a model provider</h2>
        <p className="text-muted">{problem}</p>
      </div>
      {mayAdminister ? (
        <Loaded query={providers}>
          {({ items, revision }) => (
            <ProviderForm
              providers={items}
              revision={revision}
              initial={items.find(({ id }) => !wanted || id === wanted)?.id ?? ""}
              firstRun={agents.every((agent) => !agent.model)}
            />
          )}
        </Loaded>
      ) : (
        <p>Only an admin can add one.</p>
      )}
    </section>
  );
}
