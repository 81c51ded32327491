import { isForModel, type Message } from "@muster/protocol";
import type { App } from "../kernel/context.ts";
import { json, sql } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import type { MessageRow } from "./history.ts";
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

/** Costs the same however long the stored history is. */
export async function readContext(reader: Reader, key: string): Promise<Context> {
  const rows = await reader.query<{ summary: string | null } & Partial<MessageRow>>(sql`
    SELECT summary, NULL AS seq, NULL AS body FROM sessions WHERE key = ${key} AND summary IS NOT NULL
    UNION ALL (
      SELECT NULL, seq, body FROM session_events
      WHERE session_key = ${key} AND type = 'message' AND NOT left_out
        AND seq > (SELECT summary_seq FROM sessions WHERE key = ${key}))
    ORDER BY seq NULLS FIRST`);
  const entries = rows.flatMap(({ seq, body }) =>
    seq && body && isForModel(body.message) ? [{ seq, message: withoutDetails(body.message) }] : [],
  );
  return { summary: rows[0]?.summary ?? null, entries };
}

/** For a secret that someone pasted, or that was stored before Muster was given it. A provider signs its own messages. */
export function withoutSecrets({ secrets }: App, { summary, entries }: Context): Context {
  return {
    summary: secrets.value(summary),
    entries: entries.map((entry) => (entry.message.role === "assistant" ? entry : secrets.value(entry))),
  };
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
    tx.write(sql`UPDATE session_events SET left_out = true WHERE session_key = ${key} AND seq = ${seq}`);
}

export function storeSummary(
  tx: Tx,
  key: string,
  compaction: { taskId: string; throughSeq: number; summary: string; error: string | null },
): void {
  appendEvent(tx, key, { type: "compaction", ...compaction });
  tx.write(
    sql`UPDATE sessions SET summary = ${json(compaction.summary)}, summary_seq = ${compaction.throughSeq} WHERE key = ${key}`,
  );
}
