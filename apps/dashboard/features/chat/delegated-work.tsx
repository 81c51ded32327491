import type { Delegated } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { CircleStop } from "lucide-react";
import type { ReactNode } from "react";
import { ActionButton } from "../../ui/action.tsx";
import { formatSpend } from "../../ui/format.ts";
import { Failure } from "../../ui/states.tsx";
import { ApprovalCard } from "../approvals/approval-card.tsx";
import { usePendingApprovals } from "../approvals/use-pending.ts";
import { useMay, useTRPC } from "../gateway/api.ts";
import { SessionLink } from "../sessions/session-link.tsx";
import { StatusBadge } from "../tasks/task-badges.tsx";
import { useStop } from "./use-stop.ts";

/** What goes on for this session in others, which can outlast its own turn. */
export function DelegatedWork({ sessionKey, idle }: { sessionKey: string; idle: boolean }): ReactNode {
  const { data, error, refetch } = useQuery(useTRPC().sessions.delegated.queryOptions({ sessionKey }));
  if (!data) return <Failure error={error} retry={refetch} />;
  if (data.runs.length === 0) return null;
  return (
    <>
      {[...new Set(data.approvals.map((approval) => approval.sessionKey))].map((key) => (
        <ApprovalsOf key={key} sessionKey={key} />
      ))}
      <section aria-label="Work in other sessions" className="rounded-lg border">
        <header className="flex h-10 items-center justify-between border-b pr-1 pl-3">
          <h3 className="text-xs text-muted">
            Working for this session{data.hasMore && `: the first ${data.runs.length}`}
          </h3>
          {idle && <StopAll sessionKey={sessionKey} runs={data.runs} />}
        </header>
        <ul className="max-h-64 divide-y overflow-y-auto">
          {data.runs.map((run) => (
            <Run key={run.task.id} {...run} />
          ))}
        </ul>
      </section>
    </>
  );
}

function ApprovalsOf({ sessionKey }: { sessionKey: string }): ReactNode {
  return usePendingApprovals(sessionKey).data?.items.map((approval) => (
    <ApprovalCard key={approval.id} approval={approval} />
  ));
}

/** Cancels the turns that started the work. Unlike a Stop for one child, that wakes nobody with the news. */
function StopAll({ sessionKey, runs }: { sessionKey: string; runs: Delegated["runs"] }): ReactNode {
  const mayStop = useMay("chat");
  const stop = useStop();
  // A child may also be answering someone else, whose turn is not this session's to stop.
  const ids = runs.map(({ task: { id, kind, parentTaskId, requesterSessionKey } }) =>
    kind === "subagent" || requesterSessionKey === sessionKey ? (parentTaskId ?? id) : id,
  );
  const input = [...new Set(ids)].toSorted();
  if (!mayStop) return null;
  return (
    <ActionButton key={input.join()} action={stop} input={input} variant="ghost" icon={CircleStop}>
      Stop all
    </ActionButton>
  );
}

function Run({ task, title }: Delegated["runs"][number]): ReactNode {
  const mayStop = useMay("chat");
  const stop = useStop();
  return (
    <li className="flex min-h-10 flex-wrap items-center justify-end gap-x-2 py-1 pr-1 pl-3">
      <span className="w-full truncate py-1 sm:w-0 sm:flex-1">
        <SessionLink sessionKey={task.sessionKey} title={title} />
      </span>
      <span className="text-xs text-muted tabular-nums">{formatSpend(task)}</span>
      <StatusBadge task={task} />
      {mayStop && (
        <ActionButton action={stop} input={[task.id]} icon={CircleStop} aria-label={`Stop ${title}`}>
          Stop
        </ActionButton>
      )}
    </li>
  );
}
