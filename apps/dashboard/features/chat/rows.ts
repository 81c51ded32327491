import {
  type AssistantMessage,
  type DurableEvent,
  type History,
  textContent,
  textOf,
  type ToolCall,
  toolCallsOf,
  type TranscriptItem,
} from "@muster/protocol";

export type ItemOf<Role> = Extract<TranscriptItem, { role: Role }>;

export interface ToolRow {
  kind: "tool";
  key: string;
  taskId: string | null;
  /** Absent while the call is on an older page that has not been loaded. */
  call?: ToolCall;
  result?: ItemOf<"toolResult">;
}

interface MessageRow {
  kind: "message";
  key: string;
  taskId: string | null;
  item: ItemOf<"user" | "assistant">;
  /** On a failed model call after which the run went on: the model that was asked next. */
  nextModel?: string;
  /** On a reply that was continued: the ids of its earlier parts. */
  partIds?: string[];
}

export type Compaction = Extract<DurableEvent, { type: "compaction" }>;

export type Row = ToolRow | MessageRow | { kind: "compaction"; key: string; taskId: string; compaction: Compaction };

export function modelOf({ source }: AssistantMessage): string | undefined {
  return source && `${source.provider}/${source.model}`;
}

export function isCut({ stopReason }: AssistantMessage): boolean {
  return stopReason === "error" || stopReason === "aborted";
}

/** A reply that was continued is shown as one text, since the cut may lie inside a word or a code block. */
function joined(start: MessageRow["item"], rest: ItemOf<"assistant">): ItemOf<"assistant"> {
  const others = [...start.content, ...rest.content].filter((block) => block.type === "thinking");
  return { ...rest, content: [...others, ...textContent(textOf(start.content) + textOf(rest.content))] };
}

export function holds(row: ToolRow | MessageRow, messageId: string): boolean {
  return row.kind === "tool" ? row.result?.id === messageId : [row.item.id, ...(row.partIds ?? [])].includes(messageId);
}

export function inOrder({ items, compactions }: History): (TranscriptItem | Compaction)[] {
  const seqOf = (each: TranscriptItem | Compaction): number => ("seq" in each ? each.seq : Number(each.id));
  return [...items, ...compactions].toSorted((a, b) => seqOf(a) - seqOf(b));
}

/** Puts each result with its call. Some providers reuse call ids, so a result belongs to the latest open call. */
export function rowsOf(items: (TranscriptItem | Compaction)[]): Row[] {
  const rows: Row[] = [];
  const open = new Map<string, ToolRow>();
  let failed: MessageRow | undefined;
  let cutOff: MessageRow | undefined;
  for (const item of items) {
    if ("throughSeq" in item) {
      rows.push({ kind: "compaction", key: String(item.seq), taskId: item.taskId, compaction: item });
      continue;
    }
    if (item.role === "toolResult") {
      const row = open.get(item.toolCallId);
      open.delete(item.toolCallId);
      if (row) row.result = item;
      else rows.push({ kind: "tool", key: item.id, taskId: item.taskId, result: item });
      continue;
    }
    const message: MessageRow = { kind: "message", key: item.id, taskId: item.taskId, item };
    if (cutOff && item.role === "assistant" && item.continues) {
      rows.splice(rows.indexOf(cutOff), 1);
      message.item = joined(cutOff.item, item);
      message.partIds = [...(cutOff.partIds ?? []), cutOff.key];
    }
    rows.push(message);
    if (item.role === "user" || item.local) continue;
    if (item.stopReason === "length") cutOff = message;
    if (failed?.taskId === item.taskId) failed.nextModel = modelOf(item);
    failed = item.stopReason === "error" ? message : undefined;
    if (isCut(item)) continue;
    for (const [index, call] of toolCallsOf(item).entries()) {
      const row: ToolRow = { kind: "tool", key: `${item.id}.${index}`, taskId: item.taskId, call };
      open.set(call.id, row);
      rows.push(row);
    }
  }
  return rows;
}
