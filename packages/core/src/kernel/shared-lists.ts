import type { Bus, BusMessage } from "./bus.ts";
import { RoundTrip } from "./round-trip.ts";
import { inRounds } from "./rounds.ts";
import type { Sql } from "./sql.ts";

/** A row that is to be committed once a read has succeeded. Carried by that read, it needs no round trip of its own. */
export interface Rider<Row = unknown> {
  readonly row: Row;
  /** Inserts the rows of all who share the read. */
  insert(rows: Row[]): Sql;
  /** Published after the commit. */
  readonly message: BusMessage;
  /** Until the read sets this, the row is its owner's to write. */
  committed: boolean;
}

export interface ListOptions {
  /** A list is planned for its very values, since one plan seldom suits all filters, unless the plan is to be kept. */
  keepPlan?: boolean;
  rider?: Rider | undefined;
}

/** Callers with the same statement and values share one query, and its rows. */
export function sharedLists(
  bus: Bus,
  send: (trip: RoundTrip) => Promise<void>,
): (statement: Sql, options: ListOptions) => Promise<unknown[]> {
  let underWay = 0;
  const share = inRounds(async (calls: [[Sql, ListOptions], ...[Sql, ListOptions][]]) => {
    const [[statement, { keepPlan }]] = calls;
    const trip = new RoundTrip();
    const rows = trip.add(statement, !keepPlan);
    // Beside other lists, it is cheaper for their owners to share one commit afterwards than for each list to make one.
    const riders = underWay === 0 ? calls.flatMap(([, { rider }]) => rider ?? []) : [];
    const [first] = riders;
    if (first) trip.add(first.insert(riders.map(({ row }) => row)));
    underWay++;
    try {
      await send(trip);
    } finally {
      underWay--;
    }
    for (const rider of riders) rider.committed = true;
    if (first) bus.publish(first.message);
    return rows;
  });
  return (statement, options) => share(statement.key, [statement, options]);
}
