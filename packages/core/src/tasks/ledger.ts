// The only module that changes a task's status. Each change is conditional on the lease that the caller read, and
// commits with its event. The caller holds the session's lock, except for a direct call, which is in no queue.
import type { FinalStatus, TaskAttempt, TaskKind, ToolCall } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import type { App, Rights } from "../kernel/context.ts";
import { json, sql, type Sql } from "../kernel/sql.ts";
import { LEASE_LOST, type Tx } from "../kernel/transaction.ts";
import { appendEvent } from "../sessions/journal.ts";
import type { SessionRow } from "../sessions/records.ts";
import { toTsvector } from "../sessions/search/terms.ts";
import type { Idempotency } from "./idempotency.ts";
import { type ModelWait, type Parked, type RunInput, TASK_ROW, type TaskRow, toTask } from "./records.ts";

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
  timeoutSeconds?: number | null;
}

export interface Ending {
  status: FinalStatus;
  /** Defaults to the model's latest text, which is then marked as partial. */
  result?: string | null;
  partial?: boolean;
  error?: string | null;
  /** What is left of the result for its conversation, if block streaming has sent the rest. */
  unsent?: string | undefined;
  /** What a repeat of a direct call answers. */
  replay?: unknown;
}

/** Returns nothing if the idempotency key has been used. A run becomes its session's head if there is none. */
export async function insertTask(app: App, tx: Tx, task: NewTask): Promise<TaskRow | undefined> {
  const { session, rights, work, deliverTo, idempotency } = task;
  const title = session.incognito ? "" : app.redactor.brief(task.title).trim().slice(0, 200).toWellFormed();
  const workColumns =
    "input" in work
      ? sql`'queued', ${json(work.input)}, ${work.inputWritten ?? false},
          NOT EXISTS (SELECT FROM tasks WHERE session_key = ${session.key} AND head), NULL, NULL, 0, false, NULL`
      : sql`'running', NULL, false, false, ${json([work.call])}, ${app.gatewayId}, 1, true, now()`;
  const [row] = await tx.query<TaskRow>(sql`
    INSERT INTO tasks AS t (id, kind, agent_id, session_key, key_id, rights, title, title_terms, after_seq,
      idempotency_key, request_hash,
      parent_task_id, requester_session_key, asker_task_id, delivery_status, hops, wake_ups, timeout_seconds,
      root_task_id, steers_task_id, conversation_id, config_revision, status, input, input_written, head, open_calls, gateway_id, attempts, attempt_open, started_at)
    VALUES (${task.id ?? uuid()}, ${task.kind}, ${session.agentId}, ${session.key}, ${rights.keyId}, ${json(rights)},
      ${title}, ${toTsvector(title)}::tsvector, ${session.lastSeq}, ${idempotency?.key}, ${idempotency?.requestHash}, ${task.parentTaskId},
      ${deliverTo?.sessionKey ?? session.key}, ${deliverTo?.askerTaskId}, ${deliverTo || task.conversationId ? "pending" : "not_applicable"},
      ${task.hops ?? 0}, ${task.wakeUps ?? 0}, ${task.timeoutSeconds},
      (SELECT coalesce(root_task_id, id) FROM tasks WHERE id = ${task.parentTaskId}), ${task.steersTaskId}, ${task.conversationId},
      ${app.config.current.revision}, ${workColumns})
    ON CONFLICT (key_id, agent_id, idempotency_key) WHERE idempotency_key IS NOT NULL DO NOTHING
    RETURNING ${TASK_ROW}`);
  if (!row) return undefined;
  if (row.gatewayId) recordAttempt(tx, row);
  return announce(tx, row);
}

/** This gateway takes the task. Going on after a wait is not a new attempt. */
export async function startTask(app: App, tx: Tx, task: TaskRow, model: string | null): Promise<TaskRow> {
  const row = await change(
    tx,
    task,
    sql`status = 'running', gateway_id = ${app.gatewayId}, model = ${model}, input_written = true, awaits_slot = false,
      attempts = attempts + (NOT attempt_open)::int, attempt_open = true, started_at = coalesce(started_at, now()),
      last_progress_at = now(), config_revision = ${app.config.current.revision}`,
  );
  recordAttempt(tx, row);
  return row;
}

/** Asks every gateway for a slot. */
export const SLOT_WANTED = { topic: "request", key: "slot" } as const;

