// How to connect to the database. `sslmode` and the certificates' settings mean what they mean to libpq, and so to psql.
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { ConnectionOptions } from "node:tls";
import { MusterError } from "@muster/protocol";
import pg from "pg";

type Env = Record<string, string | undefined>;
type Tls = ConnectionOptions | false;

const MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
const USUAL_FILES = { sslrootcert: "root.crt", sslcert: "postgresql.crt", sslkey: "postgresql.key" };

function refuse(message: string): never {
  throw new MusterError("invalid_request", message);
}

/** The ways to try, in order. */
function waysOf(given: URLSearchParams, env: Env, host: string): Tls[] {
  const setting = (name: string): string | undefined => given.get(name) || env[`PG${name.toUpperCase()}`] || undefined;
  function read(name: keyof typeof USUAL_FILES): string | undefined {
    const path = setting(name) ?? join(env.HOME ?? homedir(), ".postgresql", USUAL_FILES[name]);
    try {
      return setting(name) || existsSync(path) ? readFileSync(path, "utf8") : undefined;
    } catch (error) {
      refuse(`Cannot read the database's ${name} (${(error as Error).message}).`);
    }
  }
  const bySystem = setting("sslrootcert") === "system";
  const mode = setting("sslmode") ?? (bySystem ? "verify-full" : "prefer");
  if (!MODES.includes(mode)) refuse(`sslmode in MUSTER_DATABASE_URL must be one of ${MODES.join(", ")}.`);
  if (mode === "disable" || host.startsWith("/")) return [false];
  const ca = bySystem ? undefined : read("sslrootcert");
  // Anybody can get a certificate from a public authority, so without one's own only the name proves anything.
  const checksName = mode === "verify-full" || bySystem || (mode === "verify-ca" && !ca);
  const tls: ConnectionOptions = {
    host,
    ca,
    cert: read("sslcert"),
    key: read("sslkey"),
    passphrase: given.get("sslpassword") ?? undefined,
    rejectUnauthorized: checksName || ca !== undefined,
    ...(!checksName && { checkServerIdentity: () => undefined }),
  };
  if (given.get("sslnegotiation") === "direct") return [tls];
  return mode === "allow" ? [false, tls] : mode === "prefer" ? [tls, false] : [tls];
}

/** Where the mode leaves a choice, it is made here, by trying, and holds until the process ends. */
export async function resolveConnection(databaseUrl: string, env: Env): Promise<pg.ClientConfig> {
  const [, address = "", query] = /^([^?]*)\??(.*)$/s.exec(databaseUrl) ?? [];
  const given = new URLSearchParams(query);
  // The driver's own spellings keep their meaning.
  if ((given.has("ssl") && !given.has("sslmode")) || (given.get("sslmode") ?? env.PGSSLMODE) === "no-verify")
    return { connectionString: databaseUrl };
  const rest = [...given].filter(([name]) => !/^ssl(?!negotiation)/.test(name));
  const connectionString = `${address}?${String(new URLSearchParams(rest))}`;
  const ways = waysOf(given, env, new pg.Client({ connectionString, ssl: true }).host);
  const failures: Error[] = [];
  for (const ssl of ways) {
    if (ways.length === 1) return { connectionString, ssl };
    const client = new pg.Client({ connectionString, ssl, connectionTimeoutMillis: 10_000 }).on("error", () => {});
    try {
      await client.connect();
      return { connectionString, ssl };
    } catch (error) {
      // Only a server that answered may take the other way.
      if ("syscall" in (error as Error) || /timeout expired/.test((error as Error).message)) throw error;
      failures.push(error as Error);
    } finally {
      void client.end();
    }
  }
  // The server's own refusal says more than that it has no TLS, or that it wants it.
  throw failures.find(({ message }) => !/does not support SSL|no encryption|SSL required/.test(message)) ?? failures[0];
}
