import type { App } from "../kernel/context.ts";
import type { Tx } from "../kernel/transaction.ts";
import { setNotices } from "../tasks/ledger.ts";
import type { TaskRow } from "../tasks/records.ts";
import { postText } from "./outbox.ts";

const MAX_NOTICES = 20;

/**
 * Tells the asker of something that the run left out or did otherwise than asked, once for each task. A chat sender
 * reads it too, so it names no host and no setting's value.
 */
export async function addNotice(app: App, tx: Tx, task: TaskRow, text: string): Promise<TaskRow> {
  const notices = task.notices ?? [];
  if (notices.includes(text) || notices.length >= MAX_NOTICES) return task;
  const { conversationId, id: taskId } = task;
  if (conversationId) await postText(app, tx, { conversationId, taskId, isReply: false }, text);
  return setNotices(tx, task, [...notices, text]);
}
