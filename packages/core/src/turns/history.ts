// The history that a turn's task starts from: what the client sent, what an earlier step left, or a summary of either.
import { randomUUID } from "node:crypto";
import {
  type ContentBlock,
  isForModel,
  type Message,
  MusterError,
  type ToolCall,
  toolCallsOf,
  type ToolResultMessage,
  type Usage,
} from "@muster/protocol";
import { openCalls } from "@muster/runtime";
import { authorizeKey } from "../access/authorize.ts";
import { personIdOf } from "../access/principals.ts";
import { requireAgent } from "../agents/find.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { storableImage } from "../kernel/images/fit.ts";
import { aliased, q } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import { submitMessage } from "../runs/send.ts";
import { summaryMessage, withTime } from "../sessions/context.ts";
import { requireSession } from "../sessions/find.ts";
import { COMPACTIONS, MESSAGES } from "../sessions/history.ts";
import { refuseReplay, type SessionRow } from "../sessions/records.ts";
import { qualifySessionKey } from "../sessions/session-keys.ts";
import { answerersOf, askersOf, tasksInContext } from "./contributors.ts";
import { endOf, followStep, NOT_COPIED, readEndedStep, type StepEnd, type StepId } from "./steps.ts";

/** Tells a sealed summary from anything else that the vault has sealed. */
const SUMMARY_MARK = "compaction\n";

/**
 * Puts each call's result after it, in the calls' order, as a transcript has them. A call without one is refused: a run
 * would take it for its model's own, and carry it out.
 */
export function paired(messages: Message[]): Message[] {
  const ordered: Message[] = [];
  let calls: ToolCall[] = [];
  const results: ToolResultMessage[] = [];
  function close(): void {
    const byCall = Map.groupBy(results.splice(0), ({ toolCallId }) => toolCallId);
    for (const { id, name } of calls) {
      const result = byCall.get(id)?.shift();
      if (!result)
        throw new MusterError("invalid_request", `The tool call "${id}" has no result. Send one for each call.`);
      ordered.push({ ...result, toolName: name });
    }
    const [stray] = [...byCall.values()].flat();
    if (stray)
      throw new MusterError("invalid_request", `The result for "${stray.toolCallId}" follows no such tool call.`);
  }
  for (const message of messages) {
    if (message.role === "toolResult") {
      results.push(message);
      continue;
    }
    close();
    ordered.push(message);
    calls = message.role === "assistant" ? toolCallsOf(message) : [];
  }
  close();
  return ordered;
}

export async function withStorableImages(messages: Message[]): Promise<Message[]> {
  const stored: Message[] = [];
  for (const message of messages) {
    if (message.role === "assistant" || message.content.every(({ type }) => type === "text")) {
      stored.push(message);
      continue;
    }
    const content: ContentBlock[] = [];
    for (const block of message.content)
      content.push(...(block.type === "image" ? await storableImage(block) : [block]));
    stored.push({ ...message, content });
  }
  return stored;
}

/** The model's context before an event, the agent's own tool calls included, to begin another session with. */
export async function contextBefore(
  reader: Reader,
  { key, resetSeq }: SessionRow,
  seq: number,
  withTimes = false,
): Promise<Message[]> {
  const [compaction] = await reader.query(
    COMPACTIONS.where("sessionKey", "=", key)
      .where("seq", ">", resetSeq)
      .where("seq", "<", seq)
      .orderBy("seq", "desc")
      .limit(1),
  );
  const rows = await reader.query(
    MESSAGES.where("sessionKey", "=", key)
      .where("seq", ">", compaction?.body.throughSeq ?? resetSeq)
      .where("seq", "<", seq)
      .where((row) => row.not("leftOut"))
      .orderBy("seq"),
  );
  const messages = rows.flatMap(({ body }) =>
    isForModel(body.message) ? withTime(withoutRecords(body.message), withTimes ? body.sent : undefined) : [],
  );
  return compaction ? [summaryMessage(compaction.body.summary), ...messages] : messages;
}

