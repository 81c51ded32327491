import { type App, SYSTEM } from "../kernel/context.ts";
import { q, sql } from "../kernel/sql.ts";
import { addTerms } from "../tasks/ledger.ts";
import { outcomeTerms } from "../tasks/outcome-terms.ts";

/** A migration sets this to the ledger's end. It cannot do the work itself, since SQL cannot redact. */
const SETTING = "outcomes_unindexed_below";
const AT_ONCE = 50;

/** Makes the results and errors of some older tasks searchable, newest first. Returns whether more are left. */
export async function indexOlderOutcomes(app: App): Promise<boolean> {
  const [mark] = await app.db.query(q.selectFrom("settings").select("value").where("name", "=", SETTING));
  if (!mark) return false;
  const rows = await app.db.query(
    q
      .selectFrom("tasks")
      .select(["id", "position"])
      .where("position", "<", Number(mark.value))
      .where("finishedAt", "is not", null)
      .orderBy("position", "desc")
      .limit(sql.lit(AT_ONCE)),
  );
  const terms = new Map<string, string>();
  // One at a time, since a result can be large.
  for (const { id } of rows) {
    const [task] = await app.db.query(q.selectFrom("tasks").select(["result", "error"]).where("id", "=", id));
    if (task) terms.set(id, outcomeTerms(app, task.result, task.error));
  }
  const last = rows.at(-1);
  await app.db.transaction(SYSTEM, async (tx) => {
    const move = last
      ? q
          .updateTable("settings")
          .set({ value: String(last.position) })
          .where("name", "=", SETTING)
          .where("value", "=", mark.value)
          .returning("name")
      : q.deleteFrom("settings").where("name", "=", SETTING).returning("name");
    // Another gateway may have done the same stretch.
    if ((await tx.query(move)).length > 0) for (const [id, each] of terms) addTerms(tx, id, each);
  });
  return last !== undefined;
}
