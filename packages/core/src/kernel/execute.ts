import type { RawBuilder } from "kysely";
import pg from "pg";
import { q, type Statement, storable } from "./sql.ts";

/** Filters combine in many ways, and each prepared statement takes memory in every connection. */
const MAX_PREPARED = 1000;

const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);
types.setTypeParser(pg.types.builtins.TIMESTAMPTZ, (text) => new Date(text).toISOString());

const statementNames = new Map<string, string>();
const camelCase = new Map<string, string>();

export interface Connection {
  query(config: pg.QueryArrayConfig): Promise<pg.QueryArrayResult>;
}

/** Sends the statement before it returns. A prepared one keeps its plan; any other is planned for these very values. */
export function execute<Row>(
  connection: Connection,
  statement: Statement<Row> | RawBuilder<unknown>,
  prepared: boolean,
): Promise<Row[]> {
  const { sql: text, parameters } = statement.compile(q);
  const name = prepared ? nameOf(text) : undefined;
  return connection.query({ name, text, values: parameters.map(storable), types, rowMode: "array" }).then(toRows<Row>);
}

function nameOf(text: string): string | undefined {
  let name = statementNames.get(text);
  if (!name && statementNames.size < MAX_PREPARED) statementNames.set(text, (name = `muster${statementNames.size}`));
  return name;
}

function toRows<Row>({ fields, rows }: pg.QueryArrayResult): Row[] {
  const keys = fields.map(({ name }) => keyOf(name));
  return rows.map((values) => Object.fromEntries(keys.map((key, index) => [key, values[index]])) as Row);
}

function keyOf(column: string): string {
  let key = camelCase.get(column);
  if (!key) camelCase.set(column, (key = column.replaceAll(/_([a-z])/g, (_, letter: string) => letter.toUpperCase())));
  return key;
}
