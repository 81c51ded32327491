// What the call in flight has printed, for whoever must answer it in its caller's place. tools/printed-output.ts keeps it.
import { stripVTControlCharacters } from "node:util";
import { headAndTail } from "@muster/sandbox";
import { type App, perApp } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import type { TaskRow } from "../tasks/records.ts";

/** By task: the calls on this gateway that have printed something. */
export const printingOn = perApp(() => new Map<string, { lease: number; text(): string }>());

/** Masked and bounded, as a result is. Empty if nothing was printed. */
export async function printedBy(app: App, tx: Tx, task: TaskRow): Promise<string> {
  const here = printingOn(app).get(task.id);
  if (here?.lease === task.lease) return here.text();
  const [row] = await tx.query(q.selectFrom("tasks").select("printed").where("id", "=", task.id));
  const saved = row?.printed ?? "";
  // What another gateway has streamed is newer than what it has saved, but is only the end of a long output.
  const live = app.live.get(task.sessionKey);
  const streamed = live?.taskId === task.id ? app.secrets.text(stripVTControlCharacters(live.output)) : "";
  if (!streamed.startsWith(saved)) return saved;
  return headAndTail(streamed, app.config.current.limits.toolOutputModelBytes).text;
}
