import { isForModel, type Message, textContent, textOf } from "@muster/protocol";
import { personIdOf } from "../access/principals.ts";
import type { App } from "../kernel/context.ts";
import { json, q, sql } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import type { MessageBody } from "./history.ts";
import { appendEvent } from "./journal.ts";

export interface ContextEntry {
  seq: number;
  /** As the model gets it. */
  message: Message;
  /** Set once that differs from what is stored. */
  stored?: Message;
}

/** What a session's own model works from: the real bytes since its last compaction or reset. */
export interface Context {
  summary: string | null;
  entries: ContextEntry[];
}

/** Stands at the start of a context for all that the summary replaced. */
export function summaryMessage(summary: string): Message {
  return { role: "user", content: [{ type: "text", text: `[Summary of the conversation so far]\n${summary}` }] };
}

/** Costs the same however long the stored history is. */
export async function readContext(reader: Reader, key: string): Promise<Context> {
  const session = q.selectFrom("sessions").where("key", "=", key);
  const summary = session
    .select(["summary", sql<number | null>`NULL`.as("seq"), sql<MessageBody | null>`NULL`.as("body")])
    .where("summary", "is not", null);
  const messages = q
    .selectFrom("sessionEvents")
    .select([sql<null>`NULL`.as("summary"), "seq", "body"])
    .where("sessionKey", "=", key)
    .where("type", "=", sql.lit("message"))
    .where((eb) => eb.not("leftOut"))
    .where("seq", ">", session.select("summarySeq"))
    .$narrowType<{ body: MessageBody }>();
  const rows = await reader.query(summary.unionAll(messages).orderBy("seq", (order) => order.nullsFirst()));
  const entries: ContextEntry[] = [];
  for (const { seq, body } of rows) {
    if (!seq || !body) continue;
    const { message } = body;
    if (isForModel(message)) entries.push({ seq, message: withTime(withoutDetails(message), body.sent) });
    else if (message.role === "assistant" && message.stopReason === "aborted" && !message.local)
      tellOfStop(entries, seq, textOf(message.content));
  }
  return { summary: rows[0]?.summary ?? null, entries };
}

const STOPPED =
  "[Note from the gateway: this turn was stopped before its end. What it was asked to do no longer stands, unless a later message asks for it again.]";

/** The note is the reply of the stopped turn, or ends the one it has, so that roles alternate as some providers demand. */
function tellOfStop(entries: ContextEntry[], seq: number, textSoFar: string): void {
  const note = textContent(`${textSoFar}\n\n${STOPPED}`.trimStart());
  const last = entries.at(-1)?.message;
  const reply = last?.role === "assistant" ? last : undefined;
  if (reply) entries.pop();
  const content = [...(reply?.content ?? []), ...note];
  entries.push({ seq, message: { ...reply, role: "assistant", content, stopReason: "stop" } });
}

/** For a secret that someone pasted, or that was stored before Muster was given it. A provider signs its own messages. */
export function withoutSecrets({ secrets }: App, { summary, entries }: Context): Context {
  return {
    summary: secrets.value(summary),
    entries: entries.map((entry) => (entry.message.role === "assistant" ? entry : secrets.value(entry))),
  };
}

/** The model is told who wrote each message once a person writes, or more than one asker. A lone key's text goes as it is. */
export function withTellingAuthors(context: Context): Context {
  const ids = new Set(
    context.entries.flatMap(({ message }) => (message.role === "user" && !message.origin ? [message.author?.id] : [])),
  );
  const [only] = ids;
  if (ids.size > 1 || !only || personIdOf(only)) return context;
  const entries = context.entries.map((entry) => {
    if (entry.message.role !== "user") return entry;
    const { author: _author, ...message } = entry.message;
    return { ...entry, message };
  });
  return { ...context, entries };
}

export function withTime(message: Message, sent: string | undefined): Message {
  return sent && message.role === "user" ? { ...message, sent } : message;
}

/** A result's structured details are for people and programs. */
function withoutDetails(message: Message): Message {
  if (message.role !== "toolResult") return message;
  const { role, toolCallId, toolName, content, isError } = message;
  return { role, toolCallId, toolName, content, isError };
}

/** Takes messages out of the context for good. They stay in the transcript. */
export function leaveOut(tx: Tx, key: string, entries: ContextEntry[]): void {
  for (const { seq } of entries)
    tx.write(
      q.updateTable("sessionEvents").set({ leftOut: true }).where("sessionKey", "=", key).where("seq", "=", seq),
    );
}

export function storeSummary(
  tx: Tx,
  key: string,
  compaction: { taskId: string; throughSeq: number; summary: string; error: string | null },
): void {
  appendEvent(tx, key, { type: "compaction", ...compaction });
  tx.write(
    q
      .updateTable("sessions")
      .set({ summary: json(compaction.summary), summarySeq: compaction.throughSeq })
      .where("key", "=", key),
  );
}
