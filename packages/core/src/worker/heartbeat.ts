import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { MusterError } from "@muster/protocol";
import type { BusRelay } from "../kernel/bus-relay.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { DISK_FULL, logFailure, UNREACHABLE } from "../kernel/failures.ts";
import { sql, type Sql } from "../kernel/sql.ts";
import { holdsOf } from "../tasks/holds.ts";
import { recoverTasks } from "./recover.ts";
import { AWAITS_TRIAL, buryGateways } from "./suspects.ts";

const BEAT_MS = 1000;
const LEASE_SECONDS = 6;
/** How many beats in a row a gateway with peers may miss before it takes it that they have its work. */
const CUT_OFF_BEATS = 30;
const WARY_MS = 30_000;
const DATABASE_LOST = new MusterError("unavailable", "The gateway lost its database.");

/** Says that this gateway lives, and takes over from those that have stopped saying so. */
export class Heartbeat {
  /** Graphile Worker's name for this gateway, under which it locks jobs. */
  workerPoolId: string | null = null;
  /** Whether the last beat reached the database. */
  healthy = true;
  draining = false;
  readonly #app: App;
  readonly #homeId: string;
  readonly #relay: BusRelay;
  readonly #onBacklog: () => void;
  readonly #stop = new AbortController();
  #loop: Promise<void> | undefined;
  #lastBeat = performance.now();
  #steadySince = performance.now();
  #missedBeats = 0;
  #wasFull = false;
  #lastDeath = -Infinity;
  #sweeps = 0;
  #members = "";
  #connection: number | undefined;
  #recordedPoolId: string | null = null;

  /** `onBacklog` is called at each beat that finds runs waiting for a slot or a trial, since word of them can be lost. */
  constructor(app: App, homeId: string, relay: BusRelay, onBacklog: () => void) {
    this.#onBacklog = onBacklog;
    this.#app = app;
    this.#homeId = homeId;
    this.#relay = relay;
  }

  /** Whether a gateway has gone within the last while. */
  get sawDeath(): boolean {
    return performance.now() - this.#lastDeath < WARY_MS;
  }

  /** Why the database cannot be relied on to take work, or null. */
  get problem(): string | null {
    return this.#app.db.disk.full ? DISK_FULL : this.healthy ? null : UNREACHABLE;
  }

