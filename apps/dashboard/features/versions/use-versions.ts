import type { VersionSummary } from "@muster/protocol";
import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { hrefOf } from "../../ui/url-state.ts";
import { useTRPC } from "../gateway/api.ts";

export function useVersions(agentId: string): UseQueryResult<{ items: VersionSummary[] }, unknown> {
  return useQuery(useTRPC().versions.list.queryOptions({ agentId }));
}

export function shortId(id: string): string {
  return id.slice(0, 7);
}

export function versionHref(agentId: string, version: string): string {
  return hrefOf("/agents", { id: agentId, view: "versions", version });
}

/** For a select. The current version's value is "current". */
export function versionOptions(versions: VersionSummary[]): { value: string; label: string }[] {
  const others = versions
    .filter(({ current }) => !current)
    .map(({ id, draft, changed }) => ({
      value: id,
      label: `${draft ? "Draft" : "Version"} ${shortId(id)}${changed.length > 0 ? `: ${changed.join(", ")}` : ""}`,
    }));
  return [{ value: "current", label: "The current version" }, ...others];
}
