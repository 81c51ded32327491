import { type Approval, type ApprovalSubject, kindOfSubject, MusterError, SUBJECT_KINDS } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { writeAudit } from "../../audit/record.ts";
import type { App } from "../../kernel/context.ts";
import { fingerprint } from "../../kernel/digest.ts";
import { addJob } from "../../kernel/jobs.ts";
import { json, q, secondsFromNow } from "../../kernel/sql.ts";
import type { Tx } from "../../kernel/transaction.ts";
import { Wakeup } from "../../kernel/wakeup.ts";
import { notifyOfTask } from "../../notifications/record.ts";
import { announceApproval, APPROVAL_VIEW } from "../../tasks/approval-records.ts";
import { asTask, type TaskRow } from "../../tasks/records.ts";
import type { CallSite } from "../tool.ts";
import { remembersAt, standingApprover } from "./standing-match.ts";
import { tellOfRequest } from "./tell-chats.ts";
import { approversAt } from "./who-decides.ts";

/**
 * The approval of the task's first open call, which is asked for if there is none yet. Nobody is asked for what is
 * always allowed. It is found by what will run, so if that has changed since it was shown, it is asked for again.
 */
export async function requestApproval(
  app: App,
  tx: Tx,
  task: TaskRow,
  { site, tool }: { site: CallSite; tool: { name: string } },
  subject: ApprovalSubject,
): Promise<Approval | { status: "standing"; approver: string }> {
  const { agentId } = task;
  const { asker, trust } = site.rights;
  const byOwner = trust === "owner";
  const digest = fingerprint({ agentId, subject });
  const [[earlier], approver] = await Promise.all([
    tx.query(
      q
        .selectFrom("approvals as a")
        .select(APPROVAL_VIEW)
        .where("a.taskId", "=", task.id)
        .where("a.callNumber", "=", task.answeredCalls)
        .where("a.fingerprint", "=", digest),
    ),
    standingApprover(app, tx, site, tool.name, subject),
  ]);
  if (earlier) return earlier;
  if (approver !== null) return { status: "standing", approver };

  const approvers = await approversAt(app, tx, site);
  const seconds = app.config.current.limits.approvalSeconds;
  const { session } = site;
  const inserted = q
    .insertInto("approvals")
    .values({
      id: uuid(),
      status: "pending",
      agentId,
      sessionKey: session.key,
      taskId: task.id,
      callNumber: task.answeredCalls,
      toolCallId: site.caller ? null : (task.openCalls?.[0]?.id ?? null),
      tool: tool.name,
      subject: json(subject),
      fingerprint: digest,
      asker,
      byOwner,
      canAlwaysAllow: remembersAt(site, subject) && !session.incognito,
      expiresAt: secondsFromNow(seconds),
    })
    .returningAll();
  const [approval] = await tx.query(
    q
      .with("a", () => inserted)
      .selectFrom("a")
      .select(APPROVAL_VIEW),
  );
  if (!approval) throw new Error("The approval was not stored");
  announceApproval(tx, approval);
  await tellOfRequest(app, tx, task, approval, approvers);
  const asked = { approvalId: approval.id, tool: tool.name, expiresAt: approval.expiresAt };
  await notifyOfTask(app, tx, task, "approval.requested", asked, { command: subject.command });
  addJob(tx, "expireApproval", { approvalId: approval.id, sessionKey: session.key }, seconds);
  const entry = { target: approval.id, session, taskId: task.id, arguments: subject };
  writeAudit(asTask(app, task), tx, { action: "approval.request", ...entry });
  return approval;
}

/** For a caller that cannot be parked, because a client or a program is on the line. */
export async function awaitVerdict(app: App, id: string, signal: AbortSignal): Promise<Approval> {
  using wakeup = new Wakeup(signal);
  using _verdicts = app.bus.on("approval", id, wakeup.notify);
  using _resyncs = app.bus.on("resync", null, wakeup.notify);
  for (;;) {
    const [approval] = await app.db.query(q.selectFrom("approvals as a").select(APPROVAL_VIEW).where("a.id", "=", id));
    if (!approval) throw new MusterError("not_found", `There is no approval "${id}".`);
    if (approval.status !== "pending") return approval;
    await wakeup.next();
    signal.throwIfAborted();
  }
}

/** Why a call was not carried out, in words for the model or the caller. */
export function describeDenial({ status, decidedBy, reason, subject }: Approval): string {
  const { noun: what, done } = SUBJECT_KINDS[kindOfSubject(subject)];
  if (status === "expired")
    return `Denied: nobody approved this ${what} before the request expired. It was not ${done}.`;
  return `Denied by ${decidedBy ?? "the gateway"}${reason ? `: ${reason}` : ""}. The ${what} was not ${done}.`;
}
