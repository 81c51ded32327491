// The only module that inserts or updates a task. A change of state must be one of `TRANSITIONS`. It is conditional on
// the lease that the caller read, and commits with its event. The caller holds the session's lock, except for a direct
// call, which is in no queue.
import type {
  DeliveryStatus,
  FinalStatus,
  Metadata,
  TaskAttempt,
  TaskBudget,
  TaskCheckout,
  TaskKind,
  ToolCall,
} from "@muster/protocol";
import type {
  Expression,
  Insertable,
  RawBuilder,
  Updateable,
  UpdateObject,
  UpdateQueryBuilder,
  UpdateResult,
} from "kysely";
import { v7 as uuid } from "uuid";
import type { App, Rights } from "../kernel/context.ts";
import {
  aliased,
  anyOf,
  type Condition,
  json,
  now,
  q,
  secondsFromNow,
  type Select,
  sql,
  type Tables,
  type Statement,
} from "../kernel/sql.ts";
import type { JsonText } from "../kernel/stored.ts";
import { type Given, template } from "../kernel/template.ts";
import { LEASE_LOST, type Tx } from "../kernel/transaction.ts";
import { appendEvent } from "../sessions/journal.ts";
import type { SessionRow } from "../sessions/records.ts";
import { inState, stateIn, stateOf, type Transition, TRANSITIONS } from "../sessions/run-states.ts";
import { toTsvector } from "../sessions/search/terms.ts";
import type { Idempotency } from "./idempotency.ts";
import { outcomeTerms } from "./outcome-terms.ts";
import {
  type CallAhead,
  type Counted,
  type KeptFile,
  type ModelWait,
  type Parked,
  plusUsage,
  type Replay,
  type RunInput,
  TASK_FIELDS,
  type TaskRow,
  toTask,
} from "./records.ts";

type Changes = UpdateObject<Tables, "tasks">;
type Columns = Required<Updateable<Tables["tasks"]>>;
type Held = Pick<TaskRow, "id" | "lease">;

const tasks = aliased<"tasks", "tasks">();
const UPDATE = q.updateTable("tasks");
const STATE = stateIn("tasks");

/** A tool's or a provider's error can quote what it was given. */
const INCOGNITO_FAILURE = "It failed. The ledger keeps no cause for an incognito session.";

export interface NewTask {
  id?: string;
  kind: TaskKind;
  session: SessionRow;
  rights: Rights;
  /** Redacted here, and left out for an incognito session. */
  title: string;
  /** A run has an input and starts queued. A direct call has its call, and starts running on this gateway. */
  work: { input: RunInput; inputWritten?: boolean } | { call: ToolCall };
  idempotency?: Idempotency | undefined;
  parentTaskId?: string | null;
  /** The session that gets the result, and the task there that wants it. */
  deliverTo?: { sessionKey: string; askerTaskId: string | null } | null;
  /** The outside conversation that gets the result. */
  conversationId?: string | null;
  steersTaskId?: string | undefined;
  hops?: number;
  wakeUps?: number;
  timeoutSeconds?: number | null | undefined;
  /** It is final only when all the work beneath it is. A task with a parent takes this and the budget from there. */
  whole?: boolean | undefined;
  budget?: TaskBudget | null | undefined;
  metadata?: Metadata | null | undefined;
  callbackUrl?: string | null | undefined;
  replayOf?: string | undefined;
}

export interface Ending {
  /** Its files are not yet with it. */
  filesDue?: boolean;
  status: FinalStatus;
  /** Defaults to the model's latest text, which is then marked as partial. */
  result?: string | null;
  partial?: boolean;
  error?: string | null;
  /** What is left of the result for its conversation, if block streaming has sent the rest. */
  unsent?: string | undefined;
  /** What a repeat of a direct call answers. */
  replay?: Replay | undefined;
}

type NewRow = Insertable<Tables["tasks"]> & Pick<Columns, "titleTerms" | "parentTaskId">;

