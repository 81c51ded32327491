import {
  type Approval,
  type DecideApprovalInput,
  isFinal,
  kindOfSubject,
  MusterError,
  SUBJECT_KINDS,
} from "@muster/protocol";
import { type Decider, deciderOf } from "../../access/approvers.ts";
import { authorizeKey } from "../../access/authorize.ts";
import { checkStillValid } from "../../access/key-records.ts";
import { type AuditInput, writeAudit, writeAuditAs } from "../../audit/record.ts";
import { type App, asSystem, type Ctx, SYSTEM } from "../../kernel/context.ts";
import type { JobPayloads } from "../../kernel/jobs.ts";
import { aliased, allOf, type Condition, now, q } from "../../kernel/sql.ts";
import type { Tx } from "../../kernel/transaction.ts";
import { resumeRun } from "../../runs/enqueue.ts";
import { addNotice } from "../../runs/outbox.ts";
import { lockSession } from "../../sessions/journal.ts";
import { closeApprovals, type Verdict } from "../../tasks/approval-records.ts";
import { markUnapproved } from "../../tasks/ledger.ts";
import { lockTask, type TaskRow } from "../../tasks/records.ts";
import { requireApproval } from "./list.ts";
import { parsePrefix, startsWithPrefix } from "./prefix.ts";
import { SHELL_TOOL } from "./standing-match.ts";
import { authorizeStanding, remember } from "./standing.ts";
import { tellOfVerdict } from "./tell-chats.ts";
import { type FoundApproval, whyNot } from "./who-decides.ts";

const a = aliased<"approvals", "a">();

type Decision = Omit<DecideApprovalInput, "id">;

export async function decideApproval(ctx: Ctx, { id, ...choice }: DecideApprovalInput): Promise<Approval> {
  const decider = await deciderOf(ctx);
  if (decider.agents.length === 0) authorizeKey(ctx, "operate");
  return applyDecision(ctx, decider, await requireApproval(ctx.app, decider, id), choice);
}

/** For a key, `ctx` is that key's. A chat has none, and gives the system's. */
export async function applyDecision(
  ctx: Ctx,
  decider: Decider,
  found: FoundApproval,
  choice: Decision,
): Promise<Approval> {
  const { decision, reason, prefix, expiresInSeconds } = choice;
  const { approval: asked } = found;
  const refusal = whyNot(ctx.app, decider, found, decision === "deny" ? "deny" : "allow");
  if (refusal) throw refusal;
  if (decision === "allow-always") await checkStanding(ctx, asked, prefix);
  else if (prefix ?? expiresInSeconds)
    throw new MusterError("invalid_request", 'decision: prefix and expiresInSeconds go with "allow-always".');
  const verdict: Verdict = { status: decision === "deny" ? "denied" : "allowed", by: decider.principal, reason };
  const decided = await ctx.app.db.transaction(ctx.actor, async (tx) => {
    const unexpired = allOf(a("a.id", "=", asked.id), a("a.expiresAt", ">", now));
    const approval = await settle(ctx, tx, asked.sessionKey, unexpired, verdict, {
      decision,
      prefix,
      expiresInSeconds,
    });
    if (approval && decision === "allow-always") {
      const wider = prefix && ({ subject: { ...approval.subject, command: prefix }, prefix: true } as const);
      remember(decider.principal, tx, { ...approval, ...wider }, expiresInSeconds);
    }
    return approval;
  });
  if (decided) return decided;
  throw new MusterError("conflict", describeDecided((await requireApproval(ctx.app, decider, asked.id)).approval));
}

/** One that is still pending but could not be decided has run out of time. */
export function describeDecided({ status }: Approval): string {
  return `The approval is already ${status === "pending" ? "expired" : status}.`;
}

async function checkStanding(ctx: Ctx, approval: Approval, prefix: string | undefined): Promise<void> {
  const { canAlwaysAllow, tool, subject } = approval;
  if (!canAlwaysAllow) {
    throw new MusterError(
      "invalid_request",
      'decision: none is remembered under exec.ask "always", or for a file, an incognito session or an unknown asker.',
    );
  }
  authorizeStanding(ctx, approval.agentId);
  if (prefix === undefined) return;
  await parsePrefix(prefix);
  if (
    tool === SHELL_TOOL &&
    kindOfSubject(subject) === "command" &&
    (await startsWithPrefix(subject.command, [prefix]))
  )
    return;
  throw new MusterError(
    "invalid_request",
    "prefix: it does not cover this request. A prefix covers one program's call that starts with its words, with no variable, pipe, redirect or second command.",
  );
}

export async function expireApproval(
  app: App,
  { approvalId, sessionKey }: JobPayloads["expireApproval"],
): Promise<void> {
  await app.db.transaction(SYSTEM, (tx) =>
    settle(asSystem(app), tx, sessionKey, a("a.id", "=", approvalId), { status: "expired" }, { decision: "expired" }),
  );
}

/** The verdict goes straight to the run that waits for it. */
async function settle(
  ctx: Ctx,
  tx: Tx,
  sessionKey: string,
  which: Condition,
  verdict: Verdict,
  decision: object,
): Promise<Approval | undefined> {
  const session = await lockSession(tx, sessionKey);
  const [approval] = await closeApprovals(tx, which, verdict);
  if (!approval) return undefined;
  let task = await lockTask(tx, approval.taskId);
  if (verdict.status === "allowed") await checkStillValid(tx, task.rights.keyId);
  else if (verdict.status !== "cancelled") task = await markLeftUndone(ctx.app, tx, task, approval, verdict.status);
  if (task.parked?.on === "approval") await resumeRun(tx, task);
  await tellOfVerdict(ctx.app, tx, task, approval);
  const entry: AuditInput = {
    action: "approval.decide",
    target: approval.id,
    outcome: verdict.status === "allowed" ? "ok" : "denied",
    reason: verdict.reason ?? null,
    session,
    taskId: task.id,
    arguments: { ...decision, ...approval.subject },
  };
  if (verdict.by && ctx.actor.kind === "system") writeAuditAs(ctx.app, tx, verdict.by, entry);
  else writeAudit(ctx, tx, entry);
  return approval;
}

/** A model may go on and answer as if all were well, so the ledger says it: on the task, and on the one that its asker reads. */
async function markLeftUndone(
  app: App,
  tx: Tx,
  task: TaskRow,
  { subject }: Approval,
  status: "denied" | "expired",
): Promise<TaskRow> {
  const { noun, done } = SUBJECT_KINDS[kindOfSubject(subject)];
  // A direct call fails with the same words.
  const notice =
    status === "expired" && task.kind !== "tool" && `A ${noun} was not ${done}, since nobody approved it in time.`;
  const mark = async (each: TaskRow): Promise<TaskRow> =>
    markUnapproved(tx, notice && !isFinal(each.status) ? await addNotice(app, tx, each, notice) : each, status);
  if (task.rootTaskId && task.rootTaskId !== task.id) {
    const [root] = await tx.query(q.selectFrom("tasks").select(["id", "sessionKey"]).where("id", "=", task.rootTaskId));
    if (root) {
      await lockSession(tx, root.sessionKey);
      await mark(await lockTask(tx, root.id));
    }
  }
  return mark(task);
}
