import * as z from "zod";
import { agentIdSchema, idSchema, pageInput, sessionKeySchema } from "./common.ts";

export const APPROVAL_STATUSES = ["pending", "allowed", "denied", "expired", "cancelled"] as const;
export type ApprovalStatus = (typeof APPROVAL_STATUSES)[number];

/** From the most lenient to the strictest. Under `elevated` a command is confined, and waits only to run on the host. */
export const ASK_MODES = ["off", "elevated", "on-miss", "always"] as const;
export type AskMode = (typeof ASK_MODES)[number];

/** Exactly what will run. With the agent, this is all that an approval covers. */
export interface ApprovalSubject {
  /** With `file`, the text that will be written to it, or the edits. With `tool`, the arguments as JSON. */
  command: string;
  /** The prompt file, skill or script that will change, as the call named it. */
  file?: string;
  /** The tool that `tools.ask` lists. */
  tool?: string;
  /** The host that `command` is to reach. */
  host?: string;
  env: Record<string, string>;
  workdir: string;
}

/** `noun` and `done` fill "The command was not run". `onHost` says that allowing it takes `hostExec`, unless approvers are named. */
export const SUBJECT_KINDS = {
  command: { noun: "command", done: "run", onHost: true },
  file: { noun: "change", done: "made", onHost: true },
  tool: { noun: "call", done: "made", onHost: false },
  host: { noun: "command", done: "run", onHost: true },
} as const;

export function kindOfSubject({ file, tool, host }: ApprovalSubject): keyof typeof SUBJECT_KINDS {
  if (host !== undefined) return "host";
  if (tool !== undefined) return "tool";
  return file === undefined ? "command" : "file";
}

/** Completes "The agent asks to". */
export function describeRequest({ tool, subject }: Pick<Approval, "tool" | "subject">): string {
  const requests = {
    command: `use ${tool} on the host`,
    file: "change a guarded file",
    tool: `call ${tool}`,
    host: `reach ${subject.host}`,
  };
  return requests[kindOfSubject(subject)];
}

export interface Approval {
  id: string;
  status: ApprovalStatus;
  agentId: string;
  sessionKey: string;
  taskId: string;
  /** Null for a direct call. */
  toolCallId: string | null;
  tool: string;
  subject: ApprovalSubject;
  /** For whom the work is done: `key:<id>` or `sender:<channel>:<account>:<id>`. Null if that is not known. */
  asker: string | null;
  /** The key's name, or else `asker`. */
  askerName: string | null;
  /** The work has an owner's rights. Always allowing it then serves the agent's owners, and otherwise its asker alone. */
  byOwner: boolean;
  /** False where no decision is remembered, as under `exec.ask: "always"`. */
  canAlwaysAllow: boolean;
  decidedBy: string | null;
  /** The principal id of `decidedBy`. Null if it is not known, and absent from the session events that 0.1.0 stored. */
  decidedById: string | null;
  reason: string | null;
  createdAt: string;
  expiresAt: string;
  decidedAt: string | null;
}

export interface ListedApproval extends Approval {
  /** What the reader can do about it. `cannotAllow` is the reason, or null if they can. */
  you: { cannotAllow: string | null; mayDeny: boolean; mayRemember: boolean; seesSession: boolean };
}

/** A command that someone chose to always allow. */
export interface StandingApproval {
  id: string;
  agentId: string;
  subject: ApprovalSubject;
  /** The subject's `command` ends in `*`, and covers each command that starts with its words. */
  prefix: boolean;
  expiresAt: string | null;
  /** The one asker whom it serves, as in an `Approval`. Null for the agent's owners. */
  asker: string | null;
  askerName: string | null;
  createdBy: string;
  /** The principal id of `createdBy`. Null if it is not known. */
  createdById: string | null;
  createdAt: string;
}

export const listApprovalsInput = z.object({
  status: z.enum(APPROVAL_STATUSES).optional(),
  sessionKey: sessionKeySchema.optional(),
  ...pageInput,
});
export type ListApprovalsInput = z.output<typeof listApprovalsInput>;

const prefix = z.string().trim().min(1).max(1000).describe('The start of a command and a *, as in "kubectl get *"');
const expiresInSeconds = z
  .number()
  .int()
  .min(1)
  .max(10 * 365 * 86_400)
  .optional();

export const allowPrefixInput = z.strictObject({
  /** Default: the default agent. */
  agentId: agentIdSchema.optional(),
  prefix,
  /** Default: it does not expire. */
  expiresInSeconds,
});
export type AllowPrefixInput = z.output<typeof allowPrefixInput>;

/** `prefix` and `expiresInSeconds` go with `allow-always`. */
export const decideApprovalInput = z.strictObject({
  id: idSchema,
  /**
   * `allow-always` holds for the agent's owners if an owner asked, and otherwise for that asker alone. It is refused
   * under `ask: "always"`, in incognito sessions and for files.
   */
  decision: z.enum(["allow-once", "allow-always", "deny"]),
  /** The model reads it. */
  reason: z.string().max(1000).optional(),
  prefix: prefix.optional(),
  /** With `allow-always`: ask again after this long. */
  expiresInSeconds,
});
export type DecideApprovalInput = z.output<typeof decideApprovalInput>;
