import type { ActivityTopic } from "@muster/protocol";
import { type QueryClient, type QueryKey, useQueryClient } from "@tanstack/react-query";
import { useSubscription } from "@trpc/tanstack-react-query";
import { useState } from "react";
import { useTRPC } from "./api.ts";

/** The routers, or single procedures, that each topic makes stale. A transcript follows its own event stream. */
const STALE: Record<ActivityTopic, string[]> = {
  tasks: [
    "tasks",
    "feedback",
    "versions.list",
    "system.gateways",
    "ledger.counts",
    "ledger.series",
    "ledger.waterfall",
    "outbox",
    "usage",
    "automations",
    "sessions.status",
    "sessions.context",
    "sessions.delegated",
  ],
  sessions: ["sessions.list", "sessions.status", "sessions.context"],
  approvals: ["approvals", "waiting", "network", "sessions.delegated", "ledger.counts"],
  questions: ["questions", "waiting"],
  keys: ["keys", "budgets", "automations"],
  people: [
    "sessions.sharing",
    "approvals",
    "waiting",
    "budgets",
    "usage.budgets",
    "people",
    "teams",
    "system.info",
    "agents.list",
  ],
  skills: ["skills"],
  secrets: ["secrets", "network.reach"],
  audit: ["audit", "network.blocked"],
  config: [
    "approvals",
    "waiting",
    "system.info",
    "config",
    "agents",
    "versions.list",
    "models",
    "network",
    "providers",
    "skills",
    "mcp",
    "tools",
    "channels",
    "automations",
    "usage.budgets",
    "notifications.rules",
    "sessions.status",
    "sessions.context",
  ],
  mcp: ["mcp", "tools"],
  notifications: ["notifications.deliveries"],
  budgets: ["usage.budgets", "budgets"],
  memory: ["memory"],
  evals: ["evals"],
  devices: ["devices"],
  conversations: ["conversations", "channels", "outbox", "senders"],
  automations: ["automations"],
};

const REST_FACTOR = 4;
const MAX_REST_MS = 5000;

/**
 * A read in flight may predate the change, so it is followed by one more, however many changes arrive meanwhile.
 * Cancelling it instead would starve a list on a busy fleet. A slow read is followed by a rest, so that an open
 * page takes a bounded share of the database.
 */
function createRefresher(queries: QueryClient): (queryKey: QueryKey) => Promise<void> {
  const waiting = new Set<string>();
  const restUntil = new Map<string, number>();
  return async (queryKey) => {
    const name = JSON.stringify(queryKey);
    if (waiting.has(name)) return;
    waiting.add(name);
    await queries.refetchQueries({ queryKey, fetchStatus: "fetching" }, { cancelRefetch: false });
    const rest = (restUntil.get(name) ?? 0) - Date.now();
    if (rest > 0) await new Promise((resolve) => setTimeout(resolve, rest));
    waiting.delete(name);
    const started = Date.now();
    await queries.invalidateQueries({ queryKey }, { cancelRefetch: false });
    restUntil.set(name, Date.now() + Math.min(MAX_REST_MS, REST_FACTOR * (Date.now() - started)));
  };
}

/** Keeps every list on the page current. */
export function useActivity(enabled: boolean): void {
  const trpc = useTRPC();
  const queries = useQueryClient();
  const [refresh] = useState(() => createRefresher(queries));
  useSubscription(
    trpc.system.activity.subscriptionOptions(undefined, {
      enabled,
      onData: ({ changed }) => {
        for (const path of new Set(changed.flatMap((topic) => STALE[topic]))) void refresh([path.split(".")]);
      },
      onError: () => void refresh(trpc.system.info.pathKey()),
    }),
  );
}
