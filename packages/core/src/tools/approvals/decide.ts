import { type Approval, type DecideApprovalInput, MusterError } from "@muster/protocol";
import { authorizeHostExec, authorizeKey } from "../../access/authorize.ts";
import { checkStillValid } from "../../access/key-records.ts";
import { writeAudit } from "../../audit/record.ts";
import { type App, asSystem, type Ctx, SYSTEM } from "../../kernel/context.ts";
import type { JobPayloads } from "../../kernel/jobs.ts";
import { aliased, allOf, type Condition, json, now, q } from "../../kernel/sql.ts";
import type { Tx } from "../../kernel/transaction.ts";
import { resumeRun } from "../../runs/enqueue.ts";
import { lockSession } from "../../sessions/journal.ts";
import { closeApprovals, type Verdict } from "../../tasks/approval-records.ts";
import { lockTask } from "../../tasks/records.ts";
import { requireApproval } from "./list.ts";
import { standingId } from "./request.ts";

const a = aliased<"approvals", "a">();

export async function decideApproval(ctx: Ctx, { id, decision, reason }: DecideApprovalInput): Promise<Approval> {
  authorizeKey(ctx, "operate");
  const { grant, principal } = ctx.actor;
  const { sessionKey, agentId, subject, canAlwaysAllow } = await requireApproval(ctx, id);
  if (decision !== "deny")
    authorizeHostExec(grant, subject.file ? "Approving a change to a guarded file" : "Approving a host command");
  if (decision === "allow-always" && !canAlwaysAllow) {
    throw new MusterError(
      "invalid_request",
      'decision: none is remembered under exec.ask "always", or for a file, an incognito session or an unknown asker.',
    );
  }
  if (decision === "allow-always" && grant.sessions) {
    const message = "Always allowing a command covers every session of its agent, and this key is limited to some.";
    throw new MusterError("forbidden", message, { rule: "key.sessions" });
  }
  const verdict: Verdict = { status: decision === "deny" ? "denied" : "allowed", by: principal, reason };
  const decided = await ctx.app.db.transaction(ctx.actor, async (tx) => {
    const unexpired = allOf(a("a.id", "=", id), a("a.expiresAt", ">", now));
    const approval = await settle(ctx, tx, sessionKey, unexpired, verdict, decision);
    if (approval && decision === "allow-always") {
      const onlyFor = approval.byOwner ? {} : { asker: approval.asker, askerName: approval.askerName };
      tx.write(
        q
          .insertInto("standingApprovals")
          .values({
            id: standingId(approval),
            agentId,
            subject: json(subject),
            createdBy: principal.name,
            createdById: principal.id,
            ...onlyFor,
          })
          .onConflict((conflict) => conflict.doNothing()),
      );
    }
    return approval;
  });
  if (decided) return decided;
  const { status } = await requireApproval(ctx, id);
  throw new MusterError("conflict", `The approval is already ${status === "pending" ? "expired" : status}.`);
}

export async function expireApproval(
  app: App,
  { approvalId, sessionKey }: JobPayloads["expireApproval"],
): Promise<void> {
  await app.db.transaction(SYSTEM, (tx) =>
    settle(asSystem(app), tx, sessionKey, a("a.id", "=", approvalId), { status: "expired" }, "expired"),
  );
}

/** The verdict goes straight to the run that waits for it. */
async function settle(
  ctx: Ctx,
  tx: Tx,
  sessionKey: string,
  which: Condition,
  verdict: Verdict,
  decision: string,
): Promise<Approval | undefined> {
  const session = await lockSession(tx, sessionKey);
  const [approval] = await closeApprovals(tx, which, verdict);
  if (!approval) return undefined;
  const task = await lockTask(tx, approval.taskId);
  if (verdict.status === "allowed") await checkStillValid(tx, task.rights.keyId);
  if (task.parked?.on === "approval") await resumeRun(tx, task);
  writeAudit(ctx, tx, {
    action: "approval.decide",
    target: approval.id,
    outcome: verdict.status === "allowed" ? "ok" : "denied",
    reason: verdict.reason ?? null,
    session,
    taskId: task.id,
    arguments: { decision, ...approval.subject },
  });
  return approval;
}
