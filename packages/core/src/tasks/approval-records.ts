import type { Approval, ApprovalStatus } from "@muster/protocol";
import { principalName } from "../access/names.ts";
import type { Principal } from "../kernel/context.ts";
import { aliased, type Condition, now, q, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { appendEvent } from "../sessions/journal.ts";

const a = aliased<"approvals", "a">();

/** Selects an `Approval` from `approvals as a`. */
export const APPROVAL_VIEW = [
  "a.id",
  "a.status",
  "a.agentId",
  "a.sessionKey",
  "a.taskId",
  "a.toolCallId",
  "a.tool",
  "a.subject",
  "a.canAlwaysAllow",
  "a.decidedBy",
  "a.decidedById",
  "a.reason",
  "a.createdAt",
  "a.expiresAt",
  "a.decidedAt",
  "a.asker",
  "a.byOwner",
  principalName(a.ref("a.asker")).as("askerName"),
] as const;

export interface Verdict {
  status: Exclude<ApprovalStatus, "pending">;
  by?: Principal;
  reason?: string | undefined;
}

/** Closes the approvals that match and are still pending. The caller holds their session's lock. */
export async function closeApprovals(tx: Tx, which: Condition, { status, by, reason }: Verdict): Promise<Approval[]> {
  const closed = await tx.query(
    q
      .updateTable("approvals as a")
      .set({ status, decidedBy: by?.name ?? null, decidedById: by?.id ?? null, reason: reason ?? null, decidedAt: now })
      .where(which)
      .where("a.status", "=", sql.lit("pending"))
      .returning(APPROVAL_VIEW),
  );
  for (const approval of closed) announceApproval(tx, approval);
  return closed;
}

export function announceApproval(tx: Tx, approval: Approval): void {
  appendEvent(tx, approval.sessionKey, { type: "approval", taskId: approval.taskId, approval });
  tx.publish({ topic: "approval", key: approval.id });
  tx.publish({ topic: "changed", key: "approvals", sessionKey: approval.sessionKey });
}
