import { useQuery } from "@tanstack/react-query";
import { CornerDownRight } from "lucide-react";
import type { ReactNode } from "react";
import { formatSpend } from "../../ui/format.ts";
import { Markdown } from "../../ui/markdown.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { SessionLink } from "../sessions/session-link.tsx";
import { StatusBadge } from "../tasks/task-badges.tsx";

const OPEN_TREE_MS = 5000;

interface FromSessionProps {
  what: string;
  sessionKey: string;
  /** The task, if it has ended and this is its result. */
  taskId?: string | undefined;
  text: string;
}

/** What another session wrote, under that session's title. */
export function FromSession({ what, sessionKey, taskId, text }: FromSessionProps): ReactNode {
  return (
    <article aria-label="Another session" className="space-y-2 rounded-lg border bg-sunken p-3">
      <p className="flex flex-wrap items-center gap-1.5 text-xs text-muted">
        <CornerDownRight className="size-3.5" />
        <span className="min-w-40 flex-1 wrap-anywhere">
          {what} <SessionLink sessionKey={sessionKey} />
        </span>
        {taskId && <Outcome id={taskId} sessionKey={sessionKey} />}
      </p>
      {text && <Markdown text={text} />}
    </article>
  );
}

/** The cost includes the work that the task started in its turn. */
function Outcome({ id, sessionKey }: { id: string; sessionKey: string }): ReactNode {
  const api = useTRPCClient();
  // Under a key of its own: an ended task need not be read again whenever another changes.
  const { data: task } = useQuery({ queryKey: ["endedTask", id], queryFn: () => api.tasks.get.query({ id }) });
  const session = useQuery(useTRPC().sessions.get.queryOptions({ sessionKey })).data;
  const { data: tree } = useQuery({
    queryKey: ["endedTask", id, "tree"],
    queryFn: () => api.ledger.waterfall.query({ id }),
    enabled: session?.hasChildren === true,
    // What it started can outlast it.
    refetchInterval: ({ state }) => state.data?.endedAt === null && OPEN_TREE_MS,
  });
  if (!task) return null;
  return (
    <>
      <span className="tabular-nums">{formatSpend({ ...task, cost: tree?.cost ?? task.cost })}</span>
      <StatusBadge task={task} />
    </>
  );
}
