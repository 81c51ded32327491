// What an admin does with the MCP servers: sees how each is, and signs Muster in and out of the remote ones.
import { randomUUID } from "node:crypto";
import {
  type BeginMcpSignInInput,
  type FinishMcpSignInInput,
  type McpServerInput,
  type McpServerStatus,
  MusterError,
} from "@muster/protocol";
import { authorizeKey } from "../../access/authorize.ts";
import { writeAudit } from "../../audit/record.ts";
import type { App, Ctx } from "../../kernel/context.ts";
import { aliased, now, q } from "../../kernel/sql.ts";
import { type Credentials, readSignIn, remoteServer, type RemoteServer, writeSignIn } from "./mcp-credentials.ts";
import type { runFlow } from "./mcp-oauth.ts";
import { mcpServers } from "./mcp-pool.ts";

const SIGN_IN_MS = 15 * 60_000;
const NEXT_VERSION = aliased<"mcpSignIns", "mcpSignIns">()("version", "+", 1);

/** A sign-in that waits for its browser to come back. It leaves the present one in use until then. */
interface Pending {
  state: string;
  by: string;
  until: number;
  credentials: Credentials;
}

/** As this gateway finds them now. */
export async function listMcpServers(ctx: Ctx): Promise<{ items: McpServerStatus[] }> {
  authorizeKey(ctx, "administer");
  const { app } = ctx;
  const items = Array.from(mcpServers(app), async ([name, server]): Promise<McpServerStatus> => {
    const problem = await server.check();
    const remote = remoteServer(name, server.config);
    const { wanted, credentials, signedInBy = null, signedInAt = null } = remote ? await readSignIn(app, remote) : {};
    return {
      name,
      host: server.config.url ? new URL(server.config.url).host : null,
      status: wanted ? "needs_sign_in" : problem === null ? "connected" : "unavailable",
      problem: wanted ? null : problem,
      tools: server.tools.map((tool) => tool.name),
      signedIn: credentials?.tokens && signedInBy && signedInAt ? { by: signedInBy, at: signedInAt } : null,
    };
  });
  return { items: await Promise.all(items) };
}

export async function beginMcpSignIn(ctx: Ctx, { name, redirectUrl }: BeginMcpSignInInput): Promise<{ url: string }> {
  authorizeKey(ctx, "administer");
  const { app } = ctx;
  const server = requireRemote(app, name);
  // The server's refusal says where to sign in, and for what.
  await mcpServers(app).get(name)?.check();
  const { credentials: present, wantedScope, metadataUrl } = await readSignIn(app, server);
  // Muster registers anew each time, since a provider holds a client to its first address and scope, or forgets it.
  const credentials: Credentials = { redirectUrl };
  const scopes = [server.oauth.scope, present?.tokens?.scope, wantedScope].flatMap((each) => each?.split(" ") ?? []);
  const state = `${name}.${randomUUID()}`;
  const url = await flow(app, server, credentials, {
    state,
    ...(scopes.length > 0 && { scope: [...new Set(scopes)].join(" ") }),
    ...(metadataUrl && { resourceMetadataUrl: new URL(metadataUrl) }),
  });
  if (!url || !/^https?:$/.test(url.protocol)) throw refusedBy(app, name, "it named no web page to sign in at");
  const pending: Pending = { state, by: ctx.actor.principal.id, until: Date.now() + SIGN_IN_MS, credentials };
  await app.db.transaction(ctx.actor, async (tx) =>
    writeSignIn(tx, server, { pending: app.vault.seal(JSON.stringify(pending)) }),
  );
  return { url: url.href };
}

export async function finishMcpSignIn(ctx: Ctx, { state, code, iss }: FinishMcpSignInInput): Promise<McpServerInput> {
  authorizeKey(ctx, "administer");
  const { app, actor } = ctx;
  const [name = ""] = state.split(".");
  const server = requireRemote(app, name);
  const { pending: sealed } = await readSignIn(app, server);
  const pending = sealed ? (JSON.parse(app.vault.open(sealed)) as Pending) : null;
  const isOwn = pending?.state === state && pending.by === actor.principal.id && pending.until > Date.now();
  // A provider that is given a code twice may take back the tokens that it gave for it.
  const useUp = q
    .updateTable("mcpSignIns")
    .set({ pending: null })
    .where("id", "=", server.id)
    .where("pending", "=", sealed ?? null)
    .returning("id");
  if (!isOwn || (await app.db.transaction(actor, (tx) => tx.query(useUp))).length === 0) {
    const message = `This sign-in to "${name}" was already used, has expired, or was begun by someone else. Sign in again.`;
    throw new MusterError("conflict", message);
  }
  await flow(app, server, pending.credentials, { authorizationCode: code, ...(iss && { iss }) });
  await app.db.transaction(actor, async (tx) => {
    writeSignIn(tx, server, {
      credentials: app.vault.seal(JSON.stringify(pending.credentials)),
      version: NEXT_VERSION,
      renewingUntil: null,
      wanted: false,
      signedInBy: actor.principal.name,
      signedInAt: now,
    });
    writeAudit(ctx, tx, {
      action: "mcp.sign_in",
      target: name,
      arguments: { scope: pending.credentials.tokens?.scope },
    });
    tx.publish({ topic: "changed", key: "mcp" });
  });
  return { name };
}

export async function signOutOfMcp(ctx: Ctx, { name }: McpServerInput): Promise<McpServerInput> {
  authorizeKey(ctx, "administer");
  const server = requireRemote(ctx.app, name);
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    writeSignIn(tx, server, { credentials: null, pending: null, version: NEXT_VERSION, wanted: true });
    writeAudit(ctx, tx, { action: "mcp.sign_out", target: name });
    tx.publish({ topic: "changed", key: "mcp" });
  });
  return { name };
}

function requireRemote(app: App, name: string): RemoteServer {
  const config = mcpServers(app).get(name)?.config;
  if (!config) throw new MusterError("not_found", `There is no MCP server "${name}".`);
  const server = remoteServer(name, config);
  if (server) return server;
  throw new MusterError(
    "invalid_request",
    `"${name}" is a program or has an Authorization header, so it takes no sign-in.`,
  );
}

const flow: typeof runFlow = async (app, server, ...rest) => {
  const oauth = await import("./mcp-oauth.ts");
  return oauth.runFlow(app, server, ...rest).catch((error: unknown) => {
    throw refusedBy(app, server.name, error instanceof Error ? error.message : String(error));
  });
};

function refusedBy(app: App, name: string, cause: string): MusterError {
  return new MusterError(
    "invalid_request",
    `Could not sign in to "${name}": ${app.redactor.text(cause.slice(0, 500))}`,
  );
}
