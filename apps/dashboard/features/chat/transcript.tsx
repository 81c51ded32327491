import type { LiveState, Task } from "@muster/protocol";
import clsx from "clsx";
import { type ReactNode, useCallback, useDeferredValue } from "react";
import { useUrlState } from "../../ui/url-state.ts";
import { useMay } from "../gateway/api.ts";
import { Rate, useFeedback } from "../tasks/feedback.tsx";
import { CompactionView } from "./compaction-view.tsx";
import { Fork } from "./fork.tsx";
import { MessageView } from "./message-view.tsx";
import { reveal } from "./reveal.ts";
import { holds, type Row } from "./rows.ts";
import { ToolCallView } from "./tool-call-view.tsx";

const FIRST_DRAWN = 12;

interface TranscriptProps {
  sessionKey: string;
  rows: Row[];
  live: LiveState | null;
  running: Task | undefined;
  mayFork: boolean;
}

function isReply(row: Row): boolean {
  return (
    row.kind === "message" && row.item.role === "assistant" && !row.item.local && row.item.stopReason !== "toolUse"
  );
}

export function Transcript({ sessionKey, rows, live, running, mayFork }: TranscriptProps): ReactNode {
  const { message, find = "" } = useUrlState().params;
  const revealHit = useCallback((element: HTMLElement | null) => (element ? reveal(element, find) : undefined), [find]);
  const mayRate = useMay("start");
  const feedback = useFeedback({ sessionKey }, mayRate);
  const lastReplies = new Map(rows.filter(isReply).map((row) => [row.taskId, row]));
  // What is in sight is drawn first, so a long session opens as quickly as a short one.
  const whole = useDeferredValue(true, message !== undefined);
  return (whole ? rows : rows.slice(-FIRST_DRAWN)).map((row) => {
    if (row.kind === "compaction") return <CompactionView key={row.key} compaction={row.compaction} />;
    const sought = message !== undefined && holds(row, message);
    const active = row.kind === "tool" && !row.result && row.taskId === running?.id;
    return (
      <div
        // A hit starts afresh, and so unfolded even if the reader had folded it.
        key={sought ? `${row.key} sought` : row.key}
        ref={sought ? revealHit : undefined}
        aria-current={sought || undefined}
        className={clsx("empty:hidden", sought && "-m-2 rounded-xl bg-warn/10 p-2")}
      >
        {row.kind === "message" ? (
          <MessageView item={row.item} nextModel={row.nextModel} sought={sought} />
        ) : (
          <ToolCallView
            sessionKey={sessionKey}
            call={row.call}
            result={row.result}
            progress={active ? (running?.waitingOn ? "waiting" : "running") : undefined}
            output={!row.result && row.taskId === live?.taskId && row.call?.id === live.toolCallId ? live.output : ""}
            sought={sought}
          />
        )}
        {row.kind === "message" && (
          <div className="flex items-center empty:hidden">
            {mayFork && <Fork sessionKey={sessionKey} item={row.item} />}
            {mayRate && row.taskId && row.taskId !== running?.id && lastReplies.get(row.taskId) === row && (
              <Rate taskId={row.taskId} given={feedback} />
            )}
          </div>
        )}
      </div>
    );
  });
}
