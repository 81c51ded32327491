// A real OAuth and OpenID Connect provider, whose sign-in page lets in whoever `account` names.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { Provider } from "oidc-provider";

export async function startIdentityProvider(configuration: object = {}) {
  const http = createServer();
  await once(http.listen(0, "127.0.0.1"), "listening");
  const issuer = `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
  const { features, ...rest } = configuration as { features?: object };
  const provider = new Provider(issuer, {
    ttl: { AccessToken: 3600, Grant: 3600, IdToken: 3600, Interaction: 3600, RefreshToken: 3600, Session: 3600 },
    cookies: { keys: ["for tests"] },
    findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    features: { devInteractions: { enabled: false }, ...features },
    ...rest,
  });
  const serve = provider.callback();
  const handle = {
    issuer,
    provider,
    account: "someone",
    down: false,
    stop: () => http.close().closeAllConnections(),
  };

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (handle.down) return void response.writeHead(503).end();
    if (!request.url?.startsWith("/interaction/")) return serve(request, response);
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: handle.account, clientId: params.client_id });
    grant.addOIDCScope(params.scope ?? "");
    if (params.resource) grant.addResourceScope(params.resource, params.scope ?? "");
    const result = { login: { accountId: handle.account }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  }
  http.on("request", (request, response) => void answer(request, response));
  return handle;
}

/** Follows a provider's redirects as a browser would, and returns the query with which it comes back to `redirectUrl`. */
export async function comeBack(start: string, redirectUrl: string): Promise<Record<string, string>> {
  const cookies = new Map<string, string>();
  let url = new URL(start);
  while (!url.href.startsWith(redirectUrl)) {
    const response = await fetch(url, { redirect: "manual", headers: { cookie: [...cookies.values()].join("; ") } });
    for (const line of response.headers.getSetCookie()) cookies.set(line.split("=")[0]!, line.split(";")[0]!);
    const location = response.headers.get("location");
    if (!location) throw new Error(`The provider answered ${response.status}: ${await response.text()}`);
    url = new URL(location, url);
  }
  return Object.fromEntries(url.searchParams);
}
