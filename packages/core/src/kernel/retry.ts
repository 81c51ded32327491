// Work that has been accepted tries again through an outage of the database. A caller who is still waiting to have work
// accepted is told of the outage at once.
import { AsyncLocalStorage } from "node:async_hooks";
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { MusterError } from "@muster/protocol";
import type pg from "pg";
import { isDatabaseAway, isOutage } from "./failures.ts";
import { anyOf, q, secondsFromNow, type Statement } from "./sql.ts";

const PROBE_MS = 200;
const LONGEST_PAUSE_MS = 2000;
const MAX_DROPS = 3;
const DROPPED = new MusterError(
  "internal",
  `The database dropped this work's connection ${MAX_DROPS} times in a row while it served others. That happens when one step holds up the gateway for 6 s.`,
);

export interface RetryRule {
  /** Whether to wait and try again. */
  triesAgain(): boolean;
  /** Whether to wait at least until it is known what became of a commit whose answer was lost. */
  checksCommit(): boolean;
}

const current = new AsyncLocalStorage<RetryRule | undefined>();

/** Every SQL statement and transaction that `work` leads to follows this rule. */
export function withRetryRule<T>(rule: RetryRule | undefined, work: () => T): T {
  return current.run(rule, work);
}

export function currentRetryRule(): RetryRule | undefined {
  const rule = current.getStore();
  return rule?.checksCommit() ? rule : undefined;
}

/** Repeats `attempt` whenever the database is back, until it ends in another way than by the database being away. */
export async function retryThroughOutages<T>(
  pool: pg.Pool,
  rule: RetryRule,
  attempt: () => Promise<T>,
  inDoubt = (): boolean => false,
): Promise<T> {
  const answers = (): Promise<boolean> => pool.query("SELECT").then(Boolean, () => false);
  const goesOn = (): boolean => rule.triesAgain() || (inDoubt() && rule.checksCommit());
  for (let tries = 0, drops = 0; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (!isDatabaseAway(error) || !goesOn()) throw error;
      let isUp = await answers();
      drops = isUp && !isOutage(error) ? drops + 1 : 0;
      if (drops === MAX_DROPS) throw DROPPED;
      // A full database answers, and still takes nothing.
      await sleep(Math.min(tries * PROBE_MS, LONGEST_PAUSE_MS));
      for (; !isUp && goesOn(); isUp = await answers()) await sleep(PROBE_MS);
      if (!goesOn()) throw error;
    }
  }
}

/**
 * A transaction that may be tried again begins by inserting its mark, so a second try fails if the first was committed.
 * Asking Postgres about the transaction's id would not do: after a crash it gives out again the ids that it never logged.
 */
export class CommitMarks {
  readonly #writer = randomBytes(8).toString("hex");
  readonly #open = new Set<number>();
  #last = 0;

  open(): { insert: Statement } & Disposable {
    const number = ++this.#last;
    this.#open.add(number);
    return {
      insert: q.insertInto("commitMarks").values({ writer: this.#writer, number }),
      [Symbol.dispose]: () => void this.#open.delete(number),
    };
  }

  /** Deletes the marks that will not be tried again, and those that dead gateways left long ago. */
  get forget(): Statement {
    return q.deleteFrom("commitMarks").where((mark) =>
      mark.or([
        mark("at", "<", secondsFromNow(-30 * 86_400)),
        mark("writer", "=", this.#writer)
          .and("number", "<=", this.#last)
          .and(mark.not(mark("number", "=", anyOf([...this.#open])))),
      ]),
    );
  }

  static wasCommitted(error: unknown): boolean {
    return (error as pg.DatabaseError).constraint === "commit_marks_pkey";
  }
}
