import * as z from "zod";
import {
  agentIdSchema,
  baseInput,
  idempotencyKeySchema,
  idSchema,
  nameSchema,
  sessionKeySchema,
  timeSchema,
} from "./common.ts";
import type { Holder } from "./people.ts";

export const ROLES = ["admin", "operator", "viewer", "invoker", "runner", "member"] as const;
export type Role = (typeof ROLES)[number];

/** What a key may do. Null means no limit; an empty list allows nothing. */
export interface Grant {
  id: string;
  name: string;
  role: Role;
  agents: string[] | null;
  tools: string[] | null;
  sessions: string[] | null;
  hostExec: boolean;
  expiresAt: string | null;
  /** Whose it is. Its role, agents and `hostExec` are cut to theirs, and `grantMay` says what it may on each agent. */
  person?: Holder;
}

/** As it was issued, whatever its person's rights are now. */
export interface ApiKey extends Omit<Grant, "person"> {
  personId: string | null;
  /** The first characters of the key, to tell it from others. */
  prefix: string;
  /** Changes when it is rotated. */
  revision: string;
  createdBy: string;
  /** The principal id of `createdBy`. Null if it is not known. */
  createdById: string | null;
  /** The key that made or last rotated it, and so has seen it. */
  issuerId: string | null;
  createdAt: string;
  lastUsedAt: string | null;
  revokedAt: string | null;
}

/** The only time that a key is shown. */
export interface IssuedKey {
  id: string;
  key: string;
}

// Strict, because a misspelled limit would otherwise make a wider key than was meant.
export const createKeyInput = z.strictObject({
  /** It need not be unique. */
  name: nameSchema,
  role: z.enum(ROLES),
  /** Makes it this person's key: its work is theirs, and it never has more than their present rights. */
  personId: idSchema.optional(),
  /** The agents that it may use. Default: all. */
  agents: z.array(agentIdSchema).max(200).optional(),
  /** Patterns for the tools that it and its work may use. Default: all; for an invoker, none. */
  tools: z.array(z.string().trim().min(1).max(100)).max(200).optional(),
  /**
   * Whole keys, or patterns such as `agent:review:ci-*`. It also has what they spawn, a session of its own, and the
   * tasks that it starts. A member and a runner take none. Default: all; for an invoker, only its own.
   */
  sessions: z.array(sessionKeySchema).max(200).optional(),
  /**
   * It may call `bash` and `process` on the host, and allow an approval where nobody is named. That is as good as the
   * admin key. Default: `false`.
   */
  hostExec: z.boolean().optional(),
  /** No later than its issuer's. Default: the issuer's expiry. */
  expiresAt: timeSchema.optional(),
  /** A repeat makes no second key. It gets `conflict`, since no secret is kept. */
  idempotencyKey: idempotencyKeySchema.optional(),
});
export type CreateKeyInput = z.output<typeof createKeyInput>;

export const revokeKeyInput = z.strictObject({
  id: idSchema,
  /** The keys that it issued stay valid, and become the caller's. Otherwise they are revoked with it. */
  keepIssued: z.boolean().default(false),
});
export type RevokeKeyInput = z.output<typeof revokeKeyInput>;

/** The unrevoked keys that go with `id`: those it issued, and theirs in turn. The caller's own key is spared, with its. */
export function issuedBy<Key extends { id: string; issuerId: string | null; revokedAt: unknown }>(
  keys: Key[],
  id: string,
  callerId: string,
): Key[] {
  const byIssuer = Map.groupBy(keys, (key) => key.issuerId);
  const reached = new Set([id]);
  for (const each of reached) for (const key of byIssuer.get(each) ?? []) if (key.id !== callerId) reached.add(key.id);
  return keys.filter((key) => key.id !== id && reached.has(key.id) && !key.revokedAt);
}

export const rotateKeyInput = z.strictObject({
  ...baseInput,
  id: idSchema,
  /** How long the old key goes on working. */
  graceSeconds: z.int().min(0).max(604_800).default(0),
});
export type RotateKeyInput = z.output<typeof rotateKeyInput>;
