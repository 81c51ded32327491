import type { Approval, ApprovalStatus } from "@muster/protocol";
import { raw, sql, type Sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { appendEvent } from "../sessions/journal.ts";

/** Selects an `Approval` from `approvals a`. */
export const APPROVAL_VIEW = raw(`a.id, a.status, a.agent_id AS "agentId", a.session_key AS "sessionKey",
  a.task_id AS "taskId", a.tool_call_id AS "toolCallId", a.tool, a.subject, a.can_always_allow AS "canAlwaysAllow",
  a.decided_by AS "decidedBy", a.reason, a.created_at AS "createdAt", a.expires_at AS "expiresAt",
  a.decided_at AS "decidedAt", a.asker, a.by_owner AS "byOwner",
  coalesce((SELECT name FROM api_keys WHERE a.asker LIKE 'key:%' AND id = substr(a.asker, 5)), a.asker) AS "askerName"`);

export interface Verdict {
  status: Exclude<ApprovalStatus, "pending">;
  by?: string;
  reason?: string | undefined;
}

/** Closes the approvals that match and are still pending. The caller holds their session's lock. */
export async function closeApprovals(tx: Tx, which: Sql, { status, by, reason }: Verdict): Promise<Approval[]> {
  const closed = await tx.query<Approval>(sql`
    UPDATE approvals a SET status = ${status}, decided_by = ${by}, reason = ${reason}, decided_at = now()
    WHERE ${which} AND a.status = 'pending' RETURNING ${APPROVAL_VIEW}`);
  for (const approval of closed) announceApproval(tx, approval);
  return closed;
}

export function announceApproval(tx: Tx, approval: Approval): void {
  appendEvent(tx, approval.sessionKey, { type: "approval", taskId: approval.taskId, approval });
  tx.publish({ topic: "approval", key: approval.id });
  tx.publish({ topic: "changed", key: "approvals", sessionKey: approval.sessionKey });
}
