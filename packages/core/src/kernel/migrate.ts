import { createHmac } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { MusterError } from "@muster/protocol";
import type pg from "pg";
import { requireAllStopped } from "./all-stopped.ts";
import { sha256 } from "./digest.ts";

export const MIGRATION_LOCK = 0x6d757374;
/** No gateway from before one of these may run beside one from after it. */
const NOT_ROLLING = ["0053_fence_first_release"];

/** Applies the missing migrations, all or none, and checks that this gateway may use the database. */
export async function migrate(pool: pg.Pool, directory: string, secret: string): Promise<void> {
  const entries = await readdir(directory, { withFileTypes: true });
  const known = entries.flatMap((entry) => (entry.isDirectory() ? [entry.name] : [])).toSorted();
  const client = await pool.connect();
  try {
    await client.query(`BEGIN; SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`);
    await checkServer(client);
    await client.query(`CREATE TABLE IF NOT EXISTS muster_migrations (
      name text PRIMARY KEY, checksum text NOT NULL, applied_at timestamptz NOT NULL DEFAULT now())`);
    const { rows } = await client.query<{ name: string; checksum: string }>("SELECT * FROM muster_migrations");
    const unknown = rows.find((row) => !known.includes(row.name));
    if (unknown) refuse(`The database was migrated by a newer Muster (${unknown.name}). Upgrade this gateway.`);
    if (rows.length > 0 && NOT_ROLLING.some((name) => !rows.some((row) => row.name === name)))
      await requireAllStopped(client, "This upgrade cannot be made one gateway at a time.");
    for (const name of known) {
      const text = await readFile(join(directory, name, "migration.sql"), "utf8");
      const checksum = sha256(text.replaceAll("\r\n", "\n"));
      const applied = rows.find((row) => row.name === name);
      if (applied && applied.checksum !== checksum) {
        refuse(`Migration ${name} differs from the one that made this database. Restore the released file.`);
      }
      if (applied) continue;
      await client.query(text);
      await client.query("INSERT INTO muster_migrations (name, checksum) VALUES ($1, $2)", [name, checksum]);
    }
    await checkSecret(client, secret);
    await client.query("COMMIT");
    client.release();
  } catch (error) {
    client.release(true);
    throw error;
  }
}

async function checkServer(client: pg.PoolClient): Promise<void> {
  const { rows } = await client.query<{ version: number; encoding: string }>(
    "SELECT current_setting('server_version_num')::int AS version, current_setting('server_encoding') AS encoding",
  );
  if (rows.some((row) => row.version < 150_000)) refuse("Muster needs Postgres 15 or later. Upgrade the server.");
  if (rows.some((row) => row.encoding !== "UTF8")) refuse("Muster needs a database created with ENCODING 'UTF8'.");
}

/** Shows which secret a database belongs to, and gives nothing of it away. */
export function secretFingerprint(secret: string): string {
  return createHmac("sha256", secret).update("fingerprint").digest("hex");
}

async function checkSecret(client: pg.PoolClient, secret: string): Promise<void> {
  const fingerprint = secretFingerprint(secret);
  await client.query("INSERT INTO settings VALUES ('secret_fingerprint', $1) ON CONFLICT DO NOTHING", [fingerprint]);
  const { rowCount } = await client.query("SELECT FROM settings WHERE name = 'secret_fingerprint' AND value = $1", [
    fingerprint,
  ]);
  if (rowCount === 0) {
    refuse(
      "This database belongs to another secret. Set MUSTER_SECRET to the secret of the gateway that first used it " +
        "(the file secret.key in that gateway's home).",
    );
  }
}

function refuse(message: string): never {
  throw new MusterError("conflict", message);
}
