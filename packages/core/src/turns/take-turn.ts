// A turn of a client that keeps the conversation itself, as OpenAI's clients do. One task can span several requests: each
// is a step, which ends when the task does or when it hands out calls of the client's tools.
import { randomUUID } from "node:crypto";
import { type Message, MusterError, sessionKeyFor, type ToolResultMessage, type UserMessage } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { requireAgent } from "../agents/find.ts";
import type { App, Ctx, KeyActor } from "../kernel/context.ts";
import { fingerprint } from "../kernel/digest.ts";
import type { Tx } from "../kernel/transaction.ts";
import { resumeRun } from "../runs/enqueue.ts";
import { stopTree } from "../runs/finish.ts";
import { checkSessionAgent, SESSION_MOVED_ON, type Submission, submitMessage } from "../runs/send.ts";
import { lockSession } from "../sessions/journal.ts";
import { agentNamedBy, qualifySessionKey } from "../sessions/session-keys.ts";
import { checkCallerTools, unansweredCalls, unpackId, withFreeNames, withModelsNames } from "../tasks/caller-calls.ts";
import { setInput } from "../tasks/ledger.ts";
import { outputCheck } from "../tasks/output-schema.ts";
import { taskVisibleTo } from "../tasks/read.ts";
import { headOf, lockTask, readInput, type RunSettings, type TaskRow, TASKS } from "../tasks/records.ts";
import { takeAnswers } from "../tools/caller/answers.ts";
import { historyThrough, paired, withStorableImages } from "./history.ts";
import { isOvertaken, readEndedStep, type StepEnd, type StepId, type StepReceipt } from "./steps.ts";

export interface Turn {
  agentId?: string | undefined;
  /** A session's key or name. Its transcript is then the history, and `messages` can only seed it. */
  session?: string | undefined;
  /** `messages` follow what had been said by the end of this step. */
  previous?: StepId | undefined;
  /** No two of the assistant's in a row. A result needs no `toolName`. */
  messages: Message[];
  settings: RunSettings;
  metadata?: Submission["metadata"];
  idempotencyKey?: string | undefined;
}

/** A turn with its agent and its session worked out, and its messages parted after the assistant's last. */
interface Placed extends Turn {
  agentId: string;
  sessionKey: string | undefined;
  head: Message[];
  results: ToolResultMessage[];
  said: UserMessage[];
}

const SUPERSEDED = { status: "cancelled", error: "Its caller went on with another request." } as const;

/** Returns once the step's work is committed. */
export async function takeTurn(ctx: Ctx, given: Turn): Promise<StepReceipt> {
  authorizeKey(ctx, "chat");
  const turn = await place(ctx, given);
  const { sessionKey, previous, messages, results, said } = turn;
  if (results.length + said.length === 0)
    throw new MusterError("invalid_request", "messages: the last one must be the user's or a tool's, and not empty.");
  const resumed = results.length > 0 && (await resume(ctx, turn));
  if (resumed) return resumed;
  const step = previous && (await readEndedStep(ctx, previous));
  if (sessionKey) return beginInSession(ctx, turn, sessionKey, step);
  return step ? beginAfter(ctx, turn, step) : begin(ctx, turn, paired(messages));
}

async function beginInSession(
  ctx: Ctx<KeyActor>,
  turn: Placed,
  sessionKey: string,
  previous?: StepEnd,
): Promise<StepReceipt> {
  const { messages, head, results, said } = turn;
  const isBranch =
    previous &&
    (previous.task.sessionKey !== sessionKey || (results.length === 0 && (await isOvertaken(ctx, previous))));
  if (isBranch) {
    const message = "A named session cannot branch, and that response is not its latest. Name only one of the two.";
    throw new MusterError("conflict", message);
  }
  if (head.length + said.length === 0) throw SESSION_MOVED_ON;
  const onBehind = (tx: Tx): Promise<void> => endUnanswered(ctx, tx, sessionKey);
  return begin(ctx, turn, paired(head.length > 0 ? messages : said), { sessionKey, onBehind });
}

/** In the step's own session if nothing has happened there since, and otherwise in a copy. */
async function beginAfter(ctx: Ctx<KeyActor>, turn: Placed, step: StepEnd): Promise<StepReceipt> {
  const { messages, said } = turn;
  const { sessionKey, keyId, agentId, finishedAt } = step.task;
  if (keyId === ctx.actor.grant.id && agentId === turn.agentId && finishedAt && said.length === messages.length) {
    try {
      const onBehind = (): Promise<void> => Promise.reject(SESSION_MOVED_ON);
      return await begin(ctx, turn, said, { sessionKey, onlyAtSeq: step.endSeq, onBehind });
    } catch (error) {
      if (error !== SESSION_MOVED_ON) throw error;
    }
  }
  return begin(ctx, turn, paired([...(await historyThrough(ctx, step)), ...messages]));
}

