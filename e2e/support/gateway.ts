import { randomBytes } from "node:crypto";
import { mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Client, createClient } from "@muster/client";
import type { Config } from "./config.ts";
import { createDatabase, TEMPLATE_SECRET, TEMPLATE_VARIABLE } from "./database.ts";
import { type GatewayProcess, launch } from "./gateway-process.ts";
import { reservePort } from "./ports.ts";
import { until } from "./waiting.ts";

export interface GatewayOptions {
  /** A string is written as it is. Without one, the gateway has no config file. */
  config?: Config | string;
  /** Laid over the defaults; `undefined` removes a variable. */
  env?: NodeJS.ProcessEnv;
  /** Another gateway's `databaseUrl`, to join its fleet. */
  databaseUrl?: string;
  /** Let the gateway run its own Postgres, as it does for a user. The only choice outside Vitest. */
  privatePostgres?: boolean;
  /** The path of another build's `muster.mjs`. */
  program?: string;
}

export interface FetchOptions {
  /** The admin key by default; null sends none. */
  key?: string | null;
  /** Sent as JSON, by POST. A string is sent as it is. */
  body?: unknown;
  headers?: Record<string, string>;
  method?: string;
  signal?: AbortSignal;
}

export interface Gateway extends AsyncDisposable {
  readonly url: string;
  /** From the latest start. */
  readonly signInLink: string;
  readonly pid: number;
  adminKey: string;
  home: string;
  /** Undefined with `privatePostgres`. */
  databaseUrl: string | undefined;
  /** As the admin. */
  client: Client;
  clientFor(key: string): Client;
  workspace(agentId: string): string;
  fetch(path: string, options?: FetchOptions): Promise<Response>;
  /** Replaces the config file. The gateway takes a moment to notice. */
  writeConfig(config: Config | string): Promise<void>;
  /** Replaces the config file with a valid one that differs, and waits until the gateway serves that. */
  applyConfig(config: Config): Promise<void>;
  /** All that the gateway has printed, across restarts. */
  output(): string;
  /** Sends SIGKILL by default and, unless the signal only pauses or resumes, waits for the exit code. */
  kill(signal?: NodeJS.Signals): Promise<number | null>;
  /** Stops the gateway if it is running, and starts it on the same port, home and database. */
  restart(): Promise<void>;
  /** Stops the gateway and removes its home. */
  stop(): Promise<void>;
}

const STOP_TIMEOUT_MS = 15_000;
// The same for every gateway that this process starts, so that any two can share a database.
const adminKey = randomBytes(24).toString("hex");

/** A real gateway process on a free port, with a home and a database of its own. */
export async function startGateway(options: GatewayOptions = {}): Promise<Gateway> {
  // Another build, or a gateway with another secret, makes its own tables.
  const isUsual = !options.program && !("MUSTER_SECRET" in (options.env ?? {}));
  const template = isUsual ? process.env[TEMPLATE_VARIABLE] : undefined;
  const databaseUrl = options.privatePostgres
    ? undefined
    : (options.databaseUrl ?? (await createDatabase({ template })));
  const home = await mkdtemp(join(tmpdir(), "muster-"));
  const configPath = join(home, "muster.json5");
  const env = {
    MUSTER_HOME: home,
    MUSTER_PORT: String(await reservePort()),
    MUSTER_ADMIN_KEY: adminKey,
    MUSTER_SECRET: TEMPLATE_SECRET,
    MUSTER_DATABASE_URL: databaseUrl,
    MUSTER_CONFIG: options.config === undefined ? undefined : configPath,
    ...options.env,
  };
  const clients: Client[] = [];
  let output = "";
  let current: GatewayProcess;

  const start = (): Promise<GatewayProcess> => launch(env, (text) => (output += text), options.program);
  // A private Postgres may still be writing its last files after its gateway was killed.
  const removeHome = (): Promise<void> => rm(home, { recursive: true, force: true, maxRetries: 5 });

  async function writeConfig(config: Config | string): Promise<void> {
    await writeFile(`${configPath}.new`, typeof config === "string" ? config : JSON.stringify(config, null, 2));
    await rename(`${configPath}.new`, configPath);
  }

  async function kill(signal: NodeJS.Signals = "SIGKILL"): Promise<number | null> {
    current.signal(signal);
    return signal === "SIGSTOP" || signal === "SIGCONT" ? null : current.exited;
  }

  async function shutDown(): Promise<void> {
    const timer = setTimeout(() => current.signal("SIGKILL"), STOP_TIMEOUT_MS);
    current.signal("SIGCONT");
    await kill("SIGTERM");
    clearTimeout(timer);
  }

  async function stop(): Promise<void> {
    await Promise.all(clients.splice(0).map(async (each) => each.close()));
    await shutDown();
    await removeHome();
  }

  function clientFor(key: string): Client {
    const made = createClient({ url: current.url, key });
    clients.push(made);
    return made;
  }

  try {
    if (options.config !== undefined) await writeConfig(options.config);
    current = await start();
  } catch (error) {
    await removeHome();
    throw error;
  }
  const ownKey = env.MUSTER_ADMIN_KEY;
  const client = clientFor(ownKey);

  return {
    url: current.url,
    get signInLink(): string {
      return current.signInLink;
    },
    get pid(): number {
      return current.pid;
    },
    adminKey: ownKey,
    home,
    databaseUrl,
    client,
    clientFor,
    workspace: (agentId) => join(home, "workspaces", agentId),
    fetch: (path, { key = ownKey, body, headers, method, signal } = {}) =>
      fetch(current.url + path, {
        method: method ?? (body === undefined ? "GET" : "POST"),
        headers: {
          ...(key !== null && { authorization: `Bearer ${key}` }),
          ...(body !== undefined && { "content-type": "application/json" }),
          ...headers,
        },
        body: typeof body === "string" ? body : JSON.stringify(body),
        signal,
      }),
    writeConfig,
    async applyConfig(config): Promise<void> {
      const revision = async (): Promise<string> => (await client.api.config.get.query()).revision;
      const before = await revision();
      await writeConfig(config);
      await until(async () => (await revision()) !== before);
    },
    output: () => output,
    kill,
    async restart(): Promise<void> {
      await shutDown();
      current = await start();
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}
