// A company's identity provider, with Muster registered at it.
import type { Page } from "@playwright/test";
import { createClient } from "@muster/client";
import type { Gateway } from "./gateway.ts";
import { comeBack, startIdentityProvider } from "./identity-provider.ts";

export const CLIENT_SECRET = "the-secret-of-the-muster-client";

/** What the provider says of an account. The name is also its id, unless there is a `sub`. */
export interface Account extends Record<string, unknown> {
  name: string;
  sub?: string;
  groups?: string[];
}

export type SingleSignOn = Awaited<ReturnType<typeof startSingleSignOn>>;

/** Put `settings` in the gateway's config as `signIn`, with `groups` added. */
export async function startSingleSignOn() {
  const accounts = new Map<string, Account>();
  const client = {
    client_id: "muster",
    client_secret: CLIENT_SECRET,
    // Only a native client may come back to any port of loopback.
    application_type: "native",
    redirect_uris: ["http://127.0.0.1/auth/oidc/callback", "http://localhost/auth/oidc/callback"],
    token_endpoint_auth_method: "client_secret_post",
  };
  const provider = await startIdentityProvider({
    clients: [client],
    claims: { profile: ["name"], email: ["email", "email_verified"], groups: ["groups", "_claim_names", "hasgroups"] },
    findAccount: (_context: unknown, sub: string) => ({
      accountId: sub,
      claims: () => ({ ...accounts.get(sub), sub }),
    }),
  });

  /** Whoever comes to the provider next is this person. */
  function next(account: Account): void {
    provider.account = account.sub ?? account.name;
    accounts.set(provider.account, account);
  }

  /** Goes to the provider as a browser would, and stops just short of the gateway's callback. */
  async function begin(gateway: Gateway, account: Account, body: object = {}) {
    next(account);
    const started = await gateway.fetch("/auth/oidc/start", { key: null, body });
    if (!started.ok) throw new Error(await started.text());
    const { url } = (await started.json()) as { url: string };
    const query = new URLSearchParams(await comeBack(url, gateway.url));
    return { query, attempt: started.headers.getSetCookie()[0]!.split(";")[0]! };
  }

  return {
    provider,
    settings: { issuer: provider.issuer, clientId: "muster", clientSecret: CLIENT_SECRET, label: "Example SSO" },
    next,
    begin,
    signIn: async (gateway: Gateway, account: Account, body?: object) =>
      finishSignIn(gateway, await begin(gateway, account, body)),
    /** Opens `url` signed out, and returns once the page is back there, signed in. Each person needs their own context. */
    async signInPage(page: Page, url: string, account: Account): Promise<void> {
      next(account);
      await page.goto(url);
      await page.getByRole("button", { name: "Continue with Example SSO" }).click();
      await page.locator("#content").waitFor();
    },
    [Symbol.dispose]: provider.stop,
  };
}

/** Where the callback sends the browser, and the cookie if it gave one. */
export async function finishSignIn(gateway: Gateway, { query, attempt }: { query: URLSearchParams; attempt: string }) {
  const response = await fetch(`${gateway.url}/auth/oidc/callback?${query.toString()}`, {
    redirect: "manual",
    headers: { cookie: attempt },
  });
  return { location: response.headers.get("location"), ...browserOf(gateway, response) };
}

/** The browser that got this answer. Its `api` has no subscriptions. */
export function browserOf({ url }: Gateway, response: Response) {
  const pairs = response.headers.getSetCookie().map((line) => line.split(";")[0]!);
  const cookie = pairs.find((pair) => !pair.endsWith("=")) ?? "";
  const { api } = createClient({
    url,
    fetch: (to, init) => fetch(to, { ...init, headers: { ...(init?.headers as object), cookie, origin: url } }),
  });
  return { cookie, api };
}
