import type { Page } from "@muster/protocol";
import type { RawBuilder } from "kysely";
import { q, type Select, sql } from "./sql.ts";

/** What a page's large columns may come to. Its first row is given whatever its size. */
const PAGE_BYTES = sql.lit(2_000_000);

/** What `withinPageBytes` adds to each row. */
interface Marks {
  pagePlace?: number;
  pageMore?: boolean;
  pageStored?: number;
  pageBytes?: number;
}

/**
 * The first rows of an ordered query, as far as the columns named in `large` fit in a page. A stored size costs nothing
 * to learn but may be a compressed one, so it only narrows the rows that are unpacked to be measured.
 */
export function withinPageBytes<Row>(query: Select<Row>, ...large: (keyof Row & string)[]): Select<Row> {
  const total = (size: (column: RawBuilder<unknown>) => RawBuilder<unknown>): RawBuilder<number> => {
    const sizes = large.map((column) => sql`coalesce(${size(sql.id(column))}, 0)`);
    return sql`sum(${sql.join(sizes, sql` + `)}) OVER so_far`;
  };
  const page = sql`
    SELECT * FROM (
      SELECT *, ${total((column) => sql`octet_length(${column}::text)`)} AS page_bytes FROM (
        SELECT *, ${total((column) => sql`pg_column_size(${column})`)} AS page_stored,
          row_number() OVER so_far AS page_place, lead(true, 1, false) OVER so_far AS page_more
        FROM (${query}) asked WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
      ) stored WHERE page_place = 1 OR page_stored <= ${PAGE_BYTES} WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
    ) unpacked WHERE page_place = 1 OR page_bytes <= ${PAGE_BYTES}`;
  return q.selectFrom(sql`(${page})`.as("page")).selectAll() as Select<Row>;
}

/** Makes a page from a query that asked for one row more than `limit`, and that `withinPageBytes` may have cut short. */
export function toPage<Row extends object, Item>(
  rows: Row[],
  limit: number,
  view: (row: Row) => Item,
  cursorOf: (row: Row) => string | number,
): Page<Item> {
  const shown = rows.slice(0, limit);
  const last: (Row & Marks) | undefined = shown.at(-1);
  return {
    items: shown.map((row) => view("pageMore" in row ? withoutMarks(row) : row)),
    nextCursor: last && (rows.length > limit || last.pageMore) ? String(cursorOf(last)) : null,
  };
}

function withoutMarks<Row extends object>(marked: Row): Row {
  const { pagePlace: _place, pageMore: _more, pageStored: _stored, pageBytes: _bytes, ...row } = marked as Marks;
  return row as Row;
}

/** Reads each page as it is taken. */
export async function* everyPage<Item>(read: (cursor: string | null) => Promise<Page<Item>>): AsyncGenerator<Item[]> {
  let cursor: string | null = null;
  do {
    const page: Page<Item> = await read(cursor);
    yield page.items;
    cursor = page.nextCursor;
  } while (cursor);
}
