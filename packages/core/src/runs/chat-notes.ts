// What one session sends to another session's chat joins that chat's context, so that "tell me more" finds it.
import { textContent, type UserMessage } from "@muster/protocol";
import type { Expression } from "kysely";
import type { App } from "../kernel/context.ts";
import { addJob } from "../kernel/jobs.ts";
import { json, q, type Select } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { headAndTail } from "@muster/sandbox";
import { appendMessage } from "../sessions/journal.ts";

const SENT = "[This was sent to this chat in your name.]";

/** Call it before the text is posted, so that its job comes before the one that sends. It locks no session. */
export async function noteInChat(
  app: App,
  tx: Tx,
  task: { id: string; sessionKey: string },
  conversationId: string,
  text: string,
): Promise<void> {
  const [chat] = await tx.query(q.selectFrom("conversations").select("sessionKey").where("id", "=", conversationId));
  if (!chat || chat.sessionKey === task.sessionKey) return;
  const kept = headAndTail(app.secrets.text(text), app.config.current.limits.toolOutputModelBytes).text;
  const origin = { kind: "message", sessionKey: task.sessionKey } as const;
  const message: UserMessage = { role: "user", content: textContent(`${SENT}\n${kept}`), origin };
  tx.write(q.insertInto("chatNotes").values({ conversationId, taskId: task.id, message: json(message) }));
  // A chat that has never written has no session yet. Its first message takes the notes along.
  if (chat.sessionKey) addJob(tx, "deliver", { sessionKey: chat.sessionKey });
}

export function notesFor(
  sessionKey: string | Expression<string>,
): Select<{ id: number; taskId: string; message: UserMessage | null }> {
  return q
    .selectFrom("chatNotes as n")
    .innerJoin("conversations as c", "c.id", "n.conversationId")
    .select(["n.id", "n.taskId", "n.message"])
    .where("n.seq", "is", null)
    .where("c.sessionKey", "=", sessionKey)
    .orderBy("n.id");
}

/** For a locked session in which no run has begun. A note must not come between a call and its result. */
export async function joinNotes(app: App, tx: Tx, sessionKey: string): Promise<void> {
  for (const { id, taskId, message } of await tx.query(notesFor(sessionKey))) {
    const seq = appendMessage(app, tx, sessionKey, taskId, message as UserMessage);
    tx.write(q.updateTable("chatNotes").set({ message: null, sessionKey, seq }).where("id", "=", id));
  }
}
