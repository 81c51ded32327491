import {
  type CallToolResult,
  Client,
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
import { ChildTransport } from "./mcp-child.ts";

/** Long enough for `npx` to fetch a server. */
const CONNECT_MS = 120_000;
import { getValidator } from "./mcp-schemas.ts";

export interface McpConnection {
  /** Null if the server no longer knows this connection, and so ran nothing. */
  call(name: string, args: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult | null>;
}

interface Watcher {
  /** Closes the connection. */
  signal: AbortSignal;
  onTools(tools: Tool[]): void;
  /** Called at most once, and only after `connectTo` has resolved. */
  onLost(cause: unknown): void;
}

const isTimeout = (error: unknown): boolean => error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout;
const hasStatus = (error: unknown, ...statuses: number[]): boolean =>
  error instanceof SdkHttpError && statuses.includes(error.status);

export async function connectTo(app: App, name: string, config: McpServerConfig, to: Watcher): Promise<McpConnection> {
  const open = (transport: Transport): Promise<McpConnection> => connectOver(app, name, transport, to);
  if (!config.url) return open(new ChildTransport(app, config));
  const address = [new URL(config.url), { requestInit: { headers: config.headers } }] as const;
  if (config.transport !== "sse") {
    try {
      return await open(new StreamableHTTPClientTransport(...address));
    } catch (error) {
      // This is how MCP tells an older server from a newer one.
      if (config.transport || !hasStatus(error, 400, 404, 405)) throw error;
    }
  }
  return open(new SSEClientTransport(...address));
}

async function connectOver(app: App, name: string, transport: Transport, watcher: Watcher): Promise<McpConnection> {
  const client = new Client({ name: "muster", version: app.version }, { jsonSchemaValidator: { getValidator } });
  const ended = new AbortController();
  const closed = AbortSignal.any([watcher.signal, ended.signal]);
  closed.throwIfAborted();
  closed.addEventListener("abort", () => void client.close().catch(() => {}));
  const end = (cause: unknown): void => ended.abort(cause);
  const lastWords = (): string | undefined => (transport instanceof ChildTransport ? transport.lastWords : undefined);

  let listing = Promise.resolve();
  async function list(): Promise<void> {
    const offers = client.getServerCapabilities()?.tools;
    watcher.onTools(offers ? (await client.listTools(undefined, { cacheMode: "bypass" })).tools : []);
  }
  // In turn, so that an older list never replaces a newer one.
  const listInTurn = (): Promise<void> => (listing = listing.then(list).catch(end));
  client.setNotificationHandler("notifications/tools/list_changed", listInTurn);

  {
    using _deadline = setTimeout(end, CONNECT_MS, "it did not answer").unref();
    const aborted = new Promise((resolve) => closed.addEventListener("abort", resolve));
    await Promise.race([client.connect(transport, { timeout: CONNECT_MS }).then(listInTurn), aborted]).catch(
      (error: unknown) => end(lastWords() ?? error),
    );
  }
  closed.throwIfAborted();
  closed.addEventListener("abort", () => watcher.onLost(closed.reason));
  client.onclose = (): void => end(lastWords() ?? "the connection closed");

  // Over HTTP nothing closes when the server dies: a stream breaks, and only a request tells why.
  let probe: Promise<unknown> | null = null;
  client.onerror = (error): void => {
    if (transport instanceof SSEClientTransport) return end(error);
    probe ??= client
      .ping()
      .catch((failure: unknown) => failure instanceof ProtocolError || isTimeout(failure) || end(failure))
      .finally(() => (probe = null));
  };

  return {
    async call(tool, args, signal) {
      const seconds = app.config.current.limits.commandSeconds;
      try {
        return await client.callTool({ name: tool, arguments: args }, { signal, timeout: seconds * 1000 });
      } catch (error) {
        signal.throwIfAborted();
        const server = `The MCP server "${name}"`;
        if (isTimeout(error)) {
          const rule = "limits.commandSeconds";
          throw new MusterError("tool_error", `${server} did not answer in ${seconds} s (${rule}).`, { rule });
        }
        if (error instanceof ProtocolError || (error instanceof SdkError && error.code === SdkErrorCode.InvalidResult))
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
