import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import pg from "pg";

/** Each `table.column` that holds the phrase, in any letter case. The job queue's tables are searched too. */
export async function columnsWith(phrase: string, db: Pick<pg.Pool, "query">): Promise<string[]> {
  const { rows } = await db.query<Record<"schema" | "name" | "column" | "type", string>>(`
    select table_schema as schema, table_name as name, column_name as column, data_type as type
    from information_schema.columns where table_schema not in ('pg_catalog', 'information_schema')`);
  const id = pg.escapeIdentifier;
  const searches = rows.map(({ schema, name, column, type }) => {
    const text = type === "bytea" ? `encode(${id(column)}, 'escape')` : `${id(column)}::text`;
    return `select '${name}.${column}' as place where exists (select from ${id(schema)}.${id(name)} where ${text} ilike $1)`;
  });
  const found = await db.query<{ place: string }>(searches.join(" union all "), [`%${phrase}%`]);
  return found.rows.map(({ place }) => place).toSorted();
}

/** Each file under the folder that has the phrase in its path or its bytes. */
export async function filesWith(phrase: string, folder: string): Promise<string[]> {
  const found: string[] = [];
  // A gateway may be removing what is being read.
  const ifGone = (error: NodeJS.ErrnoException) => (error.code === "ENOENT" ? [] : Promise.reject(error));
  for (const entry of await readdir(folder, { withFileTypes: true }).catch(ifGone)) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) found.push(...(await filesWith(phrase, path)));
    const bytes = entry.isFile() ? await readFile(path, "latin1").catch(ifGone) : "";
    if (`${entry.name} ${String(bytes)}`.toLowerCase().includes(phrase.toLowerCase())) found.push(path);
  }
  return found;
}
