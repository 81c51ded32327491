import { type DecideApprovalInput, describeRequest, kindOfSubject, type ListedApproval } from "@muster/protocol";
import { ShieldAlert } from "lucide-react";
import { type ComponentProps, type ReactNode, useState } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Button } from "../../ui/button.tsx";
import { Input } from "../../ui/field.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useTRPCClient } from "../gateway/api.ts";
import { SessionLink } from "../sessions/session-link.tsx";
import { AllowSimilarDialog } from "./prefix-dialog.tsx";
import { Subject } from "./subject.tsx";

/** `inline` leaves out the link to the session, for a card that is shown in it. */
export function ApprovalCard({ approval, inline }: { approval: ListedApproval; inline?: boolean }): ReactNode {
  const { cannotAllow, mayDeny, seesSession } = approval.you;
  return (
    <article aria-label="Approval request" className="overflow-hidden rounded-lg border border-warn/35">
      <header className="flex flex-wrap items-center gap-x-2 border-b border-warn/20 bg-warn/5 px-4 py-2.5">
        <ShieldAlert className="text-warn" />
        <p className="font-medium">
          {approval.agentId} asks to {describeRequest(approval)}
        </p>
        <p className="wrap-anywhere text-muted">
          for {approval.askerName ?? "a chat sender"}
          {!approval.byOwner && ", without an owner's rights"}
        </p>
        {!inline && seesSession && <SessionLink sessionKey={approval.sessionKey} />}
        <p className="ml-auto text-xs text-muted">
          Expires <RelativeTime at={approval.expiresAt} />
        </p>
      </header>
      <div className="space-y-3.5 p-4">
        <Subject subject={approval.subject} />
        {cannotAllow && (
          <p className="text-muted">{mayDeny ? cannotAllow : "This waits for somebody who may approve it."}</p>
        )}
        {mayDeny && <Decision approval={approval} />}
      </div>
    </article>
  );
}

function Decision({ approval }: { approval: ListedApproval }): ReactNode {
  const kind = kindOfSubject(approval.subject);
  const mayAllow = approval.you.cannotAllow === null;
  const mayRemember = mayAllow && approval.you.mayRemember && approval.canAlwaysAllow;
  const [widening, setWidening] = useState(false);
  const [reason, setReason] = useState("");
  const decide = useAction("approval.decide", useTRPCClient().approvals.decide.mutate);
  const deciding = (
    decision: DecideApprovalInput["decision"],
  ): ComponentProps<typeof ActionButton<DecideApprovalInput>> => ({
    action: decide,
    input: { id: approval.id, decision, reason: reason.trim() || undefined },
    disabled: decide.done !== undefined,
  });
  return (
    <div className="flex flex-wrap gap-2">
      {mayAllow && (
        <ActionButton variant="primary" {...deciding("allow-once")}>
          Allow once
        </ActionButton>
      )}
      {mayRemember && (
        <ActionButton
          title={`Exactly what is shown here, for ${approval.byOwner ? "this agent's owners" : "this asker alone"}`}
          {...deciding("allow-always")}
        >
          Always allow
        </ActionButton>
      )}
      {mayRemember && kind === "command" && approval.tool === "bash" && (
        <Button onClick={() => setWidening(true)}>Allow similar…</Button>
      )}
      {widening && <AllowSimilarDialog approval={approval} onClose={() => setWidening(false)} />}
      <ActionButton variant="danger" {...deciding("deny")}>
        Deny
      </ActionButton>
      <Input
        aria-label="Reason"
        placeholder="Reason (optional)"
        maxLength={1000}
        className="min-w-48 flex-1"
        value={reason}
        onChange={(event) => setReason(event.target.value)}
      />
    </div>
  );
}