/** The task could run but has no slot. Its status and its lease stay as they are. */
export function awaitSlot(tx: Tx, task: TaskRow): void {
  tx.write(sql`UPDATE tasks SET awaits_slot = true WHERE id = ${task.id} AND NOT awaits_slot`);
  tx.publish({ ...SLOT_WANTED, id: task.id, input: null });
}

/** The task's message has joined another task's run. It has no attempt of its own, and ends when that run does. */
export function joinTask(tx: Tx, task: TaskRow): Promise<TaskRow> {
  return change(tx, task, sql`status = 'running', input_written = true, started_at = now(), last_progress_at = now()`);
}

/** A parked run belongs to no gateway, so none can lose it. With null, the wait is over. */
export function parkTask(tx: Tx, task: TaskRow, parked: Parked | null): Promise<TaskRow> {
  return change(tx, task, sql`parked = ${json(parked)}, gateway_id = NULL, last_progress_at = now()`);
}

export function parkForModel(tx: Tx, task: TaskRow, wait: ModelWait): Promise<TaskRow> {
  tx.write(sql`UPDATE tasks SET model_wait = ${json(wait)} WHERE id = ${task.id}`);
  return parkTask(tx, task, { on: "model" });
}

/** Its status and its lease stay as they are. */
export function setNotices(tx: Tx, task: TaskRow, notices: string[]): TaskRow {
  tx.write(sql`UPDATE tasks SET notices = ${json(notices)} WHERE id = ${task.id}`);
  return announce(tx, { ...task, notices });
}

/** Ends the attempt and leaves the task for another. */
export function disownTask(tx: Tx, task: TaskRow, outcome: "interrupted" | "released"): Promise<TaskRow> {
  closeAttempt(tx, task, outcome);
  return change(tx, task, sql`gateway_id = NULL, attempt_open = false`);
}

export function endTask(tx: Tx, task: TaskRow, incognito: boolean, ending: Ending): Promise<TaskRow> {
  const { status, result = task.result, error = null } = ending;
  const partial = ending.partial ?? (status !== "succeeded" && ending.result === undefined && result !== null);
  closeAttempt(tx, task, status === "lost" ? "interrupted" : status);
  const text = incognito
    ? sql`input = NULL, error = ${error && status === "failed" ? INCOGNITO_FAILURE : error}`
    : sql`result = ${json(result)}, partial = ${partial}, error = ${error}, replay = ${json(ending.replay)}`;
  return change(
    tx,
    task,
    sql`status = ${status}, ${text}, head = false, gateway_id = NULL, parked = NULL, model_wait = NULL, open_calls = NULL,
      awaits_slot = false, attempt_open = false, finished_at = now(), last_progress_at = now()`,
  );
}

async function change(tx: Tx, task: TaskRow, assignments: Sql): Promise<TaskRow> {
  const [row] = await tx.query<TaskRow>(sql`
    UPDATE tasks t SET ${assignments}, lease = lease + 1
    WHERE id = ${task.id} AND lease = ${task.lease} AND status IN ('queued', 'running') RETURNING ${TASK_ROW}`);
  if (!row) throw LEASE_LOST;
  return announce(tx, row);
}

function announce(tx: Tx, row: TaskRow): TaskRow {
  if (row.kind !== "tool") appendEvent(tx, row.sessionKey, { type: "task", taskId: row.id, task: toTask(row) });
  tx.publish({ topic: "task", key: row.id, status: row.status, lease: row.lease });
  tx.publish({ topic: "changed", key: "tasks", sessionKey: row.sessionKey });
  return row;
}

function recordAttempt(tx: Tx, { id, attempts, gatewayId }: TaskRow): void {
  tx.write(sql`
    INSERT INTO task_attempts (task_id, number, gateway_id) VALUES (${id}, ${attempts}, ${gatewayId})
    ON CONFLICT (task_id, number) DO UPDATE SET gateway_id = excluded.gateway_id`);
}

function closeAttempt(tx: Tx, { id, attempts }: TaskRow, outcome: TaskAttempt["outcome"]): void {
  tx.write(sql`
    UPDATE task_attempts SET ended_at = now(), outcome = ${outcome}
    WHERE task_id = ${id} AND number = ${attempts} AND ended_at IS NULL`);
}
