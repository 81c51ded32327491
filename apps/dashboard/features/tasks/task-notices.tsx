import type { Task } from "@muster/protocol";
import type { ReactNode } from "react";
import { Notice } from "../../ui/notice.tsx";

/** What the asker is told besides the result. */
export function TaskNotices({ task: { notices = [], waitReason, waitingOn } }: { task: Task }): ReactNode {
  const awaited = waitingOn === "git" ? "repository" : "model";
  return (
    <>
      {notices.map((text) => (
        <Notice key={text}>{text}</Notice>
      ))}
      {waitReason && (
        <Notice tone="warn" title={`Waiting for the ${awaited}. The run goes on by itself when it is back.`}>
          {waitReason}
        </Notice>
      )}
    </>
  );
}
