import { setTimeout as sleep } from "node:timers/promises";
import {
  type AuthProvider,
  type CallToolResult,
  Client,
  InsufficientScopeError,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
} from "@modelcontextprotocol/client";
import { MusterError } from "@muster/protocol";
import type { McpServerConfig } from "../../kernel/config.ts";
import type { App } from "../../kernel/context.ts";
import { mendAnswers } from "./mcp-answers.ts";
import { ChildTransport } from "./mcp-child.ts";
import { askForSignIn, remoteServer } from "./mcp-credentials.ts";
import { bearerFor, signInNeeded } from "./mcp-oauth.ts";
import { getValidator } from "./mcp-schemas.ts";
import type { McpCall } from "./mcp-tool.ts";

/** Long enough for `npx` to fetch a server. */
const CONNECT_MS = 120_000;
const PROBE_MS = 15_000;
const LISTEN_AGAIN_MS = 1000;
/** How often the list is read from a 2026-07-28 server that does not announce changes. */
const LIST_AGAIN_MS = 300_000;
/** These say that the connection is gone. Any other failure is one call's. */
const LOST = new Set<unknown>([SdkErrorCode.ConnectionClosed, SdkErrorCode.NotConnected, SdkErrorCode.SendFailed]);

/** `auto` asks for 2026-07-28 first. `legacy` opens with `initialize`, as the revisions before it do. */
type Mode = "auto" | "legacy";

export interface McpConnection {
  /** Null if the server no longer knows this connection, and so ran nothing. */
  call(call: McpCall): Promise<CallToolResult | null>;
}

interface Watcher {
  /** Closes the connection. */
  signal: AbortSignal;
  /** The tools as the server wrote them, and the names of those that can be called. */
  onTools(listed: unknown[], callable: ReadonlySet<string>): void;
  /** Called at most once, and only after `connectTo` has resolved. */
  onLost(cause: unknown): void;
}

const isTimeout = (error: unknown): boolean => error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout;
const hasStatus = (error: unknown, ...statuses: number[]): boolean =>
  error instanceof SdkHttpError && statuses.includes(error.status);

export async function connectTo(app: App, name: string, config: McpServerConfig, to: Watcher): Promise<McpConnection> {
  const remote = remoteServer(name, config);
  async function noteScope(error: unknown): Promise<never> {
    if (!remote || !(error instanceof InsufficientScopeError)) throw error;
    await askForSignIn(app, remote, { scope: error.requiredScope, resourceMetadataUrl: error.resourceMetadataUrl });
    throw signInNeeded(name);
  }
  const connection = await negotiate(app, name, config, to, remote && bearerFor(app, remote)).catch(noteScope);
  return { call: (...call) => connection.call(...call).catch(noteScope) };
}

async function negotiate(
  app: App,
  name: string,
  config: McpServerConfig,
  to: Watcher,
  authProvider: AuthProvider | null,
): Promise<McpConnection> {
  const open = (transport: Transport, mode: Mode): Promise<McpConnection> =>
    connectOver(app, name, transport, mode, to);
  if (!config.url) {
    // An older program may hang or exit at a request that it does not know, while a newer one refuses `initialize`.
    return open(new ChildTransport(app, config), "legacy").catch((error: unknown) => {
      if (!(error instanceof ProtocolError)) throw error;
      return open(new ChildTransport(app, config), "auto");
    });
  }
  const headers = Object.entries(config.headers).filter(([key]) => !authProvider || !/^authorization$/i.test(key));
  const address = [new URL(config.url), { requestInit: { headers }, ...(authProvider && { authProvider }) }] as const;
  if (config.transport !== "sse") {
    const over = (mode: Mode): Promise<McpConnection> => open(new StreamableHTTPClientTransport(...address), mode);
    try {
      // An older server may answer the question about its revision with any error at all.
      return await over("auto").catch(() => over("legacy"));
    } catch (error) {
      // This is how MCP tells an older server from a newer one.
      if (config.transport || !hasStatus(error, 400, 404, 405)) throw error;
    }
  }
  return open(new SSEClientTransport(...address), "legacy");
}

