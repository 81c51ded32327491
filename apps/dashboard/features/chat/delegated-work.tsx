import type { Delegated } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { CircleStop } from "lucide-react";
import type { ReactNode } from "react";
import { ActionButton } from "../../ui/action.tsx";
import { formatSpend } from "../../ui/format.ts";
import { Failure } from "../../ui/states.tsx";
import { ApprovalCard } from "../approvals/approval-card.tsx";
import { useMay, useTRPC } from "../gateway/api.ts";
import { SessionLink } from "../sessions/session-link.tsx";
import { StatusBadge } from "../tasks/task-badges.tsx";
import { useStop } from "./use-stop.ts";

/** What goes on for this session in others, which can outlast its own turn. */
export function DelegatedWork({ sessionKey }: { sessionKey: string }): ReactNode {
  const { data, error, refetch } = useQuery(useTRPC().sessions.delegated.queryOptions({ sessionKey }));
  if (!data) return <Failure error={error} retry={refetch} />;
  if (data.runs.length === 0) return null;
  return (
    <>
      {data.approvals.map((approval) => (
        <ApprovalCard key={approval.id} approval={approval} />
      ))}
      <section aria-label="Work in other sessions" className="rounded-lg border">
        <h3 className="border-b px-3 py-1.5 text-xs text-muted">
          Working for this session{data.hasMore && `: the first ${data.runs.length}`}
        </h3>
        <ul className="max-h-64 divide-y overflow-y-auto">
          {data.runs.map((run) => (
            <Run key={run.task.id} {...run} />
          ))}
        </ul>
      </section>
    </>
  );
}

function Run({ task, title }: Delegated["runs"][number]): ReactNode {
  const mayOperate = useMay("operate");
  const stop = useStop();
  return (
    <li className="flex min-h-10 flex-wrap items-center justify-end gap-x-2 py-1 pr-1 pl-3">
      <span className="min-w-40 flex-1 truncate">
        <SessionLink sessionKey={task.sessionKey} title={title} />
      </span>
      <span className="text-xs text-muted tabular-nums">{formatSpend(task)}</span>
      <StatusBadge task={task} />
      {mayOperate && (
        <ActionButton action={stop} input={{ id: task.id }} icon={CircleStop} aria-label={`Stop ${title}`}>
          Stop
        </ActionButton>
      )}
    </li>
  );
}
