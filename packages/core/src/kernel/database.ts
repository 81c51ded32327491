import pg from "pg";
import type { Bus } from "./bus.ts";
import type { Actor } from "./context.ts";
import { Disk } from "./disk.ts";
import { execute } from "./execute.ts";
import { openOrm, type OrmReader, TransactionOrms } from "./orm.ts";
import { replanAsTablesGrow } from "./replan.ts";
import { CommitMarks, currentRetryRule, retryThroughOutages, type RetryRule } from "./retry.ts";
import type { Select, Statement } from "./sql.ts";
import type { Filled } from "./template.ts";
import { type Outcome, type Reader, Transaction, type Tx } from "./transaction.ts";

/** The database refuses writes from "muster", which is what 0.1.0 calls itself. */
export const APPLICATION_NAME = "muster gateway";

/** Set once connected, since a pooler refuses them as start-up options. */
const SESSION_SETTINGS = {
  application_name: APPLICATION_NAME,
  timezone: "UTC",
  jit: "off",
  random_page_cost: "1.1",
  // A paused gateway must not hold a session's lock for longer than its lease.
  idle_in_transaction_session_timeout: "6s",
};
const SET_UP_SESSION = Object.entries(SESSION_SETTINGS)
  .map(([name, value]) => `SET ${name} = '${value}'`)
  .join("; ");
const DEADLOCK = "40P01";

/** A broken connection fails its own queries; the pool then drops it. */
function ignore(): void {}

/** One pool for everything. It reads by itself, and writes only in a transaction. */
export class Database implements Reader {
  readonly pool: pg.Pool;
  readonly disk: Disk;
  readonly #bus: Bus;
  readonly #marks = new CommitMarks();
  readonly #orms = new TransactionOrms();
  #orm: Promise<OrmReader> | undefined;

  constructor(connection: pg.ClientConfig, bus: Bus, diskIsFull?: () => Promise<boolean>) {
    this.#bus = bus;
    this.pool = new pg.Pool({
      ...connection,
      // oxlint-disable-next-line typescript/no-misused-promises -- The pool waits for it, which its types do not say.
      onConnect: (client) => client.on("error", ignore).query(SET_UP_SESSION),
      max: 10,
      connectionTimeoutMillis: 10_000,
      keepAlive: true,
      pipeline: true,
    });
    replanAsTablesGrow(this.pool);
    this.disk = new Disk(this.pool, diskIsFull);
    // The job queue warns of a pool that has no listener for either event.
    this.pool.on("error", ignore).on("connect", ignore);
  }

  query<Row>(statement: Select<Row> | Filled<Select<Row>>): Promise<Row[]> {
    return this.#read(statement, true);
  }

  /** A read that is planned for its very values, since one plan seldom suits all the filters of a list. */
  list<Row>(statement: Select<Row>): Promise<Row[]> {
    return this.#read(statement, false);
  }

  orm(): Promise<OrmReader> {
    return (this.#orm ??= openOrm(this.pool));
  }

  /**
   * Commits `work` for `actor`. If that is a task which has been stopped or taken over, nothing is written. `work` runs
   * again after a deadlock or, under a retry rule, an outage, so it must have no effect outside the transaction.
   */
  async transaction<T>(actor: Actor, work: (tx: Tx) => Promise<T>): Promise<T> {
    const rule = currentRetryRule();
    const { result, messages, endActions } = await (rule
      ? this.#transactThroughOutages(actor, work, rule)
      : this.#transact(actor, work));
    for (const message of messages) this.#bus.publish(message);
    for (const action of endActions) action(true);
    return result;
  }

  async forgetCommits(): Promise<void> {
    await execute(this.pool, this.#marks.forget, true);
  }

  async #read<Row>(statement: Statement<Row>, prepared: boolean): Promise<Row[]> {
    const once = (): Promise<Row[]> =>
      execute<Row>(this.pool, statement, prepared).catch((error: unknown) => {
        this.disk.note(error);
        throw error;
      });
    const rule = currentRetryRule();
    return rule ? retryThroughOutages(this.pool, rule, once) : once();
  }

  async #transactThroughOutages<T>(actor: Actor, work: (tx: Tx) => Promise<T>, rule: RetryRule): Promise<Outcome<T>> {
    using mark = this.#marks.open();
    let inDoubt: Outcome<T> | undefined;
    let sent: Outcome<T> | undefined;
    async function marked(tx: Tx): Promise<T> {
      if (inDoubt) await tx.query(mark.insert);
      else tx.write(mark.insert);
      inDoubt = sent = undefined;
      return work(tx);
    }
    const attempt = (): Promise<Outcome<T>> =>
      this.#transact(actor, marked, (outcome) => (sent = outcome)).catch((error: unknown) => {
        if (inDoubt && CommitMarks.wasCommitted(error)) return inDoubt;
        // With an error of its own, Postgres says that it has not committed.
        if ((error as pg.DatabaseError).severity !== "ERROR") inDoubt ??= sent;
        sent = undefined;
        throw error;
      });
    return await retryThroughOutages(this.pool, rule, attempt, () => inDoubt !== undefined);
  }

  async #transact<T>(
    actor: Actor,
    work: (tx: Tx) => Promise<T>,
    onCommit?: (outcome: Outcome<T>) => void,
  ): Promise<Outcome<T>> {
    for (let tries = 1; ; tries++) {
      try {
        return await new Transaction(await this.pool.connect(), actor, this.#orms).run(work, onCommit);
      } catch (error) {
        this.disk.note(error);
        if (tries === 5 || (error as pg.DatabaseError).code !== DEADLOCK) throw error;
      }
    }
  }
}
