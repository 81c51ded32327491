import type pg from "pg";
import { isDiskFull } from "./failures.ts";

/** A statement that must make a file grow. Small writes go on fitting into half-filled pages of a full disk. */
const TAKE_ROOM = `
  CREATE TEMPORARY TABLE room ON COMMIT DROP AS SELECT repeat('x', 1000) FROM generate_series(1, 1000)`;

/** Whether the database's disk is full. Of a Postgres that the gateway does not run, only a refused write tells that. */
export class Disk {
  readonly #pool: pg.Pool;
  readonly #measure: (() => Promise<boolean>) | undefined;
  #refused = false;
  #short = false;

  constructor(pool: pg.Pool, measure?: () => Promise<boolean>) {
    this.#pool = pool;
    this.#measure = measure;
  }

  get full(): boolean {
    return this.#refused || this.#short;
  }

  note(error: unknown): void {
    this.#refused ||= isDiskFull(error);
  }

  async check(): Promise<void> {
    if (this.#measure) this.#short = await this.#measure();
    if (!this.#refused || this.#short) return;
    this.#refused = await this.#pool.query(TAKE_ROOM).then(
      () => false,
      // A role that may make no temporary table finds out by its next write.
      (error: pg.DatabaseError) => error.code !== "42501",
    );
  }
}
