// A database that somebody else runs: with a private certificate, and a user for each way of signing in.
import { execFile } from "node:child_process";
import { chownSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { postgresBinaries } from "../../apps/gateway/src/host/postgres-binaries.ts";
import { startDaemon } from "./daemon.ts";
import { reservePort } from "./ports.ts";
import { makeIdentity } from "./stand-ins.ts";
import { NOBODY } from "./start-process.ts";

export const PASSWORD = "Zk83hw71Lq";
const run = promisify(execFile);

export async function query(connection: pg.ClientConfig, text: string) {
  const client = new pg.Client(connection);
  await client.connect();
  return client.query(text).finally(() => client.end());
}

/** `as` is how to start another server that must not run as root. */
export async function startCompanyPostgres() {
  const folder = mkdtempSync(join(tmpdir(), "muster-database-"));
  const [port, own] = await Promise.all([reservePort(), makeIdentity(folder, "company")]);
  writeFileSync(
    join(folder, "hba"),
    `local all admin trust
  hostssl all secure 127.0.0.0/8 trust
  hostnossl all plain 127.0.0.0/8 trust
  host all either 127.0.0.0/8 trust
  hostssl all company 127.0.0.0/8 cert
  host all pooled,limited 127.0.0.0/8 scram-sha-256\n`,
  );
  const account = process.getuid!() === 0 ? NOBODY : undefined;
  if (account) for (const name of ["", ...readdirSync(folder)]) chownSync(join(folder, name), account.uid, account.gid);
  const binaries = dirname(realpathSync(join(postgresBinaries(null, account), "postgres")));
  const as = { ...account, cwd: folder };
  await run(join(binaries, "initdb"), ["--no-sync", "--username=admin", "--encoding=UTF8", "--locale=C", "data"], as);
  const settings = {
    port,
    listen_addresses: "127.0.0.1,127.0.0.2",
    unix_socket_directories: folder,
    hba_file: join(folder, "hba"),
    fsync: "off",
    ssl: "on",
    ssl_cert_file: own.file,
    ssl_ca_file: own.file,
    ssl_key_file: join(folder, "company.key"),
  };
  const options = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
  const postgres = await startDaemon([join(binaries, "postgres"), "-D", "data", ...options], /ready to accept/, as);
  const asAdmin = (text: string, database = "postgres") => query({ host: folder, port, user: "admin", database }, text);
  for (const name of ["secure", "plain", "either", "company", "pooled", "limited"])
    await asAdmin(`CREATE ROLE ${name} LOGIN PASSWORD '${PASSWORD}'`);
  async function stop(): Promise<void> {
    await postgres[Symbol.asyncDispose]();
    rmSync(folder, { recursive: true });
  }
  return { folder, port, own, binaries, as, asAdmin, stop };
}
