import { setTimeout as sleep } from "node:timers/promises";
import { MusterError } from "@muster/protocol";
import type pg from "pg";

/** A gateway beats each second, and is taken for dead after six. */
const BEATING = `
  SELECT id || ' ' || heartbeat_at AS beat, host, version FROM gateways
  WHERE heartbeat_at BETWEEN clock_timestamp() - interval '6 seconds' AND clock_timestamp() + interval '1 second'`;

/** Throws if a gateway runs on this database. One that was killed a moment ago is waited out. */
export async function requireAllStopped(client: pg.ClientBase, why: string): Promise<void> {
  let first: string[] | undefined;
  for (;;) {
    const { rows } = await client.query<{ beat: string; host: string; version: string }>(BEATING);
    if (rows.length === 0) return;
    const seen = (first ??= rows.map(({ beat }) => beat));
    if (rows.some(({ beat }) => !seen.includes(beat))) {
      const running = rows.map(({ host, version }) => `${version} on ${host}`).join(", ");
      throw new MusterError("conflict", `${why} Stop every gateway first. Still running: ${running}.`);
    }
    await sleep(250);
  }
}