async function place(ctx: Ctx<KeyActor>, turn: Turn): Promise<Placed> {
  const { session } = turn;
  const named = session?.startsWith("agent:") ? agentNamedBy(session) : null;
  if (session && named) checkSessionAgent({ key: session, agentId: named }, turn.agentId);
  const agent = requireAgent(ctx, named ?? turn.agentId);
  const { outputSchema } = turn.settings;
  const tools = turn.settings.tools && withFreeNames(ctx.app, agent, turn.settings.tools);
  checkCallerTools(ctx.app, agent, tools);
  if (outputSchema) await outputCheck(outputSchema, ctx.app.config.current.limits);
  const messages = await withStorableImages(turn.messages);
  const head = messages.slice(0, messages.findLastIndex(({ role }) => role === "assistant") + 1);
  const tail = messages.slice(head.length);
  return {
    ...turn,
    agentId: agent.id,
    settings: { ...turn.settings, tools },
    sessionKey: session && sessionKeyFor(ctx.actor.grant, agent.id, session),
    messages,
    head,
    results: tail.filter((message) => message.role === "toolResult"),
    said: tail.filter((message) => message.role === "user"),
  };
}

function markOf({ previous }: Turn, messages: Message[]): string {
  return fingerprint([previous ?? null, messages]);
}

/** A new task. Its input is the last that the user said, and tool calls may have followed that. */
async function begin(
  ctx: Ctx<KeyActor>,
  turn: Placed,
  given: Message[],
  where?: Pick<Submission, "sessionKey" | "onlyAtSeq" | "onBehind">,
): Promise<StepReceipt> {
  const { agentId, previous, settings, metadata, idempotencyKey, messages } = turn;
  const history = withModelsNames(given, settings.tools);
  const end = history.findLastIndex(({ role }) => role === "user") + 1;
  if (end === 0) throw new MusterError("invalid_request", "messages: at least one must be the user's.");
  const start = history.slice(0, end).findLastIndex(({ role }) => role !== "user") + 1;
  const receipt = await submitMessage(ctx, {
    ...(where ?? { sessionKey: qualifySessionKey(`openai:${randomUUID()}`, agentId), throwaway: true }),
    agentId,
    earlier: history.slice(0, start),
    content: (history.slice(start, end) as UserMessage[]).flatMap(({ content }) => content),
    later: history.slice(end),
    settings,
    metadata,
    step: settings.tools && { seq: 0, mark: markOf(turn, messages) },
    whole: true,
    idempotencyKey,
    // The first goes on in the previous step's session, and so a repeat finds that it must branch.
    asked: previous && { previous, messages, settings },
  });
  return { ...receipt, seq: 0 };
}

/**
 * Gives the results to the task that waits for them. It goes on only if the history is still the one that it has;
 * otherwise it ends, and the turn needs a new one.
 */
async function resume(ctx: Ctx<KeyActor>, turn: Placed): Promise<StepReceipt | null> {
  const { app, actor } = ctx;
  const { previous, head, results, said, idempotencyKey } = turn;
  const taskId = unpackId("call", results[0]?.toolCallId ?? "")?.taskId;
  if (!taskId) return null;
  const own = TASKS.where("t.id", "=", taskId).where("t.keyId", "=", actor.grant.id).where(taskVisibleTo(ctx));
  const [found] = await app.db.query(own.where("t.agentId", "=", turn.agentId));
  if (!found || (turn.sessionKey ?? found.sessionKey) !== found.sessionKey) return null;
  const { sessionKey } = found;
  const mark = markOf(turn, turn.messages);
  const receiptAt = (seq: number): StepReceipt => ({ taskId, sessionKey, seq, lastEventId: String(seq - 1) });

  return app.db.transaction(actor, async (tx) => {
    const [session, task, input] = await Promise.all([
      lockSession(tx, sessionKey),
      lockTask(tx, taskId),
      readInput(tx, taskId),
    ]);
    if (!input?.step) return null;
    const { step, message } = input;
    const joins = turn.sessionKey ?? (idempotencyKey && idempotencyKey === step.idempotencyKey);
    if (step.mark === mark && joins) return receiptAt(step.seq);
    const open = task.parked?.on === "caller" ? await unansweredCalls(tx, task) : [];
    if (open.length === 0 || !results.every(({ toolCallId }) => open.some(({ id }) => id === toolCallId))) return null;
    const answers = open.map(({ id }, index) => {
      const result = results.find(({ toolCallId }) => toolCallId === id);
      if (result) return [task.answeredCalls + index, result] as const;
      throw new MusterError("invalid_request", `The tool call "${id}" has no result. Send one for each call.`);
    });
    const answered = await takeAnswers(app, tx, task, new Map(answers));
    const isSameHistory =
      head.length > 0
        ? step.mark === markOf(turn, head.slice(0, -1))
        : previous?.taskId === taskId && previous.seq === step.seq;
    if (said.length > 0 || !(turn.sessionKey ?? isSameHistory)) {
      await supersede(app, tx, task);
      return null;
    }
    await resumeRun(tx, answered);
    setInput(tx, taskId, { message, ...turn.settings, step: { seq: session.lastSeq, mark, idempotencyKey } });
    return receiptAt(session.lastSeq);
  });
}

/** A client that drops a tool call and says something else would otherwise wait behind its own earlier task. */
async function endUnanswered({ app, actor }: Ctx<KeyActor>, tx: Tx, sessionKey: string): Promise<void> {
  const [head] = await tx.query(headOf(sessionKey));
  if (head?.parked?.on !== "caller" || head.keyId !== actor.grant.id) return;
  if ((await readInput(tx, head.id))?.step) await supersede(app, tx, head);
}

async function supersede(app: App, tx: Tx, { id: taskId, sessionKey }: TaskRow): Promise<void> {
  await stopTree(app, tx, { taskId, sessionKey }, SUPERSEDED, false);
}
