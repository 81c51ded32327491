import { isIP } from "node:net";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { StartError } from "./start-error.ts";

export interface Settings {
  home: string;
  host: string;
  /** 0 takes any free port. */
  port: number;
  /** Null for the private Postgres. */
  databaseUrl: string | null;
  configPath: string | null;
  adminKey: string | null;
  secret: string | null;
}

const MIN_KEY_LENGTH = 32;

/** An empty variable counts as unset, which is how Compose and systemd pass on a missing one. */
export function readSettings(env: NodeJS.ProcessEnv): Settings {
  const read = (name: string): string | null => env[name]?.trim() || null;
  const configPath = read("MUSTER_CONFIG");
  const databaseUrl = read("MUSTER_DATABASE_URL");
  const adminKey = read("MUSTER_ADMIN_KEY");
  return {
    home: absolute(read("MUSTER_HOME") ?? (process.getuid?.() === 0 ? "/var/lib/muster" : "~/.muster")),
    host: parseHost(read("MUSTER_HOST") ?? "127.0.0.1"),
    port: parsePort(read("MUSTER_PORT") ?? "18789"),
    databaseUrl: databaseUrl && checkDatabaseUrl(databaseUrl),
    configPath: configPath && absolute(configPath),
    adminKey: adminKey && checkKey(adminKey, "MUSTER_ADMIN_KEY"),
    secret: read("MUSTER_SECRET"),
  };
}

export function checkKey(key: string, source: string): string {
  if (key.length >= MIN_KEY_LENGTH) return key;
  throw new StartError(
    `${source} has ${key.length} characters and needs ${MIN_KEY_LENGTH} or more. Remove it to have one generated.`,
  );
}

function absolute(path: string): string {
  return resolve(/^~(\/|$)/.test(path) ? join(homedir(), path.slice(1)) : path);
}

function parseHost(text: string): string {
  const host = text.replace(/^\[(.*)\]$/, "$1");
  if (isIP(host) || /^[\w.-]+$/.test(host)) return host;
  throw new StartError(`MUSTER_HOST must be an address or a name with no port, not ${JSON.stringify(text)}.`);
}

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new StartError(`MUSTER_PORT must be a number from 0 to 65535, not ${JSON.stringify(text)}.`);
}

function checkDatabaseUrl(url: string): string {
  if (/^postgres(ql)?:\/\//i.test(url)) return url;
  // The value is not echoed: it may hold a password.
  throw new StartError("MUSTER_DATABASE_URL must look like postgres://user:password@host:5432/database.");
}
