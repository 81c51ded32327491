import { isSpent, type OutboxProblem } from "@muster/protocol";
import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { formatTime, plural } from "../../ui/format.ts";
import { hrefOf } from "../../ui/url-state.ts";
import { useMay, useTRPC } from "../gateway/api.ts";
import { describeSpent } from "../usage/budgets.tsx";

interface Alert {
  title: string;
  text: string | null;
  href: string;
}

/** A message gets stuck, and a key expires, with no event to say so. */
const BY_THE_CLOCK = { refetchInterval: 15_000 };

export function useOutboxProblems(): UseQueryResult<{ items: OutboxProblem[] }, unknown> {
  return useQuery(useTRPC().outbox.problems.queryOptions(undefined, BY_THE_CLOCK));
}

export function describeOutboxProblem({ status, messages, since, error }: OutboxProblem): Alert {
  const state = status === "failed" ? "could not be delivered" : `stuck in the outbox, since ${formatTime(since)}`;
  return {
    title: `${plural(messages, "message")} ${state}`,
    text: error,
    href: hrefOf("/conversations", { view: "outbox", status }),
  };
}

/** What needs a person and is not a task or an approval. Only an admin is told of failing models and channels. */
export function useAlerts(): { alerts: Alert[]; sources: UseQueryResult<unknown, unknown>[] } {
  const trpc = useTRPC();
  const enabled = useMay("administer");
  const budgets = useQuery(trpc.usage.budgets.queryOptions({ nearlySpent: true }));
  const providers = useQuery(trpc.providers.list.queryOptions(undefined, { enabled }));
  const channels = useQuery(trpc.channels.list.queryOptions(undefined, { enabled }));
  const counts = useQuery(trpc.ledger.counts.queryOptions());
  const outbox = useOutboxProblems();
  const stopped = useQuery(trpc.automations.stopped.queryOptions(undefined, BY_THE_CLOCK));
  const outages = counts.data?.outages ?? [];
  const skipped = counts.data?.skipped ?? 0;
  const badReplies = counts.data?.badReplies ?? 0;
  const signIns = useQuery(trpc.mcp.list.queryOptions(undefined, { enabled }));
  const alerts = [
    ...(badReplies > 0 ? [badReplies] : []).map((count) => ({
      title: `${count === 1 ? "A reply was" : `${count.toLocaleString()} replies were`} marked bad in the last week`,
      text: "Make each a case, to try a change against it.",
      href: hrefOf("/tasks", { only: "badReplies" }),
    })),
    ...(skipped > 0 ? [skipped] : []).map((tasks) => ({
      title: `${plural(tasks, "task")} of the last day left something undone`,
      text: "Nobody approved it in time.",
      href: hrefOf("/tasks", { only: "unapproved" }),
    })),
    ...(signIns.data?.items ?? [])
      .filter(({ status }) => status === "needs_sign_in")
      .map(({ name }) => ({ title: `The MCP server ${name} needs a sign-in`, text: null, href: "/mcp-servers" })),
    ...(outbox.data?.items ?? []).map(describeOutboxProblem),
    ...(stopped.data?.items ?? []).map(({ id, name, stoppedReason }) => ({
      title: `The automation “${name}” has stopped`,
      text: stoppedReason,
      href: hrefOf("/automations", { automation: id }),
    })),
    ...outages.map(({ model, tasks, since, reason }) => ({
      title: `${tasks === 1 ? "A task waits" : `${tasks.toLocaleString()} tasks wait`} for ${model}, since ${formatTime(since)}`,
      text: reason,
      href: hrefOf("/tasks", { status: "running" }),
    })),
    ...(budgets.data?.items ?? []).map((budget) => ({
      title: `${budget.period === "day" ? "Today's" : "This month's"} budget for ${budget.holder} is ${isSpent(budget) ? "" : "nearly "}spent`,
      text: `${describeSpent(budget)} (${budget.rule})`,
      href: hrefOf("/usage", { period: budget.period, agentId: budget.agentId ?? undefined }),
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
  return { alerts, sources: [counts, outbox, stopped, budgets, ...(enabled ? [providers, channels] : [])] };
}
