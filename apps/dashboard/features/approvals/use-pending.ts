import type { ListedApproval, Page } from "@muster/protocol";
import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { useTRPC } from "../gateway/api.ts";

export function usePendingApprovals(sessionKey?: string): UseQueryResult<Page<ListedApproval>, unknown> {
  return useQuery(useTRPC().approvals.list.queryOptions({ status: "pending", sessionKey }));
}
