import { Sql } from "./statement.ts";

export type { Sql };

export function sql(strings: TemplateStringsArray, ...parts: unknown[]): Sql {
  return new Sql(strings, strings, parts);
}

/** Text that goes into the statement as it is. Never a caller's. */
export function raw(text: string): Sql {
  return new Sql(text, [text], []);
}

export const empty = raw("");

export function join(parts: readonly Sql[], separator = ","): Sql {
  if (parts.length === 0) throw new Error("There is nothing to join");
  return new Sql(separator, [...parts.map((_, index) => (index === 0 ? "" : separator)), ""], parts);
}

/** A value for a `json` column. Null and undefined are SQL's NULL. */
export function json(value: unknown): string | null {
  return value === undefined || value === null ? null : JSON.stringify(value);
}

/** The conditions that are present, joined with AND. */
export function allOf(...conditions: (Sql | false | null | undefined | "")[]): Sql {
  const present = conditions.filter((condition) => !!condition);
  return present.length > 0 ? sql`(${join(present, " AND ")})` : sql`true`;
}

/** `column = value`, or no condition when the filter was not given. */
export function equals(column: string, value: string | undefined): Sql | null {
  return value === undefined ? null : sql`${raw(column)} = ${value}`;
}

/** Postgres refuses NUL in text. JSON text holds it escaped, and so passes unchanged. */
export function storable<T>(value: T): T | string {
  return typeof value === "string" ? value.replaceAll("\0", "\uFFFD") : value;
}
