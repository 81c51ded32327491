import type { Approval, ApprovalSubject } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { writeAudit } from "../../audit/record.ts";
import { type App, asSystem } from "../../kernel/context.ts";
import { fingerprint } from "../../kernel/digest.ts";
import { addJob } from "../../kernel/jobs.ts";
import { json, sql } from "../../kernel/sql.ts";
import type { Tx } from "../../kernel/transaction.ts";
import { Wakeup } from "../../kernel/wakeup.ts";
import { announceApproval, APPROVAL_VIEW } from "../../tasks/approval-records.ts";
import { asTask, type TaskRow } from "../../tasks/records.ts";
import type { CallSite } from "../call-site.ts";
import { requireApproval } from "./list.ts";

/** The id of the standing approval that would serve this asker: the owners have one together, and others each their own. */
export function standingId({
  agentId,
  subject,
  asker,
  byOwner,
}: Pick<Approval, "agentId" | "subject" | "asker" | "byOwner">): string {
  return fingerprint(byOwner ? { agentId, subject } : { agentId, subject, asker });
}

/**
 * The approval of the task's first open call, which is asked for if there is none yet. Null if the command is always
 * allowed. It is found by what will run, so if that has changed since it was shown, it is asked for again.
 */
export async function requestApproval(
  app: App,
  tx: Tx,
  task: TaskRow,
  { site, tool }: { site: CallSite; tool: { name: string } },
  subject: ApprovalSubject,
): Promise<Approval | null> {
  const { agentId } = task;
  const { asker, trust, leastAsk } = site.rights;
  const byOwner = trust === "owner";
  const print = fingerprint({ agentId, subject });
  const remembers = leastAsk !== "always" && subject.file === undefined && (byOwner || asker !== null);
  const [[earlier], standing] = await Promise.all([
    tx.query<Approval>(sql`
      SELECT ${APPROVAL_VIEW} FROM approvals a
      WHERE task_id = ${task.id} AND call_number = ${task.answeredCalls} AND fingerprint = ${print}`),
    tx.query(sql`SELECT FROM standing_approvals WHERE id = ${standingId({ agentId, subject, asker, byOwner })}`),
  ]);
  if (earlier) return earlier;
  if (remembers && standing.length > 0) return null;

  const seconds = app.config.current.limits.approvalSeconds;
  const { session } = site;
  const toolCallId = site.caller ? null : task.openCalls?.[0]?.id;
  const [approval] = (await tx.query<Approval>(sql`
    INSERT INTO approvals AS a (id, status, agent_id, session_key, task_id, call_number, tool_call_id, tool, subject,
      fingerprint, asker, by_owner, can_always_allow, expires_at)
    VALUES (${uuid()}, 'pending', ${task.agentId}, ${session.key}, ${task.id}, ${task.answeredCalls}, ${toolCallId},
      ${tool.name}, ${json(subject)}, ${print}, ${asker}, ${byOwner}, ${remembers && !session.incognito},
      now() + make_interval(secs => ${seconds}))
    RETURNING ${APPROVAL_VIEW}`)) as [Approval];
  announceApproval(tx, approval);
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
    const approval = await requireApproval(asSystem(app), id);
    if (approval.status !== "pending") return approval;
    await wakeup.next();
    signal.throwIfAborted();
  }
}

/** Why a call was not carried out, in words for the model or the caller. */
export function describeDenial({ status, decidedBy, reason, subject }: Approval): string {
  const [what, done] = subject.file === undefined ? ["command", "run"] : ["change", "made"];
  if (status === "expired")
    return `Denied: nobody approved this ${what} before the request expired. It was not ${done}.`;
  return `Denied by ${decidedBy ?? "the gateway"}${reason ? `: ${reason}` : ""}. The ${what} was not ${done}.`;
}
