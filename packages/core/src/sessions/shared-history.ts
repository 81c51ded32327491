import { setImmediate } from "node:timers/promises";
import { type Message, spokenOf, textOf, toolCallsOf } from "@muster/protocol";
import { headAndTail } from "@muster/sandbox";
import { authorize } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { everyPage, toPage, withinPageBytes } from "../kernel/paging.ts";
import { IMAGE_OMITTED } from "../kernel/redaction/images.ts";
import { redactAnySize } from "../kernel/redaction/redactor.ts";
import { sql } from "../kernel/sql.ts";
import { requireSession } from "./find.ts";
import { type MessageRow, MESSAGES } from "./history.ts";

export interface SharedMessage {
  messageId: string;
  role: Message["role"];
  text: string;
  at: string;
  toolName?: string;
  fromSessionKey?: string;
  author?: string;
  truncated?: true;
}

export interface SharedHistory {
  messages: SharedMessage[];
  /** A message was cut, or some of those asked for did not fit. */
  truncated: boolean;
  contentRedacted: boolean;
  hasMore: boolean;
  /** The offset from which older messages go on. */
  nextOffset: number | null;
}

export interface SharedHistoryInput {
  sessionKey: string;
  limit: number;
  /** How many of the newest messages to skip. */
  offset: number;
  includeTools: boolean;
}

const PAGE = 64;

/** The bounded, redacted view of a transcript that another session gets. */
export async function getSharedHistory(ctx: Ctx, input: SharedHistoryInput): Promise<SharedHistory> {
  authorize(ctx, "read");
  const { sessionKey, limit, offset, includeTools } = input;
  const { resetSeq } = await requireSession(ctx, sessionKey, "content");
  const { historyBlockChars, historyBytes } = ctx.app.config.current.limits;
  const rows = newestFirst(ctx, input, resetSeq);

  const view: SharedHistory = {
    messages: [],
    truncated: false,
    contentRedacted: false,
    hasMore: false,
    nextOffset: null,
  };
  let room = historyBytes - 500;
  let taken = 0;
  for await (const { seq, at, body } of rows) {
    const { text, redacted } = await redactedText(ctx, body.message, includeTools);
    // A page of messages that are each quick to redact is not.
    if (text.length > historyBlockChars) await setImmediate();
    if (!text) {
      taken++;
      continue;
    }
    view.hasMore = view.messages.length === limit;
    if (view.hasMore) break;
    const cut = text.length > historyBlockChars;
    const message: SharedMessage = {
      messageId: String(seq),
      role: body.message.role,
      text: cut ? headAndTail(text, historyBlockChars).text : text,
      at,
      ...(body.message.role === "toolResult" && { toolName: body.message.toolName }),
      ...(body.message.role === "user" && body.message.origin && { fromSessionKey: body.message.origin.sessionKey }),
      ...(body.message.role === "user" && body.message.author && { author: body.message.author.name }),
      ...(cut && { truncated: true }),
    };
    room -= Buffer.byteLength(JSON.stringify(message)) + 1;
    view.truncated ||= cut || room < 0;
    view.hasMore = room < 0 && view.messages.length > 0;
    if (view.hasMore) break;
    taken++;
    view.contentRedacted ||= redacted;
    view.messages.unshift(message);
  }
  view.nextOffset = view.hasMore ? offset + taken : null;
  return view;
}

/** Read a page at a time, so that a few long messages that fill the view are all that is held in memory. */
async function* newestFirst({ app }: Ctx, input: SharedHistoryInput, resetSeq: number): AsyncGenerator<MessageRow> {
  const pages = everyPage(async (before) => {
    const newest = MESSAGES.where("sessionKey", "=", input.sessionKey)
      .where("seq", ">", resetSeq)
      .$if(!input.includeTools, (all) => all.where("role", "<>", sql.lit("toolResult")))
      .$if(before !== null, (all) => all.where("seq", "<", Number(before)))
      .orderBy("seq", "desc")
      .limit(PAGE + 1)
      .offset(before ? 0 : input.offset);
    const rows = await app.db.query(withinPageBytes(newest, "body"));
    return toPage(
      rows,
      PAGE,
      (row) => row,
      (row) => row.seq,
    );
  });
  for await (const page of pages) yield* page;
}

async function redactedText(
  { app }: Ctx,
  message: Message,
  includeTools: boolean,
): Promise<{ text: string; redacted: boolean }> {
  const said = message.role === "assistant" ? spokenOf(textOf(message.content)) : textOf(message.content);
  const parts = { said, calls: includeTools && message.role === "assistant" ? toolCallsOf(message) : [] };
  const safe = await redactAnySize(app.redactor, "value", parts);
  const calls = safe.calls.map((call) => `[called ${call.name} ${JSON.stringify(call.arguments)}]`);
  const images = message.content.filter((block) => block.type === "image").map(() => IMAGE_OMITTED);
  const stopped = message.role === "assistant" && message.stopReason === "aborted" && "[stopped before the end]";
  return { text: [safe.said, ...images, ...calls, stopped].filter(Boolean).join("\n"), redacted: safe !== parts };
}
