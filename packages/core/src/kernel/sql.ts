// Queries are built with Kysely, on the table types that are generated from the Prisma schema, and run by `Database`.
import {
  type Compilable,
  DummyDriver,
  type Expression,
  expressionBuilder,
  type ExpressionBuilder,
  type Generated,
  Kysely,
  PostgresAdapter,
  PostgresIntrospector,
  PostgresQueryCompiler,
  type RawBuilder,
  type Selectable,
  type SelectQueryBuilder,
  sql,
  type SqlBool,
} from "kysely";
import type { DB } from "./generated/kysely/tables.ts";
import type { JsonText } from "./stored.ts";

export { sql };

/** Prisma has no type for a search vector, so its generator leaves those columns out. */
export type Tables = Omit<DB, "tasks" | "searchEntries"> & {
  tasks: DB["tasks"] & { titleTerms: Generated<string> };
  searchEntries: DB["searchEntries"] & { terms: string };
};
/** A whole row of a table, as a query returns it. */
export type RowOf<Table extends keyof Tables> = Selectable<Tables[Table]>;
export type Condition = Expression<SqlBool>;
// oxlint-disable-next-line typescript/no-explicit-any -- It stands for a query of any tables.
export type Select<Row> = SelectQueryBuilder<any, any, Row>;
export type Statement<Row = unknown> = Compilable<Row>;

const snakeCase = new Map<string, string>();

/** Code names a table or a column in camel case, as the Prisma schema does. Kysely's own plugin copies each query. */
class SnakeCaseCompiler extends PostgresQueryCompiler {
  protected override sanitizeIdentifier(name: string): string {
    let column = snakeCase.get(name);
    if (column === undefined)
      snakeCase.set(name, (column = super.sanitizeIdentifier(name.replaceAll(/[A-Z]/g, "_$&").toLowerCase())));
    return column;
  }
}

class NoDriver extends DummyDriver {
  override init(): never {
    throw new Error("Give the query to `db.query`, `tx.query` or `tx.write`. It cannot execute by itself.");
  }
}

/** Starts a query. */
export const q = new Kysely<Tables>({
  dialect: {
    createAdapter: () => new PostgresAdapter(),
    createDriver: () => new NoDriver(),
    createIntrospector: (db) => new PostgresIntrospector(db),
    createQueryCompiler: () => new SnakeCaseCompiler(),
  },
});

/** For a condition that is built apart from its query: `aliased<"tasks", "t">()("t.status", "=", "queued")`. */
export function aliased<Table extends keyof Tables, Alias extends string>(): ExpressionBuilder<
  Tables & Record<Alias, Tables[Table]>,
  Alias
> {
  return expressionBuilder();
}

/** The conditions that are present, joined with AND. */
export function allOf(...conditions: (Condition | false | null | undefined | "")[]): RawBuilder<SqlBool> {
  const present = conditions.filter((condition) => !!condition);
  return present.length > 0 ? sql`(${sql.join(present, sql` AND `)})` : sql`true`;
}

/** For `("id", "=", anyOf(ids))`. Unlike `in`, it takes an empty list, and is one statement whatever the list's length. */
export function anyOf<T>(values: readonly T[]): RawBuilder<T> {
  return sql`ANY(${values})`;
}

/** The values of a sub-query's one column, `item`, in its order. */
export function jsonListOf<T>(query: Expression<{ item: T }>): RawBuilder<T[]> {
  return sql`to_json(ARRAY${query})`;
}

/** The database's clock, which all gateways share. */
export const now = sql<string>`now()`;

export function secondsFromNow(seconds: number): RawBuilder<string> {
  return sql`now() + make_interval(secs => ${seconds})`;
}

/** For `tx.write`. The transaction's later statements wait until no other holds this lock. */
export function advisoryLock(key: string | number): RawBuilder<unknown> {
  return sql`SELECT FROM pg_advisory_xact_lock(${typeof key === "string" ? sql`hashtextextended(${key}, 0)` : key})`;
}

/** A value for a `json` column. Null and undefined are SQL's NULL. */
export function json<T>(value: T): JsonText<NonNullable<T>> | (T extends null | undefined ? null : never) {
  return (value === undefined || value === null ? null : JSON.stringify(value)) as JsonText<NonNullable<T>>;
}

/** Postgres refuses NUL in text. JSON text holds it escaped, and so passes unchanged. */
export function storable<T>(value: T): T | string {
  return typeof value === "string" ? value.replaceAll("\0", "\uFFFD") : value;
}
