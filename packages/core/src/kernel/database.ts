import pg from "pg";
import type { Bus, BusMessage } from "./bus.ts";
import { Disk } from "./disk.ts";
import type { Prisma, PrismaClient } from "./generated/client.ts";
import { CommitMarks, currentPatience, outlast, type Patience } from "./patience.ts";
import { RoundTrip } from "./round-trip.ts";
import { type ListOptions, sharedLists } from "./shared-lists.ts";
import { sql, type Sql, storable } from "./sql.ts";

export interface Reader {
  query<Row>(statement: Sql): Promise<Row[]>;
}

export interface Writer {
  /** Sends a statement without waiting for it. If it fails, the transaction does. */
  write(statement: Sql): void;
  /** Published once the transaction has committed. */
  publish(message: BusMessage): void;
}

export interface Tx extends Reader, Writer {
  beforeCommit(action: () => void): void;
}

const SESSION_SETTINGS = {
  timezone: "UTC",
  jit: "off",
  random_page_cost: "1.1",
  // A paused gateway must not hold a session's lock for longer than its lease.
  idle_in_transaction_session_timeout: "6s",
};
const DEADLOCK = "40P01";

const [BEGIN, COMMIT] = [sql`BEGIN`, sql`COMMIT`];

/** What a transaction has to show once it is known to have been committed. */
interface Outcome<T> {
  result: T;
  messages: BusMessage[];
}

/**
 * One pool for everything. The statements of a run, and those that need the visibility predicate, are SQL on pipelined
 * connections; the rest goes through Prisma, which loads on first use.
 */
export class Database implements Reader {
  readonly pool: pg.Pool;
  readonly disk: Disk;
  readonly #bus: Bus;
  readonly #marks = new CommitMarks();
  readonly #list: ReturnType<typeof sharedLists>;
  #orm: Promise<PrismaClient> | undefined;

  constructor(url: string, bus: Bus, diskIsFull?: () => Promise<boolean>) {
    this.#bus = bus;
    this.#list = sharedLists(bus, (trip) => this.#travel(this.pool, trip));
    this.pool = new pg.Pool({
      connectionString: url,
      options: Object.entries(SESSION_SETTINGS)
        .map(([name, value]) => `-c ${name}=${value}`)
        .join(" "),
      application_name: "muster",
      max: 10,
      connectionTimeoutMillis: 10_000,
      keepAlive: true,
      pipeline: true,
    });
    this.disk = new Disk(this.pool, diskIsFull);
    // A broken connection fails its own queries; the pool then drops it.
    this.pool.on("error", () => {});
    this.pool.on("connect", (client) => client.on("error", () => {}));
  }

  query<Row>(statement: Sql): Promise<Row[]> {
    const once = async (): Promise<Row[]> => {
      const trip = new RoundTrip();
      const rows = trip.add(statement);
      await this.#travel(this.pool, trip);
      return rows as Row[];
    };
    const patience = currentPatience();
    if (!patience) return once();
    return /^\s*SELECT\b/.test(statement.text)
      ? outlast(this.pool, patience, once)
      : this.transaction((tx) => tx.query<Row>(statement));
  }

  /** A read for a list. Every open dashboard asks for the same one after a change, so its rows may be shared. */
  async list<Row>(statement: Sql, options: ListOptions = {}): Promise<Readonly<Row>[]> {
    const once = (): Promise<unknown[]> => this.#list(statement, options);
    const patience = currentPatience();
    return [...(await (patience && !options.rider ? outlast(this.pool, patience, once) : once()))] as Row[];
  }