async function connectOver(
  app: App,
  name: string,
  transport: Transport,
  mode: Mode,
  watcher: Watcher,
): Promise<McpConnection> {
  const client = new Client(
    { name: "muster", version: app.version },
    {
      jsonSchemaValidator: { getValidator },
      versionNegotiation: { mode, probe: { timeoutMs: transport instanceof ChildTransport ? CONNECT_MS : PROBE_MS } },
    },
  );
  const ended = new AbortController();
  const closed = AbortSignal.any([watcher.signal, ended.signal]);
  closed.throwIfAborted();
  // Until its revision is known, the transport is not the client's to close.
  closed.addEventListener(
    "abort",
    () =>
      void client
        .close()
        .finally(() => transport.close())
        .catch(() => {}),
  );
  const end = (cause: unknown): void => ended.abort(cause);
  const lastWords = (): string | undefined => (transport instanceof ChildTransport ? transport.lastWords : undefined);

  let listing = Promise.resolve();
  let pages: unknown[][] = [];
  let callable = new Map<string, Tool>();
  async function list(): Promise<void> {
    pages = [];
    const offers = client.getServerCapabilities()?.tools;
    const tools = offers ? (await client.listTools(undefined, { cacheMode: "bypass" })).tools : [];
    callable = new Map(tools.map((tool) => [tool.name, tool]));
    watcher.onTools(pages.flat(), new Set(callable.keys()));
  }
  // In turn, so that an older list never replaces a newer one.
  const listInTurn = (): Promise<void> => (listing = listing.then(list).catch(end));
  client.setNotificationHandler("notifications/tools/list_changed", listInTurn);
  const isModern = (): boolean => client.getProtocolEra() === "modern";

  async function start(): Promise<void> {
    await client.connect(transport, { timeout: CONNECT_MS });
    mendAnswers(transport, (page) => pages.push(page));
    await listInTurn();
    if (isModern()) followList(client, listInTurn, closed).catch(end);
  }

  {
    using _deadline = setTimeout(end, CONNECT_MS, "it did not answer").unref();
    const aborted = new Promise((resolve) => closed.addEventListener("abort", resolve));
    await Promise.race([start(), aborted]).catch((error: unknown) => end(lastWords() ?? error));
  }
  closed.throwIfAborted();
  closed.addEventListener("abort", () => watcher.onLost(closed.reason));
  client.onclose = (): void => end(lastWords() ?? "the connection closed");

  // Over HTTP nothing closes when the server dies: a stream breaks, and only a request tells why.
  let probe: Promise<unknown> | null = null;
  client.onerror = (error): void => {
    if (transport instanceof SSEClientTransport) return end(error);
    probe ??= (isModern() ? client.discover() : client.ping())
      .catch((failure: unknown) => failure instanceof ProtocolError || isTimeout(failure) || end(failure))
      .finally(() => (probe = null));
  };

  return {
    async call({ tool, args, origin, signal }) {
      const seconds = app.config.current.limits.commandSeconds;
      const toolDefinition = callable.get(tool);
      try {
        return await client.callTool(
          { name: tool, arguments: args, _meta: { "muster/origin": origin } },
          { signal, timeout: seconds * 1000, ...(toolDefinition && { toolDefinition }) },
        );
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof MusterError || error instanceof InsufficientScopeError) throw error;
        const server = `The MCP server "${name}"`;
        if (isTimeout(error)) {
          const rule = "limits.commandSeconds";
          throw new MusterError("tool_error", `${server} did not answer in ${seconds} s (${rule}).`, { rule });
        }
        const answered = error instanceof SdkError && !(error instanceof SdkHttpError) && !LOST.has(error.code);
        if (answered || error instanceof ProtocolError)
          throw new MusterError("tool_error", `${server} failed: ${app.redactor.text(error.message)}`);
        // One refused request does not end the others that share the connection.
        if (!(error instanceof SdkHttpError) || error.status === 404) end(error);
        if (hasStatus(error, 404)) return null;
        throw new MusterError(
          "unavailable",
          `${server} is unavailable. If the call had begun, its outcome is unknown.`,
          {
            rule: `mcp.servers.${name}`,
          },
        );
      }
    },
  };
}

/** From 2026-07-28 on, changes come only on a stream that the client asks for, and that a proxy may cut at any time. */
async function followList(client: Client, list: () => Promise<void>, signal: AbortSignal): Promise<void> {
  for (;;) {
    const stream =
      client.getServerCapabilities()?.tools?.listChanged &&
      (await client.listen({ toolsListChanged: true }, { signal }).catch((error: unknown) => {
        if (!(error instanceof ProtocolError) && !isTimeout(error)) throw error;
      }));
    if (!stream) await sleep(LIST_AGAIN_MS, undefined, { signal, ref: false });
    // It may have changed while nothing listened.
    await list();
    if (stream) await stream.closed.then(() => sleep(LISTEN_AGAIN_MS, undefined, { signal, ref: false }));
  }
}