  /** This gateway holds its home's lock, so any other that had this home is dead, and its work need not wait. */
  async join(): Promise<void> {
    await this.#register();
    await this.#bury(sql`home_id = ${this.#homeId}`);
    await recoverTasks(this.#app, "interrupted");
    this.#loop = this.#beatUntilStopped();
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#loop;
  }

  async leave(): Promise<void> {
    await this.#app.db.query(sql`DELETE FROM gateways WHERE id = ${this.#app.gatewayId}`);
    await this.#app.db.query(UNLOCK_ORPHANED_JOBS);
  }

  async #beatUntilStopped(): Promise<void> {
    const { signal } = this.#stop;
    let diskCheck: Promise<unknown> | null = null;
    // On a timer of its own, since a beat can hang. It counts ticks and not time, as a stall shows nothing of who has
    // the work: the leases are read again at the next beat. Until then they keep a replaced gateway from writing.
    using _watch = setInterval(() => {
      // If it fails, the next tick tries again.
      diskCheck ??= Promise.allSettled([this.#watchDisk()]).then(() => (diskCheck = null));
      if (++this.#missedBeats < CUT_OFF_BEATS || !this.#members || this.#app.db.disk.full) return;
      for (const hold of holdsOf(this.#app)) hold.abort(DATABASE_LOST);
    }, BEAT_MS);
    let sweep: Promise<void> | null = null;
    while (await sleep(BEAT_MS, true, { signal }).catch(() => false)) {
      try {
        await this.#beat();
        // Not awaited: taking over many tasks must not hold up this gateway's own beats.
        sweep ??= this.#sweep()
          .catch((error: unknown) => logFailure(this.#app, "Recovery failed", error))
          .finally(() => (sweep = null));
      } catch (error) {
        if (this.healthy) logFailure(this.#app, "The database is not reachable", error);
        this.healthy = false;
      }
    }
    await sweep;
  }

  async #beat(): Promise<void> {
    const [connection, poolId] = [this.#connection, this.#recordedPoolId];
    await this.#register();
    // Postgres can restart between two beats, and only the new connection shows it.
    const wasAway =
      !this.healthy ||
      connection !== this.#connection ||
      performance.now() - this.#lastBeat > (LEASE_SECONDS * 1000) / 2;
    this.#lastBeat = performance.now();
    this.#missedBeats = 0;
    if (wasAway) this.#steadySince = this.#lastBeat;
    // Jobs that this gateway fetched or failed while cut off are still locked in its name, or in its last pool's.
    if (wasAway || (poolId && poolId !== this.#recordedPoolId)) await this.#relay.query(UNLOCK_ORPHANED_JOBS);
    if (!wasAway) return;
    await this.#relay.query(sql`SELECT FROM graphile_worker.force_unlock_workers(${[this.workerPoolId]})`);
    this.healthy = true;
    this.#app.bus.publish({ topic: "resync" });
  }

  async #register(): Promise<void> {
    const { bus, config, gatewayId, version } = this.#app;
    const poolId = this.workerPoolId;
    const [row] = await this.#relay.query<{ connection: number; members: string | null; backlog: boolean }>(sql`
      WITH beat AS (
        INSERT INTO gateways (id, home_id, worker_pool_id, host, version, slots, draining)
        VALUES (${gatewayId}, ${this.#homeId}, ${poolId}, ${hostname()}, ${version},
          least(${config.current.limits.concurrentRuns}::bigint, 2147483647), ${this.draining})
        ON CONFLICT (id) DO UPDATE SET heartbeat_at = now(), worker_pool_id = excluded.worker_pool_id,
          slots = excluded.slots, draining = excluded.draining)
      SELECT pg_backend_pid() AS connection, string_agg(id, ',' ORDER BY id) AS members,
        EXISTS (SELECT FROM tasks WHERE awaits_slot) OR EXISTS (SELECT FROM tasks WHERE ${AWAITS_TRIAL}) AS backlog
      FROM gateways WHERE id <> ${gatewayId}`);
    this.#connection = row?.connection;
    this.#recordedPoolId = poolId;
    const members = row?.members ?? "";
    this.#relay.setHasPeers(members !== "");
    if (members !== this.#members) bus.deliver({ topic: "resync" });
    if (!this.#members.split(",").every((id) => members.includes(id))) this.#lastDeath = performance.now();
    this.#members = members;
    if (row?.backlog) this.#onBacklog();
  }

  async #sweep(): Promise<void> {
    // After an outage every beat is late, so the others get a full lease to come back.
    if (this.#members && performance.now() - this.#steadySince > LEASE_SECONDS * 1000) {
      await this.#bury(sql`heartbeat_at < now() - make_interval(secs => ${LEASE_SECONDS})`);
    }
    await recoverTasks(this.#app, "interrupted");
    await this.#recordProgress();
    // A gateway can lock jobs after its burial and then die, and no further burial would free them.
    if (++this.#sweeps % LEASE_SECONDS !== 0) return;
    await this.#app.db.query(UNLOCK_ORPHANED_JOBS);
    await this.#app.db.forgetCommits();
  }

  async #watchDisk(): Promise<void> {
    const { db, log } = this.#app;
    await db.disk.check();
    if (db.disk.full === this.#wasFull) return;
    if (db.disk.full) log.error(DISK_FULL);
    else {
      await db.query(RETRY_REFUSED_JOBS);
      log.info("The database's disk has room again.");
    }
    this.#wasFull = !this.#wasFull;
  }

  async #bury(dead: Sql): Promise<void> {
    const { db, gatewayId } = this.#app;
    await db.transaction(SYSTEM, async (tx) => {
      if (!(await buryGateways(tx, sql`id <> ${gatewayId} AND ${dead}`))) return;
      this.#lastDeath = performance.now();
      tx.write(UNLOCK_ORPHANED_JOBS);
    });
  }

  async #recordProgress(): Promise<void> {
    const lively = [...holdsOf(this.#app)].filter((hold) => hold.progressed);
    if (lively.length === 0) return;
    for (const hold of lively) hold.progressed = false;
    await this.#app.db.query(sql`
      UPDATE tasks SET last_progress_at = now() WHERE id IN (
        SELECT id FROM tasks WHERE id = ANY(${lively.map((hold) => hold.taskId)}) AND gateway_id = ${this.#app.gatewayId}
          AND last_progress_at < now() - interval '2 seconds' FOR NO KEY UPDATE SKIP LOCKED)`);
  }
}

/** The queue waits ever longer after each failure, and in the end gives up. */
const RETRY_REFUSED_JOBS = sql`
  SELECT FROM graphile_worker.reschedule_jobs(run_at => now(), attempts => 0,
    job_ids => ARRAY(SELECT id FROM graphile_worker.jobs WHERE last_error IS NOT NULL))`;

/** By who is missing, not by who died: a gateway can die before it has recorded its pool's name. */
const UNLOCK_ORPHANED_JOBS = sql`
  SELECT FROM graphile_worker.force_unlock_workers(ARRAY(
    SELECT DISTINCT locked_by FROM graphile_worker.jobs j
    WHERE locked_by IS NOT NULL AND NOT EXISTS (SELECT FROM gateways WHERE worker_pool_id = j.locked_by)))`;
