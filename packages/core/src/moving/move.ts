// What the parts of one import share, and the marks by which each thing comes only once.
import type { HomeImportReport } from "@muster/protocol";
import type { Config } from "../kernel/config.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { fingerprint } from "../kernel/digest.ts";
import { anyOf, q, sql } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";

export interface Move {
  ctx: Ctx<KeyActor>;
  /** OpenClaw's home, by its real path. Nothing in it is opened for writing. */
  home: string;
  dryRun: boolean;
  /** The config that is in force after the import. */
  config: Config;
  report: Pick<HomeImportReport, "brought" | "before" | "left" | "todo">;
}

export function markOf(...name: string[]): string {
  return fingerprint(name);
}

/** Those of these marks that an earlier import has left. */
export async function marked(reader: Reader, marks: string[]): Promise<Set<string>> {
  const rows = await reader.query(q.selectFrom("importMarks").select("id").where("id", "=", anyOf(marks)));
  return new Set(rows.map(({ id }) => id));
}

/** False if another import has left one of them meanwhile. */
export async function leaveMarks(tx: Tx, marks: string[]): Promise<boolean> {
  const added = await tx.query(
    q
      .insertInto("importMarks")
      .columns(["id"])
      .expression(q.selectNoFrom(sql<string>`unnest(${marks}::text[])`.as("id")))
      .onConflict((conflict) => conflict.doNothing())
      .returning("id"),
  );
  return added.length === marks.length;
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
