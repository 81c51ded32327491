import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { programEnv } from "@muster/network";
import { inheritedEnv } from "@muster/protocol";
import type { McpServerConfig } from "../../kernel/config.ts";
import type { App } from "../../kernel/context.ts";

/** Descriptor 3 ends when the gateway does, however that ends, and the server's whole process group follows it. */
const GUARDED = '(read -r _ <&3; sleep 1; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-';
const STDERR_KEPT_CHARS = 2000;

/** MCP on a program's stdio. The SDK's own transport leaves the program running if the gateway is killed. */
export class ChildTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why it ended, unless it was closed. */
  lastWords: string | undefined;
  readonly #app: App;
  readonly #config: McpServerConfig;
  #child: ChildProcessWithoutNullStreams | undefined;

  constructor(app: App, config: McpServerConfig) {
    this.#app = app;
    this.#config = config;
  }

  async start(): Promise<void> {
    const { command = "", args, env, cwd = "." } = this.#config;
    const folder = resolve(this.#app.homePath, cwd);
    const child = spawn("/bin/sh", ["-c", GUARDED, "muster-mcp", command, ...args], {
      cwd: folder,
      env: { ...inheritedEnv(this.#app.env), ...programEnv(), ...env },
      detached: true,
      stdio: ["pipe", "pipe", "pipe", "pipe"],
    }) as ChildProcessWithoutNullStreams;
    this.#child = child;
    // An artifact comes as base64, beside text.
    const buffer = new ReadBuffer({ maxBufferSize: this.#app.config.current.limits.artifactBytes * 2 });
    let stderr = "";
    child.stderr
      .setEncoding("utf8")
      .on("data", (text: string) => (stderr = this.#app.secrets.text(stderr + text).slice(-STDERR_KEPT_CHARS)));
    child.stdout.on("data", (chunk: Buffer) => {
      try {
        buffer.append(chunk);
      } catch (error) {
        return this.#end(String(error));
      }
      this.#deliver(buffer);
    });
    for (const pipe of child.stdio) pipe?.on("error", () => {});
    child.on("error", (error) => this.#end(`it could not be started in ${folder}: ${error.message}`));
    child.on("exit", () => child.stdio[3]?.destroy());
    child.on("close", (code, signal) => this.#end(`it ended (${code ?? signal}). ${stderr.trim()}`));
    await once(child, "spawn");
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#end();
  }

  #deliver(buffer: ReadBuffer): void {
    for (;;) {
      try {
        const message = buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch {
        // Servers log to stdout by mistake.
      }
    }
  }

  #end(cause?: string): void {
    const child = this.#child;
    if (!child) return;
    this.#child = undefined;
    this.lastWords = cause;
    for (const pipe of child.stdio) pipe?.destroy();
    this.onclose?.();
  }
}
