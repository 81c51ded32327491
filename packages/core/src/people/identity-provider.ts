// Talks to the OpenID Connect provider. Import it on first use only: it loads openid-client.
import { LRUCache } from "lru-cache";
import * as oidc from "openid-client";
import type { SignInConfig } from "../kernel/config.ts";
import { type Claims, groupsIn } from "./claims.ts";

/** What the browser that began a sign-in must bring back. */
export interface Checks {
  state: string;
  nonce: string;
  verifier: string;
  redirectUrl: string;
}

/** Anyone may begin a sign-in, and must not make the gateway call the provider each time. */
const discovered = new LRUCache<SignInConfig, oidc.Configuration>({
  max: 4,
  ttl: 60_000,
  fetchMethod: (settings) => discover(settings),
});

async function discover(settings: SignInConfig): Promise<oidc.Configuration> {
  const { issuer, clientId, clientSecret, clientAuth } = settings;
  const authenticate: oidc.ClientAuth = (server, ...rest) => {
    if (!clientSecret) return oidc.None()(server, ...rest);
    const posts = server.token_endpoint_auth_methods_supported?.includes("client_secret_post");
    const method = (clientAuth ? clientAuth === "post" : posts) ? oidc.ClientSecretPost : oidc.ClientSecretBasic;
    return method(clientSecret)(server, ...rest);
  };
  const url = new URL(issuer);
  // The config allows plain HTTP on loopback only.
  const execute = url.protocol === "http:" ? [oidc.allowInsecureRequests] : [];
  const client = await oidc.discovery(url, clientId, undefined, authenticate, { execute, timeout: 10 });
  // Any tenant's own admin could hand out the roles that the config maps.
  if (client.serverMetadata().issuer.includes("{tenantid}"))
    throw new Error("this issuer stands for every Entra tenant; name your own tenant's id in it");
  return client;
}

export async function authorizationUrl(
  settings: SignInConfig,
  redirectUrl: string,
): Promise<{ url: string; checks: Checks }> {
  const client = await discovered.forceFetch(settings);
  const checks = {
    state: oidc.randomState(),
    nonce: oidc.randomNonce(),
    verifier: oidc.randomPKCECodeVerifier(),
    redirectUrl,
  };
  // Okta gives groups only for this scope, and Google and Keycloak refuse a scope that they do not have.
  const groups = client.serverMetadata().scopes_supported?.includes("groups") ? ["groups"] : [];
  const url = oidc.buildAuthorizationUrl(client, {
    redirect_uri: redirectUrl,
    scope: [...new Set(["openid", ...(settings.scopes ?? ["profile", "email", ...groups])])].join(" "),
    state: checks.state,
    nonce: checks.nonce,
    code_challenge: await oidc.calculatePKCECodeChallenge(checks.verifier),
    code_challenge_method: "S256",
  });
  return { url: url.href, checks };
}

/** Trades the code in `query` for what the provider says of the person. */
export async function fetchClaims(settings: SignInConfig, checks: Checks, query: URLSearchParams): Promise<Claims> {
  const client = await discovered.forceFetch(settings);
  const tokens = await oidc.authorizationCodeGrant(client, new URL(`${checks.redirectUrl}?${query.toString()}`), {
    expectedState: checks.state,
    expectedNonce: checks.nonce,
    pkceCodeVerifier: checks.verifier,
  });
  const claims = tokens.claims() as oidc.IDToken;
  const whole = claims.name && claims.email && groupsIn(claims, settings.groupsClaim);
  if (whole || !client.serverMetadata().userinfo_endpoint) return claims;
  // Okta's ID token leaves the groups and the profile to this call.
  const more = await oidc.fetchUserInfo(client, tokens.access_token, claims.sub);
  // An address and the word that it is verified must come from the same place.
  const { email, email_verified } = claims.email && claims.email_verified !== undefined ? claims : more;
  return { ...more, ...claims, email, email_verified };
}

/** Throws if nobody could sign in. A code that was never issued shows whether the provider knows the client. */
export async function checkProvider(settings: SignInConfig): Promise<void> {
  const client = await discover(settings);
  const made = {
    code: "muster-doctor",
    redirect_uri: "http://localhost/",
    code_verifier: oidc.randomPKCECodeVerifier(),
  };
  await oidc.genericGrantRequest(client, "authorization_code", made).catch((error: unknown) => {
    if (!(error instanceof oidc.ResponseBodyError) || /^(invalid|unauthorized)_client$/.test(error.error)) throw error;
  });
}

export function wasDenied(error: unknown): boolean {
  return error instanceof oidc.AuthorizationResponseError && error.error === "access_denied";
}

/** The library's own message is general, and the cause is beside it. */
export function describeFailure(error: unknown): string {
  if (error instanceof oidc.ResponseBodyError || error instanceof oidc.AuthorizationResponseError)
    return [error.error, error.error_description].filter(Boolean).join(": ");
  if (error instanceof oidc.WWWAuthenticateChallengeError)
    return error.cause[0]?.parameters.error ?? `HTTP ${error.status}`;
  const { message, cause } = error as Error;
  if (cause instanceof Response) return `${message}: HTTP ${cause.status}`;
  return cause instanceof Error ? `${message}: ${cause.message}` : message;
}
