import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { formatTime } from "../../ui/format.ts";
import { hrefOf } from "../../ui/url-state.ts";
import { useMay, useTRPC } from "../gateway/api.ts";
import { describeSpent, isNearlySpent } from "../usage/budgets.tsx";

interface Alert {
  title: string;
  text: string | null;
  href: string;
}

/** Models that tasks wait for, budgets that are nearly spent and, for an admin, models and channels that are failing. */
export function useAlerts(): { alerts: Alert[]; sources: UseQueryResult<unknown, unknown>[] } {
  const trpc = useTRPC();
  const enabled = useMay("administer");
  const budgets = useQuery(trpc.usage.budgets.queryOptions());
  const providers = useQuery(trpc.providers.list.queryOptions(undefined, { enabled }));
  const channels = useQuery(trpc.channels.list.queryOptions(undefined, { enabled }));
  const counts = useQuery(trpc.ledger.counts.queryOptions());
  const outages = counts.data?.outages ?? [];
  const alerts = [
    ...outages.map(({ model, tasks, since, reason }) => ({
      title: `${tasks === 1 ? "A task waits" : `${tasks.toLocaleString()} tasks wait`} for ${model}, since ${formatTime(since)}`,
      text: reason,
      href: hrefOf("/tasks", { status: "running" }),
    })),
    ...(budgets.data?.items ?? []).filter(isNearlySpent).map((budget) => ({
      title: `Today's budget for ${budget.agentId ?? "all agents"} is ${budget.usedToday < budget.limit ? "nearly " : ""}spent`,
      text: `${describeSpent(budget)} (${budget.rule})`,
      href: hrefOf("/usage", { period: "day", agentId: budget.agentId ?? undefined }),
    })),
    ...(providers.data?.items ?? [])
      .flatMap((provider) => provider.models)
      .filter(({ model, lastError }) => lastError !== null && !outages.some((outage) => outage.model === model))
      .map(({ model, lastError }) => ({
        title: `The last call to ${model} failed`,
        text: lastError,
        href: hrefOf("/tasks", { model }),
      })),
    ...(channels.data?.items ?? [])
      .filter(({ state }) => state === "failed")
      .map(({ channel, account, error }) => ({
        title: `The ${channel} account ${account} is not connected`,
        text: error,
        href: hrefOf("/conversations", { view: "channels" }),
      })),
  ];
  return { alerts, sources: enabled ? [budgets, providers, channels] : [budgets] };
}