  /** `work` runs again after a deadlock or, with patience, an outage. So it must have no effect outside the transaction. */
  async transaction<T>(work: (tx: Tx) => Promise<T>): Promise<T> {
    const patience = currentPatience();
    const { result, messages } = await (patience ? this.#transactPatiently(work, patience) : this.#transact(work));
    for (const message of messages) this.#bus.publish(message);
    return result;
  }

  async forgetCommits(): Promise<void> {
    await this.query(this.#marks.forget);
  }

  orm(): Promise<PrismaClient> {
    return (this.#orm ??= Promise.all([import("./generated/client.ts"), import("@prisma/adapter-pg")]).then(
      ([client, adapter]) => new client.PrismaClient({ adapter: new adapter.PrismaPg(this.pool) }),
    ));
  }

  /** A Prisma transaction, with a writer for the audit row and the messages that belong to it. */
  async ormTransaction<T>(work: (orm: Prisma.TransactionClient, writer: Writer) => Promise<T>): Promise<T> {
    const statements: Sql[] = [];
    const messages: BusMessage[] = [];
    const writer: Writer = { write: (each) => statements.push(each), publish: (each) => messages.push(each) };
    const client = await this.orm();
    const result = await client.$transaction(
      async (orm) => {
        const value = await work(orm, writer);
        for (const { text, values } of statements) await orm.$executeRawUnsafe(text, ...values.map(storable));
        return value;
      },
      { maxWait: 10_000, timeout: 10_000 },
    );
    for (const message of messages) this.#bus.publish(message);
    return result;
  }

  #travel(via: pg.Pool | pg.PoolClient, trip: RoundTrip): Promise<void> {
    return new Promise((resolve, reject) =>
      via.query(trip, (error: Error | undefined) => {
        if (!error) return resolve();
        this.disk.note(error);
        reject(error);
      }),
    );
  }

  async #transactPatiently<T>(work: (tx: Tx) => Promise<T>, patience: Patience): Promise<Outcome<T>> {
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
      this.#transact(marked, (outcome) => (sent = outcome)).catch((error: unknown) => {
        if (inDoubt && CommitMarks.wasCommitted(error)) return inDoubt;
        // With an error of its own, Postgres says that it has not committed.
        if ((error as pg.DatabaseError).severity !== "ERROR") inDoubt ??= sent;
        sent = undefined;
        throw error;
      });
    return await outlast(this.pool, patience, attempt, () => inDoubt !== undefined);
  }

  async #transact<T>(work: (tx: Tx) => Promise<T>, onCommit?: (outcome: Outcome<T>) => void): Promise<Outcome<T>> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#transactOnce(work, onCommit);
      } catch (error) {
        if (tries === 5 || (error as pg.DatabaseError).code !== DEADLOCK) throw error;
      }
    }
  }

  /** `onCommit` is called as the commit is sent. */
  async #transactOnce<T>(work: (tx: Tx) => Promise<T>, onCommit?: (outcome: Outcome<T>) => void): Promise<Outcome<T>> {
    const client = await this.pool.connect();
    const messages: BusMessage[] = [];
    const finalActions: (() => void)[] = [];
    // Once one statement fails all later ones do, so the first failure is the one to report.
    let failure: Error | undefined;
    let open = true;
    // Statements from one turn of the event loop go together.
    let next: { trip: RoundTrip; answer: PromiseWithResolvers<void> } | null = null;
    const flush = (): void => {
      if (next) next.answer.resolve(this.#travel(client, next.trip));
      next = null;
    };
    const send = (statement: Sql): [rows: unknown[], answered: Promise<void>] => {
      if (!open) throw new Error("The transaction has ended");
      if (!next) {
        next = { trip: new RoundTrip(), answer: Promise.withResolvers() };
        next.answer.promise.catch((error: Error) => (failure ??= error));
        process.nextTick(flush);
      }
      return [next.trip.add(statement), next.answer.promise];
    };
    const query = async <Row>(statement: Sql): Promise<Row[]> => {
      const [rows, answered] = send(statement);
      await answered;
      return rows as Row[];
    };
    try {
      void send(BEGIN);
      const result = await work({
        query,
        write: (statement) => void send(statement),
        publish: (message) => messages.push(message),
        beforeCommit: (action) => finalActions.push(action),
      });
      for (const action of finalActions) action();
      onCommit?.({ result, messages });
      await query(COMMIT);
      if (failure) throw failure;
      open = false;
      client.release();
      return { result, messages };
    } catch (error) {
      open = false;
      flush();
      await client.query("ROLLBACK").then(
        () => client.release(),
        () => client.release(true),
      );
      throw failure ?? error;
    }
  }
}
