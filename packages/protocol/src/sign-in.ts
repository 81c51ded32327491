import * as z from "zod";
import { idSchema, nameSchema } from "./common.ts";
import { type Grant, type Role, ROLES } from "./keys.ts";
import { grantMay, type Permission, PERMISSIONS, roleMay } from "./permissions.ts";

export const signInLinkInput = z.strictObject({
  key: z.string().trim().min(1).max(1000).describe("The caller's own key, which the link will sign in as"),
});
export type SignInLinkInput = z.output<typeof signInLinkInput>;

export interface SignInMethods {
  /** The identity provider's label. */
  provider: string | null;
  /** The longest life of a key that a person makes. */
  keyDays: number | null;
}

/** Why a sign-in at the identity provider came to nothing. */
export type SignInFailure = "stale" | "denied" | "provider" | "overage" | "unmapped" | "left" | "invitation" | "taken";

export interface ProviderCheck {
  issuer: string;
  /** Why nobody can sign in. */
  problem: string | null;
  /** The teams that groups are mapped to and that have no agent. */
  idleTeams: string[];
}

export interface Invitation {
  /** Follows the gateway's address. It is shown only once. */
  path: string;
  expiresAt: string;
}

export interface SignIn {
  id: string;
  /** Null for an invitation that has not been used. */
  method: "key" | "link" | "invitation" | "provider" | null;
  address: string | null;
  userAgent: string | null;
  /** The caller's own browser. */
  current: boolean;
  createdAt: string;
  expiresAt: string;
}

export const endSignInInput = z.strictObject({
  personId: idSchema,
  id: idSchema.optional().describe("Without it, all but the caller's own"),
});
export type EndSignInInput = z.output<typeof endSignInInput>;

export const cliCodeInput = z.strictObject({
  challenge: z.string().regex(/^[\da-f]{64}$/, "the link is not whole. Copy it from the terminal again"),
});
export type CliCodeInput = z.output<typeof cliCodeInput>;

export const cliLoginInput = z.strictObject({
  code: z.string().trim().min(1).max(200),
  verifier: z.string().min(32).max(200).describe("The secret whose SHA-256 was the challenge"),
  name: nameSchema.describe("For the key"),
});
export type CliLoginInput = z.output<typeof cliLoginInput>;

export interface CliLogin {
  id: string;
  key: string;
  /** The name of the person whose key it is. */
  person: string;
}

/** Whether this is a person's own sign-in, rather than a key. */
export function isSignedInPerson({ id, person }: Grant): boolean {
  return id === person?.id;
}

/** The roles of the keys that this grant may make: those that hold nothing which it lacks. */
export function keyRolesFor(grant: Grant): Role[] {
  const lacking = (Object.keys(PERMISSIONS) as Permission[]).filter((permission) => !grantMay(grant, permission));
  return ROLES.filter((role) => role === grant.role || !lacking.some((permission) => roleMay(role, permission)));
}
