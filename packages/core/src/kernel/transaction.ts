import { MusterError } from "@muster/protocol";
import type { RawBuilder } from "kysely";
import type pg from "pg";
import type { BusMessage } from "./bus.ts";
import type { Actor } from "./context.ts";
import { type Connection, execute } from "./execute.ts";
import type { Orm, TransactionOrms } from "./orm.ts";
import { q, type Select, type Statement } from "./sql.ts";

/** A task that was cancelled, or taken over by another gateway, is no longer this gateway's to write for. */
export const LEASE_LOST = new MusterError("conflict", "The task was stopped.");

/** Ends a dry run at the point where the real call would take effect, such as its first commit. */
export const WOULD_ACT = new Error("A dry run stops here");

export interface Reader {
  query<Row>(statement: Select<Row>): Promise<Row[]>;
}

/** Statements are sent at once and in order, without waiting for those before them. Awaiting one costs a round trip. */
export interface Tx extends Reader {
  query<Row>(statement: Statement<Row>): Promise<Row[]>;
  /** Sends a statement without waiting for it. If it fails, the transaction does. */
  write(statement: Statement | RawBuilder<unknown>): void;
  /** Prisma Client, inside this transaction. */
  orm(): Promise<Orm>;
  /** Published once the transaction has committed. */
  publish(message: BusMessage): void;
  beforeCommit(action: () => void): void;
  /** Called once: after the commit has been published, or else with false, which may mean that its answer was lost. */
  afterEnd(action: (committed: boolean) => void): void;
  /**
   * If a task is acting, keeps its lease from changing until the commit, or throws `LEASE_LOST`. Every transaction does
   * this before it commits. Call it sooner only if the work reads or ends that task itself.
   */
  fence(): Promise<void>;
}

/** What a transaction has to show once it is known to have been committed. */
export interface Outcome<T> {
  result: T;
  messages: BusMessage[];
  endActions: ((committed: boolean) => void)[];
}

/** One try at a transaction, on a connection of its own. */
export class Transaction implements Tx {
  readonly #client: pg.PoolClient;
  readonly #actor: Actor;
  readonly #orms: TransactionOrms;
  readonly #messages: BusMessage[] = [];
  readonly #finalActions: (() => void)[] = [];
  readonly #endActions: Outcome<unknown>["endActions"] = [];
  #borrowed: Promise<{ orm: Orm } & Disposable> | undefined;
  #fenced: Promise<void> | undefined;
  /** Once one statement fails all later ones do, so the first failure is the one to report. */
  #failure: Error | undefined;
  #open = true;

  readonly #connection: Connection = {
    query: (config) => {
      if (!this.#open) throw new Error("The transaction has ended");
      // The statements of one turn of the event loop leave in one write, which costs more than building them.
      const { stream } = this.#client.connection;
      if (stream.writableCorked === 0) {
        stream.cork();
        process.nextTick(() => stream.uncork());
      }
      const answer = this.#client.query(config);
      answer.catch((error: Error) => (this.#failure ??= error));
      return answer;
    },
  };

  constructor(client: pg.PoolClient, actor: Actor, orms: TransactionOrms) {
    this.#client = client;
    this.#actor = actor;
    this.#orms = orms;
  }

  /** Commits or rolls back, and gives the connection back. `onCommit` is called as the commit is sent. */
  async run<T>(work: (tx: Tx) => Promise<T>, onCommit?: (outcome: Outcome<T>) => void): Promise<Outcome<T>> {
    let broken = false;
    try {
      void this.#connection.query({ text: "BEGIN", rowMode: "array" });
      const outcome = { result: await work(this), messages: this.#messages, endActions: this.#endActions };
      // Last, because a session is locked before any of its tasks.
      await this.fence();
      if (this.#actor.kind === "session" && this.#actor.dryRun) throw WOULD_ACT;
      for (const action of this.#finalActions) action();
      onCommit?.(outcome);
      const committed = this.#connection.query({ text: "COMMIT", rowMode: "array" });
      this.#open = false;
      await committed;
      if (this.#failure) throw this.#failure;
      return outcome;
    } catch (error) {
      this.#open = false;
      await this.#client.query("ROLLBACK").catch(() => (broken = true));
      for (const action of this.#endActions.splice(0)) action(false);
      throw this.#failure ?? error;
    } finally {
      this.#client.release(broken);
      this.#borrowed?.then((each) => each[Symbol.dispose]()).catch(() => {});
    }
  }

  async query<Row>(statement: Statement<Row>): Promise<Row[]> {
    return execute(this.#connection, statement, true);
  }

  write(statement: Statement | RawBuilder<unknown>): void {
    execute(this.#connection, statement, true).catch(() => {});
  }

  async orm(): Promise<Orm> {
    return (await (this.#borrowed ??= this.#orms.borrow(this.#connection))).orm;
  }

  publish(message: BusMessage): void {
    this.#messages.push(message);
  }

  beforeCommit(action: () => void): void {
    this.#finalActions.push(action);
  }

  afterEnd(action: (committed: boolean) => void): void {
    this.#endActions.push(action);
  }

  async fence(): Promise<void> {
    const task = this.#actor.kind === "session" && this.#actor.task;
    if (!task) return;
    const held = q
      .selectFrom("tasks")
      .select("id")
      .where("id", "=", task.id)
      .where("lease", "=", task.lease)
      .forShare();
    return (this.#fenced ??= this.query(held).then((rows) =>
      rows.length > 0 ? undefined : Promise.reject(LEASE_LOST),
    ));
  }
}
