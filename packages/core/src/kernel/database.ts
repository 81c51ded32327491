import pg from "pg";
import type { Bus, BusMessage } from "./bus.ts";
import type { Prisma, PrismaClient } from "./generated/client.ts";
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

function travel(via: pg.Pool | pg.PoolClient, trip: RoundTrip): Promise<void> {
  return new Promise((resolve, reject) =>
    via.query(trip, (error: Error | undefined) => (error ? reject(error) : resolve())),
  );
}

/**
 * One pool for everything. The statements of a run, and those that need the visibility predicate, are SQL on pipelined
 * connections; the rest goes through Prisma, which loads on first use.
 */
export class Database implements Reader {
  readonly pool: pg.Pool;
  readonly #bus: Bus;
  readonly #list: ReturnType<typeof sharedLists>;
  #orm: Promise<PrismaClient> | undefined;

  constructor(url: string, bus: Bus) {
    this.#bus = bus;
    this.#list = sharedLists(bus, (trip) => travel(this.pool, trip));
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
    // A broken connection fails its own queries; the pool then drops it.
    this.pool.on("error", () => {});
    this.pool.on("connect", (client) => client.on("error", () => {}));
  }

  async query<Row>(statement: Sql): Promise<Row[]> {
    const trip = new RoundTrip();
    const rows = trip.add(statement);
    await travel(this.pool, trip);
    return rows as Row[];
  }

  /** A read for a list. Every open dashboard asks for the same one after a change, so its rows may be shared. */
  async list<Row>(statement: Sql, options: ListOptions = {}): Promise<Readonly<Row>[]> {
    return [...(await this.#list(statement, options))] as Row[];
  }

  /** `work` runs again after a deadlock, so it must have no effect outside the transaction. */
  async transaction<T>(work: (tx: Tx) => Promise<T>): Promise<T> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#transactOnce(work);
      } catch (error) {
        if (tries === 5 || (error as pg.DatabaseError).code !== DEADLOCK) throw error;
      }
    }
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

  async #transactOnce<T>(work: (tx: Tx) => Promise<T>): Promise<T> {
    const client = await this.pool.connect();
    const messages: BusMessage[] = [];
    const finalActions: (() => void)[] = [];
    // Once one statement fails all later ones do, so the first failure is the one to report.
    let failure: Error | undefined;
    let open = true;
    // Statements from one turn of the event loop go together.
    let next: { trip: RoundTrip; answer: PromiseWithResolvers<void> } | null = null;
    const flush = (): void => {
      if (next) next.answer.resolve(travel(client, next.trip));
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
      await query(COMMIT);
      if (failure) throw failure;
      open = false;
      client.release();
      for (const message of messages) this.#bus.publish(message);
      return result;
    } catch (error) {
      if (!open) throw error;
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
