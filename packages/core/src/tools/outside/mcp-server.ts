import { setTimeout as sleep } from "node:timers/promises";
import type { CallToolResult } from "@modelcontextprotocol/client";
import { MusterError } from "@muster/protocol";
import type { McpServerConfig } from "../../kernel/config.ts";
import type { App } from "../../kernel/context.ts";
import { noteConfigUse } from "../../secrets/placeholders.ts";
import type { Tool } from "../tool.ts";
import type { McpConnection } from "./mcp-connection.ts";
import type { McpCall } from "./mcp-tool.ts";

/** How long anyone waits for a connection. The attempt itself goes on. */
const PATIENCE_MS = 3000;
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 60_000;

/** One configured server, across its connections. Its tools stay listed while it is away, so that prompts stay cached. */
export class McpServer {
  readonly config: McpServerConfig;
  /** Resolves once the first attempt has ended or has taken too long. */
  readonly introduced: Promise<void>;
  tools: Tool[] = [];
  readonly #app: App;
  readonly #name: string;
  readonly #onTools: () => void;
  readonly #closed = new AbortController();
  #connection: McpConnection | null = null;
  #attempt: Promise<void> | null = null;
  #retry: NodeJS.Timeout | undefined;
  #retryMs = FIRST_RETRY_MS;
  #cause: unknown = "it has not answered yet";

  constructor(app: App, name: string, config: McpServerConfig, onTools: () => void) {
    this.#app = app;
    this.#name = name;
    this.config = config;
    this.#onTools = onTools;
    this.introduced = this.#connect();
  }

  /** Connects now if it is away. Gives the cause if it still is, and otherwise null. */
  async check(): Promise<string | null> {
    if (!this.#connection) await this.#connect();
    return this.#connection ? null : this.#app.redactor.text(String(this.#cause));
  }

  close(): void {
    clearTimeout(this.#retry);
    this.#closed.abort();
  }

  async #call(call: McpCall): Promise<CallToolResult> {
    // A server that has restarted turns its old session away without running anything, so that is tried once more.
    for (let tries = 0; tries < 2; tries++) {
      if (!this.#connection) await this.#connect();
      if (this.#connection) this.#noteUse();
      const result = await this.#connection?.call(call);
      if (result) return result;
      if (result === undefined) break;
    }
    if (this.#cause instanceof MusterError)
      throw new MusterError("unavailable", this.#cause.message, this.#cause.extras);
    const message = `The MCP server "${this.#name}" is unavailable, and nothing was run. The gateway's log has the cause.`;
    throw new MusterError("unavailable", message, { rule: `mcp.servers.${this.#name}` });
  }

  #connect(): Promise<void> {
    if (this.#closed.signal.aborted) return Promise.resolve();
    clearTimeout(this.#retry);
    this.#attempt ??= this.#open()
      .catch((error: unknown) => this.#lost(error))
      .finally(() => (this.#attempt = null));
    return Promise.race([this.#attempt, sleep(PATIENCE_MS, undefined, { ref: false })]);
  }

  #noteUse(): void {
    const written = this.#app.config.current.mcpServers[this.#name];
    noteConfigUse(this.#app, `mcp.servers.${this.#name}`, written, this.config.url);
  }

  async #open(): Promise<void> {
    if (this.config.problem) throw new Error(this.config.problem);
    this.#noteUse();
    const [{ connectTo }, { toolsOf }] = await Promise.all([import("./mcp-connection.ts"), import("./mcp-tool.ts")]);
    const since = performance.now();
    this.#connection = await connectTo(this.#app, this.#name, this.config, {
      signal: this.#closed.signal,
      onTools: (listed, callable) => {
        this.tools = toolsOf(this.#name, listed, callable, (call) => this.#call(call));
        this.#onTools();
      },
      onLost: (cause) => {
        // One that dies as soon as it has started must still back off.
        if (performance.now() - since > LAST_RETRY_MS) this.#retryMs = FIRST_RETRY_MS;
        this.#lost(cause);
      },
    });
  }

  #lost(cause: unknown): void {
    this.#connection = null;
    this.#cause = cause;
    if (this.#closed.signal.aborted) return;
    const { log, redactor } = this.#app;
    log.warn(`The MCP server "${this.#name}" is unavailable: ${redactor.text(String(cause))}`);
    this.#retry = setTimeout(() => void this.#connect(), this.#retryMs).unref();
    this.#retryMs = Math.min(this.#retryMs * 2, LAST_RETRY_MS);
  }
}
