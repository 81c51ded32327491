// What an identity provider's claims say of a person, and what the config makes of their groups.
import { TEAM_ROLES, type TeamRole } from "@muster/protocol";
import type { SignInConfig } from "../kernel/config.ts";

export type Claims = { iss: string; sub: string } & Record<string, unknown>;

/** Null if the claim is absent, which is also how most providers say "none". A claim's own name may hold dots. */
export function groupsIn(claims: Claims, claim: string): string[] | null {
  const value =
    claims[claim] ?? claim.split(".").reduce<unknown>((inner, key) => (inner as Claims | undefined)?.[key], claims);
  return value == null ? null : [value].flat().filter((group) => typeof group === "string");
}

/** Past 200 groups, Entra sends none, and says only that there are some. */
export function groupsWithheld(claims: Claims, claim: string): boolean {
  if (groupsIn(claims, claim)) return false;
  return Object.hasOwn(Object(claims["_claim_names"]), claim) || (claim === "groups" && Boolean(claims.hasgroups));
}

export function verifiedEmail({ email, email_verified: verified }: Claims): string | null {
  // Cognito sends the word in quotes.
  if (typeof email !== "string" || (verified !== true && verified !== "true")) return null;
  // Beyond ASCII, lowering the case could turn one address into another.
  return /^[!-~]{3,254}$/.test(email) ? email.toLowerCase() : null;
}

export function nameIn({ name, preferred_username: username, email, sub }: Claims): string {
  const names = [name, username, email, sub].map((each) =>
    typeof each === "string"
      ? each
          .slice(0, 100)
          .replaceAll(/[\p{Cc}\p{Cs}\p{Bidi_C}]+/gu, " ")
          .trim()
      : "",
  );
  return names.find(Boolean) ?? "Unnamed";
}

export interface Given {
  admin: boolean;
  teams: { name: string; role: TeamRole }[];
}

/** Of several roles in one team, the widest counts. */
export function givenTo(groups: string[], rules: SignInConfig["groups"]): Given {
  const met = rules.filter(({ group }) => groups.includes(group));
  const teams = new Map<string, Given["teams"][number]>();
  for (const { team, role } of met.toSorted((a, b) => TEAM_ROLES.indexOf(b.role) - TEAM_ROLES.indexOf(a.role))) {
    if (team) teams.set(team.toLowerCase(), { name: team, role });
  }
  return { admin: met.some(({ admin }) => admin), teams: [...teams.values()] };
}
