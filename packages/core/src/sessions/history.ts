import {
  type DurableEvent,
  type EventBody,
  type History,
  type HistoryInput,
  MusterError,
  type OutputInput,
  type SessionInput,
  type TranscriptItem,
} from "@muster/protocol";
import { authorize, seesRaw, viewFor } from "../access/authorize.ts";
import { recordAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { toPage, withinPageBytes } from "../kernel/paging.ts";
import { sql } from "../kernel/sql.ts";
import { everyEvent } from "./events.ts";
import { requireSession } from "./find.ts";

export interface MessageRow {
  seq: number;
  at: string;
  body: Extract<EventBody, { type: "message" }>;
}

export function toTranscriptItem({ seq, at, body }: MessageRow): TranscriptItem {
  return { id: String(seq), taskId: body.taskId, at, ...body.message };
}

export async function getHistory(ctx: Ctx, { sessionKey, limit, cursor }: HistoryInput): Promise<History> {
  authorize(ctx, "read");
  const { lastSeq, resetSeq } = await requireSession(ctx, sessionKey, "content");
  const before = Math.min(Number(cursor ?? Infinity), lastSeq + 1);
  const newest = sql`
    SELECT seq, at, body FROM session_events
    WHERE session_key = ${sessionKey} AND type = 'message' AND seq > ${resetSeq} AND seq < ${before}
    ORDER BY seq DESC LIMIT ${limit + 1}`;
  const rows = await ctx.app.db.query<MessageRow>(withinPageBytes(newest, "body"));
  const { items, nextCursor } = toPage(rows, limit, toTranscriptItem, (row) => row.seq);
  const compactions = await ctx.app.db.query<{
    seq: number;
    at: string;
    body: Extract<EventBody, { type: "compaction" }>;
  }>(sql`
    SELECT seq, at, body FROM session_events
    WHERE session_key = ${sessionKey} AND type = 'compaction' AND seq > ${nextCursor ?? resetSeq} AND seq < ${before} ORDER BY seq`);
  return {
    compactions: await viewFor(
      ctx,
      compactions.map(({ body, ...event }) => ({ ...body, ...event })),
    ),
    items: await viewFor(ctx, items.toReversed()),
    nextCursor,
    lastEventId: String(lastSeq),
    redacted: !seesRaw(ctx.actor),
  };
}

/** The whole structured result of a tool call. */
export async function getOutput(ctx: Ctx, { sessionKey, messageId }: OutputInput): Promise<{ details: unknown }> {
  authorize(ctx, "read");
  const { resetSeq } = await requireSession(ctx, sessionKey, "content");
  const [row] = await ctx.app.db.query<MessageRow & { full: unknown }>(sql`
    SELECT body, full_details AS full FROM session_events
    WHERE session_key = ${sessionKey} AND seq = ${messageId}::bigint AND seq > ${resetSeq} AND type = 'message'`);
  if (row?.body.message.role !== "toolResult")
    throw new MusterError("not_found", `Message ${messageId} is not a tool result.`);
  return viewFor(ctx, { details: row.full ?? row.body.message.details });
}

/** Every stored event, raw, from before any reset too. */
export async function exportSession(ctx: Ctx, { sessionKey }: SessionInput): Promise<AsyncIterable<DurableEvent[]>> {
  authorize(ctx, "administer");
  const session = await requireSession(ctx, sessionKey, "content");
  await recordAudit(ctx, { action: "session.export", target: sessionKey, session });
  return everyEvent(ctx.app.db, sessionKey, 0);
}
