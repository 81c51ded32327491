import type { Page } from "@muster/protocol";
import { raw, sql, type Sql } from "./sql.ts";

/** What a page's large columns may come to. Its first row is given whatever its size. */
const PAGE_BYTES = raw("2000000");

/** What `withinPageBytes` adds to each row. */
interface Marks {
  page_place?: number;
  page_more?: boolean;
  page_stored?: number;
  page_bytes?: number;
}

/**
 * The first rows of an ordered query, as far as the columns named in `large` fit in a page. A stored size costs nothing
 * to learn but may be a compressed one, so it only narrows the rows that are unpacked to be measured.
 */
export function withinPageBytes(query: Sql, ...large: string[]): Sql {
  const total = (size: (column: string) => string): Sql =>
    raw(`sum(${large.map((column) => `coalesce(${size(`"${column}"`)}, 0)`).join(" + ")}) OVER so_far`);
  return sql`
    SELECT * FROM (
      SELECT *, ${total((column) => `octet_length(${column}::text)`)} AS page_bytes FROM (
        SELECT *, ${total((column) => `pg_column_size(${column})`)} AS page_stored,
          row_number() OVER so_far AS page_place, lead(true, 1, false) OVER so_far AS page_more
        FROM (${query}) asked WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
      ) stored WHERE page_place = 1 OR page_stored <= ${PAGE_BYTES} WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
    ) unpacked WHERE page_place = 1 OR page_bytes <= ${PAGE_BYTES}`;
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
    items: shown.map((row) => view("page_more" in row ? withoutMarks(row) : row)),
    nextCursor: last && (rows.length > limit || last.page_more) ? String(cursorOf(last)) : null,
  };
}

function withoutMarks<Row extends object>(marked: Row): Row {
  const { page_place: _place, page_more: _more, page_stored: _stored, page_bytes: _bytes, ...row } = marked as Marks;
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
