// An album or a burst of messages is one turn. Nothing waits in memory: the first message is stored with its task, whose
// start is put off a little, and each later one is added to that task's input for as long as it has not begun.
import type { InboundMessage } from "../channels/adapter.ts";
import type { ChannelAccount } from "../kernel/config.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { fingerprint } from "../kernel/digest.ts";
import { sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { enqueueRun, type NewRun, scheduleRun } from "../runs/enqueue.ts";
import { stateOf } from "../sessions/run-states.ts";
import { setInput } from "../tasks/ledger.ts";
import { type RunInput, type TaskRow, TASKS } from "../tasks/records.ts";
import { DOWNLOAD_SECONDS } from "./take-files.ts";

/** An album has up to ten. The limit also keeps a sender from putting a turn off for ever. */
const MOST_PARTS = 12;
const PART_MS = 1000;

/** Zero if the message is a turn by itself. */
export function waitSeconds({ debounceMs }: ChannelAccount, { isPart }: InboundMessage): number {
  return Math.max(debounceMs, isPart ? PART_MS : 0) / 1000;
}

/** The session's newest turn, if it has not begun and can take another message of this author. */
async function openTurn(tx: Tx, key: string, authorId?: string): Promise<(TaskRow & { input: RunInput }) | null> {
  const [last] = await tx.query(
    TASKS.select("t.input")
      .where("t.sessionKey", "=", key)
      .where("t.status", "=", sql.lit("queued"))
      .orderBy("t.position", "desc")
      .limit(sql.lit(1)),
  );
  const input = last?.input;
  if (!last || !input?.chat || input.chat.parts >= MOST_PARTS) return null;
  return input.message.author?.id === authorId ? { ...last, input } : null;
}

function hold(tx: Tx, task: TaskRow, seconds: number): void {
  if (stateOf(task) === "ready") scheduleRun(tx, task, seconds);
}

/** Fetching what belongs to a message can take longer than the turn before it waits. */
export async function holdWhileFetching(app: App, sessionKey: string, authorId: string): Promise<void> {
  await app.db.transaction(SYSTEM, async (tx) => {
    const open = await openTurn(tx, sessionKey, authorId);
    if (open) hold(tx, open, DOWNLOAD_SECONDS);
  });
}

/** Returns the task that now has the message. The caller holds the session's lock, which a claim needs too. */
export async function enqueueOrJoin(app: App, tx: Tx, run: NewRun, seconds: number): Promise<string> {
  const { message, chat } = run.input;
  const open = seconds > 0 ? await openTurn(tx, run.session.key, message.author?.id) : null;
  if (open) hold(tx, open, seconds);
  const isSame =
    open?.conversationId === run.conversationId && fingerprint(open?.rights ?? {}) === fingerprint(run.rights);
  if (!open || !chat || !isSame) return (await enqueueRun(app, tx, { ...run, holdSeconds: seconds })).taskId;
  setInput(tx, open.id, {
    ...open.input,
    message: { ...message, content: [...open.input.message.content, ...message.content] },
    chat: { ...chat, parts: (open.input.chat?.parts ?? 0) + 1 },
  });
  return open.id;
}
