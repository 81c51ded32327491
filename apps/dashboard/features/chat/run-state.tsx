import { isFinal, type LiveState, type SessionStatus, type Task } from "@muster/protocol";
import { LoaderCircle, X } from "lucide-react";
import type { ReactNode } from "react";
import { ActionButton } from "../../ui/action.tsx";
import { words } from "../../ui/format.ts";
import { Link } from "../../ui/link.tsx";
import { Notice } from "../../ui/notice.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import { ApprovalCard } from "../approvals/approval-card.tsx";
import { usePendingApprovals } from "../approvals/use-pending.ts";
import { useMay } from "../gateway/api.ts";
import { TaskNotices } from "../tasks/task-notices.tsx";
import { QuestionCard, usePendingQuestions } from "../waiting/question-card.tsx";
import { DelegatedWork } from "./delegated-work.tsx";
import { BUBBLE, Reply } from "./message-view.tsx";
import { isCut, type Row } from "./rows.ts";
import { useStop } from "./use-stop.ts";

interface RunStateProps {
  status: SessionStatus;
  last: Row | undefined;
  live: LiveState | null;
  running: Task | undefined;
  queued: Task[];
}

/** What follows the stored messages: the reply so far, what the run waits for, and the messages behind it. */
export function RunState({ status, last, live, running, queued }: RunStateProps): ReactNode {
  const { sessionKey } = status.session;
  const approvals = usePendingApprovals(sessionKey).data?.items ?? [];
  const questions = usePendingQuestions(sessionKey);
  const newest = status.tasks.find((task) => task.sessionKey === sessionKey && task.kind !== "tool");
  const neverStarted = newest?.status === "failed" && !newest.startedAt ? newest : undefined;
  const latest = running ?? neverStarted ?? status.tasks.find((task) => task.id === last?.taskId);
  return (
    <>
      {live && (live.text || live.thinking) && <Reply thinking={live.thinking} text={live.text} />}
      {approvals.map((approval) => (
        <ApprovalCard key={approval.id} approval={approval} inline />
      ))}
      {questions.map((question) => (
        <QuestionCard key={question.id} question={question} inline />
      ))}
      {latest && <TaskNotices task={latest} />}
      {running && !["approval", "question", "model"].includes(running.waitingOn ?? "") && (
        <p role="status" className="flex items-center gap-2 text-muted">
          <LoaderCircle className="size-3.5 motion-safe:animate-spin" />
          {running.waitingOn === "caller"
            ? "Waiting for a tool in the caller's program…"
            : running.waitingOn
              ? "Waiting for another session…"
              : "Working…"}
        </p>
      )}
      {!running && <Ending task={latest} last={last} />}
      <DelegatedWork sessionKey={sessionKey} idle={!running} />
      {queued.map((task) => (
        <Queued key={task.id} task={task} steers={running !== undefined && task.steersTaskId === running.id} />
      ))}
    </>
  );
}

/** The transcript says how a run ended, unless the run could not be started at all. */
function Ending({ task, last }: { task: Task | undefined; last: Row | undefined }): ReactNode {
  if (!task || !isFinal(task.status) || task.status === "succeeded") return null;
  const alreadySaid =
    last?.taskId === task.id && last.kind === "message" && last.item.role === "assistant" && isCut(last.item);
  const link = <Link href={hrefOf("/tasks", { id: task.id })}>Open the task</Link>;
  if (alreadySaid) return <p>{link}</p>;
  return (
    <Notice tone={task.status === "cancelled" ? "neutral" : "bad"} title={`Run ${words(task.status)}`} action={link}>
      {task.error}
    </Notice>
  );
}

function Queued({ task, steers }: { task: Task; steers: boolean }): ReactNode {
  const mayStop = useMay("chat");
  const cancel = useStop();
  return (
    <article aria-label="Queued message">
      <p className={`${BUBBLE} border border-dashed border-edge text-muted`}>{task.title || "Private message"}</p>
      <p className="flex items-center justify-end text-xs text-muted">
        {steers ? "Steers the run after its tool calls" : "Queued"}
        {mayStop && <ActionButton action={cancel} input={[task.id]} label="Cancel this message" icon={X} />}
      </p>
    </article>
  );
}
