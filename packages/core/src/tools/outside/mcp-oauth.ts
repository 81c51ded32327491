// OAuth for remote MCP servers. The SDK does discovery, registration and the exchanges, on credentials held in memory.
import { setTimeout as sleep } from "node:timers/promises";
import {
  auth,
  type AuthOptions,
  type AuthProvider,
  extractWWWAuthenticateParams,
  type OAuthClientProvider,
} from "@modelcontextprotocol/client";
import { MusterError } from "@muster/protocol";
import { type App, SYSTEM } from "../../kernel/context.ts";
import { aliased, now, q, secondsFromNow } from "../../kernel/sql.ts";
import { askForSignIn, type Credentials, readSignIn, type RemoteServer } from "./mcp-credentials.ts";
import { signInFetch } from "./mcp-oauth-fetch.ts";

const EXCHANGE_SECONDS = 20;
const POLL_MS = 200;
const FORGOTTEN = {
  all: ["client", "tokens", "verifier", "discovery"],
  client: ["client"],
  tokens: ["tokens"],
  verifier: ["verifier"],
  discovery: ["discovery"],
} as const;

const m = aliased<"mcpSignIns", "mcpSignIns">();

export function signInNeeded(name: string): MusterError {
  const message = `The MCP server "${name}" asks for a sign-in, and nothing was run. An admin signs in on the dashboard's MCP servers page.`;
  return new MusterError("unavailable", message, { rule: `mcp.servers.${name}.oauth` });
}

/** Takes the flow as far as it goes, changing `held`. Returns where a person must go next, or null if it has tokens. */
export async function runFlow(
  app: App,
  server: RemoteServer,
  held: Credentials,
  { state = "", ...options }: Omit<AuthOptions, "serverUrl"> & { state?: string },
): Promise<URL | null> {
  const { clientId, clientSecret, clientMetadataUrl } = server.oauth;
  const configured = clientId && { client_id: clientId, ...(clientSecret && { client_secret: clientSecret }) };
  let next: URL | null = null;
  const provider: OAuthClientProvider = {
    redirectUrl: held.redirectUrl,
    ...(clientMetadataUrl && { clientMetadataUrl }),
    clientMetadata: {
      client_name: "Muster",
      redirect_uris: [held.redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
    },
    sdkLogger: { warn: (line: unknown) => app.log.warn(app.redactor.text(String(line))) },
    state: () => state,
    clientInformation: () => configured || held.client,
    saveClientInformation: (client) => void (held.client = client),
    tokens: () => held.tokens,
    saveTokens: (tokens) => void (held.tokens = tokens),
    codeVerifier: () => held.verifier ?? "",
    saveCodeVerifier: (verifier) => void (held.verifier = verifier),
    discoveryState: () => held.discovery,
    saveDiscoveryState: (discovery) => void (held.discovery = discovery),
    invalidateCredentials: (which) => FORGOTTEN[which].forEach((key) => (held[key] = undefined)),
    redirectToAuthorization: (url) => void (next = url),
  };
  const signal = AbortSignal.timeout(EXCHANGE_SECONDS * 1000);
  await auth(provider, { ...options, serverUrl: server.url, fetchFn: signInFetch(server, signal) });
  return next;
}

/** For a transport: the stored token, which is renewed when the server refuses it. */
export function bearerFor(app: App, server: RemoteServer): AuthProvider {
  let sent: string | undefined;
  return {
    token: async () => (sent = (await readSignIn(app, server)).credentials?.tokens?.access_token),
    async onUnauthorized({ response }) {
      const token = sent;
      if (await renew(app, server, token)) return;
      await askForSignIn(app, server, extractWWWAuthenticateParams(response), { token });
      throw signInNeeded(server.name);
    },
  };
}

/**
 * Whether there is now another token than the refused one. Many providers take a refresh token once, and end the sign-in
 * if it comes again. So one gateway renews while the others wait for its result.
 */
async function renew(app: App, server: RemoteServer, refused: string | undefined): Promise<boolean> {
  for (;;) {
    const { credentials, version = 0 } = await readSignIn(app, server);
    if (!credentials?.tokens) return false;
    if (credentials.tokens.access_token !== refused) return true;
    if (!credentials.tokens.refresh_token) return false;
    const unchanged = q.updateTable("mcpSignIns").where("id", "=", server.id).where("version", "=", version);
    const claim = unchanged
      .set({ renewingUntil: secondsFromNow(2 * EXCHANGE_SECONDS) })
      .where(m.or([m("renewingUntil", "is", null), m("renewingUntil", "<", now)]))
      .returning("id");
    if ((await app.db.transaction(SYSTEM, (tx) => tx.query(claim))).length === 0) {
      await sleep(POLL_MS);
      continue;
    }
    try {
      const next = await runFlow(app, server, credentials, {}).catch((error: unknown) =>
        app.log.warn(`Could not renew the sign-in to "${server.name}": ${app.redactor.text(String(error))}`),
      );
      if (next === null) return true;
      // The SDK drops the tokens only if the provider refused them. After any other failure they are tried again.
      if (!credentials.tokens) return false;
      const message = `The sign-in to the MCP server "${server.name}" could not be renewed just now, and nothing was run.`;
      throw new MusterError("unavailable", message, { rule: `mcp.servers.${server.name}` });
    } finally {
      const sealed = app.vault.seal(JSON.stringify(credentials));
      const save = unchanged.set({ credentials: sealed, version: version + 1, renewingUntil: null });
      await app.db.transaction(SYSTEM, async (tx) => tx.write(save));
    }
  }
}
