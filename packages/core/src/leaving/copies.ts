// A replay has a copy of its original's words, so it goes whenever any of those do.
import type { App } from "../kernel/context.ts";
import { anyOf, q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { stopTree } from "../runs/finish.ts";

/** Locks the sessions of the replays of these sessions' tasks, and those beneath them. The caller has locked `keys`. */
export async function lockCopies(tx: Tx, keys: string[]): Promise<string[]> {
  const copies = q.selectFrom("sessions").select("key").where("copyOf", "=", anyOf(keys));
  return (await tx.query(copies.orderBy("createdAt").forUpdate())).map(({ key }) => key);
}

/** Returns whether any was open. Its gateway has yet to hear of that, so its rows must stay a moment longer. */
export async function stopCopies(app: App, tx: Tx, copies: string[]): Promise<boolean> {
  const tasks = q.selectFrom("tasks").select(["id as taskId", "sessionKey"]).where("sessionKey", "=", anyOf(copies));
  const open = await tx.query(tasks.where("finishedAt", "is", null));
  const ending = { status: "cancelled", error: "Cancelled, since the task that it replays is being deleted." } as const;
  for (const ref of open) await stopTree(app, tx, ref, ending, true);
  return open.length > 0;
}
