// Prisma Client, for plain records. It loads on first use.
import pg from "pg";
import type { Prisma, PrismaClient } from "./generated/client.ts";
import type { Connection } from "./execute.ts";

export type Orm = Pick<PrismaClient, Uncapitalize<Prisma.ModelName>>;
/** Outside a transaction, nothing is written. */
export type OrmReader = { [Model in keyof Orm]: Pick<Orm[Model], "findUnique" | "findFirst" | "findMany" | "count"> };

export async function openOrm(pool: pg.Pool): Promise<OrmReader> {
  const [{ PrismaClient }, { PrismaPg }] = await load();
  return new PrismaClient({ adapter: new PrismaPg(pool) });
}

/** Stands in for a pool, which is all that Prisma's adapter takes. It never connects. */
class BorrowedConnection extends pg.Pool {
  connection: Connection | null = null;
  override query = ((config: pg.QueryArrayConfig) =>
    this.connection?.query(config) ?? Promise.reject(new Error("The transaction has ended"))) as pg.Pool["query"];
}

/** Clients that work inside a transaction that was begun elsewhere. Each is slow to make, and so is used again. */
export class TransactionOrms {
  readonly #idle: { orm: Orm; pool: BorrowedConnection }[] = [];

  async borrow(connection: Connection): Promise<{ orm: Orm } & Disposable> {
    const made = this.#idle.pop() ?? (await makeOrm());
    made.pool.connection = connection;
    return {
      orm: made.orm,
      [Symbol.dispose]: () => {
        made.pool.connection = null;
        this.#idle.push(made);
      },
    };
  }
}

async function makeOrm(): Promise<{ orm: Orm; pool: BorrowedConnection }> {
  const [{ PrismaClient }, { PrismaPg }] = await load();
  const pool = new BorrowedConnection();
  const factory = new PrismaPg(pool);
  const adapter = await factory.connect();
  // Prisma wraps some operations in a transaction of its own. Here they are in one already.
  adapter.startTransaction = async () => ({
    provider: adapter.provider,
    adapterName: adapter.adapterName,
    options: { usePhantomQuery: true },
    queryRaw: (query) => adapter.queryRaw(query),
    executeRaw: (query) => adapter.executeRaw(query),
    commit: async () => {},
    rollback: async () => {},
  });
  factory.connect = async () => adapter;
  return { orm: new PrismaClient({ adapter: factory }), pool };
}

function load(): Promise<[typeof import("./generated/client.ts"), typeof import("@prisma/adapter-pg")]> {
  return Promise.all([import("./generated/client.ts"), import("@prisma/adapter-pg")]);
}
