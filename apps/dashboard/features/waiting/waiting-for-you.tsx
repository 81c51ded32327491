import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Failure } from "../../ui/states.tsx";
import { ApprovalCard } from "../approvals/approval-card.tsx";
import { useTRPC } from "../gateway/api.ts";
import { QuestionCard } from "./question-card.tsx";

/** The questions that are put to the reader, and the approvals that they can allow. */
export function WaitingForYou({ empty }: { empty?: ReactNode }): ReactNode {
  const { data, error, refetch } = useQuery(useTRPC().waiting.list.queryOptions());
  if (!data) return <Failure error={error} retry={refetch} />;
  if (data.questions.length + data.approvals.length === 0) return empty;
  return (
    <>
      {data.questions.map((question) => (
        <QuestionCard key={question.id} question={question} />
      ))}
      {data.approvals.map((approval) => (
        <ApprovalCard key={approval.id} approval={approval} />
      ))}
    </>
  );
}
