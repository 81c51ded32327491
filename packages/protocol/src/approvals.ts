import * as z from "zod";
import { idSchema, pageInput, sessionKeySchema } from "./common.ts";

export const APPROVAL_STATUSES = ["pending", "allowed", "denied", "expired", "cancelled"] as const;
export type ApprovalStatus = (typeof APPROVAL_STATUSES)[number];

/** From the most lenient to the strictest. */
export const ASK_MODES = ["off", "on-miss", "always"] as const;
export type AskMode = (typeof ASK_MODES)[number];

/** Exactly what will run. With the agent, this is all that an approval covers. */
export interface ApprovalSubject {
  command: string;
  env: Record<string, string>;
  workdir: string;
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
  /** False under `exec.ask: "always"`, where no decision is remembered. */
  canAlwaysAllow: boolean;
  decidedBy: string | null;
  reason: string | null;
  createdAt: string;
  expiresAt: string;
  decidedAt: string | null;
}

/** A command that someone chose to always allow. */
export interface StandingApproval {
  id: string;
  agentId: string;
  subject: ApprovalSubject;
  createdBy: string;
  createdAt: string;
}

export const listApprovalsInput = z.object({
  status: z.enum(APPROVAL_STATUSES).optional(),
  sessionKey: sessionKeySchema.optional(),
  ...pageInput,
});
export type ListApprovalsInput = z.output<typeof listApprovalsInput>;

export const decideApprovalInput = z.strictObject({
  id: idSchema,
  decision: z.enum(["allow-once", "allow-always", "deny"]),
  reason: z.string().max(1000).optional(),
});
export type DecideApprovalInput = z.output<typeof decideApprovalInput>;
