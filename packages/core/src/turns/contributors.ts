// Whose words are in a session's history. A copy of another's would outlast their erasure, and pass for the caller's own.
import { type Condition, q, type Select, sql } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import type { SessionRow } from "../sessions/records.ts";

/** The tasks since the session's last reset that meet a condition on `tasks as t`. */
export function tasksInContext({ key, resetSeq }: SessionRow, which: Condition): Select<{ id: string }> {
  const reset = q.selectFrom("sessionEvents").select("at").where("sessionKey", "=", key).where("seq", "=", resetSeq);
  return q
    .selectFrom("tasks as t")
    .select("t.id")
    .where("t.sessionKey", "=", key)
    .where("t.kind", "<>", "tool")
    .where((t) => t("t.finishedAt", "is", null).or("t.finishedAt", ">", sql<string>`coalesce(${reset}, '-infinity')`))
    .where(which);
}

/** The principal ids of those who asked for these tasks. Null stands for a task that names nobody. */
export async function askersOf(reader: Reader, tasks: Select<{ id: string }>): Promise<(string | null)[]> {
  const rows = await reader.query(
    q
      .selectFrom("tasks")
      .select(({ ref }) => sql<string | null>`${ref("rights")} ->> 'asker'`.as("id"))
      .distinct()
      .where("id", "in", tasks),
  );
  return rows.map(({ id }) => id);
}

/** The principal ids of those who gave these tasks an answer, or a reason for a denial. */
export async function answerersOf(
  reader: Reader,
  { key }: SessionRow,
  tasks: Select<{ id: string }>,
): Promise<string[]> {
  const rows = await reader.query(
    q
      .selectFrom("approvals")
      .select("decidedById as id")
      .where("sessionKey", "=", key)
      .where("taskId", "in", tasks)
      .where("status", "=", "denied")
      .where("reason", "is not", null)
      .union(q.selectFrom("questions").select("answeredById as id").where("taskId", "in", tasks)),
  );
  return rows.flatMap(({ id }) => id ?? []);
}