/** The model's context as the step left it. */
export async function historyThrough(ctx: Ctx<KeyActor>, { task, endSeq, calls }: StepEnd): Promise<Message[]> {
  const session = await requireSession(ctx, task.sessionKey, "content");
  if (session.incognito) throw new MusterError("conflict", NOT_COPIED);
  refuseReplay(session);
  await refuseOtherPeoplesWords(ctx, session, task.id);
  const messages = await contextBefore(ctx.app.db, session, endSeq);
  const open = openCalls(messages).map(({ call }) => call);
  const asking = messages.findLast(({ role }) => role === "assistant");
  // The client knows the calls that it was handed by other ids, and never heard of those that were to follow.
  if (asking?.role === "assistant")
    asking.content = asking.content.flatMap((block): typeof asking.content => {
      if (block.type !== "toolCall" || !open.includes(block)) return [block];
      const handed = calls[open.indexOf(block)];
      return handed ? [{ ...block, id: handed.id }] : [];
    });
  return messages;
}

/** One key may go on from another key's step, since only a person can be erased. */
async function refuseOtherPeoplesWords({ app, actor }: Ctx<KeyActor>, session: SessionRow, id: string): Promise<void> {
  const t = aliased<"tasks", "t">();
  const place = q.selectFrom("tasks").select("position").where("id", "=", id);
  const copied = tasksInContext(session, t("t.position", "<=", place).or("t.steersTaskId", "=", id));
  const contributors = (await Promise.all([askersOf(app.db, copied), answerersOf(app.db, session, copied)])).flat();
  if (contributors.some((each) => personIdOf(each) !== null && each !== actor.principal.id))
    throw new MusterError("forbidden", "That history has another person's words in it, so it cannot be copied.");
}

/** Usage, details and the like stay with the session in which they arose. */
function withoutRecords(message: Message): Message {
  if (message.role === "user") return message;
  if (message.role === "toolResult") return { ...message, details: undefined, detailsOmitted: undefined };
  const { role, content, stopReason, source, continues } = message;
  return { role, content, stopReason, source, continues };
}

export interface Compacted {
  taskId: string;
  /** For `openSummary`. */
  sealed: string;
  usage: Usage;
  notices: string[];
}

/** Summarizes a history as `/compact` does, in a task of its own. Null if the caller leaves first. */
export async function compactHistory(
  ctx: Ctx,
  input: { agentId?: string; previous?: StepId; messages: Message[]; idempotencyKey?: string },
  signal: AbortSignal,
): Promise<Compacted | null> {
  authorizeKey(ctx, "chat");
  const { app } = ctx;
  const { previous, messages, idempotencyKey } = input;
  const before = previous ? await historyThrough(ctx, await readEndedStep(ctx, previous)) : [];
  const earlier = paired([...before, ...(await withStorableImages(messages))]);
  if (earlier.length === 0) throw new MusterError("invalid_request", "input: there is nothing to compact.");
  const receipt = await submitMessage(ctx, {
    sessionKey: qualifySessionKey(`openai:${randomUUID()}`, requireAgent(ctx, input.agentId).id),
    throwaway: true,
    earlier,
    content: [{ type: "text", text: "/compact" }],
    idempotencyKey,
  });
  const end = await endOf(followStep(ctx, receipt, signal));
  if (!end) return null;
  const { taskId, sessionKey } = receipt;
  const [made] = await app.db.query(COMPACTIONS.where("sessionKey", "=", sessionKey).limit(1));
  if (!made) throw new MusterError("run_failed", end.task.error ?? end.text, { taskId });
  const sealed = app.vault.seal(SUMMARY_MARK + made.body.summary);
  return { taskId, sealed, usage: end.usage, notices: made.body.error ? [end.text] : [] };
}

export function openSummary({ app }: Ctx, sealed: string): Message {
  let text = "";
  try {
    text = app.vault.open(sealed);
  } catch {
    // Refused below, as any other text is.
  }
  if (text.startsWith(SUMMARY_MARK)) return summaryMessage(text.slice(SUMMARY_MARK.length));
  throw new MusterError("invalid_request", "input: a compaction item was altered, or was not made by this gateway.");
}
