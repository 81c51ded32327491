import { isForModel, MusterError } from "@muster/protocol";
import { setTimeout as sleep } from "node:timers/promises";
import { takeFolder } from "../folders/records.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { isDatabaseAway, toPublicError } from "../kernel/failures.ts";
import { addJob, type TaskRef } from "../kernel/jobs.ts";
import { claimResource, releaseResource } from "../kernel/ownership.ts";
import { anyOf, q, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { finishTask } from "../runs/finish.ts";
import { type Context, readContext, withoutSecrets, withTellingAuthors, withTime } from "../sessions/context.ts";
import { appendMessage, lockedSession, lockSession } from "../sessions/journal.ts";
import type { SessionRow } from "../sessions/records.ts";
import { allows, inState, stateOf } from "../sessions/run-states.ts";
import { addVoice } from "../sessions/voices.ts";
import { awaitSlot, beginTrial, type Ending, SLOT_WANTED, startTask } from "../tasks/ledger.ts";
import { lockTask, readInput, type RunInput, type TaskRow } from "../tasks/records.ts";
import { sentTime } from "./clock.ts";
import { CLAIMING, isSuspect, readHistory, trialSeconds, verdictOn } from "./suspects.ts";

export interface Claim {
  task: TaskRow;
  session: SessionRow;
  input: RunInput;
  context: Context;
}

/**
 * What the gateway has for a run: no slot, a free one, one that the run was chosen for among those that wait ("turn"),
 * or one in which to try a run that may be killing its gateways ("trial").
 */
export type Offer = "none" | "slot" | "turn" | "trial";

const AGENT_LOCK = 0x736c6f74;
const TRIES = 3;
const PAUSE_MS = 500;

/** Ends the task if its claim keeps failing. A failed claim leaves no trace, so the task would be offered for ever. */
export async function claimOrEnd(app: App, ref: TaskRef, offer: Offer): Promise<Claim | null> {
  for (let tries = 1; ; tries++) {
    try {
      return await claimRun(app, ref, offer);
    } catch (error) {
      if (isDatabaseAway(error)) throw error;
      if (tries === TRIES || error instanceof MusterError) {
        const cause = toPublicError(app, error).message;
        return endUnclaimed(app, ref, { status: "failed", error: `It could not be started. ${cause}` });
      }
      await sleep(PAUSE_MS);
    }
  }
}

/** Also records the claim before it is made, so that if the claim itself kills the gateway, that counts for the task. */
export async function claimWarily(app: App, ref: TaskRef, offer: Offer): Promise<Claim | null> {
  if (offer === "trial") {
    const history = await readHistory(app.db, ref.taskId);
    const verdict = verdictOn(history);
    if (verdict) return endUnclaimed(app, ref, { status: "lost", error: verdict });
    await app.db.transaction(SYSTEM, async (tx) => beginTrial(tx, ref.taskId, trialSeconds(history.deaths)));
  }
  // A suspect's job can be turned away while its trial is being claimed, and must not take that record with it.
  const kind = `${CLAIMING} ${offer}`;
  await claimResource(app, kind, ref.taskId);
  const claim = await claimOrEnd(app, ref, offer);
  await releaseResource(app, kind, ref.taskId);
  return claim;
}

function endUnclaimed(app: App, { taskId, sessionKey }: TaskRef, ending: Ending): Promise<null> {
  return app.db.transaction(SYSTEM, async (tx) => {
    const [, task] = await Promise.all([lockSession(tx, sessionKey), lockTask(tx, taskId)]);
    if (allows("start", task)) await finishTask(app, tx, task, ending);
    return null;
  });
}

/** Takes a run for this gateway. Returns null if it is not there to take, or if it must wait for a slot. */
function claimRun(app: App, ref: TaskRef, offer: Offer): Promise<Claim | null> {
  const { taskId, sessionKey } = ref;
  return app.db.transaction(SYSTEM, async (tx) => {
    const config = app.config.current;
    const askForRoom = async (): Promise<boolean> => offer !== "none" && hasRoom(app, tx, taskId, offer);
    const [session, found, input, early, hadRoom] = await Promise.all([
      lockSession(tx, sessionKey),
      lockTask(tx, taskId),
      readInput(tx, taskId),
      offer === "none" ? null : readContext(tx, sessionKey),
      askForRoom(),
      // The run may have been sent just after a change that was saved on another gateway.
      app.config.refresh?.(tx),
    ]);
    if (!input || !allows("start", found) || (stateOf(found) === "behind" && !input.immediate)) return null;
    if (isSuspect(found) && offer !== "trial") {
      tx.publish({ ...SLOT_WANTED, id: taskId, input: null });
      return null;
    }
    const agentHasRoom = config === app.config.current ? hadRoom : await askForRoom();
    const { folderId } = session;
    if (!input.immediate && (!agentHasRoom || (folderId && !(await takeFolder(app, tx, folderId))))) {
      if (offer !== "trial") awaitSlot(tx, found);
      return null;
    }
    return begin(app, tx, { task: found, session, input, context: early ?? (await readContext(tx, sessionKey)) });
  });
}

/** Takes a run in the transaction that accepts it. Returns null if it may have to wait, and so is left to its job. */
export async function claimAccepted(app: App, tx: Tx, task: TaskRow, input: RunInput): Promise<Claim | null> {
  const session = lockedSession(tx, task.sessionKey);
  const mayWait = (): boolean => app.config.current.agents.get(session.agentId)?.maxConcurrent !== null;
  // A chat command may be what mends a context that cannot be read.
  if (input.message.local || session.folderId || mayWait()) return null;
  const isFirstEvent = session.lastSeq === 1 && !session.copyOf;
  const [context] = await Promise.all([
    isFirstEvent ? { summary: null, entries: [] } : readContext(tx, session.key),
    app.config.refresh?.(tx),
  ]);
  return mayWait() ? null : begin(app, tx, { task, session, input, context });
}

async function begin(app: App, tx: Tx, { task: found, session, input, context }: Claim): Promise<Claim> {
  const { id: taskId, sessionKey } = found;
  const model = input.message.local ? null : (session.model ?? app.config.current.agents.get(session.agentId)?.model);
  const task = await startTask(app, tx, found, model ?? null);
  if (found.status === "queued" && task.timeoutSeconds)
    addJob(tx, "timeOut", { taskId, sessionKey }, task.timeoutSeconds);
  // The input joins the transcript only now, so that queued messages do not land inside an earlier run's turns.
  const unwritten = found.inputWritten ? [] : [...(input.earlier ?? []), input.message, ...(input.later ?? [])];
  for (const message of unwritten) {
    const isInput = message === input.message;
    const sent = isInput ? await sentTime(app, session, task, input) : undefined;
    const seq = appendMessage(app, tx, sessionKey, isInput ? taskId : null, message, sent);
    if (isForModel(message)) context.entries.push({ seq, message: withTime(message, sent) });
  }
  if (!input.message.local) addVoice(session, task.rights);
  return { task, session, input, context: withTellingAuthors(withoutSecrets(app, context)) };
}

/** Whether the task's agent is below its `maxConcurrent`. A newcomer does not pass the agent's runs that wait. */
async function hasRoom(app: App, tx: Tx, taskId: string, offer: Offer): Promise<boolean> {
  const { agents } = app.config.current;
  const capped = [...agents.values()].filter((agent) => agent.maxConcurrent !== null).map((agent) => agent.id);
  if (capped.length === 0) return true;
  const ifCapped = q.selectFrom("tasks as t").where("t.id", "=", taskId).where("t.agentId", "=", anyOf(capped));
  // A statement of its own, so that the count sees every claim that held the lock before.
  tx.write(
    ifCapped.select((row) => sql`pg_advisory_xact_lock(${AGENT_LOCK}, hashtext(${row.ref("t.agentId")}))`.as("locked")),
  );
  const [load] = await tx.query(
    ifCapped.select((row) => {
      const ofAgent = row.selectFrom("tasks as other").whereRef("other.agentId", "=", "t.agentId");
      const running = ofAgent.where(inState("other", "executing")).where((other) => other.ref("other.head"));
      return [
        "t.agentId",
        running.select(row.fn.countAll<number>().as("count")).$asScalar().$notNull().as("running"),
        row.exists(ofAgent.select("other.id").where(inState("other", "awaitingSlot"))).as("othersWait"),
      ];
    }),
  );
  if (!load) return true;
  return load.running < (agents.get(load.agentId)?.maxConcurrent ?? Infinity) && (offer !== "slot" || !load.othersWait);
}
