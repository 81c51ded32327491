import {
  type ContentBlock,
  type Message,
  type Metadata,
  MusterError,
  type SendInput,
  textContent,
  textOf,
  type Usage,
} from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { signed } from "../access/principals.ts";
import { rightsOf } from "../access/rights.ts";
import { requireAgent, requireModel } from "../agents/find.ts";
import { attachUploads, keepAttached } from "../files/attached.ts";
import type { Ctx } from "../kernel/context.ts";
import { openSession } from "../sessions/create.ts";
import { chooseModel } from "../sessions/patch.ts";
import { refuseReplay } from "../sessions/records.ts";
import { agentNamedBy } from "../sessions/session-keys.ts";
import { findEarlierTask, idempotencyOf } from "../tasks/idempotency.ts";
import type { RunInput, RunSettings, TaskRow } from "../tasks/records.ts";
import { NO_USAGE } from "../tasks/spend.ts";
import { parseChatCommand } from "./chat-command.ts";
import { enqueueRun, type NewRun, startOrSchedule } from "./enqueue.ts";
import { answerByMessage } from "./questions.ts";
import { askToSteer } from "./steer.ts";

export interface Submission {
  sessionKey: string;
  /** The session was made up for this request, so a repeat of the request names another. */
  throwaway?: boolean;
  /** If set, the session must be this agent's. */
  agentId?: string | undefined;
  content: ContentBlock[];
  /** Used only if the session has no transcript of its own yet. */
  earlier?: Message[];
  /** Refused if the session has one. */
  later?: Message[];
  settings?: RunSettings;
  step?: RunInput["step"];
  metadata?: Metadata | undefined;
  /** Throws `SESSION_MOVED_ON` unless this is the session's latest event. */
  onlyAtSeq?: number;
  onBehind?: NewRun["onBehind"];
  /** What tells a repeat from another request, if that is not all of the above. */
  asked?: object | undefined;
  /** The task holds its session until all the work beneath it has ended, and its own result is the final answer. */
  whole?: boolean;
  mode?: SendInput["mode"];
  model?: SendInput["model"];
  /** The sender is there to answer questions, and this message answers one that waits for them. */
  interactive?: boolean | undefined;
  timeZone?: SendInput["timeZone"];
  source?: SendInput["source"];
  idempotencyKey?: string | undefined;
}

export const SESSION_MOVED_ON = new MusterError(
  "conflict",
  "The session has gone on, and no task in it waits for these tool results. Send a user's message.",
);

export interface Receipt {
  taskId: string;
  sessionKey: string;
  /** A place in the session's stream from before anything that the task says next. */
  lastEventId: string;
  /** What the task had used by then. If absent, its next event tells. */
  usedBefore?: Usage;
}

export async function sendMessage(
  ctx: Ctx,
  { message, images = [], files = [], interactive = true, ...input }: SendInput,
): Promise<{ taskId: string }> {
  authorizeKey(ctx, "chat");
  const pictures = images.map((image) => ({ type: "image", ...image }) as const);
  const content = [...textContent(message), ...pictures, ...(await attachUploads(ctx, files))];
  const { taskId } = await submitMessage(ctx, { ...input, content, interactive });
  return { taskId };
}

/** Returns once the message and its task are committed, with its job or its start. */
export async function submitMessage(ctx: Ctx, submission: Submission): Promise<Receipt> {
  authorizeKey(ctx, "chat");
  const { app } = ctx;
  const { sessionKey, agentId, content, earlier = [], later = [], settings, step } = submission;
  const { whole, metadata, interactive, source: kind = "chat" } = submission;
  const request = submission.asked ?? {
    sessionKey: submission.throwaway ? null : sessionKey,
    content,
    earlier,
    ...(later.length > 0 && { later }),
    ...settings,
  };
  const idempotency = idempotencyOf(submission.idempotencyKey, request);
  const sign = <M extends Message>(message: M): M => signed(ctx.actor, message);
  const command = content.length === 1 && later.length === 0 ? parseChatCommand(textOf(content)) : null;
  const model = submission.model === "default" ? null : submission.model && (await requireModel(app, submission.model));
  return app.db.transaction(ctx.actor, async (tx) => {
    const scope = { keyId: ctx.actor.grant.id, agentId: agentNamedBy(sessionKey) ?? "" };
    const first = submission.throwaway && idempotency && (await findEarlierTask(tx, scope, idempotency));
    if (first) return { taskId: first.id, sessionKey: first.sessionKey, lastEventId: "0" };
    const session = await openSession(ctx, tx, sessionKey, "chat", submission.throwaway);
    checkSessionAgent(session, agentId);
    refuseReplay(session);
    requireAgent(ctx, session.agentId);
    const rights = rightsOf(ctx, session.agentId);
    const before = session.lastSeq;
    const input: RunInput = {
      message: sign({ role: "user", content, ...(command && { local: true }) }),
      timeZone: submission.timeZone,
      ...(command?.immediate && { immediate: true }),
      ...(earlier.length > 0 && before === 0 && { earlier: earlier.map(sign) }),
      ...(later.length > 0 && { later }),
      ...(!command && { ...settings, step }),
    };
    const steersTaskId = submission.mode === "steer" && !command ? await askToSteer(tx, sessionKey, rights) : undefined;
    if (interactive) rights.attended = true;
    const asAnswer: NewRun["onBehind"] = (_tx, task) =>
      answerByMessage(app, tx, task, textOf(content), ctx.actor.principal);
    const onBehind = interactive && !command ? asAnswer : submission.onBehind;
    const run: NewRun = { kind, session, rights, input, idempotency, steersTaskId, whole, metadata, onBehind };
    let ready: TaskRow | undefined;
    const accepted = await enqueueRun(app, tx, { ...run, onReady: (task) => (ready = task) });
    const isRepeat = session.lastSeq === before;
    if (!isRepeat && before !== (later.length > 0 ? 0 : (submission.onlyAtSeq ?? before))) throw SESSION_MOVED_ON;
    if (!isRepeat) await keepAttached(ctx, tx, accepted.taskId, [...(input.earlier ?? []), input.message]);
    if (model !== undefined && !isRepeat) chooseModel(ctx, tx, session, model);
    if (ready) await startOrSchedule(app, tx, ready, input);
    return { ...accepted, lastEventId: String(isRepeat ? 0 : session.lastSeq), usedBefore: NO_USAGE };
  });
}

export function checkSessionAgent(session: { key: string; agentId: string }, agentId: string | undefined): void {
  if (agentId === undefined || agentId === session.agentId) return;
  throw new MusterError(
    "invalid_request",
    `The session "${session.key}" belongs to agent "${session.agentId}", not "${agentId}".`,
  );
}
