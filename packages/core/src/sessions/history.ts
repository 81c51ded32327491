import {
  type DurableEvent,
  type EventBody,
  type History,
  type HistoryInput,
  MusterError,
  type OutputInput,
  type Page,
  type SessionInput,
  type TranscriptItem,
} from "@muster/protocol";
import type { InferResult } from "kysely";
import { authorize, seesRaw, viewFor } from "../access/authorize.ts";
import { recordAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { everyPage, toPage, withinPageBytes } from "../kernel/paging.ts";
import { q, sql } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import { requireSession } from "./find.ts";

const EVENTS_PER_PAGE = 100;

export type MessageBody = Extract<EventBody, { type: "message" }>;

const EVENTS = q.selectFrom("sessionEvents").select(["seq", "at", "body"]);
export const COMPACTIONS = EVENTS.where("type", "=", sql.lit("compaction")).$narrowType<{
  body: Extract<EventBody, { type: "compaction" }>;
}>();
/** Where a query for stored messages starts. */
export const MESSAGES = EVENTS.where("type", "=", sql.lit("message")).$narrowType<{ body: MessageBody }>();
export type MessageRow = InferResult<typeof MESSAGES>[number];

/** The next page of a session's stored events, raw and oldest first. */
export async function readEvents(reader: Reader, key: string, after: number): Promise<Page<DurableEvent>> {
  const next = EVENTS.where("sessionKey", "=", key)
    .where("seq", ">", after)
    .orderBy("seq")
    .limit(EVENTS_PER_PAGE + 1);
  return toPage(
    await reader.query(withinPageBytes(next, "body")),
    EVENTS_PER_PAGE,
    ({ seq, at, body }) => ({ ...body, seq, at }),
    (row) => row.seq,
  );
}

export function everyEvent(reader: Reader, key: string, after: number): AsyncIterable<DurableEvent[]> {
  return everyPage((cursor) => readEvents(reader, key, Number(cursor ?? after)));
}

export function toTranscriptItem({ seq, at, body }: MessageRow): TranscriptItem {
  return { id: String(seq), taskId: body.taskId, at, ...body.message };
}

export async function getHistory(ctx: Ctx, { sessionKey, limit, cursor }: HistoryInput): Promise<History> {
  authorize(ctx, "read");
  const session = await requireSession(ctx, sessionKey, "content");
  const { lastSeq, resetSeq } = session;
  const before = Math.min(Number(cursor ?? Infinity), lastSeq + 1);
  const newest = MESSAGES.where("sessionKey", "=", sessionKey)
    .where("seq", ">", resetSeq)
    .where("seq", "<", before)
    .orderBy("seq", "desc")
    .limit(limit + 1);
  const rows = await ctx.app.db.query(withinPageBytes(newest, "body"));
  const { items, nextCursor } = toPage(rows, limit, toTranscriptItem, (row) => row.seq);
  const compactions = await ctx.app.db.query(
    COMPACTIONS.where("sessionKey", "=", sessionKey)
      .where("seq", ">", Number(nextCursor ?? resetSeq))
      .where("seq", "<", before)
      .orderBy("seq"),
  );
  return {
    compactions: await viewFor(
      ctx,
      compactions.map(({ body, ...event }) => ({ ...body, ...event })),
    ),
    items: await viewFor(ctx, items.toReversed(), session),
    nextCursor,
    lastEventId: String(lastSeq),
    redacted: !seesRaw(ctx.actor, session),
  };
}

/** The whole structured result of a tool call. */
export async function getOutput(ctx: Ctx, { sessionKey, messageId }: OutputInput): Promise<{ details: unknown }> {
  authorize(ctx, "read");
  const { resetSeq } = await requireSession(ctx, sessionKey, "content");
  const [row] = await ctx.app.db.query(
    MESSAGES.select("fullDetails")
      .where("sessionKey", "=", sessionKey)
      .where("seq", "=", sql<number>`${messageId}::bigint`)
      .where("seq", ">", resetSeq),
  );
  if (row?.body.message.role !== "toolResult")
    throw new MusterError("not_found", `Message ${messageId} is not a tool result.`);
  return viewFor(ctx, { details: row.fullDetails ?? row.body.message.details });
}

/** Every stored event, raw, from before any reset too. */
export async function exportSession(ctx: Ctx, { sessionKey }: SessionInput): Promise<AsyncIterable<DurableEvent[]>> {
  authorize(ctx, "administer");
  const session = await requireSession(ctx, sessionKey, "content");
  await recordAudit(ctx, { action: "session.export", target: sessionKey, session });
  return everyEvent(ctx.app.db, sessionKey, 0);
}
