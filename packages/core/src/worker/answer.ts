// What counts as an answer, and how a model that gave none, or half of one, is asked for the rest.
import { answerOf, type AssistantMessage, type Message, textContent, textOf, toolCallsOf } from "@muster/protocol";
import { q } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import { CUT_AS_ASKED } from "../tasks/explain-failure.ts";
import type { RunSettings, TaskRow } from "../tasks/records.ts";

export const MAX_CONTINUATIONS = 3;
const GO_ON =
  "[Your reply was cut off by the output limit. Continue from its very last character. Do not repeat any of it, " +
  "and add no introduction: the two texts will be joined as they are.]";
const ASK_AGAIN = "[Your last reply held no answer and no valid tool call. Think briefly, then give one.]";
/** A shorter repeat may be chance, as when a list of numbers goes on. */
const SHORTEST_REPEAT = 12;
const LONGEST_REPEAT = 2000;
/** A text that opens with this much of the reply's own start has begun again. */
const RESTART_CHARS = 40;

/** Text that the output limit cut off. A cut call is not continued: the model is told of it in the call's result. */
export function isCut(message: Message | undefined): boolean {
  return message?.role === "assistant" && message.stopReason === "length" && toolCallsOf(message).length === 0;
}

/** The gateway's request to go on is not stored. It follows from the transcript, so it is the same in every request. */
export function withRequestsToGoOn(messages: Message[]): Message[] {
  return messages.flatMap((message, index): Message[] =>
    isCut(message) && messages[index + 1]?.role !== "user"
      ? [message, { role: "user", content: textContent(GO_ON) }]
      : [message],
  );
}

/** It joins the last message, since some chat templates refuse a user's turn after a user's or a tool's. */
export function withRequestToAnswer(messages: Message[]): Message[] {
  const last = messages.at(-1);
  if (!last || last.role === "assistant") return messages;
  return messages.with(-1, { ...last, content: [...last.content, ...textContent(ASK_AGAIN)] });
}

/** The texts of the cut reply that ends a run's transcript. They are read from storage, since a summary may hide them. */
export async function readCutParts(reader: Reader, task: TaskRow): Promise<string[]> {
  const rows = await reader.query(
    q
      .selectFrom("sessionEvents")
      .select("body")
      .where("sessionKey", "=", task.sessionKey)
      .where("role", "=", "assistant")
      .where("seq", ">", q.selectFrom("tasks").select("afterSeq").where("id", "=", task.id))
      .orderBy("seq"),
  );
  const cut = rows
    .flatMap(({ body }) => (body.type === "message" && body.message.role === "assistant" ? body.message : []))
    .filter(isCut);
  return cut.slice(cut.findLastIndex((message) => !message.continues)).map(({ content }) => textOf(content));
}

/** A reply as it is stored, and all of the text that it ends. */
export interface Judged {
  message: AssistantMessage;
  text: string;
}

/** Joins a reply to the cut text `before` it, if any, and turns one that says nothing into a failure. */
export function judgeReply(model: string, reply: AssistantMessage, before: string): Judged {
  const own = textOf(reply.content);
  if (reply.stopReason === "error" || reply.stopReason === "aborted") return { message: reply, text: before || own };
  const added = before ? newTextOf(before, own) : null;
  const text = added === null ? own : before + added;
  if (toolCallsOf(reply).length === 0 && (!own.trim() || !answerOf(text))) {
    const error = `${model} gave no answer: ${lackOf(reply, own)}.`;
    return { message: { ...reply, stopReason: "error", error, passing: "unusable" }, text: before };
  }
  if (added === null) return { message: reply, text };
  const content = added === own ? reply.content : withText(reply.content, added);
  return { message: { ...reply, content, continues: true }, text };
}

/** Whether the caller's own limit has cut the reply. Going on would pass that limit, so the run ends there. */
export function isAtCallersLimit(reply: AssistantMessage, { sampling }: RunSettings): boolean {
  return reply.stopReason === "length" && sampling?.max_tokens !== undefined;
}

/** `judgeReply`, and what the caller has asked besides. */
export function judgeAsAsked(model: string, reply: AssistantMessage, before: string, settings: RunSettings): Judged {
  if (isAtCallersLimit(reply, settings)) {
    const content = reply.content.filter(({ type }) => type !== "toolCall");
    const { message, text } = judgeReply(model, { ...reply, content }, before);
    return { message: { ...message, error: CUT_AS_ASKED }, text };
  }
  if (!settings.mustCall || reply.stopReason !== "stop") return judgeReply(model, reply, before);
  const error = `${model} made no tool call, and the caller requires one.`;
  return { message: { ...reply, stopReason: "error", error, passing: "unusable" }, text: before };
}

function lackOf({ content, stopReason }: AssistantMessage, text: string): string {
  if (stopReason === "length") return "it reached its output limit before it began one";
  const reasoned = text.trim() || content.some((block) => block.type === "thinking");
  return reasoned ? "its reply held only reasoning" : "its reply was empty";
}

/** What a continuation adds, less what it says again. Null if it starts the reply over. */
function newTextOf(before: string, said: string): string | null {
  const text = answerOf(said) === said.trim() || !answerOf(before) ? said : answerOf(said);
  const start = answerOf(before).slice(0, RESTART_CHARS);
  if (start && text.trimStart().startsWith(start)) return null;
  // A model that was cut inside a code block often opens the block again.
  const inBlock = (before.match(/^ {0,3}```/gm)?.length ?? 0) % 2 === 1;
  const rest = inBlock ? text.replace(/^\s*```\w+\n/, "") : text;
  for (let length = Math.min(before.length, rest.length, LONGEST_REPEAT); length >= SHORTEST_REPEAT; length--) {
    const repeat = before.slice(-length);
    // Text that repeats itself anyway, such as a rule of dashes, may rightly go on in the same way.
    if (rest.startsWith(repeat)) return (repeat + repeat).indexOf(repeat, 1) < length ? rest : rest.slice(length);
  }
  return rest;
}

function withText(content: AssistantMessage["content"], text: string): AssistantMessage["content"] {
  const first = content.findIndex((block) => block.type === "text");
  return content.flatMap((block, index): AssistantMessage["content"] =>
    block.type !== "text" ? [block] : index === first && text ? textContent(text) : [],
  );
}
