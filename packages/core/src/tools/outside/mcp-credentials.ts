// What Muster keeps of its sign-in to a remote MCP server. The whole fleet shares it.
import type {
  OAuthDiscoveryState,
  StoredOAuthClientInformation,
  StoredOAuthTokens,
} from "@modelcontextprotocol/client";
import type { UpdateObject } from "kysely";
import type { McpServerConfig } from "../../kernel/config.ts";
import { type App, SYSTEM } from "../../kernel/context.ts";
import { fingerprint } from "../../kernel/digest.ts";
import { q, type RowOf, type Tables } from "../../kernel/sql.ts";
import type { Tx } from "../../kernel/transaction.ts";

/** Stored encrypted. */
export interface Credentials {
  redirectUrl: string;
  client?: StoredOAuthClientInformation | undefined;
  discovery?: OAuthDiscoveryState | undefined;
  tokens?: StoredOAuthTokens | undefined;
  verifier?: string | undefined;
}

/** A server that can be signed in to. */
export interface RemoteServer {
  /** Stands for its name and its URL, so that a token never follows a name to another address. */
  id: string;
  name: string;
  url: string;
  oauth: NonNullable<McpServerConfig["oauth"]>;
}

/** Null for a program, and for a server whose config has its own `Authorization`. */
export function remoteServer(name: string, { url, headers, auth, oauth = {} }: McpServerConfig): RemoteServer | null {
  if (!url || (auth !== "oauth" && new Headers(headers).has("authorization"))) return null;
  return { id: fingerprint({ name, url }), name, url, oauth };
}

export async function readSignIn(
  app: App,
  { id }: RemoteServer,
): Promise<Partial<Omit<RowOf<"mcpSignIns">, "credentials">> & { credentials?: Credentials }> {
  const [{ credentials: sealed, ...row } = {}] = await app.db.query(
    q.selectFrom("mcpSignIns").selectAll().where("id", "=", id),
  );
  if (!sealed) return row;
  const credentials = JSON.parse(app.vault.open(sealed)) as Credentials;
  const { tokens, client } = credentials;
  app.mask([tokens?.access_token, tokens?.refresh_token, client?.client_secret].flatMap((each) => each ?? []));
  return { ...row, credentials };
}

/** With `version`, nothing changes if the credentials have since that one. */
export function writeSignIn(
  tx: Tx,
  { id }: RemoteServer,
  changes: UpdateObject<Tables, "mcpSignIns">,
  version?: number,
): void {
  tx.write(
    q
      .insertInto("mcpSignIns")
      .values({ id })
      .onConflict((conflict) => conflict.doNothing()),
  );
  const update = q.updateTable("mcpSignIns").set(changes).where("id", "=", id);
  tx.write(version === undefined ? update : update.where("version", "=", version));
}

/**
 * Notes that only a person can make the server answer again, and with what it asked for. A refusal of an older token than
 * the stored one, or of none, says nothing of a sign-in that has been finished since.
 */
export async function askForSignIn(
  app: App,
  server: RemoteServer,
  asked: { scope?: string | undefined; resourceMetadataUrl?: URL | undefined },
  refused?: { token: string | undefined },
): Promise<void> {
  const known = await readSignIn(app, server);
  const stored = known.credentials?.tokens?.access_token;
  if (refused && stored !== undefined && stored !== refused.token) return;
  const scopes = [known.wantedScope, asked.scope].flatMap((scope) => scope?.split(" ").filter(Boolean) ?? []);
  const wantedScope = [...new Set(scopes)].join(" ") || null;
  const metadataUrl = asked.resourceMetadataUrl?.href ?? known.metadataUrl ?? null;
  if (known.wanted && known.wantedScope === wantedScope && known.metadataUrl === metadataUrl) return;
  await app.db.transaction(SYSTEM, async (tx) => {
    writeSignIn(tx, server, { wanted: true, wantedScope, metadataUrl }, known.version ?? 0);
    tx.publish({ topic: "changed", key: "mcp" });
  });
}
