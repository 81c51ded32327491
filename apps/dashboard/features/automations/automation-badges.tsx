import type { Automation, Firing } from "@muster/protocol";
import type { ReactNode } from "react";
import { Badge } from "../../ui/badge.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { StatusBadge } from "../tasks/task-badges.tsx";

const STATE_TONES = { paused: "warn", stopped: "bad", finished: "neutral" } as const;
const OUTCOME_TONES = { started: "neutral", skipped: "warn", missed: "warn", stopped: "bad" } as const;

/** When it fires next, or else why it does not. */
export function NextRun({ automation: { state, nextAt } }: { automation: Automation }): ReactNode {
  if (state === "active") return nextAt ? <RelativeTime at={nextAt} /> : <Badge tone="neutral">listening</Badge>;
  return <Badge tone={STATE_TONES[state]}>{state}</Badge>;
}

export function OutcomeBadge({ firing: { task, outcome } }: { firing: Firing }): ReactNode {
  return (
    <span className="inline-flex gap-1">
      {task ? <StatusBadge task={task} /> : <Badge tone={OUTCOME_TONES[outcome]}>{outcome}</Badge>}
      {task?.deliveryStatus === "failed" && <Badge tone="bad">not delivered</Badge>}
    </span>
  );
}
