// Moves a database from one MUSTER_SECRET to another.
import { MusterError } from "@muster/protocol";
import pg from "pg";
import { requireAllStopped } from "../kernel/all-stopped.ts";
import { execute } from "../kernel/execute.ts";
import { MIGRATION_LOCK, secretFingerprint } from "../kernel/migrate.ts";
import { q } from "../kernel/sql.ts";
import { SEALED_FORM, Vault } from "../kernel/vault.ts";

/** Sealed values are found by their form, so that no column which holds them can be forgotten. */
const TEXT_COLUMNS = `
  SELECT quote_ident(relname) AS relation, array_agg(quote_ident(attname)) AS columns
  FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
  WHERE relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'muster_migrations'::regclass)
    AND relkind = 'r' AND atttypid = 'text'::regtype AND attnum > 0 AND attgenerated = ''
  GROUP BY relname`;

async function resealAll(client: pg.Client, reseal: (value: string) => string | null): Promise<number> {
  let count = 0;
  const { rows: relations } = await client.query<{ relation: string; columns: string[] }>(TEXT_COLUMNS);
  for (const { relation, columns } of relations) {
    const matches = columns.map((column) => `${column} ~ $1`).join(" OR ");
    const { rows } = await client.query<{ place: string; texts: (string | null)[] }>(
      `SELECT ctid AS place, ARRAY[${columns.join()}] AS texts FROM ${relation} WHERE ${matches} FOR UPDATE`,
      [SEALED_FORM],
    );
    for (const { place, texts } of rows) {
      const changes = texts.flatMap((text, at) => {
        const value = text && reseal(text);
        return value ? `${columns[at]} = ${pg.escapeLiteral(value)}` : [];
      });
      if (changes.length > 0) await client.query(`UPDATE ${relation} SET ${changes.join()} WHERE ctid = $1`, [place]);
      count += changes.length;
    }
  }
  return count;
}

/** Encrypts every stored secret anew, all or none. Returns how many, or null if the database already has `next`. */
export async function changeSecret(connection: pg.ClientConfig, secret: string, next: string): Promise<number | null> {
  await using stack = new AsyncDisposableStack();
  const client = stack.adopt(new pg.Client(connection), (each) => each.end());
  await client.connect();
  await client.query(`BEGIN; SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`);
  const fingerprint = q.selectFrom("settings").select("value").where("name", "=", "secret_fingerprint");
  const [stored] = await execute<{ value: string }>(client, fingerprint, false);
  if (stored?.value === secretFingerprint(next)) return null;
  if (stored?.value !== secretFingerprint(secret))
    throw new MusterError("conflict", "This database belongs to another secret. Set MUSTER_SECRET to its present one.");
  await requireAllStopped(client, "A running gateway would go on using the old secret.");

  const [from, to] = [new Vault(secret), new Vault(next)];
  const count = await resealAll(client, (value) => {
    try {
      return to.seal(from.open(value));
    } catch {
      // It is some other text of the row.
      return null;
    }
  });
  const entry = {
    actorKind: "system",
    actor: "system",
    actorId: "system",
    action: "gateway.rotate_secret",
    outcome: "ok",
  } as const;
  for (const statement of [
    q.updateTable("settings").set("value", secretFingerprint(next)).where("name", "=", "secret_fingerprint"),
    q.insertInto("auditEntries").values({ ...entry, target: "MUSTER_SECRET" }),
  ])
    await execute<unknown>(client, statement, false);
  await client.query("COMMIT");
  return count;
}