const INSERT = template((given: Given<NewRow>, form: `${"run" | "call"} ${"root" | "child"}`) => {
  const head = q.selectFrom("tasks").select("id").where("sessionKey", "=", given.sessionKey).where(tasks.ref("head"));
  const parent = q.selectFrom("tasks").where("id", "=", sql<string>`${given.parentTaskId}`);
  return q
    .insertInto("tasks")
    .values({
      ...given,
      titleTerms: sql`${given.titleTerms}::tsvector`,
      ...(form.endsWith("child") && {
        rootTaskId: parent.select(tasks.fn.coalesce("rootTaskId", "id").as("id")),
        whole: sql<boolean>`coalesce(${parent.select("whole")}, false)`,
        inReplay: sql<boolean>`coalesce(${parent.select("inReplay")}, false)`,
        budget: sql<JsonText<TaskBudget> | null>`${parent.select("budget")}`,
      }),
      ...(form.startsWith("run") ? { head: sql<boolean>`NOT ${tasks.exists(head)}` } : { startedAt: now }),
    })
    .onConflict((conflict) =>
      conflict.columns(["keyId", "agentId", "idempotencyKey"]).where("idempotencyKey", "is not", null).doNothing(),
    )
    .returning(TASK_FIELDS);
});

/** Returns nothing if the idempotency key has been used. A run becomes its session's head if there is none. */
export async function insertTask(app: App, tx: Tx, task: NewTask): Promise<TaskRow | undefined> {
  const { session, rights, work, deliverTo, idempotency } = task;
  const title = session.incognito ? "" : app.redactor.brief(task.title).trim().slice(0, 200).toWellFormed();
  const hasSchema = "input" in work && work.input.outputSchema !== undefined;
  const values: NewRow = {
    id: task.id ?? uuid(),
    kind: task.kind,
    agentId: session.agentId,
    sessionKey: session.key,
    keyId: rights.keyId,
    rights: json(rights),
    title,
    titleTerms: toTsvector(title),
    afterSeq: session.lastSeq,
    idempotencyKey: idempotency?.key ?? null,
    requestHash: idempotency?.requestHash ?? null,
    requesterSessionKey: deliverTo?.sessionKey ?? session.key,
    askerTaskId: deliverTo?.askerTaskId ?? null,
    deliveryStatus: deliverTo || task.conversationId || task.callbackUrl ? "pending" : "not_applicable",
    parentTaskId: task.parentTaskId ?? null,
    whole: hasSchema || (task.whole ?? false),
    budget: json(task.budget),
    inReplay: task.kind === "replay",
    replayOf: task.replayOf ?? null,
    metadata: json(task.metadata),
    callbackUrl: task.callbackUrl ?? null,
    repairs: hasSchema ? 0 : null,
    steersTaskId: task.steersTaskId ?? null,
    conversationId: task.conversationId ?? null,
    hops: task.hops ?? 0,
    wakeUps: task.wakeUps ?? 0,
    timeoutSeconds: task.timeoutSeconds ?? null,
    configRevision: app.config.current.revision,
    ...("input" in work
      ? { status: "queued", input: json(work.input), inputWritten: work.inputWritten ?? false }
      : { status: "running", openCalls: json([work.call]), gatewayId: app.gatewayId, attempts: 1, attemptOpen: true }),
  };
  const [row] = await tx.query(
    INSERT(values, `${"input" in work ? "run" : "call"} ${task.parentTaskId ? "child" : "root"}`),
  );
  if (!row) return undefined;
  if (stateOf(row) === "executing") recordAttempt(tx, row, app.gatewayId);
  return announce(tx, row);
}

// Transitions that leave the lease as it is, since no gateway has the task before or after.

/** Makes the oldest queued run the head of a session that has none. */
export async function promoteNext(tx: Tx, sessionKey: string): Promise<{ id: string; sessionKey: string } | undefined> {
  const oldest = q
    .selectFrom("tasks")
    .select("id")
    .where("sessionKey", "=", sessionKey)
    .where("status", "=", sql.lit("queued"))
    .orderBy("position")
    .limit(sql.lit(1));
  const [next] = await tx.query(
    UPDATE.set({ head: true }).where("id", "=", oldest).where(mayMake("promote")).returning(["id", "sessionKey"]),
  );
  return next;
}

