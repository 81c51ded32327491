import { jsonBuildObject } from "kysely/helpers/postgres";
import { folderIsElsewhere } from "../folders/records.ts";
import type { App } from "../kernel/context.ts";
import { isDatabaseAway, logFailure } from "../kernel/failures.ts";
import type { TaskRef } from "../kernel/jobs.ts";
import { withRetryRule } from "../kernel/retry.ts";
import { jsonListOf, aliased, q, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { workerHere } from "../runs/enqueue.ts";
import { inState } from "../sessions/run-states.ts";
import { Hold } from "../tasks/holds.ts";
import { SLOT_WANTED } from "../tasks/ledger.ts";
import type { RunInput, TaskRow } from "../tasks/records.ts";
import { type Claim, claimAccepted, claimOrEnd, claimWarily, type Offer } from "./claim.ts";
import { executeRun } from "./execute-run.ts";
import { FairShare, type Lane } from "./fair-share.ts";
import { nextToTry, readSuspects } from "./suspects.ts";

const AT_ONCE = 16;
/** A gateway that has this many runs offers those that it accepts to the whole fleet. */
const KEPT_IN_A_FLEET = 32;

/**
 * This gateway's `limits.concurrentRuns`. A run whose job finds no slot waits in the ledger, with no job, and any
 * gateway that has a slot takes it from there. Nothing about a waiting run is in memory, so no crash can strand it.
 */
export class Slots {
  readonly #app: App;
  readonly #isWary: () => boolean;
  readonly #share = new FairShare();
  #used = 0;
  /** Whether any run is known to wait. Until one is, the end of a run costs no query. */
  #backlog = false;
  #news = false;
  #filling = false;
  #closed = true;

  /** `isWary` says whether a gateway has died of late. Only then is a claim worth two more commits. */
  constructor(app: App, isWary: () => boolean) {
    this.#app = app;
    this.#isWary = isWary;
  }

  /** Call it once this gateway is a member of the fleet: before that, others would take back what it claimed. */
  open(): void {
    this.#closed = false;
    this.#app.bus.on(SLOT_WANTED.topic, SLOT_WANTED.key, () => this.noteBacklog());
    workerHere(this.#app).start = (tx, task, input) => this.#startAccepted(tx, task, input);
    if (this.#backlog) this.noteBacklog();
  }

  /** A run's job ends here, once the run has started or is marked as waiting. From then on the ledger answers for it. */
  async takeJob(ref: TaskRef): Promise<void> {
    // Slots are held back while they are being given out, so that a newcomer cannot pass those who wait.
    const reserved = this.#filling ? AT_ONCE : 0;
    await this.#start(ref, this.#free() > reserved ? "slot" : "none");
  }

  noteBacklog(): void {
    this.#backlog = this.#news = true;
    // Whichever run brought the news, this is not its work.
    if (!this.#filling) void withRetryRule(undefined, () => this.#fill());
  }

  /** No further run starts here. */
  close(): void {
    this.#closed = true;
  }

  #free(): number {
    return this.#closed ? 0 : this.#app.config.current.limits.concurrentRuns - this.#used;
  }

  /** Takes a slot, unless there is none to take, and holds the task until the stack is disposed of. */
  #reserve(taskId: string, takesSlot: boolean): { stack: DisposableStack; hold: Hold } {
    const stack = new DisposableStack();
    if (takesSlot) {
      this.#used++;
      stack.defer(() => this.#used--);
    }
    return { stack, hold: stack.use(new Hold(this.#app, taskId)) };
  }

  async #startAccepted(tx: Tx, task: TaskRow, input: RunInput): Promise<boolean> {
    const sharesOut = this.#app.bus.relay !== null && this.#used >= KEPT_IN_A_FLEET;
    if (this.#free() <= 0 || this.#backlog || this.#filling || this.#isWary() || sharesOut) return false;
    const { stack, hold } = this.#reserve(task.id, true);
    let claim: Claim | null = null;
    tx.afterEnd((committed) => void (committed && claim ? this.#execute(claim, hold, stack) : stack.dispose()));
    claim = await claimAccepted(this.#app, tx, task, input);
    if (!claim) stack.dispose();
    return claim !== null;
  }

  async #start(ref: TaskRef, offer: Offer): Promise<boolean> {
    const reserved = this.#reserve(ref.taskId, offer !== "none");
    using stack = reserved.stack;
    const { hold } = reserved;
    const take = offer === "trial" || (offer !== "none" && this.#isWary()) ? claimWarily : claimOrEnd;
    const claim = await hold.persist(() => take(this.#app, ref, offer));
    if (claim) void this.#execute(claim, hold, stack.move());
    return claim !== null;
  }

  async #execute(claim: Claim, hold: Hold, held: Disposable): Promise<void> {
    await hold
      .persist(() => executeRun(this.#app, claim, hold))
      .catch((error: unknown) => this.#report("Could not record that a run broke off", error));
    held[Symbol.dispose]();
    if (this.#backlog) this.noteBacklog();
  }

  async #fill(): Promise<void> {
    this.#filling = true;
    try {
      while (this.#news && this.#free() > 0) {
        this.#news = false;
        const suspectsWait = await this.#trySuspects();
        const chosen = await this.#choose(Math.max(0, Math.min(this.#free(), AT_ONCE)));
        this.#backlog ||= suspectsWait;
        if (this.#closed) return;
        // Another gateway may have chosen the same runs, or there may be room for more.
        this.#news ||= chosen.length > 0;
        await Promise.all(chosen.map((ref) => this.#start(ref, "turn")));
      }
    } catch (error) {
      // The next heartbeat finds the backlog again.
      this.#report("Could not start a waiting run", error);
    } finally {
      this.#filling = false;
    }
  }

  /** They go first, since they have waited before. Returns whether any were waiting. */
  async #trySuspects(): Promise<boolean> {
    const { onTrial, waiting } = await readSuspects(this.#app.db, this.#app.gatewayId);
    const { next, room } = nextToTry(onTrial, waiting);
    let started = 0;
    // One may have been taken by another gateway, or have an agent with no room.
    for (const { taskId, sessionKey } of next.slice(0, room + AT_ONCE)) {
      if (started === room || this.#free() <= 0) break;
      if (await this.#start({ taskId, sessionKey }, "trial")) started++;
    }
    return waiting.length > 0;
  }

  async #choose(slots: number): Promise<TaskRef[]> {
    const lanes = await readLanes(this.#app, slots);
    this.#backlog = this.#news || lanes.some((lane) => lane.waiting.length > 0);
    const { agents } = this.#app.config.current;
    return this.#share.choose(lanes, slots, (id) => agents.get(id)?.maxConcurrent ?? Infinity);
  }

  #report(what: string, error: unknown): void {
    if (!isDatabaseAway(error)) logFailure(this.#app, what, error);
  }
}

/** Hops through the index from lane to lane, so its cost does not grow with the backlog. */
function readLanes(app: App, depth: number): Promise<Lane[]> {
  const t = aliased<"tasks", "t">();
  // Spelled as the index `tasks_awaiting_slot` is.
  const key = t.fn.coalesce("t.keyId", sql.lit(""));
  const lanesOf = q.selectFrom("tasks as t").select(["t.agentId as agent", key.as("key")]);
  const firstLane = lanesOf.where(inState("t", "awaitingSlot")).orderBy("t.agentId").orderBy(key).limit(1);
  const lanes = q
    .withRecursive("lanes(agent, key)", (db) =>
      db
        .selectFrom(firstLane.as("first"))
        .select(["agent", "key"])
        .unionAll(
          db
            .selectFrom("lanes")
            .crossJoinLateral(({ ref }) =>
              firstLane
                .where(sql<boolean>`(${t.ref("t.agentId")}, ${key}) > (${ref("lanes.agent")}, ${ref("lanes.key")})`)
                .as("next"),
            )
            .select(["next.agent", "next.key"]),
        ),
    )
    .with("busy", () =>
      lanesOf
        .select(t.fn.countAll<number>().as("running"))
        .where(inState("t", "executing"))
        .where(t.ref("t.head"))
        .groupBy(["t.agentId", key]),
    )
    .selectFrom("lanes")
    .fullJoin("busy", (join) => join.onRef("busy.agent", "=", "lanes.agent").onRef("busy.key", "=", "lanes.key"))
    .select(({ fn, lit, ref }) => [
      fn.coalesce("lanes.agent", "busy.agent").$notNull().as("agentId"),
      fn.coalesce("lanes.key", "busy.key").$notNull().as("keyId"),
      fn.coalesce("busy.running", lit(0)).as("running"),
      jsonListOf(
        q
          .selectFrom("tasks as t")
          .select(jsonBuildObject({ taskId: t.ref("t.id"), sessionKey: t.ref("t.sessionKey") }).as("item"))
          .where(inState("t", "awaitingSlot"))
          .where("t.agentId", "=", ref("lanes.agent"))
          .where(key, "=", ref("lanes.key"))
          .where(t.not(folderIsElsewhere(app, t.ref("t.sessionKey"))))
          .orderBy("t.position")
          .limit(depth),
      ).as("waiting"),
    ]);
  return app.db.query(lanes);
}
