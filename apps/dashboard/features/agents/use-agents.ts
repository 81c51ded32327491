import type { Agent } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { useTRPC } from "../gateway/api.ts";

/** The agents on the caller's key, the default one first. Empty until they have loaded. */
export function useAgents(): Agent[] {
  const { data } = useQuery(useTRPC().agents.list.queryOptions());
  return data?.items.toSorted((a, b) => Number(b.isDefault) - Number(a.isDefault)) ?? [];
}

/** Gives an agent's name, or the id itself if there is no such agent. */
export function useAgentName(): (id: string) => string {
  const agents = useAgents();
  return (id) => agents.find((agent) => agent.id === id)?.name ?? id;
}

export function useAgentIds(): string[] {
  return useAgents().map((agent) => agent.id);
}