/** Asks every gateway for a slot. */
export const SLOT_WANTED = { topic: "request", key: "slot" } as const;

export function awaitSlot(tx: Tx, task: TaskRow): void {
  tx.write(UPDATE.set({ awaitsSlot: true }).where("id", "=", task.id).where(mayMake("awaitSlot")));
  tx.publish({ ...SLOT_WANTED, id: task.id, input: null });
}

/** Counts a gateway's death. A run that is now a suspect stops waiting for a slot, since it must wait for its trial. */
export function recordDeath(tx: Tx, task: { id: string; deaths: number; strikes: number }, isSuspect: boolean): void {
  set(tx, task.id, { deaths: task.deaths, strikes: task.strikes, ...(isSuspect && { awaitsSlot: false }) });
}

// Transitions that take a new lease.

const START = template(
  ({ id, lease, ...given }: Given<Held & Pick<Columns, "gatewayId" | "model" | "configRevision">>) =>
    changing({ id, lease }, "start", {
      ...given,
      status: "running",
      inputWritten: true,
      awaitsSlot: false,
      attempts: sql`${tasks.ref("attempts")} + (NOT ${tasks.ref("attemptOpen")})::int`,
      attemptOpen: true,
      startedAt: tasks.fn.coalesce("startedAt", now),
      lastProgressAt: now,
    }),
);

/** This gateway takes the task. Going on after a wait is not a new attempt. */
export async function startTask(app: App, tx: Tx, task: TaskRow, model: string | null): Promise<TaskRow> {
  const { id, lease } = task;
  const values = { id, lease, gatewayId: app.gatewayId, model, configRevision: app.config.current.revision };
  const row = await send(tx, task, "start", START(values));
  recordAttempt(tx, row, app.gatewayId);
  return row;
}

export function joinTask(tx: Tx, task: TaskRow): Promise<TaskRow> {
  return change(tx, task, "join", { status: "running", inputWritten: true, startedAt: now, lastProgressAt: now });
}

export function parkTask(tx: Tx, task: TaskRow, parked: Parked): Promise<TaskRow> {
  return change(tx, task, "park", { parked: json(parked), gatewayId: null, lastProgressAt: now });
}

export function parkForModel(tx: Tx, task: TaskRow, wait: ModelWait): Promise<TaskRow> {
  setModelWait(tx, task.id, wait);
  return parkTask(tx, task, { on: "model" });
}

export function resumeTask(tx: Tx, task: TaskRow): Promise<TaskRow> {
  return change(tx, task, "resume", { parked: null, lastProgressAt: now });
}

/** Ends the attempt and leaves the task for another. */
export function disownTask(tx: Tx, task: TaskRow, outcome: "interrupted" | "released"): Promise<TaskRow> {
  closeAttempt(tx, task, outcome);
  return change(tx, task, "disown", { gatewayId: null, attemptOpen: false });
}

/** Hands the task back within its attempt, to go on from its stored transcript. */
export function requeueTask(tx: Tx, task: TaskRow): Promise<TaskRow> {
  return change(tx, task, "disown", { gatewayId: null, lastProgressAt: now });
}

type Outcome = Pick<Columns, "status" | "result" | "partial" | "error" | "replay" | "filesDue"> & { terms: string };

const END = template(({ id, lease, terms, ...given }: Given<Held & Outcome>, form: "kept" | "incognito") => {
  const { result, partial, replay, ...always } = given;
  return changing({ id, lease }, "end", {
    ...always,
    ...(form === "incognito" ? { input: null } : { result, partial, replay, titleTerms: withTerms(terms) }),
    head: false,
    gatewayId: null,
    parked: null,
    modelWait: null,
    openCalls: null,
    printed: null,
    callsAhead: null,
    awaitsSlot: false,
    attemptOpen: false,
    finishedAt: now,
    lastProgressAt: now,
  });
});

