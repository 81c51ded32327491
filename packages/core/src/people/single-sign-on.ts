import { MusterError, type ProviderCheck, type SignInFailure } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { ownKeyHash } from "../access/key-records.ts";
import { type Browser, type BrowserCookie, signInAs } from "../access/sign-in.ts";
import { takeFailure } from "../access/throttle.ts";
import { recordAnonymous } from "../audit/record.ts";
import type { SignInConfig } from "../kernel/config.ts";
import type { App, Ctx } from "../kernel/context.ts";
import { admit } from "./admit.ts";
import { groupsIn, groupsWithheld } from "./claims.ts";
import type { Checks } from "./identity-provider.ts";

const ATTEMPT_MS = 15 * 60_000;

/** It is sealed into a cookie, so it is bound to one browser, and any gateway of a fleet can finish it. */
interface Attempt extends Checks {
  /** The page to go to afterwards. */
  next: string;
  invitation: string | undefined;
  expiresAt: number;
}

export async function beginSingleSignOn(
  app: App,
  { redirectUrl, next, invitation }: Pick<Attempt, "redirectUrl" | "next" | "invitation">,
): Promise<{ url: string; state: string; attempt: BrowserCookie }> {
  const settings = app.config.current.signIn;
  if (!settings) throw new MusterError("not_found", "This gateway has no identity provider (signIn).");
  const provider = await import("./identity-provider.ts");
  const { url, checks } = await provider.authorizationUrl(settings, redirectUrl).catch((error: unknown) => {
    app.log.warn({ detail: app.redactor.text(provider.describeFailure(error)) }, "The identity provider failed");
    const message = "The identity provider cannot be used just now. An admin finds the cause with: muster doctor";
    throw new MusterError("unavailable", message);
  });
  const attempt: Attempt = { ...checks, next, invitation, expiresAt: Date.now() + ATTEMPT_MS };
  const token = app.vault.seal(JSON.stringify(attempt));
  return { url, state: checks.state, attempt: { token, expiresAt: new Date(attempt.expiresAt) } };
}

function openAttempt(app: App, sealed: string): Attempt | null {
  try {
    const attempt = JSON.parse(app.vault.open(sealed)) as Attempt;
    return attempt.verifier && attempt.expiresAt > Date.now() ? attempt : null;
  } catch {
    return null;
  }
}

/** The browser is told only the kind of a failure. The audit trail has its cause. */
export async function finishSingleSignOn(
  app: App,
  sealed: string,
  query: URLSearchParams,
  browser: Browser,
): Promise<{ next: string } & ({ cookie: BrowserCookie; secure: boolean } | { failure: SignInFailure })> {
  const settings = app.config.current.signIn;
  const attempt = openAttempt(app, sealed);
  const next = attempt?.next ?? "/";
  async function fail(failure: SignInFailure, reason: string): Promise<{ next: string; failure: SignInFailure }> {
    // A browser cannot show a 429 well. An address that keeps failing only gets no more rows.
    if (takeFailure(app, browser.address) > 0) return { next, failure };
    await recordAnonymous(app, browser.address, {
      action: "auth.failed",
      target: "provider",
      outcome: "denied",
      reason,
    });
    return { next, failure };
  }
  if (!settings || !attempt) return fail("stale", "This browser began no such sign-in, or began it too long ago.");

  const provider = await import("./identity-provider.ts");
  let claims;
  try {
    claims = await provider.fetchClaims(settings, attempt, query);
  } catch (error) {
    return fail(provider.wasDenied(error) ? "denied" : "provider", provider.describeFailure(error));
  }
  const { groupsClaim, hours } = settings;
  if (settings.groups.length > 0 && groupsWithheld(claims, groupsClaim))
    return fail("overage", "The provider left the groups out, as there are too many. Send fewer, or use app roles.");

  const admitted = await admit(app, settings, claims, attempt.invitation);
  if ("refused" in admitted) {
    const groups = groupsIn(claims, groupsClaim);
    const sent = groups ? `The claim "${groupsClaim}" held: ${groups.join(", ")}` : `No claim "${groupsClaim}" came`;
    return fail(admitted.refused, `The provider's account was refused (${admitted.refused}). ${sent}.`);
  }
  const cookie = await signInAs(app, ownKeyHash(admitted.personId), "provider", browser, hours * 3_600_000);
  const secure = attempt.redirectUrl.startsWith("https:");
  return cookie ? { next, cookie, secure } : fail("left", "The person left just now.");
}

/** Null if there is no provider. */
export async function checkSingleSignOn(ctx: Ctx): Promise<ProviderCheck | null> {
  authorizeKey(ctx, "administer");
  const { app } = ctx;
  const settings = app.config.current.signIn;
  if (!settings) return null;
  const provider = await import("./identity-provider.ts");
  const problem = await provider.checkProvider(settings).then(
    () => null,
    (error: unknown) => app.redactor.text(provider.describeFailure(error)),
  );
  return { issuer: settings.issuer, problem, idleTeams: await teamsWithoutAgents(app, settings) };
}

async function teamsWithoutAgents(app: App, { groups }: SignInConfig): Promise<string[]> {
  const teams = await (await app.db.orm()).team.findMany();
  const working = new Set(teams.filter(({ agents }) => agents.length > 0).map(({ name }) => name.toLowerCase()));
  return [...new Set(groups.flatMap(({ team }) => (team && !working.has(team.toLowerCase()) ? team : [])))];
}
