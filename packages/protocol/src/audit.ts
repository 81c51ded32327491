import * as z from "zod";
import { agentIdSchema, idSchema, type Page, pageInput, sessionKeySchema, timeSchema } from "./common.ts";

export const AUDIT_ACTIONS = [
  "tool.call",
  "access.refused",
  "auth.failed",
  "auth.sign_in",
  "auth.sign_out",
  "approval.request",
  "approval.decide",
  "approval.allow",
  "approval.forget",
  "question.answer",
  "mcp.sign_in",
  "mcp.sign_out",
  "key.create",
  "key.rotate",
  "key.revoke",
  "person.create",
  "person.update",
  "person.invite",
  "person.role",
  "person.link",
  "person.unlink",
  "person.leave",
  "person.export",
  "person.erase",
  "person.erased",
  "team.create",
  "team.update",
  "team.remove",
  "skill.install",
  "skill.remove",
  "secret.set",
  "secret.delete",
  "secret.use",
  "notification.test",
  "budget.set",
  "network.connect",
  "config.change",
  "gateway.rotate_secret",
  "workspace.write",
  "workspace.import",
  "version.draft",
  "version.make_current",
  "eval.save_case",
  "eval.remove_case",
  "eval.remove_set",
  "eval.import",
  "eval.export",
  "eval.start",
  "eval.cancel",
  "memory.add",
  "memory.correct",
  "memory.delete",
  "device.invite",
  "device.pair",
  "device.approve",
  "device.revoke",
  "conversation.open",
  "sender.refused",
  "sender.pair",
  "sender.revoke",
  "channel.reconnect",
  "automation.save",
  "automation.remove",
  "automation.run",
  "session.patch",
  "session.reset",
  "session.share",
  "session.delete",
  "session.export",
  "session.import",
  "file.upload",
  "file.download",
  "task.cancel",
  "task.retry",
  "task.replay",
  "task.feedback",
  "task.redeliver",
  "task.dismiss",
  "task.dismiss_failure",
  "task.restore_failure",
  "task.bulk_dismiss",
  "task.bulk_cancel",
  "task.bulk_retry",
  "task.export",
  "audit.export",
] as const;
export type AuditAction = (typeof AUDIT_ACTIONS)[number];

export const AUDIT_OUTCOMES = ["ok", "error", "denied", "interrupted", "dry_run", "replayed"] as const;
export type AuditOutcome = (typeof AUDIT_OUTCOMES)[number];

export interface AuditEntry {
  id: string;
  at: string;
  /** `person` is a key that was used through a browser's sign-in. */
  actorKind: "key" | "person" | "sender" | "session" | "device" | "system" | "anonymous";
  /** A key's name, a session's key, or a network address. */
  actor: string;
  /** The actor's principal id, such as `key:<id>`. Null for an anonymous caller. */
  actorId: string | null;
  /** The principal id of the key or chat sender that a session acted for. Null for other actors. */
  asker: string | null;
  /** What to show for the actor: a session goes by its agent, and a chat sender by name and address. */
  actorName: string;
  askerName: string | null;
  /** The key behind the actor, through any number of runs. */
  keyId: string | null;
  keyName: string | null;
  /** What was done, in a line: a tool with its command or path, or the name of what was changed. */
  summary: string;
  action: AuditAction;
  /** A tool, a key, a task or a procedure, by the action. */
  target: string;
  outcome: AuditOutcome;
  /** Why it ended so. A call that ran under a standing approval names who gave that. */
  reason: string | null;
  agentId: string | null;
  sessionKey: string | null;
  taskId: string | null;
  /** Redacted, and cut to about 16 KB. A tool's output is not kept. Null for an incognito session. */
  arguments: unknown;
}

export interface AuditPage extends Page<AuditEntry> {
  /** Present if a search ran out of time before it had a full page: how far back it came. `nextCursor` goes on from there. */
  searchedTo?: string;
}

export const auditFilter = z.object({
  /**
   * Words that the arguments, target, reason, actor, asker or key's name must hold, in any case. Only spaces divide
   * words, so `rm -rf` is found as typed.
   */
  search: z.string().trim().min(1).max(200).optional().describe("Words of the arguments, the target or a name"),
  principal: z.string().min(1).max(500).optional().describe("The id of the actor or of the asker, such as key:<id>"),
  action: z.enum(AUDIT_ACTIONS).optional(),
  outcome: z.enum(AUDIT_OUTCOMES).optional(),
  keyId: idSchema.optional(),
  target: z.string().min(1).max(255).optional(),
  agentId: agentIdSchema.optional(),
  sessionKey: sessionKeySchema.optional(),
  taskId: idSchema.optional(),
  /** At or after this time. */
  since: timeSchema.optional(),
  /** Before this time. */
  until: timeSchema.optional(),
});
export type AuditFilter = z.output<typeof auditFilter>;

export const listAuditInput = auditFilter.extend(pageInput);
export type ListAuditInput = z.output<typeof listAuditInput>;

export const exportAuditQuery = auditFilter.extend({ format: z.enum(["jsonl", "csv"]).default("jsonl") }).strict();
