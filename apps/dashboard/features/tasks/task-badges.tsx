import type { DeliveryStatus, Task, TaskStatus } from "@muster/protocol";
import {
  Ban,
  CircleCheck,
  CircleDashed,
  CircleHelp,
  CirclePause,
  CircleX,
  LoaderCircle,
  type LucideIcon,
  ShieldOff,
  Split,
  TimerOff,
} from "lucide-react";
import type { ReactNode } from "react";
import { Badge, type Tone } from "../../ui/badge.tsx";
import { words } from "../../ui/format.ts";

const STATUS: Record<TaskStatus, { tone: Tone; icon: LucideIcon; spin?: true }> = {
  queued: { tone: "neutral", icon: CircleDashed },
  running: { tone: "accent", icon: LoaderCircle, spin: true },
  succeeded: { tone: "good", icon: CircleCheck },
  failed: { tone: "bad", icon: CircleX },
  timed_out: { tone: "bad", icon: TimerOff },
  cancelled: { tone: "neutral", icon: Ban },
  lost: { tone: "bad", icon: CircleHelp },
};

export function StatusBadge({ task: { status, waitingOn, unapproved, diverged } }: { task: Task }): ReactNode {
  if (diverged)
    return (
      <Badge tone="warn" icon={Split}>
        diverged
      </Badge>
    );
  if (status === "succeeded" && unapproved)
    return (
      <Badge tone="warn" icon={ShieldOff}>
        approval {unapproved}
      </Badge>
    );
  if (status === "running" && waitingOn)
    return (
      <Badge tone="warn" icon={CirclePause}>
        awaiting {waitingOn === "question" ? "answer" : waitingOn}
      </Badge>
    );
  return <Badge {...STATUS[status]}>{words(status)}</Badge>;
}

const DELIVERY: Record<Exclude<DeliveryStatus, "not_applicable">, Tone> = {
  pending: "warn",
  delivered: "good",
  failed: "bad",
  dismissed: "neutral",
};

export function DeliveryBadge({ task: { deliveryStatus } }: { task: Task }): ReactNode {
  if (deliveryStatus === "not_applicable")
    return (
      <span className="text-muted" title="Nothing to deliver">
        —
      </span>
    );
  return <Badge tone={DELIVERY[deliveryStatus]}>{deliveryStatus}</Badge>;
}