export function endTask(app: App, tx: Tx, task: TaskRow, incognito: boolean, ending: Ending): Promise<TaskRow> {
  const { status, result = task.result, error = null, filesDue = false } = ending;
  closeAttempt(tx, task, status === "lost" ? "interrupted" : status);
  const values = {
    id: task.id,
    lease: task.lease,
    status,
    result: json(result),
    partial: ending.partial ?? (status !== "succeeded" && ending.result === undefined && result !== null),
    error: incognito && error && status === "failed" ? INCOGNITO_FAILURE : error,
    replay: json(ending.replay),
    terms: incognito ? "" : outcomeTerms(app, result, error),
    filesDue,
  };
  return send(tx, task, "end", END(values, incognito ? "incognito" : "kept"));
}

function changing({ id, lease }: Held | Given<Held>, transition: Transition, changes: Changes): Statement<TaskRow> {
  return UPDATE.set({ ...changes, lease: tasks("lease", "+", 1) })
    .where("id", "=", id)
    .where("lease", "=", lease)
    .where(mayMake(transition))
    .returning(TASK_FIELDS);
}

function change(tx: Tx, task: TaskRow, transition: Transition, changes: Changes): Promise<TaskRow> {
  return send(tx, task, transition, changing(task, transition, changes));
}

async function send(tx: Tx, task: TaskRow, transition: Transition, statement: Statement<TaskRow>): Promise<TaskRow> {
  const [row] = await tx.query(statement);
  if (row) return announce(tx, row);
  // A task can end or change hands at any moment. Any other refusal is a fault of the caller.
  const [held] = await tx.query(
    q.selectFrom("tasks").select(STATE.as("state")).where("id", "=", task.id).where("lease", "=", task.lease),
  );
  if (!held || held.state === "ended") throw LEASE_LOST;
  throw new Error(`Task ${task.id} is ${held.state}, which does not allow "${transition}"`);
}

/** Not `inState`, which could draw the planner away from the primary key. */
function mayMake(transition: Transition): Condition {
  return tasks(STATE, "=", anyOf(TRANSITIONS[transition].from));
}

function announce(tx: Tx, row: TaskRow): TaskRow {
  if (row.kind !== "tool") appendEvent(tx, row.sessionKey, { type: "task", taskId: row.id, task: toTask(row) });
  tx.publish({ topic: "task", key: row.id, status: row.status, lease: row.lease });
  tx.publish({ topic: "changed", key: "tasks", sessionKey: row.sessionKey });
  return row;
}

function recordAttempt(tx: Tx, { id: taskId, attempts: number }: TaskRow, gatewayId: string): void {
  tx.write(
    q
      .insertInto("taskAttempts")
      .values({ taskId, number, gatewayId })
      .onConflict((conflict) => conflict.columns(["taskId", "number"]).doUpdateSet({ gatewayId })),
  );
}

function closeAttempt(tx: Tx, { id, attempts }: TaskRow, outcome: TaskAttempt["outcome"]): void {
  tx.write(
    q
      .updateTable("taskAttempts")
      .set({ endedAt: now, outcome })
      .where("taskId", "=", id)
      .where("number", "=", attempts)
      .where("endedAt", "is", null),
  );
}

// What is recorded of a task besides its state. None of it changes the state or the lease.

export interface Delivery {
  status: DeliveryStatus;
  error: string | null;
}

/** The one writer of a task's delivery. A query that gives no row leaves it as it is. The caller has locked the task. */
export function writeDelivery(tx: Tx, taskId: string, delivery: Delivery | Select<Delivery>): void {
  const next =
    "status" in delivery
      ? q.selectNoFrom([tasks.val(delivery.status).as("status"), tasks.val(delivery.error).as("error")])
      : delivery;
  tx.write(
    UPDATE.from(next.as("next"))
      .set((row) => ({ deliveryStatus: row.ref("next.status"), deliveryError: row.ref("next.error") }))
      .where("id", "=", taskId),
  );
}

/** What a model's message leaves for the next step, or for a task that is stopped before it. */
export function keepReply(tx: Tx, taskId: string, reply: Pick<TaskRow, "openCalls" | "result" | "modelWait">): void {
  set(tx, taskId, { openCalls: json(reply.openCalls), result: json(reply.result), modelWait: json(reply.modelWait) });
}

