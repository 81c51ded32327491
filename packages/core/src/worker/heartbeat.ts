import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { MusterError } from "@muster/protocol";
import type { Expression } from "kysely";
import type { BusRelay } from "../kernel/bus-relay.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { DISK_FULL, logFailure, UNREACHABLE } from "../kernel/failures.ts";
import { aliased, type Condition, now, q, secondsFromNow, type Select, sql } from "../kernel/sql.ts";
import { inState } from "../sessions/run-states.ts";
import { holdsOf } from "../tasks/holds.ts";
import { markProgress } from "../tasks/ledger.ts";
import { recoverTasks } from "./recover.ts";
import { AWAITS_TRIAL, buryGateways } from "./suspects.ts";

const BEAT_MS = 1000;
const LEASE_SECONDS = 6;
/** How many beats in a row a gateway with peers may miss before it takes it that they have its work. */
const CUT_OFF_BEATS = 30;
const WARY_MS = 30_000;
const DATABASE_LOST = new MusterError("unavailable", "The gateway lost its database.");
const LARGEST_INT = 2 ** 31 - 1;
const g = aliased<"gateways", "g">();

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
    await this.#bury(g("g.homeId", "=", this.#homeId));
    await recoverTasks(this.#app, "interrupted");
    this.#loop = this.#beatUntilStopped();
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#loop;
  }

  async leave(): Promise<void> {
    await this.#app.db.transaction(SYSTEM, async (tx) => {
      // It may once have been taken for dead.
      for (const table of ["gateways", "deadGateways"] as const)
        tx.write(q.deleteFrom(table).where("id", "=", this.#app.gatewayId));
      tx.write(UNLOCK_ORPHANED_JOBS);
    });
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
    await this.#relay.query(unlockJobsOf(sql.val([this.workerPoolId])));
    this.healthy = true;
    this.#app.bus.publish({ topic: "resync" });
  }

  async #register(): Promise<void> {
    const { bus, config, gatewayId, version } = this.#app;
    const poolId = this.workerPoolId;
    const changing = {
      workerPoolId: poolId,
      slots: Math.min(config.current.limits.concurrentRuns, LARGEST_INT),
      draining: this.draining,
    };
    const beat = q
      .insertInto("gateways")
      .values({ id: gatewayId, homeId: this.#homeId, host: hostname(), version, ...changing })
      .onConflict((known) => known.column("id").doUpdateSet({ ...changing, heartbeatAt: now }));
    const tasks = q.selectFrom("tasks as t").select("t.id");
    const [row] = await this.#relay.query(
      q
        .with("beat", () => beat)
        .selectFrom("gateways")
        .where("id", "<>", gatewayId)
        .select(({ exists, ref }) => [
          sql<number>`pg_backend_pid()`.as("connection"),
          sql<string | null>`string_agg(${ref("id")}, ',' ORDER BY ${ref("id")})`.as("members"),
          exists(tasks.where(inState("t", "awaitingSlot")))
            .or(exists(tasks.where(AWAITS_TRIAL)))
            .as("backlog"),
        ]),
    );
    this.#connection = row?.connection;
    this.#recordedPoolId = poolId;
    const members = row?.members ?? "";
    this.#relay.setPeers(members.split(",").filter(Boolean));
    if (members !== this.#members) bus.deliver({ topic: "resync" });
    if (!this.#members.split(",").every((id) => members.includes(id))) this.#lastDeath = performance.now();
    this.#members = members;
    if (row?.backlog) this.#onBacklog();
  }

  async #sweep(): Promise<void> {
    // After an outage every beat is late, so the others get a full lease to come back.
    if (this.#members && performance.now() - this.#steadySince > LEASE_SECONDS * 1000) {
      await this.#bury(g("g.heartbeatAt", "<", secondsFromNow(-LEASE_SECONDS)));
    }
    await recoverTasks(this.#app, "interrupted");
    await this.#recordProgress();
    // A gateway can lock jobs after its burial and then die, and no further burial would free them.
    if (++this.#sweeps % LEASE_SECONDS !== 0) return;
    await this.#app.db.transaction(SYSTEM, async (tx) => tx.write(UNLOCK_ORPHANED_JOBS));
    await this.#app.db.forgetCommits();
  }

  async #watchDisk(): Promise<void> {
    const { db, log } = this.#app;
    await db.disk.check();
    if (db.disk.full === this.#wasFull) return;
    if (db.disk.full) log.error(DISK_FULL);
    else {
      await db.transaction(SYSTEM, async (tx) => tx.write(RETRY_REFUSED_JOBS));
      log.info("The database's disk has room again.");
    }
    this.#wasFull = !this.#wasFull;
  }

  async #bury(dead: Condition): Promise<void> {
    const { db, gatewayId } = this.#app;
    await db.transaction(SYSTEM, async (tx) => {
      if (!(await buryGateways(this.#app, tx, g("g.id", "<>", gatewayId).and(dead)))) return;
      this.#lastDeath = performance.now();
      tx.write(UNLOCK_ORPHANED_JOBS);
    });
  }

  async #recordProgress(): Promise<void> {
    const lively = [...holdsOf(this.#app)].filter((hold) => hold.progressed);
    if (lively.length === 0) return;
    for (const hold of lively) hold.progressed = false;
    const { db, gatewayId } = this.#app;
    const taskIds = lively.map((hold) => hold.taskId);
    await db.transaction(SYSTEM, async (tx) => markProgress(tx, gatewayId, taskIds));
  }
}

/** The queue waits ever longer after each failure, and in the end gives up. */
const RETRY_REFUSED_JOBS = sql`
  SELECT FROM graphile_worker.reschedule_jobs(run_at => now(), attempts => 0,
    job_ids => ARRAY(SELECT id FROM graphile_worker.jobs WHERE last_error IS NOT NULL))`;

/** By who is missing, not by who died: a gateway can die before it has recorded its pool's name. */
const UNLOCK_ORPHANED_JOBS = unlockJobsOf(sql`ARRAY(
  SELECT DISTINCT locked_by FROM graphile_worker.jobs j WHERE locked_by IS NOT NULL
    AND NOT EXISTS ${q
      .selectFrom("gateways")
      .select("id")
      .where("workerPoolId", "=", sql<string>`j.locked_by`)})`);

function unlockJobsOf(poolIds: Expression<unknown>): Select<unknown> {
  return q.selectNoFrom(sql`graphile_worker.force_unlock_workers(${poolIds})`.as("unlocked"));
}
