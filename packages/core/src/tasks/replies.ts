import { type AssistantMessage, isForModel } from "@muster/protocol";
import { q } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import { everyEvent, type MessageBody } from "../sessions/history.ts";

/** The messages that a task added to its session, in order, whatever a summary or a reset has hidden since. */
export async function messagesOf(reader: Reader, taskId: string): Promise<(MessageBody & { seq: number })[]> {
  const [task] = await reader.query(q.selectFrom("tasks").select(["sessionKey", "afterSeq"]).where("id", "=", taskId));
  const messages = [];
  for await (const events of task ? everyEvent(reader, task.sessionKey, task.afterSeq) : []) {
    for (const event of events.filter((each) => each.taskId === taskId)) {
      if (event.type === "message") messages.push(event);
      if (event.type === "task" && event.task.finishedAt) return messages;
    }
  }
  return messages;
}

/** What the task's model said, without its failures. */
export async function repliesOf(reader: Reader, taskId: string): Promise<AssistantMessage[]> {
  const messages = await messagesOf(reader, taskId);
  return messages.flatMap(({ message }) => (message.role === "assistant" && isForModel(message) ? message : []));
}