/** The first open call has its answer. The next is `next`, or else the one that is due in `later_calls`, if any. */
export function passCall(tx: Tx, task: TaskRow, next: ToolCall | undefined, clearsStrikes: boolean): void {
  const answeredCalls = task.answeredCalls + 1;
  tx.write(
    q
      .with("due", (db) =>
        db.deleteFrom("laterCalls").where("taskId", "=", task.id).where("number", "=", answeredCalls).returning("call"),
      )
      .updateTable("tasks")
      .set((row) => ({
        openCalls: next
          ? json([next])
          : row
              .selectFrom("due")
              .select((due) => due.fn<JsonText<ToolCall[]>>("json_build_array", ["due.call"]).as("calls")),
        answeredCalls,
        printed: null,
        lastProgressAt: now,
        ...(clearsStrikes && { strikes: 0 }),
      }))
      .where("id", "=", task.id),
  );
}

/** All open calls have their answers, which makes `answeredCalls` in all. */
export function closeCalls(tx: Tx, taskId: string, answeredCalls: number): void {
  set(tx, taskId, { openCalls: null, callsAhead: null, answeredCalls, printed: null, lastProgressAt: now });
}

export function setCallsAhead(tx: Tx, taskId: string, calls: CallAhead[]): void {
  set(tx, taskId, { callsAhead: json(calls) });
}

/** What the first open call has printed so far. Its answer clears it. */
export function keepPrinted(tx: Tx, { id, lease }: Pick<TaskRow, "id" | "lease">, text: string): void {
  tx.write(
    UPDATE.set({ printed: json(text) })
      .where("id", "=", id)
      .where("lease", "=", lease),
  );
}

/** For a call that an outside program makes by itself, and so is never open. */
export function countCall(tx: Tx, taskId: string): void {
  set(tx, taskId, { answeredCalls: tasks("answeredCalls", "+", 1) });
}

export interface TaskSpend extends Counted {
  taskId: string;
  model: string;
  modelCalls: number;
  version: string | null;
  /** What shaped the call. It is kept if it differs from the last one. */
  promptLine: string | null;
}

/** Not sent here: it is part of the one statement that records a model call everywhere. */
export function spendOnTask(given: Given<TaskSpend>): UpdateQueryBuilder<Tables, "tasks", "tasks", UpdateResult> {
  const { taskId, model } = given;
  const modelCalls = tasks("modelCalls", "+", given.modelCalls);
  const line = sql<string | null>`${given.promptLine}::text`;
  const kept = tasks.ref("prompts");
  return UPDATE.set({
    ...plusUsage("tasks", given),
    model,
    modelCalls,
    lastProgressAt: now,
    version: tasks.fn.coalesce(given.version, "version"),
    prompts: sql`CASE WHEN ${line} IS NULL OR right(${kept}, length(${line})) = ${line} THEN ${kept}
      ELSE concat(${kept}, ${tasks.ref("modelCalls")}, ${line}) END`,
  }).where("id", "=", taskId);
}

/** Passes over a task that is locked, or whose progress was recorded in the last two seconds. */
export function markProgress(tx: Tx, gatewayId: string, taskIds: string[]): void {
  const due = q
    .selectFrom("tasks")
    .select("id")
    .where("id", "=", anyOf(taskIds))
    .where("gatewayId", "=", gatewayId)
    .where("lastProgressAt", "<", secondsFromNow(-2))
    .forNoKeyUpdate()
    .skipLocked();
  tx.write(UPDATE.set({ lastProgressAt: now }).where("id", "in", due));
}

/** Does nothing if another gateway has claimed the run. */
export function beginTrial(tx: Tx, taskId: string, seconds: number): void {
  const unclaimed = inState("tasks", "ready", "awaitingSlot");
  tx.write(
    UPDATE.set({ trialUntil: secondsFromNow(seconds) })
      .where("id", "=", taskId)
      .where(unclaimed),
  );
}

