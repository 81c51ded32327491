import type pg from "pg";

const FIRST_AFTER_USES = 16;
const MOST_USES_BETWEEN = 2048;

/**
 * A prepared statement keeps its plan, and the best plan for a small table is to read it whole. Autovacuum ends such a
 * plan only after a minute or so, in which a burst of work would read the table at every step. So each connection
 * plans anew from time to time, and soonest when it is young.
 */
export function replanAsTablesGrow(pool: pg.Pool): void {
  const counts = new WeakMap<pg.PoolClient, { uses: number; due: number }>();
  pool.on("acquire", (client) => {
    const count = counts.get(client) ?? { uses: 0, due: FIRST_AFTER_USES };
    counts.set(client, count);
    if (++count.uses < count.due) return;
    count.due += Math.min(count.uses, MOST_USES_BETWEEN);
    // If the connection is broken, its user's own statement says so.
    client.query("DISCARD PLANS").catch(() => {});
  });
}
