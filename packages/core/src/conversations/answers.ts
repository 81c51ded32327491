// What comes from a chat for a run that waits there: a reply to `conversations_turn`, or the answer to a question.
import type { ContentBlock } from "@muster/protocol";
import type { InboundMessage } from "../channels/adapter.ts";
import type { ChannelAccount } from "../kernel/config.ts";
import { type App, type Principal, SYSTEM } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { wasShown } from "../runs/outbox.ts";
import { aboutNextItem, lockQuestion, nextItem, PENDING_QUESTIONS, takeAnswers, takeTyped } from "../runs/questions.ts";
import { answerWaitingTurn } from "./turn.ts";

/** Gives a message to the call that waits for it, so that it starts no run. Returns that call's task. */
export async function answerWhatWaits(
  app: App,
  tx: Tx,
  { conversationId, sessionKey, by }: { conversationId: string; sessionKey: string; by: Principal },
  message: InboundMessage,
  attachments: ContentBlock[],
): Promise<string | null> {
  const asked = PENDING_QUESTIONS.where("rootSessionKey", "=", sessionKey)
    .where("asker", "=", by.id)
    .where("conversationId", "is not", null);
  // Most messages answer nothing, and pay one statement to learn that.
  const [waits] = await tx.query(
    q.selectNoFrom((eb) => [
      eb.exists(q.selectFrom("replyWaits").select("taskId").where("conversationId", "=", conversationId)).as("reply"),
      eb.exists(asked.select("id")).as("answer"),
    ]),
  );
  const waiter = waits?.reply ? await answerWaitingTurn(app, tx, conversationId, message, attachments) : null;
  if (waiter || !waits?.answer) return waiter;
  for (const pending of await tx.query(asked.selectAll())) {
    const open = await lockQuestion(tx, pending);
    if (!open || !(await wasShown(tx, open.task.id, aboutNextItem(open.question)))) continue;
    await takeTyped(app, tx, open, message.text.trim() || "(An attachment follows.)", by);
    // An answer is text, so a message with more than that also takes its own turn.
    return attachments.length > 0 ? null : open.task.id;
  }
  return null;
}

/** Whether a call waits for an answer in the room itself, outside its threads. */
export async function isAwaitedIn(app: App, { channel, account }: ChannelAccount, peerId: string): Promise<boolean> {
  const room = q
    .selectFrom("conversations")
    .select("conversations.id")
    .where((eb) => eb.and({ channel, account, peerId, threadId: "" }));
  const reply = q.selectFrom("replyWaits").select("taskId").where("conversationId", "in", room);
  const answer = PENDING_QUESTIONS.select("id").where("conversationId", "in", room);
  const [row] = await app.db.query(q.selectNoFrom((eb) => eb.exists(reply).or(eb.exists(answer)).as("waits")));
  return Boolean(row?.waits);
}

/** The button of an option was pressed. Returns what to tell the one who pressed it. */
export function answerByButton(app: App, by: Principal, [id = "", at, option]: string[]): Promise<string> {
  return app.db.transaction(SYSTEM, async (tx) => {
    const [found] = await tx.query(
      q.selectFrom("questions").selectAll().where("id", "=", id).where("conversationId", "is not", null),
    );
    if (found?.asker !== by.id) return "This question is not for you.";
    const open = await lockQuestion(tx, found);
    if (!open) return `This question is already ${found.status === "pending" ? "closed" : found.status}.`;
    if (nextItem(open.question) !== Number(at)) return "This question is already answered.";
    const item = open.question.questions[Number(at)];
    const label = item?.options[Number(option)]?.label;
    if (!item || label === undefined) return "There is no such option.";
    await takeAnswers(app, tx, open, { [item.id]: [label] }, by);
    return `You chose: ${label}`;
  });
}
