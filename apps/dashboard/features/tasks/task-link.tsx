import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "../../ui/link.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import { useTRPC } from "../gateway/api.ts";
import { titleOf } from "./task-table.tsx";

/** A task by its title, for a place that has only its id. It leads to the ledger unless `href` says otherwise. */
export function TaskLink({ id, href = hrefOf("/tasks", { id }) }: { id: string; href?: string }): ReactNode {
  const { data, isError } = useQuery(useTRPC().tasks.get.queryOptions({ id }));
  if (isError) return <span className="text-muted">a task that is not available</span>;
  return <Link href={href}>{data ? titleOf(data) : "…"}</Link>;
}