/** For a run that could neither go on nor store its end, and would be resumed for ever. */
export function addStrike(tx: Tx, { id, lease }: TaskRow): void {
  tx.write(
    UPDATE.set({ strikes: tasks("strikes", "+", 1) })
      .where("id", "=", id)
      .where("lease", "=", lease),
  );
}

export function countRepair(tx: Tx, taskId: string): void {
  set(tx, taskId, { repairs: tasks("repairs", "+", 1) });
}

export function setNotices(tx: Tx, task: TaskRow, notices: string[]): TaskRow {
  set(tx, task.id, { notices: json(notices) });
  return announce(tx, { ...task, notices });
}

/** An expiry outranks a denial, which somebody chose and knows of. */
export function markUnapproved(tx: Tx, task: TaskRow, status: "denied" | "expired"): TaskRow {
  const unapproved = task.unapproved === "expired" ? "expired" : status;
  set(tx, task.id, { unapproved });
  return announce(tx, { ...task, unapproved });
}

export function setFiles(tx: Tx, task: TaskRow, files: KeptFile[]): TaskRow {
  set(tx, task.id, { files: json(files), filesDue: false });
  return announce(tx, { ...task, files, filesDue: false });
}

export function setCheckout(tx: Tx, taskId: string, git: TaskCheckout): void {
  set(tx, taskId, { git: json(git) });
}

/** For a run that has not begun, or whose messages are in the transcript and which goes on with other settings. */
export function setInput(tx: Tx, taskId: string, input: RunInput): void {
  set(tx, taskId, { input: json(input), repairs: input.outputSchema ? 0 : null });
}

export function setModelWait(tx: Tx, taskId: string, wait: ModelWait): void {
  set(tx, taskId, { modelWait: json(wait) });
}

export function setCallUncounted(tx: Tx, taskId: string, callUncounted: boolean): void {
  set(tx, taskId, { callUncounted });
}

export function setScratch(tx: Tx, taskId: string, scratch: string): void {
  set(tx, taskId, { scratch });
}

export function setRights(tx: Tx, taskId: string, rights: Rights): void {
  set(tx, taskId, { rights: json(rights) });
}

/** For a queued message that turns out to be for the session's live run. */
export function setSteers(tx: Tx, task: TaskRow, steersTaskId: string): void {
  set(tx, task.id, { steersTaskId });
  announce(tx, { ...task, steersTaskId });
}

export function markSteered(tx: Tx, taskId: string): void {
  set(tx, taskId, { steered: true });
}

export function markFailureDismissed(tx: Tx, task: TaskRow, failureDismissedBy: string | null): TaskRow {
  set(tx, task.id, { failureDismissedBy });
  tx.publish({ topic: "changed", key: "tasks", sessionKey: task.sessionKey });
  return { ...task, failureDismissedBy };
}

export function renameDismissers(names: string[], failureDismissedBy: string): Statement {
  return UPDATE.set({ failureDismissedBy }).where("failureDismissedBy", "=", anyOf(names));
}

export function addTerms(tx: Tx, taskId: string, terms: string): void {
  if (terms) set(tx, taskId, { titleTerms: withTerms(terms) });
}

/** Positions are left out, since the ledger does not rank. */
function withTerms(terms: string | Expression<string>): RawBuilder<string> {
  return sql`strip(${tasks.ref("titleTerms")} || ${terms}::tsvector)`;
}

/** For a task that has ended. What its asker wrote stays, and what came of it goes. */
export function eraseOutcome(tx: Tx, { id, title }: Pick<TaskRow, "id" | "title">): void {
  const titleTerms = sql<string>`${toTsvector(title)}::tsvector`;
  set(tx, id, { result: null, error: null, deliveryError: null, replay: null, notices: null, titleTerms });
}

export function markRetried(tx: Tx, taskId: string, retriedAs: string): void {
  set(tx, taskId, { retriedAs });
}

function set(tx: Tx, taskId: string, changes: Changes): void {
  tx.write(UPDATE.set(changes).where("id", "=", taskId));
}
