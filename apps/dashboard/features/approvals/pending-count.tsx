import type { ReactNode } from "react";
import { Badge } from "../../ui/badge.tsx";
import { usePendingQuestions } from "../waiting/question-card.tsx";
import { usePendingApprovals } from "./use-pending.ts";

export function PendingCount({ spelledOut }: { spelledOut?: boolean }): ReactNode {
  const { data } = usePendingApprovals();
  const count = (data?.items.length ?? 0) + usePendingQuestions().filter(({ yours }) => yours).length;
  if (count === 0) return null;
  return (
    <Badge tone="warn">
      {count}
      {data?.nextCursor && "+"}
      <span className={spelledOut ? undefined : "sr-only"}> waiting</span>
    </Badge>
  );
}
