import type { Answers, QuestionStatus } from "@muster/protocol";
import type { Principal } from "../kernel/context.ts";
import { json, now, q, type RowOf } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { lockedSession } from "../sessions/journal.ts";

export type QuestionRow = RowOf<"questions">;

export interface Closing {
  status: Exclude<QuestionStatus, "pending">;
  answers?: Answers;
  by?: Principal;
}

/** Closes the question that a task is parked on. The caller has locked the task and its session. */
export function closeQuestion(
  tx: Tx,
  task: { id: string; sessionKey: string },
  { status, answers, by }: Closing,
): void {
  tx.write(
    q
      .updateTable("questions")
      .set({ status, answeredBy: by?.name ?? null, answeredById: by?.id ?? null, closedAt: now })
      .$if(answers !== undefined, (update) => update.set({ answers: json(answers ?? {}) }))
      .where("taskId", "=", task.id)
      .where("status", "=", "pending"),
  );
  // A task outlives its session, and an incognito session must leave no words behind.
  if (lockedSession(tx, task.sessionKey).incognito) tx.write(q.deleteFrom("questions").where("taskId", "=", task.id));
  announceQuestion(tx, task);
}

export function announceQuestion(tx: Tx, { sessionKey }: { sessionKey: string }): void {
  tx.publish({ topic: "changed", key: "questions", sessionKey });
}
