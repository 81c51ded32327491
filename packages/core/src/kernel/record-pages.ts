// Pages of records that have no position. They go by one column and then by id, and the cursor holds the last row's two.
import { MusterError, type Page, type RecordPageInput } from "@muster/protocol";
import type { Expression } from "kysely";
import * as z from "zod";
import { toPage } from "./paging.ts";
import { type Select, sql } from "./sql.ts";

const text = z.string().refine((each) => !each.includes("\0"));
const PLACES = { asc: z.tuple([text, text]), desc: z.tuple([z.iso.datetime().startsWith("2"), text]) };

/** Names go up from A, and times go down from the newest. */
type Direction = keyof typeof PLACES;

function placeOf(cursor: string, direction: Direction): [value: string, id: string] {
  try {
    return PLACES[direction].parse(JSON.parse(Buffer.from(cursor, "base64url").toString()));
  } catch {
    throw new MusterError("invalid_request", "cursor: not a cursor that this gateway gave out");
  }
}

/** The arguments of Prisma's `findMany` for one page of the rows that pass `where`. */
export function ormPage<Where extends object>(
  { limit, cursor }: RecordPageInput,
  column: "name" | "createdAt",
  where: Where,
): { where: Where; orderBy: Record<string, Direction>[]; take?: number } {
  const [direction, beyond] = column === "name" ? (["asc", "gt"] as const) : (["desc", "lt"] as const);
  const [value, id] = cursor ? placeOf(cursor, direction) : [];
  const after = { OR: [{ [column]: { [beyond]: value } }, { [column]: value, id: { [beyond]: id } }] };
  return {
    where: cursor ? ({ AND: [where, after] } as Where) : where,
    orderBy: [{ [column]: direction }, { id: direction }],
    ...(limit && { take: limit + 1 }),
  };
}

/** The same for a query that has no order yet. */
export function queryPage<Row>(
  { limit, cursor }: RecordPageInput,
  query: Select<Row>,
  [column, id]: [Expression<unknown>, Expression<unknown>],
  direction: Direction = "asc",
): Select<Row> {
  let page = query.orderBy(column, direction).orderBy(id, direction);
  if (cursor) {
    const place = sql`(${sql.join(placeOf(cursor, direction))})`;
    page = page.where(sql`(${column}, ${id})`, direction === "asc" ? ">" : "<", place);
  }
  return limit ? page.limit(limit + 1) : page;
}

export function toRecordPage<Row extends object, Item>(
  rows: Row[],
  { limit = Infinity }: RecordPageInput,
  view: (row: Row) => Item,
  place: (row: Row) => [value: string | Date, id: string],
): Page<Item> {
  return toPage(rows, limit, view, (row) => Buffer.from(JSON.stringify(place(row))).toString("base64url"));
}

/** One page of a list that is worked out in memory. It goes by `place`, in the order of code units. */
export function listPage<Item extends object>(
  input: RecordPageInput,
  items: Item[],
  place: (item: Item) => [value: string, id: string],
): Page<Item> {
  const after = input.cursor ? placeOf(input.cursor, "asc").join("\0") : "";
  const rows = items
    .map((item) => ({ item, at: place(item).join("\0") }))
    .filter(({ at }) => at > after)
    .toSorted((a, b) => (a.at < b.at ? -1 : 1));
  return toRecordPage(
    rows,
    input,
    ({ item }) => item,
    ({ item }) => place(item),
  );
}

/** A time as a value for `listPage`, which sorts upwards. */
export function newestFirst(time: string): string {
  return String(Number.MAX_SAFE_INTEGER - Date.parse(time));
}
