import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { type Client, type ClientOptions, createClient, errorOf } from "@muster/client";
import type { Command } from "commander";
import { EXIT, Failure } from "./failure.ts";
import { readLogin, type StoredLogin } from "./stored-login.ts";
import { note, settle } from "./terminal.ts";

export type Api = Client["api"];

const CALL_SECONDS = 90;
/** Just under what `fetch` waits for an answer. The gateway goes on with the import all the same. */
const IMPORT_SECONDS = 290;

/** An empty variable counts as unset, as it does for the gateway. */
export function setting(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

/** The gateway does this for itself. The library behind it needs Node 22.19, so an older one connects directly. */
export async function useProxy(command: Command): Promise<void> {
  const serves = command.name() === "run" && command.parent?.name() === "gateway";
  const isSet = ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"].some(setting);
  if (serves || !isSet || process.versions.node.localeCompare("22.19", "en", { numeric: true }) < 0) return;
  const { setUpNetwork } = await import("@muster/network");
  await setUpNetwork(process.env).catch((error: Error) => {
    throw new Failure(error.message);
  });
}

function localUrl(): string {
  const host = (setting("MUSTER_HOST") ?? "127.0.0.1").replace(/^\[(.*)\]$/, "$1");
  const reachable = host === "0.0.0.0" || host === "::" ? "127.0.0.1" : host;
  return `http://${reachable.includes(":") ? `[${reachable}]` : reachable}:${setting("MUSTER_PORT") ?? 18789}`;
}

/** With no slash at its end. */
export function parseUrl(address: string, what: string): string {
  if (!URL.canParse(address) || !/^https?:\/\//i.test(address)) {
    throw new Failure(`${what} must look like http://127.0.0.1:18789.`);
  }
  const { origin, pathname } = new URL(address);
  return origin + pathname.replace(/\/+$/, "");
}

function configuredUrl(): string {
  return parseUrl(setting("MUSTER_URL") ?? localUrl(), "MUSTER_URL");
}

/** The login, unless the environment names a key or another gateway. So no key goes to a gateway that it is not for. */
export function storedLogin(): StoredLogin | null {
  if (setting("MUSTER_KEY") || (setting("MUSTER_ADMIN_KEY") && isLocal(configuredUrl()))) return null;
  const login = readLogin(localHome());
  const named = ["MUSTER_URL", "MUSTER_HOST", "MUSTER_PORT"].some(setting);
  return named && login?.url !== configuredUrl() ? null : login;
}

export function gatewayUrl(): string {
  return storedLogin()?.url ?? configuredUrl();
}

export function isLocal(address: string): boolean {
  const url = new URL(address);
  if (/^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname)) return true;
  return URL.canParse(localUrl()) && url.origin === new URL(localUrl()).origin;
}

export function expandHome(path: string): string {
  return path.replace(/^~(?=\/|$)/, homedir);
}

export function localHome(): string {
  return expandHome(setting("MUSTER_HOME") ?? (process.getuid?.() === 0 ? "/var/lib/muster" : "~/.muster"));
}

/** The key in the home is this machine's admin key, so it goes to no other machine. */
export function gatewayKey(): string {
  const url = gatewayUrl();
  const given = setting("MUSTER_KEY") ?? storedLogin()?.key;
  if (given) return given;
  if (!isLocal(url))
    throw new Failure(`Set MUSTER_KEY to a key of the gateway at ${url}. A person can run: muster login`);
  const file = join(localHome(), "admin.key");
  try {
    return setting("MUSTER_ADMIN_KEY") ?? readFileSync(file, "utf8").trim();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new Failure(
      `Cannot read ${file} (${code}). Set MUSTER_KEY, or MUSTER_HOME to the gateway's home, or start one with: muster gateway run`,
    );
  }
}

/** Why `fetch` failed. Its own message is always "fetch failed", and with several addresses to try its cause has only a code. */
export function reasonOf(error: unknown): string {
  const { message, code } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
  return message || String(code);
}

export const callGateway = async (url: string | URL | Request, init?: RequestInit): Promise<Response> => {
  // A file or an export takes as long as it takes, and is not JSON.
  if (/\/v1\/(?:files(?:\/[^/]+)?$|people\/export\?)/.test(url as string)) return fetch(url, init);
  const seconds = (url as string).includes("/imports.") ? IMPORT_SECONDS : CALL_SECONDS;
  const timeout = AbortSignal.timeout(seconds * 1000);
  const signal = init?.signal ? AbortSignal.any([init.signal, timeout]) : timeout;
  const response = await fetch(url, { ...init, signal }).catch((error: unknown) => {
    throw new Error(timeout.aborted ? `silent for ${seconds} s` : reasonOf(error));
  });
  if (response.headers.get("content-type")?.includes("json")) return response;
  await response.body?.cancel();
  throw new Error(`something else answered, with HTTP ${response.status}`);
};

/** Calls the gateway at `MUSTER_URL` as `MUSTER_KEY`, by default as the login, or else the local one as its admin. */
export async function withGateway<T>(work: (client: Client) => Promise<T>, more?: Partial<ClientOptions>): Promise<T> {
  const url = gatewayUrl();
  const client = createClient({ url, key: gatewayKey(), fetch: callGateway, ...more });
  try {
    return await work(client);
  } catch (error) {
    if (!(error instanceof Error && ["TRPCClientError", "GatewayError"].includes(error.name))) throw error;
    const { type, message } = errorOf(error);
    if (type === "unauthorized" && storedLogin()) throw new Failure(`${message} Sign in again with: muster login`);
    if (type !== "unavailable") throw new Failure(message);
    throw new Failure(`${url}: ${message} To find out why: muster doctor`, EXIT.unavailable);
  } finally {
    settle();
    await client.close();
  }
}

/**
 * The same, for work that follows a stream and outlasts a restart. The work should start with a call to `api`, which is
 * not repeated, so that a gateway which was never there is reported at once.
 */
export async function withStreams<T>(work: (client: Client) => Promise<T>, retrySeconds?: number): Promise<T> {
  const { default: WebSocket } = await import("ws");
  let state: "new" | "open" | "lost" = "new";
  return withGateway(work, {
    WebSocket,
    retrySeconds,
    onConnectionChange(now) {
      if (now === "connecting" && state === "open") {
        note("Lost the gateway. Reconnecting ...");
        state = "lost";
      } else if (now === "open") {
        if (state === "lost") note("Reconnected.");
        state = "open";
      } else if (now === "closed") state = "new";
    },
  });
}
