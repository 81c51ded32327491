import * as z from "zod";
import { agentIdSchema } from "./common.ts";
import type { Secret } from "./secrets.ts";

/** What an agent's commands can reach outside their sandbox. */
export interface Reach {
  /** Why the lists do not hold for some of its commands, as a sentence. */
  unconfined: string | null;
  /** From the config, with presets written out. */
  allowedHosts: string[];
  /** Standing approvals. `askerName` is null for one that serves the agent's owners. */
  approvedHosts: { id: string; host: string; askerName: string | null }[];
  /** `closedHosts` are those of a secret's hosts that the agent is not allowed to reach. */
  secrets: (Secret & { closedHosts: string[] })[];
}

export interface BlockedHost {
  agentId: string;
  /** `host:port`, as it would have to be allowed. */
  host: string;
  isPrivate: boolean;
  /** The name that was asked for, if `host` is the private address that it resolves to. */
  resolvedFrom: string | null;
  /** For whom the work was done, as in an `Approval`. Null for the agent's owners. */
  asker: string | null;
  askerName: string | null;
  count: number;
  lastAt: string;
  /** Where it was last refused. */
  sessionKey: string;
}

export const reachInput = z.object({ agentId: agentIdSchema });
export const listBlockedHostsInput = reachInput.partial();

export const allowHostInput = z.strictObject({
  agentId: agentIdSchema,
  host: z.string().trim().min(1).max(300),
  /** The principal id of the one asker whom it serves. Default: the agent's owners. */
  asker: z
    .string()
    .max(500)
    .regex(/^\w+:[^\p{Cc}\p{Cs}]+$/u, "an asker is a principal id, such as key:<id>")
    .nullish(),
});
export type AllowHostInput = z.output<typeof allowHostInput>;
