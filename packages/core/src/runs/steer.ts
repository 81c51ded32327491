import { covers } from "../access/rights.ts";
import type { App, Rights } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import { type ContextEntry, withTime } from "../sessions/context.ts";
import { appendMessage, lockedSession } from "../sessions/journal.ts";
import type { SessionRow } from "../sessions/records.ts";
import { inState } from "../sessions/run-states.ts";
import { addVoice, hasPrivateThings } from "../sessions/voices.ts";
import { joinTask, markSteered } from "../tasks/ledger.ts";
import { headOf, readInput, type RunInput, type TaskRow, TASKS } from "../tasks/records.ts";

/** Returns the live run's task if the sender may steer it. The caller holds the session's lock. */
export async function askToSteer(tx: Tx, sessionKey: string, sender: Rights): Promise<string | undefined> {
  const [head] = await tx.query(headOf(sessionKey));
  if (!head || !(await maySteer(tx, sender, head))) return undefined;
  markSteered(tx, head.id);
  return head.id;
}

export async function maySteer(tx: Tx, sender: Rights, head: TaskRow): Promise<boolean> {
  if (!covers(sender, head.rights)) return false;
  // Nor anything that is another's alone, and it may put nothing of the sender's where another finds it.
  if (sender.asker !== head.rights.asker && (hasPrivateThings(head.rights) || sender.member)) return false;
  // The run must have no host or secret that the sender lacks.
  if (sender.through?.some((id) => id !== head.agentId && !head.rights.through?.includes(id))) return false;
  if (sender.trust !== "owner" && sender.asker !== head.rights.asker) {
    // What is always allowed for one asker is not for another.
    const standing = await tx.query(
      q.selectFrom("standingApprovals").select("asker").where("asker", "=", head.rights.asker).limit(1),
    );
    if (standing.length > 0) return false;
  }
  return true;
}

export function waitingSteers(reader: Reader, task: TaskRow): Promise<TaskRow[]> {
  return reader.query(TASKS.where("t.steersTaskId", "=", task.id).where(inState("t", "behind")).orderBy("t.position"));
}

/** Moves the messages that wait to steer a run into its transcript. One that comes too late runs in its own turn. */
export async function joinSteers(
  app: App,
  tx: Tx,
  task: TaskRow,
  sentTime: (app: App, session: SessionRow, steer: TaskRow, input: RunInput) => Promise<string | undefined>,
): Promise<ContextEntry[]> {
  const entries: ContextEntry[] = [];
  for (const steer of await waitingSteers(tx, task)) {
    const [input] = await Promise.all([readInput(tx, steer.id), joinTask(tx, steer)]);
    const session = lockedSession(tx, task.sessionKey);
    addVoice(session, steer.rights);
    if (!input) continue;
    const sent = await sentTime(app, session, steer, input);
    entries.push({
      seq: appendMessage(app, tx, task.sessionKey, steer.id, input.message, sent),
      message: withTime(app.secrets.value(input.message), sent),
    });
  }
  return entries;
}
