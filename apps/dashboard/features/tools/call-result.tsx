import { type InvokeInput, type InvokeOutput, LIVE_OUTPUT_CHARS, textOf } from "@muster/protocol";
import { useSubscription } from "@trpc/tanstack-react-query";
import { LoaderCircle } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Badge } from "../../ui/badge.tsx";
import { JsonBlock } from "../../ui/code.tsx";
import { Disclosure } from "../../ui/disclosure.tsx";
import { Link } from "../../ui/link.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Section } from "../../ui/page.tsx";
import { Failure } from "../../ui/states.tsx";
import { Terminal } from "../../ui/terminal.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import { ApprovalCard } from "../approvals/approval-card.tsx";
import { usePendingApprovals } from "../approvals/use-pending.ts";
import { useMay, useTRPC } from "../gateway/api.ts";
import { OutcomeBadge, ResultView } from "./result-view.tsx";

export type Call = InvokeInput & { idempotencyKey: string };

/** Makes the call when it is mounted, and shows it as it runs. */
export function CallResult({ call, onEnd }: { call: Call; onEnd: () => void }): ReactNode {
  const mayRead = useMay("read");
  const [output, setOutput] = useState("");
  const [approvalId, setApprovalId] = useState<string>();
  const [done, setDone] = useState<InvokeOutput>();
  const { error, status } = useSubscription(
    useTRPC().tools.stream.subscriptionOptions(call, {
      onData: (event) => {
        setApprovalId(event.type === "waiting" ? event.approvalId : undefined);
        if (event.type === "output") setOutput((text) => (text + event.text).slice(-LIVE_OUTPUT_CHARS));
        if (event.type === "result") {
          setDone(event as InvokeOutput);
          onEnd();
        }
      },
      onError: onEnd,
    }),
  );

  if (!done) {
    const failed = status === "error";
    return (
      <Section
        title="Result"
        action={
          !failed && (
            <Badge tone="accent" icon={LoaderCircle} spin>
              running
            </Badge>
          )
        }
      >
        {approvalId &&
          !failed &&
          (mayRead ? (
            <PendingApproval id={approvalId} />
          ) : (
            <Notice tone="warn">This call is waiting for approval.</Notice>
          ))}
        {output && <Terminal label="Output" text={output} />}
        {failed && <Failure error={error} />}
      </Section>
    );
  }
  const { result, dryRun, taskId } = done;
  return (
    <Section title="Result" action={<OutcomeBadge details={result.details} />}>
      {dryRun ? (
        <Notice tone={isSureToRun(result.details) ? "good" : "neutral"} title="Dry run: nothing was executed">
          {textOf(result.content)}
        </Notice>
      ) : (
        <ResultView tool={call.tool} result={result} />
      )}
      {result.details !== undefined && (
        <Disclosure summary="Details">
          <JsonBlock label="details" value={result.details} />
        </Disclosure>
      )}
      {taskId && mayRead && (
        <p>
          <Link href={hrefOf("/tasks", { id: taskId })}>Open the task</Link>
        </p>
      )}
    </Section>
  );
}

function isSureToRun(details: unknown): boolean {
  const { rehearsed, needsApproval } = details as { rehearsed: boolean; needsApproval: boolean };
  return rehearsed && !needsApproval;
}

function PendingApproval({ id }: { id: string }): ReactNode {
  const approval = usePendingApprovals().data?.items.find((item) => item.id === id);
  return approval && <ApprovalCard approval={approval} inline />;
}
